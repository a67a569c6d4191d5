"""The two steps of a review that the state machine calls directly."""

from typing import Any

from bucketload.feeds import FeedError
from bucketload.jobs.next_state import FINISH
from bucketload.jobs.planned_feed import planned_feed
from bucketload.jobs.review.baseline import baseline_of
from bucketload.jobs.review.judge import judge
from bucketload.jobs.review.shards import plan_shards
from bucketload.jobs.services import Services
from bucketload.ledger import transitions
from bucketload.ledger.job import Job

STEPS = {"shards": plan_shards, "judge": judge}


def review(services: Services, step: str, job: Job) -> dict[str, Any]:
    """Returns what the state machine does next."""
    try:
        feed = planned_feed(job, services.feeds(), services.store.plan(job.id))
    except FeedError as error:
        transitions.refuse(services.ledger, job, str(error))
        return FINISH
    return STEPS[step](services, job, baseline_of(services, job, feed))
