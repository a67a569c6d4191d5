"""Reads what Compare has found. The judgement, Apply, `changes` and `undo` all go by it.

A Compare task stores its shard in parts, and each part has these objects:

changes/<job>/<part>.writes      the changes to apply, as in review/stored_changes.py
changes/<job>/<part>.before      for each of them a line: how it differs, a tab, and the item as it was, or null
changes/<job>/<part>.entries     in a snapshot, the index's entries for those changes and for dropped keys, in doubt
changes/<job>/<part>.findings    the counts
changes/<job>/<part>.kept        the items that have no row and are kept because of unmatched rejects, one a line
changes/<job>/<part>.unwritten   the changes of groups that are not written, such as those that lose to a plain row.
                                 They lack their items, and only complete the groups' marks
changes/<job>/<random>.gone      from Apply, the keys of deletes that found no item, one a line, and after a `!` the
                                 keys of other changes that had no effect, such as those that lost to a later row. After
                                 a `?` are the keys of puts that met an item without any stamp
"""

from collections.abc import Iterator, Sequence

from bucketload.ledger.bucket.work_bucket import WorkBucket
from bucketload.ledger.checkpoint import Checkpoint
from bucketload.ledger.job import Job
from bucketload.ledger.tasks import CompareCheckpoint
from bucketload.review.difference import Difference
from bucketload.review.stored_changes import StoredChange, changes_in

GONE, KEPT, UNWRITTEN = "gone", "kept", "unwritten"
NO_EFFECT, MET_UNSTAMPED = b"!", b"?"


def owned_fields(bucket: WorkBucket, job: Job) -> set[str] | None:
    """Returns the fields that the job's merge writes, or None if the job replaces whole items."""
    terms = bucket.plan(job.id).terms if job.merges else None
    return set(terms.owned) - set(job.table.key_names) if terms and job.table else None


def object_name(job: str, part: str, kind: str) -> str:
    return f"changes/{job}/{part}.{kind}"


def parts_with_changes(shard: Checkpoint) -> list[str]:
    """Returns the names of the parts that have differences. `shard` is the checkpoint of a Compare task."""
    return [output.name for output in shard.outputs if output.changes]


def parts_with_unwritten(shard: CompareCheckpoint) -> list[str]:
    """Returns the names of the parts in which a group has a change that is not written."""
    return [output.name for output in shard.outputs if output.unwritten]


def are_stored(bucket: WorkBucket, job: str, shards: Sequence[CompareCheckpoint]) -> bool:
    """Whether all differences of the shards are still there.

    Their age cannot tell, since `HistoryDays` may have been lower for a while than it is now.
    """
    parts = [part for shard in shards for part in parts_with_changes(shard)]
    needed = {object_name(job, part, kind) for part in parts for kind in ("writes", "before")}
    needed |= {object_name(job, part, UNWRITTEN) for shard in shards for part in parts_with_unwritten(shard)}
    return not needed or needed <= set(bucket.names(f"changes/{job}/"))


def writes(bucket: WorkBucket, job: str, shard: Checkpoint) -> tuple[list[bytes], list[bytes]]:
    """Returns a shard's changes of records, and its deletes of absent items, which belong to no line of the file."""
    of_records: list[bytes] = []
    deletes: list[bytes] = []
    for part in parts_with_changes(shard):
        for line in bucket.get(object_name(job, part, "writes")).splitlines():
            (of_records if int(StoredChange.of(line).line) else deletes).append(line)
    return of_records, deletes


def unwritten(bucket: WorkBucket, job: str, shard: CompareCheckpoint) -> list[StoredChange]:
    """Returns the changes of a shard's groups that are not written."""
    return [change for part in parts_with_unwritten(shard) for change in unwritten_in_part(bucket, job, part)]


def unwritten_in_part(bucket: WorkBucket, job: str, part: str) -> Iterator[StoredChange]:
    return changes_in(bucket.get(object_name(job, part, UNWRITTEN)))


def surprises(bucket: WorkBucket, job: str, applied: Checkpoint) -> tuple[set[bytes], set[bytes]]:
    """Returns the keys of a shard's deletes that found no item, and of its puts that met an item without a stamp.

    `applied` is the checkpoint of the shard's Apply task.
    """
    lines = list(_listed_by_apply(bucket, job, applied))
    gone = {line for line in lines if not line.startswith((NO_EFFECT, MET_UNSTAMPED))}
    return gone, {line[1:] for line in lines if line.startswith(MET_UNSTAMPED)}


def without_effect(bucket: WorkBucket, job: str, applied: Checkpoint) -> set[bytes]:
    """Returns the keys of all changes of a shard that were sent, and left their items as they were."""
    lines = _listed_by_apply(bucket, job, applied)
    return {line.removeprefix(NO_EFFECT) for line in lines if not line.startswith(MET_UNSTAMPED)}


def _listed_by_apply(bucket: WorkBucket, job: str, applied: Checkpoint) -> Iterator[bytes]:
    for output in applied.outputs:
        yield from bucket.get(object_name(job, output.name, GONE)).splitlines()


def differences(bucket: WorkBucket, job: str, shard: Checkpoint) -> Iterator[Difference]:
    """Yields all differences of a shard. `shard` is the checkpoint of its Compare task."""
    for part in parts_with_changes(shard):
        yield from in_part(bucket, job, part)


def in_part(bucket: WorkBucket, job: str, part: str) -> Iterator[Difference]:
    changes = changes_in(bucket.get(object_name(job, part, "writes")))
    for change, line in zip(changes, bucket.get(object_name(job, part, "before")).splitlines(), strict=True):
        yield Difference.of(change, line)
