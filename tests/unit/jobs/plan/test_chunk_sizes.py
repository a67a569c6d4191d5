"""A large file's later chunks are larger, and go first."""

import pytest

from bucketload import Feed
from tests.support.memory.stack import MemoryStack

FILE = "n\n" + "".join(f"{number}\n" for number in range(64))


@pytest.mark.parametrize(
    ("settings", "sizes"),
    [({}, [8] * 2 + [2] * 24), ({"handler": dict}, [2] * 32), ({"chunk_records": 2}, [2] * 32)],
    ids=["by default", "not with a handler", "not with chunk_records"],
)
def test_the_chunks_after_the_first_24_are_larger_and_are_handed_out_first(monkeypatch, settings, sizes):
    monkeypatch.setattr("bucketload.records.chunks.CHUNK_RECORDS", 2)
    stack = MemoryStack(Feed(prefix="", **settings))
    _, tasks = stack.plan(stack.put("a.csv", FILE))
    assert [task.chunk.size for task in tasks] == sizes
