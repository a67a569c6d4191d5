"""Says where a rerun stands in upload order, and why a file cannot be rerun exactly.

A rerun counts as a further version of its object within the second of the upload. So it replaces all that its file has
written before, loses to every later file, and has stamps of its own, which an undo can cancel.

That would also replace the fixes of amendments. The rerun of an amended file therefore shares the place of the job that
was amended. Its rows then have the same stamps as before, and lose to their fixes.

    pk           sk
    <first job>  rerun#<job>    a rerun of that job's file

A rerun and an amendment each link themselves before they look for the other, so at least one of two sees the other.
"""

from bucketload.ledger.job import Job, Status
from bucketload.ledger.kinds import AMENDMENT
from bucketload.ledger.ledger import Ledger
from bucketload.ledger.routes import route_of
from bucketload.ledger.upload_order import place_of_rerun

_UPLOAD = "Upload a file with the right rows instead"
_WITHOUT_EFFECT = (Status.REFUSED, Status.UNDONE)


def why_not_rerun(job: Job) -> str | None:
    """Returns why a job's file cannot be rerun, whatever its feed is like today."""
    if not (job.kind.is_new_upload or job.reruns):
        return f"it is no load of an upload, but this kind of job: {job.kind.name}. Name the job that loaded the file"
    if job.undone_by and job.status is not Status.UNDONE:
        return f"job {job.undone_by} has begun to undo it. Let that finish first"
    if not (job.status.complete or job.status is Status.UNDONE):
        return f"it has not loaded its file: its status is {job.status}. Let it finish, or approve or retry it"
    return None


def first_load(ledger: Ledger, rerun: Job) -> Job | None:
    """Returns the job that first loaded a rerun's file, unless it has expired."""
    return ledger.job(rerun.reruns) if rerun.reruns else None


def take_place(ledger: Ledger, rerun: Job, first: Job, place: str) -> str:
    """Links a rerun to its first load, whose place is given, and returns the rerun's own place."""
    ledger.table.put({"pk": first.id, "sk": f"rerun#{rerun.id}", "job": rerun.id, "expires": rerun.expires})
    if not place or rerun.place:
        return place and rerun.place
    if fixes := _amendments(ledger, _other_loads(ledger, rerun)):
        return max(fix.place for fix in fixes)
    return place_of_rerun(place, ledger.count_for_amendments(first.id, "reruns", 1, first.expires))


def why_inexact(ledger: Ledger, job: Job) -> str | None:
    """Returns why a rerun, or an amendment of a file that has been rerun, has to be refused. The job has its target."""
    if job.kind is AMENDMENT:
        return _why_not_amend(ledger, job)
    if (first := first_load(ledger, job)) is None:
        return f"the job that first loaded the file has expired. {_UPLOAD}" if job.reruns else None
    if reason := why_not_rerun(first):
        return f"job {first.id} cannot be rerun: {reason}"
    loads = _other_loads(ledger, job)
    if not (job.keyed and all(load.keyed for load in loads)) and loads:
        return f"without a key on both loads, its records would be stored twice. Undo job {loads[-1].id} first"
    if fixes := _amendments(ledger, loads):
        is_reviewed = any(route_of(ledger, one).compares_first for one in (job, *loads, *fixes))
        if is_reviewed or any(fix.place < job.place for fix in fixes):
            return f"it could replace the fixes of job {fixes[-1].id}. Undo that job first, or upload a corrected file"
    return _why_newer_would_lose(ledger, job, first)


def why_rows_moved(ledger: Ledger, job: Job, read: int) -> str | None:
    """Returns why a rerun that has read so many records is refused. Fixes know their rows only by position."""
    for load in _other_loads(ledger, job) if job.reruns and job.place else ():
        if load.place == job.place and load.chunks is not None and load.read != read:
            return f"it now has {read:,} records, and had {load.read:,}, so its fixes no longer fit its rows. {_UPLOAD}"
    return None


def _why_newer_would_lose(ledger: Ledger, job: Job, first: Job) -> str | None:
    route = route_of(ledger, job)
    state = route.standing(route.scope.state())
    if state.was_retired_after(job):
        return "its feed has been retired since it was uploaded. Upload it again if it should load"
    if route.replaces_scope and not route_of(ledger, first).replaces_scope:
        return f"its feed has become a snapshot since, so it would delete the items of other files. {_UPLOAD}"
    # A snapshot leaves no trace of the items that it has deleted or found unchanged, so stamps cannot protect those.
    if state.index and state.last and state.is_past(job):
        return f"of a snapshot, only the newest applied file can be rerun. That is job {state.last.job}"
    for other in ledger.jobs_for(job.upload.key) if job.place else ():
        if other.started < first.upload.second - 60:
            break
        is_sibling = other.kind.is_new_upload and other.id != first.id and other.upload.second == first.upload.second
        if is_sibling and other.upload.earlier_versions >= first.upload.earlier_versions:
            return f"job {other.id} has a newer version of the file from the same second. Rerun that one"
    return None


def _why_not_amend(ledger: Ledger, amendment: Job) -> str | None:
    if (amended := ledger.job(amendment.first_job)) is None or not amended.place:
        return None
    for load in _other_loads(ledger, amended):
        if load.place > amended.place:
            return f"its file has been rerun since, and the fixes would lose. Amend job {load.id}"
        if load.place == amended.place and load.started < amended.started:
            return f"the fixes of this file are counted with job {load.id}. Amend that job"
    return None


def _other_loads(ledger: Ledger, job: Job) -> list[Job]:
    """Returns the first load and the reruns of the job's file that may have items, oldest first, without the job."""
    first = job.reruns or job.id
    names = [first, *(link["job"] for link in ledger.table.under(first, "rerun#"))]
    loads = filter(None, (ledger.job(name) for name in names if name != job.id))
    return sorted((load for load in loads if _may_count(ledger, load)), key=lambda load: load.started)


def _amendments(ledger: Ledger, loads: list[Job]) -> list[Job]:
    return [fix for load in loads for fix in ledger.amendments(load.id) if _may_count(ledger, fix)]


def _may_count(ledger: Ledger, job: Job) -> bool:
    """Whether the job has, or may soon have, items. One that has stopped without any is checked again on a retry."""
    if job.status in (Status.FAILED, Status.CANCELLED):
        return route_of(ledger, job).is_committed()
    return job.status not in _WITHOUT_EFFECT
