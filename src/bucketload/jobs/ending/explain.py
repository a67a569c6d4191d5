"""Puts a chunk's failure into words."""

from collections.abc import Mapping

from bucketload.error_text import counted, for_report, message_in, shorten
from bucketload.jobs.services import Services
from bucketload.ledger.checkpoint import Checkpoint
from bucketload.ledger.job import Job
from bucketload.ledger.tasks import TaskMessage
from bucketload.records.chunks import ChunkRef, TaskRef
from bucketload.records.folders.starts import part_of

STOPPED = "the execution was stopped"
DIED = "the worker died without an error: a crash, too little memory, or a timeout. See the processor's log"


def place_of(services: Services, job: Job, chunk: TaskRef) -> str:
    """Names the file and the lines of a chunk. A chunk of a folder can reach over several parts."""
    if not (job.folder and isinstance(chunk, ChunkRef)):
        return f"{job.key}, {chunk.describe()}"
    starts = services.store.plan(job.id).parts
    first, last = part_of(starts, chunk.first), part_of(starts, chunk.first + chunk.size - 1)
    if first == last:
        return f"{first}, {chunk.describe()}"
    return f"{first}, line {chunk.first_line}, to {last}, line {chunk.last_line}"


def why_denied(error: Exception) -> str:
    return (
        "writes to the table are denied. If it has a customer-managed key, add that to the parameter KmsKeyArns, "
        f"and deploy. Otherwise check the table's own policy and your organisation's. Then retry. {for_report(error)}"
    )


def explain(services: Services, attempts: int, task: TaskMessage) -> str:
    """Returns the cause for a task whose message has used up its attempts."""
    job = services.ledger.job(task.job)
    checkpoint = job and services.ledger.checkpoint(job, task.chunk.number, task.chunk.kind)
    checkpoint = checkpoint or Checkpoint(number=task.chunk.number, size=task.chunk.size)
    noun = "records" if isinstance(task.chunk, ChunkRef) else "items"
    return (
        f"{place_of(services, job, task.chunk) if job else f'{task.job}, {task.chunk.describe()}'}: "
        f"{checkpoint.unprocessed} of {checkpoint.size} {noun} unprocessed "
        f"after {counted(attempts, 'attempt')}. "
        f"Last error: {'. Before that: '.join(_errors(checkpoint))}"
    )


def _errors(checkpoint: Checkpoint) -> list[str]:
    """Returns the errors in a checkpoint, the latest first."""
    errors = [f"line {fault.line}: {fault.error}" for fault in reversed(checkpoint.faults)]
    if checkpoint.error:
        return [checkpoint.error, *errors]
    died_unseen = checkpoint.active and not any(fault.error == DIED for fault in checkpoint.faults)
    return [DIED, *errors] if died_unseen or not errors else errors


def failure_words(failure: Mapping[str, str] | None) -> str:
    if not failure:
        return "the execution ended before every chunk was processed"
    error, cause = failure.get("Error"), message_in(failure.get("Cause") or "")
    if error in ("States.Timeout", "States.HeartbeatTimeout"):
        return f"no worker answered in time ({error})"
    return shorten(": ".join(filter(None, (error, cause))), 1000)
