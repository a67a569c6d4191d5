"""A large file's later chunks are larger, and go first."""

import pytest

from bucketload import Feed
from bucketload.ledger.bucket.compressed import decompress
from tests.support.catalogue import Catalogue, as_file, products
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


def test_a_staged_chunk_is_compressed_and_one_that_is_not_still_opens():
    stack = Catalogue()
    job = stack.ledger.job_of(stack.plan(stack.put("c/a.csv", as_file(products(500))))[0])
    name, (chunk,) = f"staged/{job.id}/00000.jsonl", stack.store.manifest(job)
    stored, opened = stack.store.get(name), stack.store.chunk(job, chunk)
    assert len(stored) < len(decompress(stored)) / 2
    stack.store.put(name, decompress(stored))
    assert stack.store.chunk(job, chunk) == opened
