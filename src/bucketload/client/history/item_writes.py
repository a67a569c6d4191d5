"""Finds what one reviewed job or one undo has written to one item, from the one shard that can hold its key."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

import orjson

from bucketload.ledger.bucket.work_bucket import WorkBucket
from bucketload.ledger.checkpoint import Checkpoint
from bucketload.ledger.job import Job
from bucketload.ledger.ledger import Ledger
from bucketload.ledger.review import differences
from bucketload.ledger.routes import route_of
from bucketload.ledger.undo import keeps_values, restored_items
from bucketload.review.difference import Difference, DifferenceKind
from bucketload.review.stored_changes import StoredChange
from bucketload.table.items.attributes import Attributes, encode_fields, to_json
from bucketload.table.items.changes import NO_SORT_KEY
from bucketload.table.items.comparison import differing_names
from bucketload.table.items.keys import SLOTS, slot_of, texts_of


class ItemWrite(NamedTuple):
    """One job's write to one item."""

    job: Job
    at: float
    # The stamp is empty for an undo, which puts earlier stamps back.
    stamp: str = ""
    # These two are None where there was no item, and also if the values are not known.
    before: Attributes | None = None
    after: Attributes | None = None
    has_values: bool = True
    removes: bool = False
    # The fields that the write has set or removed. With None, it has replaced the whole item.
    fields: Collection[str] | None = None
    # The record's place in its file. A delete of an absent item comes from no record.
    line: int | None = None
    ordinal: int | None = None
    # Whether the ledger counts the write as done. If not, it happened only if the item has been seen with its stamp.
    is_certain: bool = True


def load_writes(ledger: Ledger, bucket: WorkBucket, job: Job, key: bytes) -> Iterator[ItemWrite]:
    """Yields the write that a job which was let through has sent for a key, unless that is known to have no effect."""
    for shard in shards_of(ledger, bucket, job, key):
        compared = ledger.checkpoint(job, shard, "compare")
        if compared is None or (found := _find(bucket, job, compared, key)) is None:
            continue
        applied = ledger.checkpoint(job, shard, "apply")
        if applied is None or key in differences.without_effect(bucket, job.id, applied):
            continue
        change, owned = found.change, differences.owned_fields(bucket, job)
        # This is a delete that had nothing to delete, or what is left of a change whose item was erased.
        if found.how is DifferenceKind.SAME and found.before is None:
            continue
        line = int(change.line) or None
        yield ItemWrite(
            job=job,
            at=written_at(job, applied),
            stamp=change.stamp.decode(),
            before=found.before,
            after=found.after(owned, job.stamp_name),
            removes=change.removes,
            fields=owned,
            line=line,
            ordinal=int(change.ordinal) if line else None,
            is_certain=_is_counted(bucket, job, compared, applied, change),
        )


def undo_writes(ledger: Ledger, bucket: WorkBucket, undo: Job, key: bytes) -> Iterator[ItemWrite]:
    """Yields what the undo of a reviewed load has written for a key. The fields that it has spared are not its own."""
    load = ledger.job(str(undo.undoes))
    if load is None or not keeps_values(ledger, undo):
        return
    for shard in shards_of(ledger, bucket, load, key):
        for restored in restored_items(ledger, bucket, undo, shard=shard, key=key):
            before, after = _as_stored(restored.before), _as_stored(restored.after)
            fields = differing_names(before, after) if before and after else None
            yield ItemWrite(undo, written_at(undo), before=before, after=after, removes=after is None, fields=fields)


def _as_stored(fields: Mapping[str, Any] | None) -> Attributes | None:
    return None if fields is None else orjson.loads(to_json(encode_fields(fields)[0]))


def written_at(job: Job, task: Checkpoint | None = None) -> float:
    """Returns when a task of the job wrote last or, if that is not known, when the job ended."""
    return task.usage.span[1] if task and task.usage.span else job.finished or job.started


def shards_of(ledger: Ledger, bucket: WorkBucket, job: Job, key: bytes) -> set[int]:
    """Returns the shard of a key and, if the job can have groups, that of its partition key too."""
    if not job.compared:
        return set()
    partition, *sort = texts_of(key)
    own, of_group = (slot_of(one) * job.compared.shards // SLOTS for one in (key, partition.encode()))
    if own == of_group or route_of(ledger, job).replaces_scope or not sort:
        return {own}
    terms = bucket.plan(job.id).terms
    is_plain = terms is None or not terms.has_handler or (sort == [NO_SORT_KEY] and len(terms.key) < 2)
    return {own} if is_plain else {own, of_group}


def _find(bucket: WorkBucket, job: Job, compared: Checkpoint, key: bytes) -> Difference | None:
    """Returns a key's difference. The items as they were are read only for the part that has it."""
    for part in differences.parts_with_changes(compared):
        writes = b"\n" + bucket.get(differences.object_name(job.id, part, "writes"))
        if (start := writes.find(b"\n%b\t" % key) + 1) > 0:
            change = StoredChange.of(writes[start : writes.index(b"\n", start)])
            before = bucket.get(differences.object_name(job.id, part, "before")).split(b"\n")
            return Difference.of(change, before[writes.count(b"\n", 1, start)])
    return None


def _is_counted(bucket: WorkBucket, job: Job, compared: Checkpoint, applied: Checkpoint, change: StoredChange) -> bool:
    """Returns whether Apply has come past a change, and has not rejected its record."""
    place = int(change.line), int(change.ordinal)
    if any((reject.line, reject.ordinal) == place for reject in bucket.lists.reasons(applied)):
        return False
    if not applied.unprocessed:
        return True
    of_records, deletes = differences.writes(bucket, job.id, compared)
    position = (of_records + deletes).index(change.as_line())
    return position < applied.offset and position not in applied.deferred
