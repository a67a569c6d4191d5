"""Puts a chunk's failure into words."""

import json
from collections.abc import Mapping
from contextlib import suppress

from bucketload.error_text import for_report, shorten
from bucketload.jobs.services import Services
from bucketload.ledger.checkpoint import Checkpoint, ChunkTask
from bucketload.ledger.job import Job
from bucketload.records.chunks import ChunkRef
from bucketload.records.folders.starts import part_of

STOPPED = "the execution was stopped"
DIED = "the worker died without an error: a crash, too little memory, or a timeout. See the processor's log"


def lines_of(chunk: ChunkRef) -> str:
    if not chunk.first_line:
        return {"turn": "waiting for its turn", "adopt": "scanning the table"}.get(
            chunk.kind, f"{'part' if chunk.kind in ('restore', 'remove') else 'shard'} {chunk.number}"
        )
    if chunk.first_line == chunk.last_line:
        return f"line {chunk.first_line}"
    return f"lines {chunk.first_line}-{chunk.last_line}"


def place_of(services: Services, job: Job, chunk: ChunkRef) -> str:
    """Names the file and the lines of a chunk. A chunk of a folder can reach over several parts."""
    if not (job.folder and chunk.first_line):
        return f"{job.key}, {lines_of(chunk)}"
    starts = services.store.plan(job.id).parts
    first, last = part_of(starts, chunk.first), part_of(starts, chunk.first + chunk.size - 1)
    if first == last:
        return f"{first}, {lines_of(chunk)}"
    return f"{first}, line {chunk.first_line}, to {last}, line {chunk.last_line}"


def why_denied(error: Exception) -> str:
    return (
        "writes to the table are denied. If it has a customer-managed key, add that to the parameter KmsKeyArns, "
        f"and deploy. Otherwise check the table's own policy and your organisation's. Then retry. {for_report(error)}"
    )


def explain(services: Services, attempts: int, task: ChunkTask) -> str:
    """Returns the cause for a task whose message has used up its attempts."""
    job = services.ledger.job(task.job)
    checkpoint = job and services.ledger.checkpoint(job, task.chunk.number, task.chunk.kind)
    checkpoint = checkpoint or Checkpoint(number=task.chunk.number, size=task.chunk.size)
    return (
        f"{place_of(services, job, task.chunk) if job else f'{task.job}, {lines_of(task.chunk)}'}: "
        f"{checkpoint.unprocessed} of {checkpoint.size} {'records' if task.chunk.first_line else 'items'} unprocessed "
        f"after {attempts} attempt{'s' * (attempts != 1)}. "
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
    error, cause = failure.get("Error"), failure.get("Cause") or ""
    if error in ("States.Timeout", "States.HeartbeatTimeout"):
        return f"no worker answered in time ({error})"
    # A function's error comes as JSON, with a stack trace that is in its log anyway.
    with suppress(ValueError, KeyError, TypeError):
        cause = json.loads(cause)["errorMessage"]
    return shorten(": ".join(filter(None, (error, cause))), 1000)
