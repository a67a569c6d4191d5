"""Says why a job cannot be approved, retried, amended or undone. Each function returns None if it can."""

from bucketload.ledger.bucket.retention import MOST_UNDO_DAYS, Retention
from bucketload.ledger.job import DAY, KEEP_DAYS, RETRY_DAYS, Job, Status
from bucketload.ledger.kinds import NOT_APPLIED
from bucketload.ledger.ledger import Ledger
from bucketload.ledger.routes import route_of
from bucketload.ledger.undo import only_lost


def why_not_approve(job: Job, now: float) -> str | None:
    if reason := job.kind.refusals.get("approve"):
        return reason
    if job.status is not Status.HELD:
        return f"it is not held: its status is {job.status}" + (f" ({job.error})" if job.error else "")
    if now > job.started + RETRY_DAYS * DAY:
        return f"a job can be approved for {RETRY_DAYS} days. Upload the file again"
    return None


def why_not_retry(job: Job, now: float, retention: Retention) -> str | None:
    if job.status is Status.RUNNING:
        return "it is still running. Cancel it first if it has to start again"
    if reason := job.kind.refusals.get("retry"):
        return reason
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
    # An undo is checked when it begins again, against the differences of its load.
    if job.was_let_through and now > (job.compared_at or job.started) + retention.resume_days * DAY:
        return (
            f"with HistoryDays at {retention.history_days}, a job can be retried for {retention.resume_days} days "
            "once its review has let it through. Upload the file again"
        )
    return None


def why_not_amend(job: Job, now: float) -> str | None:
    if reason := job.kind.refusals.get("amend"):
        return reason
    if job.undone_by:
        return f"it is undone by job {job.undone_by}. Upload the whole file again"
    if job.chunks is None:
        return "its file was never read, so it has no rejects. Upload the fixed file without --amends"
    if job.reviewed and not job.status.complete:
        return NOT_APPLIED
    if now > job.first_upload.second + KEEP_DAYS * DAY:
        return f"a file can be amended for {KEEP_DAYS} days from its upload"
    return None


def why_not_undo(ledger: Ledger, job: Job, undo: str | None = None) -> str | None:
    """Returns why the job cannot be undone. `undo` is the id of the job that is to do it, once there is one."""
    if job.undone_by and job.undone_by != undo:
        if job.status is Status.UNDONE:
            return f"it has been undone already, by job {job.undone_by}"
        return f"job {job.undone_by} has begun to undo it. If that has stopped, retry it"
    return (None if job.undone_by else _why_never_undone(ledger, job)) or _why_not_undone_yet(ledger, job, undo)


def why_busy(ledger: Ledger, job: Job, undo: str | None = None) -> str | None:
    """Returns why an undo has to wait for a running job.

    The list of running jobs can lag by a moment. Turns and conditional writes keep an undo safe all the same.
    """
    for other in ledger.newest([Status.RUNNING]):
        is_related = other.feed == job.feed if job.keyed else other.first_job == job.id
        if is_related and other.id != undo and other.status is Status.RUNNING:
            return f"its feed is loading: job {other.id} is running. Wait for that, or cancel it"
    return None


def _why_never_undone(ledger: Ledger, job: Job) -> str | None:
    if job.status is Status.RUNNING:
        return "it is still running. Cancel it first"
    if reason := job.kind.refusals.get("undo"):
        return reason
    if job.amends_without_key:
        return f"fixes without a key go only together with their job. Undo job {job.first_job}"
    if job.table and job.table_replaced:
        return "it found the feed's items again after its table was restored. Upload the right file in its place"
    if job.keyed and not job.reviewed:
        return (
            "nothing is kept of the items that it replaced. Set review=True on its feed, and later loads can be undone"
        )
    days = ledger.retention.undo_days if job.reviewed else MOST_UNDO_DAYS
    if ledger.now() > job.started + days * DAY:
        cause = f", since HistoryDays is {ledger.retention.history_days}" if days < MOST_UNDO_DAYS else ""
        return f"a job can be undone for {days} days{cause}"
    if not _may_have_written(ledger, job):
        return "it has written nothing" + (". Cancel it to discard it" if job.status is Status.HELD else "")
    return None


def _may_have_written(ledger: Ledger, job: Job) -> bool:
    """Whether there is anything to undo.

    A job counts even if all of its rows have lost, since it has to be undone before the load that beat them.
    """
    route = route_of(ledger, job)
    if route.compares_first:
        return (
            only_lost(job)
            or bool(job.current_judgement and job.was_let_through)
            or route.scope.state().applied == job.id
        )
    return route.may_have_written() or bool(ledger.amendments(job.id))


def _why_not_undone_yet(ledger: Ledger, job: Job, undo: str | None) -> str | None:
    applied = route_of(ledger, job).scope.state().applied if job.keyed else None
    newest = ledger.job(applied) if applied and applied not in (job.id, undo) else None
    if newest is None or job.status is Status.UNDONE or only_lost(job) or not (job.snapshot or newest.snapshot):
        return None
    if newest.undoes:
        return f"job {newest.id}, which undoes a newer load of its feed, has not finished. Retry that first"
    return f"snapshots are undone newest first, and {newest.key} was applied after it. Undo job {newest.id} first"
