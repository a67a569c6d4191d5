"""What an undo has to write, and the items that it has written and spared.

changes/<undo>/<random>.spared    one JSON object a line, for each item of which something stays as it is
changes/<undo>/<random>.restored  a line for each item that it has changed: the key as in review/stored_changes.py, a
                                  tab, the item before the write or null, a tab, and the item after it or null
"""

from base64 import b64decode
from collections.abc import Iterator
from typing import Any, NamedTuple

import orjson

from bucketload.ledger.bucket.work_bucket import WorkBucket
from bucketload.ledger.job import Job
from bucketload.ledger.ledger import Ledger
from bucketload.ledger.read_ahead import read_ahead
from bucketload.ledger.review.changes import ItemChange
from bucketload.ledger.review.differences import object_name
from bucketload.table.items.attributes import Attributes, decode_fields
from bucketload.table.items.changes import own_fields
from bucketload.table.items.keys import KeyFormat

RESTORED, SPARED = "restored", "spared"


class Spared(NamedTuple):
    """An item of which an undo has left some fields as they are, and the reason."""

    key: dict[str, Any]
    fields: list[str]
    why: str


def only_lost(job: Job) -> bool:
    """Whether the job is a snapshot that a newer one superseded before it was applied. Its undo writes nothing."""
    return bool(job.superseded_by) and not job.was_let_through


def most_items(job: Job) -> int:
    """Returns the most items that an undo of the job would write. Without a key, it counts records."""
    if only_lost(job):
        return 0
    judgement = job.current_judgement
    return judgement.writes + judgement.deletes if judgement else job.read


def spared_items(ledger: Ledger, bucket: WorkBucket, undo: Job) -> Iterator[Spared]:
    for checkpoint in ledger.checkpoints(undo):
        for output in checkpoint.outputs:
            for found in map(orjson.loads, bucket.get(object_name(undo.id, output.name, SPARED)).splitlines()):
                yield Spared(decode_fields(found["key"], b64decode), found["fields"], found["why"])


def restored_line(key: bytes, before: Attributes | None, after: Attributes | None) -> bytes:
    return b"\t".join((key, orjson.dumps(before), orjson.dumps(after)))


def keeps_values(ledger: Ledger, undo: Job) -> bool:
    """Whether the undo has listed all that it wrote. That of a load without a review has not, nor has an older one."""
    return all(task.shard is not None or not task.offset for task in ledger.checkpoints(undo, "restore"))


def restored_items(
    ledger: Ledger, bucket: WorkBucket, undo: Job, *, shard: int | None = None, key: bytes | None = None
) -> Iterator[ItemChange]:
    """Yields what an undo has written so far: all of it, or only that of one of its load's shards, or of one key."""
    tasks = (task for task in ledger.checkpoints(undo, "restore") if shard in (None, task.shard))
    names = (object_name(undo.id, output.name, RESTORED) for task in tasks for output in task.restored)
    for content in read_ahead(bucket.get, names, 2):
        yield from restored_in(content, undo, key)


def restored_in(content: bytes, undo: Job, key: bytes | None = None) -> Iterator[ItemChange]:
    """Yields the items that one `.restored` object lists, or only that of one key."""
    keys = KeyFormat.of(undo.table)
    for stored_key, *items in (line.split(b"\t") for line in content.splitlines()):
        if key in (None, stored_key):
            before, after = (item and own_fields(item) for item in map(orjson.loads, items))
            yield ItemChange(
                "added" if before is None else "deleted" if after is None else "changed",
                decode_fields(keys.decode(stored_key), b64decode),
                before,
                after,
            )
