"""Every way in which a job's state can change.

Each applies only if the job still has the owner, the status and the undo that its caller saw. It returns the job as
it is afterwards, or None if somebody else got there first. Each can be repeated, because its reply can be lost.
"""

from collections.abc import Sequence
from typing import Any

from bucketload.error_text import shorten
from bucketload.ledger.checkpoint import Totals
from bucketload.ledger.decisions.decision import Decision
from bucketload.ledger.job import ChosenFeed, Job, Price, Status, Target
from bucketload.ledger.ledger import Ledger
from bucketload.ledger.review.judgement import Compared, Judgement
from bucketload.ledger.tables.table_jobs import COMPARED, KNOWS_LISTS, STAGED, list_job
from bucketload.records.file_faults import file_fault
from bucketload.records.file_reading import FileContents

LONGEST_REFUSAL = 2000
# A job keeps this many of its decisions, since it has to fit in the ledger and in an event.
DECISIONS_KEPT = 10


def claim(ledger: Ledger, job: Job) -> Job:
    """Stores a new job, unless there is one with its id. Returns the one that is stored."""
    item = {"pk": job.id, "sk": "job", "key": job.listed_under, "expires": job.expires, **job.model_dump()}
    if ledger.table.put(item | {KNOWS_LISTS: True}, "attribute_not_exists(pk)"):
        return job
    return ledger.stored_job(job.id) or claim(ledger, job)


def match_feed(ledger: Ledger, job: Job, feed: ChosenFeed) -> Job | None:
    """Notes the job's feed, so that a retry keeps to it even if the job was refused before it had a target."""
    return _change(ledger, job, **dict(feed))


def begin_reading(ledger: Ledger, job: Job, target: Target) -> Job | None:
    return _change(ledger, job, readings=job.readings + 1, error=None, **dict(target))


def postpone_reading(ledger: Ledger, job: Job) -> Job | None:
    """Takes back the try that `begin_reading` has counted. `job` is the job as it was before that."""
    return _change(ledger, job, readings=job.readings)


def fail_reading(ledger: Ledger, job: Job, error: str) -> Job | None:
    return _change(ledger, job, error=error)


def stage(ledger: Ledger, job: Job, contents: FileContents, price: Price) -> Job | None:
    list_job(ledger, job, STAGED)
    return _change(ledger, job, **dict(contents), **dict(price))


def replan(ledger: Ledger, job: Job) -> Job | None:
    """Forgets the staged file and its checkpoints, so that it is read afresh."""
    return _change(
        ledger, job, replans=job.replans + 1, compared=None, judgement=None, approved=None, **dict(FileContents())
    )


def supersede(ledger: Ledger, job: Job, newer_key: str) -> Job | None:
    """Notes that a newer snapshot has been applied, so that all of this job's records count as superseded."""
    return _change(ledger, job, superseded_by=newer_key)


def compare(ledger: Ledger, job: Job, compared: Compared) -> Job | None:
    list_job(ledger, job, COMPARED)
    return _change(ledger, job, compared=compared, compared_at=round(ledger.now(), 3))


def judge(ledger: Ledger, job: Job, judgement: Judgement, price: Price) -> Job | None:
    return _change(ledger, job, judgement=judgement, **dict(price))


def refuse(ledger: Ledger, job: Job, reason: str, price: Price | None = None) -> Job | None:
    """Stops all work. The job ends as refused, or as failed if it has written something."""
    reason = shorten(reason, LONGEST_REFUSAL)
    return _change(ledger, job, halt=reason, refusal=reason, **dict(price or {}))


def refuse_for(ledger: Ledger, job: Job, error: Exception) -> Job | None:
    """Works like `refuse`, for an error that came up while the file was read. It keeps what a receipt may say."""
    reason, fault = shorten(str(error), LONGEST_REFUSAL), file_fault(error)
    return _change(ledger, job, halt=reason, refusal=reason, file_fault=fault and shorten(fault, LONGEST_REFUSAL))


def halt(ledger: Ledger, job: Job, reason: str) -> Job | None:
    """Stops all work. The job ends as failed."""
    return _change(ledger, job, halt=reason)


def end(
    ledger: Ledger,
    job: Job,
    status: Status,
    error: str | None,
    totals: Totals | None = None,
    decision: Decision | None = None,
) -> Job | None:
    """Gives the job its final status, which has yet to be announced. `end_job` does that, and all else that follows.

    `error` is stored behind the object's key, unless it starts with that. `decision` is the one that cancels the job.
    """
    if error is not None and not error.startswith(job.key):
        error = f"{job.key}: {error}"
    so_far = [
        one.after_run(status) if one.execution == job.execution and not one.ended else one for one in job.decisions
    ]
    ending = {"status": status, "error": error, "totals": totals, "finished": round(ledger.now(), 3)}
    return _change(ledger, job, **ending, announced=0, decisions=_with_decision(so_far, decision))


def cancel(ledger: Ledger, job: Job, decision: Decision | None = None) -> Job | None:
    """Stops a running job's workers at once. Finish calls `end_job` for it when its execution has stopped."""
    return end(ledger, job, Status.CANCELLED, "cancelled on request", decision=decision)


def _with_decision(earlier: Sequence[Decision], decision: Decision | None) -> tuple[Decision, ...]:
    return (*earlier, decision)[-DECISIONS_KEPT:] if decision else tuple(earlier)


def announce(ledger: Ledger, job: Job) -> Job | None:
    """Notes that the report of the job's current run has been published."""
    return _change(ledger, job, announced=job.run)


def reopen(ledger: Ledger, job: Job, execution: str, decision: Decision | None = None) -> Job | None:
    """Starts a new run with a new owner. The job keeps its id, its checkpoints and its place in upload order.

    To reopen a held job is to approve it.
    """
    cleared = dict.fromkeys(["finished", "error", "refusal", "file_fault", "halt"])
    approved = job.judgement if job.status is Status.HELD else job.approved
    run = {"execution": execution, "run": job.run + 1, "readings": 0, "approved": approved}
    return _change(
        ledger, job, status=Status.RUNNING, decisions=_with_decision(job.decisions, decision), **run, **cleared
    )


def begin_undoing(ledger: Ledger, job: Job, undo: Job) -> Job | None:
    """Notes the job's undo. From then on it cannot be retried, amended or undone by another."""
    return _change(ledger, job, undone_by=undo.id)


def end_undone(ledger: Ledger, job: Job, undo: Job) -> Job | None:
    return _change(ledger, job, status=Status.UNDONE, error=None, undone_by=undo.id)


def _change(ledger: Ledger, job: Job, **changes: Any) -> Job | None:
    changed = job.but(**changes)
    dumped = changed.model_dump(include=set(changes))
    done, item = ledger.table.try_update(
        job.id,
        "job",
        "SET " + ", ".join(f"#{name} = :{name}" for name in dumped),
        "#execution = :seen_execution AND #status = :seen_status"
        " AND (attribute_not_exists(undone_by) OR undone_by = :seen_undone_by)",
        seen_undone_by=job.undone_by,
        seen_execution=job.execution,
        seen_status=job.status,
        **dumped,
    )
    stored = Job.model_validate(item) if item else None
    if done:
        return stored
    # The condition also fails when the first try went through and only its reply was lost.
    compared = {"execution", "status", *changes}
    return stored if stored and stored.model_dump(include=compared) == changed.model_dump(include=compared) else None
