"""Hands each step between two Maps to the code for it. The planner runs these, and needs none of the workers' code."""

from typing import Any

from bucketload.jobs.next_state import FINISH
from bucketload.jobs.review.step import review
from bucketload.jobs.services import Services
from bucketload.jobs.undo.begin import begin_undo
from bucketload.ledger.job import is_current
from bucketload.observe import logger


def run_step(services: Services, step: str, execution: str) -> dict[str, Any]:
    """Returns what the state machine does next."""
    job = services.ledger.job_of(execution)
    if job is None or not is_current(job, job.run):
        return FINISH
    logger.append_keys(job=job.id)
    return review(services, step, job) if services.route(job).has_records else begin_undo(services, job)
