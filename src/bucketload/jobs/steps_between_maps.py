"""Hands each step between two Maps to the code for it. The planner runs these, and needs none of the workers' code."""

from typing import Any

from bucketload.cost.review_steps import WAIT_FOR_TURN
from bucketload.jobs.next_state import FINISH, go_to, map_over
from bucketload.jobs.review.regroup_plan import plan_regrouping
from bucketload.jobs.review.step import review
from bucketload.jobs.services import Services
from bucketload.jobs.undo.begin import begin_undo
from bucketload.ledger.checkpoint import Checkpoint
from bucketload.ledger.job import is_current
from bucketload.observe import logger


def run_step(services: Services, step: str, execution: str) -> dict[str, Any]:
    """Returns what the state machine does next.

    The step `turn` is the step `shards` for a job that may not have its turn yet. If another job has the turn, the
    state machine waits for it, and then calls `shards`. So it does after a large job has regrouped its changes.
    """
    job = services.ledger.job_of(execution)
    if job is None or not is_current(job, job.run):
        return FINISH
    logger.append_keys(job=job.id)
    if step == "turn":
        if tasks := plan_regrouping(services.ledger, job):
            return map_over(services, job, "regroup", tasks, services.sizing.max_workers)
        if services.route(job).takes_turn and not services.turns(job).take_if_free(job):
            services.ledger.commit(job, Checkpoint(number=job.run, size=1, usage=WAIT_FOR_TURN), "turn")
            return go_to(services, job, "wait")
        step = "shards"
    return review(services, step, job) if services.route(job).has_records else begin_undo(services, job)
