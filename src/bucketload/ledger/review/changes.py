"""Lists a reviewed job's differences, as the `changes` command shows them."""

from base64 import b64decode
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, Literal, NamedTuple

import orjson

from bucketload.ledger.bucket.work_bucket import WorkBucket
from bucketload.ledger.job import Job
from bucketload.ledger.ledger import Ledger
from bucketload.ledger.read_ahead import read_ahead
from bucketload.ledger.review.differences import KEPT, in_part, object_name, owned_fields, parts_with_changes
from bucketload.ledger.tasks import CompareCheckpoint
from bucketload.review.difference import Difference, DifferenceKind
from bucketload.table.items.attributes import decode_fields
from bucketload.table.items.changes import own_fields
from bucketload.table.items.keys import KeyFormat


class ItemChange(NamedTuple):
    """One item before and after, without bucketload's own attributes."""

    change: Literal["added", "changed", "deleted", "kept"]
    key: dict[str, Any]
    before: dict[str, Any] | None
    after: dict[str, Any] | None


def listed_changes(ledger: Ledger, bucket: WorkBucket, job: Job) -> Iterator[ItemChange]:
    """Yields a judged job's changes, shard by shard. A repaired item counts as added or as changed."""
    if job.current_judgement is None or job.superseded_by:
        return
    shown = shown_as(bucket, job)

    def fetched(part: str) -> Iterator[Difference]:
        # Taking the first difference reads the part's objects. The others are parsed only as they are taken.
        found = in_part(bucket, job.id, part)
        return chain(list(islice(found, 1)), found)

    shards = ledger.checkpoints(job, "compare")
    for found in read_ahead(fetched, chain.from_iterable(map(parts_with_changes, shards))):
        yield from (shown(one) for one in found if one.how is not DifferenceKind.SAME)
    yield from _kept_items(bucket, job, shards)


def _kept_items(bucket: WorkBucket, job: Job, shards: Sequence[CompareCheckpoint]) -> Iterator[ItemChange]:
    """Yields the items that the file lacks, and that are kept because of unmatched rejects."""
    for part in (part for shard in shards for part in shard.outputs if part.kept):
        yield from kept_in_part(bucket, job, part.name)


def kept_in_part(bucket: WorkBucket, job: Job, part: str) -> Iterator[ItemChange]:
    keys = KeyFormat.of(job.table)
    for item in map(orjson.loads, bucket.get(object_name(job.id, part, KEPT)).splitlines()):
        key = decode_fields(keys.decode(keys.encode(item)), b64decode)
        yield ItemChange("kept", key, own_fields(item), own_fields(item))


def examples(ledger: Ledger, bucket: WorkBucket, job: Job, each: int) -> dict[str, list[ItemChange]]:
    """Returns up to `each` changes of every kind that a judged job has. It reads only the parts that hold them."""
    assert job.current_judgement
    totals, shown = job.current_judgement.changes, shown_as(bucket, job)
    kinds = [how for how in DifferenceKind if how is not DifferenceKind.SAME]
    wanted = Counter[str]({how: min(each, getattr(totals, how)) for how in kinds})
    found: dict[str, list[ItemChange]] = {how: [] for how in +wanted}
    shards = ledger.checkpoints(job, "compare")
    for part in chain.from_iterable(map(parts_with_changes, shards)):
        if not wanted.total():
            break
        counts = orjson.loads(bucket.get(object_name(job.id, part, "findings")))["counts"]
        if not any(counts.get(how) for how in +wanted):
            continue
        for difference in in_part(bucket, job.id, part):
            if wanted[difference.how]:
                wanted[difference.how] -= 1
                found[difference.how].append(shown(difference))
    if job.current_judgement.kept:
        found[KEPT] = list(islice(_kept_items(bucket, job, shards), each))
    return found


def shown_as(bucket: WorkBucket, job: Job) -> Callable[[Difference], ItemChange]:
    keys, owned = KeyFormat.of(job.table), owned_fields(bucket, job)

    def shown(difference: Difference) -> ItemChange:
        before, after = difference.before, difference.after(owned, job.stamp_name)
        return ItemChange(
            "deleted" if difference.how is DifferenceKind.DELETED else "changed" if before else "added",
            decode_fields(keys.decode(difference.change.key), b64decode),
            before and own_fields(before),
            after and own_fields(after),
        )

    return shown
