"""What a step tells the state machine to do next."""

from collections.abc import Sequence
from typing import Any

from bucketload.jobs.services import Services
from bucketload.ledger.job import Job
from bucketload.ledger.tasks import AnyTask

FINISH = {"next": "finish"}


def go_to(services: Services, job: Job, state: str) -> dict[str, Any]:
    """Returns the name of the next state, with what a Map and the wait for a turn have to know."""
    takes_turn = services.route(job).takes_turn
    return {"next": state, "job": job.id, "run": job.run, "expires": str(job.expires), "takes_turn": takes_turn}


def map_over(services: Services, job: Job, state: str, tasks: Sequence[AnyTask], in_flight: int) -> dict[str, Any]:
    manifest = services.store.put_manifest(job, tasks, f"run-{job.run}-{state}")
    return go_to(services, job, state) | {"manifest": manifest, "in_flight": in_flight}
