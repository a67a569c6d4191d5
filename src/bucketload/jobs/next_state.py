"""What a step tells the state machine to do next."""

from collections.abc import Sequence
from typing import Any

from bucketload.jobs.services import Services
from bucketload.ledger.job import Job
from bucketload.ledger.tasks import AnyTask, TaskMessage

FINISH = {"next": "finish"}


def go_to(services: Services, job: Job, state: str) -> dict[str, Any]:
    """Returns the name of the next state, with what a Map and the wait for a turn have to know."""
    # An execution keeps the definition that it started with, and that of release 0.2.0 reads `takes_turn`.
    takes_turn = services.route(job).takes_turn
    return {"next": state, "job": job.id, "run": job.run, "expires": str(job.expires), "takes_turn": takes_turn}


def map_over(services: Services, job: Job, state: str, tasks: Sequence[AnyTask], in_flight: int) -> dict[str, Any]:
    """Returns the state that hands out the tasks.

    If there is only one, the result also has its message as `task`. The state machine then sends that without a Map,
    which saves two transitions and a Map Run. It needs the manifest only if the task is put off again and again.
    """
    in_flight = min(in_flight, services.sizing.workers_for_a_job(has_scopes=job.definition is not None))
    manifest = services.store.put_manifest(job, tasks, f"run-{job.run}-{state}")
    result = go_to(services, job, state) | {"manifest": manifest, "in_flight": in_flight}
    if len(tasks) == 1:
        result["task"] = TaskMessage(job=job.id, run=job.run, chunk=tasks[0], lone=True).model_dump(mode="json")
    return result
