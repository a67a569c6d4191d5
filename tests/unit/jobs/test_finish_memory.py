"""Finish has 512 MB, and a chunk may have 40,000 rejects."""

import tracemalloc

import pytest

from bucketload import Feed, Reject
from tests.support.memory.stack import MemoryStack

pytestmark = pytest.mark.slow


def test_finish_names_the_commonest_reason_without_holding_the_rejected_records():
    def handler(record):
        raise Reject("told to")

    stack = MemoryStack(Feed(prefix="", handler=handler))
    header, row = (",".join(f"{letter}{number}" for number in range(100)) for letter in "cv")
    execution, tasks = stack.plan(stack.put("a.csv", "\n".join([header, *[row] * 500])))
    for task in tasks:
        stack.serve(task)
    tracemalloc.start()
    try:
        report = stack.finish(execution)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert (report["rejected"], "told to" in report["error"]) == (500, True)
    assert peak < 5 * len(stack.stored_rejects())
