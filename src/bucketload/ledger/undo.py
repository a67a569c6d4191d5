"""What an undo has to write, and the items that it has spared.

changes/<undo>/<random>.spared    one JSON object a line, for each item of which something stays as it is
"""

from base64 import b64decode
from collections.abc import Iterator
from typing import Any, NamedTuple

import orjson

from bucketload.ledger.bucket.work_bucket import WorkBucket
from bucketload.ledger.job import Job
from bucketload.ledger.ledger import Ledger
from bucketload.ledger.review.differences import object_name
from bucketload.table.items.attributes import decode_fields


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
            for found in map(orjson.loads, bucket.get(object_name(undo.id, output.name, "spared")).splitlines()):
                yield Spared(decode_fields(found["key"], b64decode), found["fields"], found["why"])
