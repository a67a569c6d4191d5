"""Every way in which a job's state can change.

Each applies only if the job still has the owner, the status and the undo that its caller saw. It returns the job as
it is afterwards, or None if somebody else got there first. Each can be repeated, because its reply can be lost.
"""

from typing import Any

from bucketload.error_text import shorten
from bucketload.ledger.checkpoint import Totals
from bucketload.ledger.job import DAY, KEEP_DAYS, RETRY_DAYS, Job, Price, Status, Target
from bucketload.ledger.ledger import Ledger
from bucketload.ledger.review.judgement import Compared, Judgement
from bucketload.records.file_reading import Contents

LONGEST_REFUSAL = 2000


def claim(ledger: Ledger, job: Job) -> Job:
    """Stores a new job, unless there is one with its id. Returns the one that is stored."""
    # Whoever looks a job up by its object's key means the load.
    key = f"undo of {job.undoes}" if job.undoes else job.upload.key
    item = {"pk": job.id, "sk": "job", "key": key, "expires": job.expires, **job.model_dump()}
    if ledger.table.put(item, "attribute_not_exists(pk)"):
        return job
    return ledger.stored_job(job.id) or claim(ledger, job)


def match_feed(ledger: Ledger, job: Job, feed: str) -> Job | None:
    """From now on the job never loads its file as it is, even if it is refused before it has a target."""
    return _change(ledger, job, feed=feed)


def begin_reading(ledger: Ledger, job: Job, target: Target) -> Job | None:
    return _change(ledger, job, readings=job.readings + 1, error=None, **dict(target))


def postpone_reading(ledger: Ledger, job: Job) -> Job | None:
    """Takes back `begin_reading`'s count. `job` is as it was before that."""
    return _change(ledger, job, readings=job.readings)


def fail_reading(ledger: Ledger, job: Job, error: str) -> Job | None:
    return _change(ledger, job, error=error)


def stage(ledger: Ledger, job: Job, contents: Contents, price: Price) -> Job | None:
    return _change(ledger, job, **dict(contents), **dict(price))


def replan(ledger: Ledger, job: Job) -> Job | None:
    """Forgets the staged file and its checkpoints, so that it is read afresh."""
    return _change(
        ledger, job, replans=job.replans + 1, compared=None, judgement=None, approved=None, **dict(Contents())
    )


def supersede(ledger: Ledger, job: Job, newer_key: str) -> Job | None:
    """A newer snapshot has been applied, so all of this one's records count as superseded."""
    return _change(ledger, job, superseded_by=newer_key)


def compare(ledger: Ledger, job: Job, compared: Compared) -> Job | None:
    return _change(ledger, job, compared=compared, compared_at=round(ledger.now(), 3))


def judge(ledger: Ledger, job: Job, judgement: Judgement, price: Price) -> Job | None:
    return _change(ledger, job, judgement=judgement, **dict(price))


def refuse(ledger: Ledger, job: Job, reason: str, price: Price | None = None) -> Job | None:
    """Stops all work. The job ends as refused, or as failed if it has written something."""
    reason = shorten(reason, LONGEST_REFUSAL)
    return _change(ledger, job, halt=reason, refusal=reason, **dict(price or {}))


def halt(ledger: Ledger, job: Job, reason: str) -> Job | None:
    """Stops all work. The job ends as failed."""
    return _change(ledger, job, halt=reason)


def end(
    ledger: Ledger, job: Job, status: Status, error: str | None, totals: Totals | None = None, **more: Any
) -> Job | None:
    """The one way to end a job. `error` is stored behind the object's key, unless it starts with that."""
    if error is not None and not error.startswith(job.key):
        error = f"{job.key}: {error}"
    return _change(ledger, job, status=status, error=error, totals=totals, finished=round(ledger.now(), 3), **more)


def void_held(ledger: Ledger, job: Job, newer_key: str) -> Job | None:
    """Cancels a held job. Its hold has been announced in this run already, and its end has yet to be."""
    return end(ledger, job, Status.CANCELLED, f"void, since the newer {newer_key} has been applied", announced=0)


def announce(ledger: Ledger, job: Job) -> Job | None:
    """The report of its current run has been published."""
    return _change(ledger, job, announced=job.run)


def reopen(ledger: Ledger, job: Job, execution: str) -> Job | None:
    """A new run, with a new owner. The job keeps its id, its checkpoints and its place in upload order.

    To reopen a held job is to approve it.
    """
    cleared = dict.fromkeys(["finished", "error", "refusal", "halt"])
    approved = job.judgement if job.status is Status.HELD else job.approved
    run = {"execution": execution, "run": job.run + 1, "readings": 0, "approved": approved}
    return _change(ledger, job, status=Status.RUNNING, **run, **cleared)


def begin_undoing(ledger: Ledger, job: Job, undo: Job) -> Job | None:
    """From now on the job cannot be retried, amended or undone by another."""
    return _change(ledger, job, undone_by=undo.id)


def end_undone(ledger: Ledger, job: Job, undo: Job) -> Job | None:
    return _change(ledger, job, status=Status.UNDONE, error=None, undone_by=undo.id)


def why_not_approve(job: Job, now: float) -> str | None:
    if job.preview_of:
        return "it is a preview. Upload the file"
    if job.status is not Status.HELD:
        return f"it is not held: its status is {job.status}" + (f" ({job.error})" if job.error else "")
    if now > job.started + RETRY_DAYS * DAY:
        return f"a job can be approved for {RETRY_DAYS} days. Upload the file again"
    return None


def why_not_retry(job: Job, now: float) -> str | None:
    if job.status is Status.RUNNING:
        return "it is still running. Cancel it first if it has to start again"
    if job.preview_of:
        return "it is a preview. Run `preview` again"
    if job.undone_by:
        return f"it is undone by job {job.undone_by}. Upload the file again"
    if job.status is Status.HELD:
        return "it is held. Approve it or cancel it"
    if job.status.complete:
        return f"there is nothing to retry, since its status is {job.status}"
    if job.upload.unreadable:
        return "its object was never found. Put the file in the bucket again"
    if now > job.started + RETRY_DAYS * DAY:
        return f"a job can be retried for {RETRY_DAYS} days. Upload the file again"
    return None


def why_not_amend(job: Job, now: float) -> str | None:
    if job.undoes:
        return "it is an undo, which has no records"
    if job.undone_by:
        return f"it is undone by job {job.undone_by}. Upload the whole file again"
    if job.chunks is None:
        return "its file was never read, so it has no rejects. Upload the fixed file without --amends"
    if job.preview_of or (job.reviewed and not job.status.complete):
        return "it has not been applied. Upload the whole file again, or approve or retry the job first"
    if now > job.first_upload.second + KEEP_DAYS * DAY:
        return f"a file can be amended for {KEEP_DAYS} days from its upload"
    return None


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
