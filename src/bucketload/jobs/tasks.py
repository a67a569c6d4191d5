"""Hands each task of the queue to the function for its kind. `WORK` is the registry of those functions.

To add a kind of task:

1. In ledger/tasks.py, add a subclass of `TaskRef` with the task's inputs, and list it in `_Kinds`. If its checkpoint
   needs further fields, name a subclass of `Checkpoint` as its `checkpoint`.
2. Write a function that takes an `Assignment` and the task, and add it to `WORK` here. To send units in paced,
   checkpointed batches, it gives a `UnitSource` and a `Sink` to `send_in_batches`, as jobs/undo/remove.py does.
3. In the step that plans the work, hand a list of the tasks to `map_over`.

A job's checkpoints are keyed by the task's number. If the new tasks share their numbers with other tasks of the same
job, give them a prefix of their own in `_chunks` in ledger/ledger.py.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from botocore.exceptions import ClientError

from bucketload.aws import is_throttle
from bucketload.callback.worker import Continue
from bucketload.jobs.load.step import load
from bucketload.jobs.review.apply import apply
from bucketload.jobs.review.compare import compare
from bucketload.jobs.review.evaluate import evaluate
from bucketload.jobs.review.marks.leave_marks import leave_marks
from bucketload.jobs.review.regroup import regroup
from bucketload.jobs.review.scans.segments import adopt, scan
from bucketload.jobs.services import Services
from bucketload.jobs.undo.remove import remove
from bucketload.jobs.undo.restore import restore
from bucketload.jobs.worker.serving import CROWDED_SECONDS, Assignment, current_job, serve
from bucketload.ledger.tables.throttles import LedgerThrottled
from bucketload.ledger.tasks import TaskMessage
from bucketload.records.batches import Ended

# A sleep has to leave this many seconds for the calls that follow it, up to the task's answer.
SPARE_SECONDS = 2
WORK: dict[str, Callable[[Assignment, Any], Ended]] = {
    "load": load,
    "evaluate": evaluate,
    "adopt": adopt,
    "regroup": regroup,
    "scan": scan,
    "compare": compare,
    "apply": apply,
    "mark": leave_marks,
    "restore": restore,
    "remove": remove,
}


def process(
    services: Services, task: TaskMessage, seconds_left: Callable[[], float], attempt: int = 1
) -> dict[str, Any]:
    """Returns the task's result once there is nothing more to do."""
    try:
        return serve(services, task, seconds_left, attempt, WORK[task.chunk.kind])
    except (LedgerThrottled, ClientError) as error:
        if isinstance(error, ClientError) and not is_throttle(error):
            raise
        # A throttle says nothing against the task, so it uses up no attempt.
        raise Continue("its requests are throttled", CROWDED_SECONDS) from error


def wait_for_turn(services: Services, task: TaskMessage, token: str, seconds_left: Callable[[], float]) -> bool:
    """Returns whether the job is in its feed's queue. Whoever passes it the turn then answers its task."""

    def sleep(seconds: float) -> None:
        if seconds_left() < seconds + SPARE_SECONDS:
            raise Continue("the workers of the job before it may not have stopped yet")
        services.sleep(seconds)

    job = current_job(services, task)
    if job:
        replace(services.turns(job), sleep=sleep).wait(job, token)
    return job is not None
