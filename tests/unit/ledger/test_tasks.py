"""Tasks in manifests and messages outlive a deploy, so their JSON keeps its names."""

import pytest

from bucketload.ledger.tasks import AdoptTask, RemoveTask, RestoreTask, TaskMessage
from bucketload.records.chunks import ChunkRef

STORED = {"number": 7, "part": 1, "within": 2, "first": 3, "size": 5, "first_line": 0, "last_line": 0}


@pytest.mark.parametrize(
    ("kind", "task"),
    [
        ({}, ChunkRef(number=7, size=5, pack=1, within=2, first=3)),
        ({"kind": "adopt"}, AdoptTask(number=7, size=5, segment=3)),
        ({"kind": "restore"}, RestoreTask(number=7, size=5, shard=3, part=1)),
        ({"kind": "remove"}, RemoveTask(number=7, size=5, first=3, of_fixes=True)),
    ],
)
def test_a_task_is_read_from_its_stored_names_and_written_with_them(kind, task):
    message = TaskMessage.model_validate({"job": "j", "run": 1, "chunk": STORED | kind})
    assert message.chunk == task
    assert message.model_dump()["chunk"].items() <= (STORED | {"kind": task.kind}).items()
    assert TaskMessage.model_validate_json(message.model_dump_json()) == message
