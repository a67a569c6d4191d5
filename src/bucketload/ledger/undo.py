"""When a job can be taken back, and what is kept about that.

changes/<undo>/<random>.spared    one JSON object a line, for each item of which something stays as it is
"""

from base64 import b64decode
from collections.abc import Iterator
from typing import Any, NamedTuple

import orjson

from bucketload.ledger import transitions
from bucketload.ledger.bucket.work_bucket import WorkBucket
from bucketload.ledger.job import DAY, UNDO_DAYS, Job, Status
from bucketload.ledger.ledger import Ledger
from bucketload.ledger.review.differences import object_name
from bucketload.ledger.scopes.scope import FeedStates
from bucketload.table.items.attributes import decode_fields


class Spared(NamedTuple):
    key: dict[str, Any]
    fields: list[str]
    why: str


def why_not_undo(ledger: Ledger, job: Job, undo: str | None = None) -> str | None:
    """`undo` is the job that is to do it, once there is one."""
    if job.undone_by and job.undone_by != undo:
        if job.status is Status.UNDONE:
            return f"it has been undone already, by job {job.undone_by}"
        return f"job {job.undone_by} has begun to undo it. If that has stopped, retry it"
    return (None if job.undone_by else _why_never(ledger, job)) or _why_not_yet(ledger, job, undo)


def why_busy(ledger: Ledger, job: Job, undo: str | None = None) -> str | None:
    """The index of running jobs can lag by a moment. Turns and conditional writes keep an undo safe all the same."""
    for other in ledger.newest([Status.RUNNING]):
        is_related = other.feed == job.feed if job.keyed else other.first_job == job.id
        if is_related and other.id != undo and other.status is Status.RUNNING:
            return f"its feed is loading: job {other.id} is running. Wait for that, or cancel it"
    return None


def _why_never(ledger: Ledger, job: Job) -> str | None:
    if job.status is Status.RUNNING:
        return "it is still running. Cancel it first"
    if job.undoes:
        return "it is an undo itself. Upload the file again"
    if job.amends and job.amends.unkeyed:
        return f"fixes without a key go only together with their job. Undo job {job.amends.job}"
    if job.keyed and not job.reviewed:
        return (
            "nothing is kept of the items that it replaced. Set review=True on its feed, and later loads can be undone"
        )
    if ledger.now() > job.started + UNDO_DAYS * DAY:
        return f"a job can be undone for {UNDO_DAYS} days"
    if not _may_have_written(ledger, job):
        return "it has written nothing" + (". Cancel it to discard it" if job.status is Status.HELD else "")
    return None


def only_lost(job: Job) -> bool:
    """Whether the job is a snapshot that a newer one superseded before it was applied. Its undo writes nothing."""
    return bool(job.superseded_by) and not (job.judgement and job.judgement.applying)


def _may_have_written(ledger: Ledger, job: Job) -> bool:
    """A job counts even if all of its rows have lost, since it has to be undone before the load that beat them."""
    if job.reviewed:
        judgement = job.current_judgement
        if job.snapshot and FeedStates(ledger.table, job.feed or "").get().applied == job.id:
            return True
        return only_lost(job) or bool(judgement and judgement.applying)
    return any(one.may_have_written for one in ledger.checkpoints(job)) or bool(ledger.amendments(job.id))


def _why_not_yet(ledger: Ledger, job: Job, undo: str | None) -> str | None:
    applied = FeedStates(ledger.table, job.feed or "").get().applied if job.keyed else None
    newest = ledger.job(applied) if applied and applied not in (job.id, undo) else None
    if newest is None or job.status is Status.UNDONE or only_lost(job) or not (job.snapshot or newest.snapshot):
        return None
    if newest.undoes:
        return f"job {newest.id}, which undoes a newer load of its feed, has not finished. Retry that first"
    return f"snapshots are undone newest first, and {newest.key} was applied after it. Undo job {newest.id} first"


def most_items(job: Job) -> int:
    """That an undo would write. Without a key it counts records."""
    if only_lost(job):
        return 0
    judgement = job.current_judgement
    return judgement.writes + judgement.deletes if judgement else job.read


def complete(ledger: Ledger, undo: Job) -> None:
    """Every item has been dealt with. Each step can be repeated."""
    job = ledger.job(undo.undoes or "")
    if job is None or job.undone_by != undo.id:
        return
    states = FeedStates(ledger.table, job.feed or "")
    while job.judgement and (state := states.get()).applied == undo.id:
        states.replace(state.but(applied=job.judgement.earlier.applied))
    for one in (*fixes_without_key(ledger, job), job):
        transitions.end_undone(ledger, one, undo)


def fixes_without_key(ledger: Ledger, job: Job) -> list[Job]:
    return [one for one in ledger.amendments(job.id) if one.amends and one.amends.unkeyed and one.chunks]


def spared_items(ledger: Ledger, bucket: WorkBucket, undo: Job) -> Iterator[Spared]:
    for checkpoint in ledger.checkpoints(undo):
        for output in checkpoint.outputs:
            for found in map(orjson.loads, bucket.get(object_name(undo.id, output.name, "spared")).splitlines()):
                yield Spared(decode_fields(found["key"], b64decode), found["fields"], found["why"])
