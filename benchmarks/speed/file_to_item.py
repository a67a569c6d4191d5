"""From a file to its items: the Plan step and the load tasks on the stack in memory, with a sink that discards."""

import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext, redirect_stdout
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

from benchmarks.speed import reading_by_hand
from benchmarks.speed.measuring import Figures, microseconds
from bucketload import Feed
from bucketload.jobs.load import step
from bucketload.jobs.worker.table_sink import LARGEST_BATCH
from bucketload.observe import logger
from bucketload.records.batches import BatchResults
from bucketload.table.items.outcomes import Outcome
from tests.support.memory.stack import MemoryStack


class Case(NamedTuple):
    """A format and a feed to measure, with the functions that write such a file and that read it by hand."""

    format: str
    extension: str
    feed: Feed
    write: Callable[[Path, int], object]
    by_hand: Callable[[Path, Feed], reading_by_hand.Records]


class _Discard:
    batch_units, items = LARGEST_BATCH, 0

    def write(self, items: Sequence[Any]) -> BatchResults:
        self.items += len(items)
        return BatchResults([Outcome.STORED] * len(items))


def ours(path: Path, feed: Feed, records: int) -> Figures:
    """µs a record in all, and the planner's part of that. The time of the stand-ins for AWS is left out."""
    logger.setLevel("ERROR")
    stack, sink, stand_ins = MemoryStack(feed), _Discard(), []
    event = stack.put(feed.prefix + path.name, path.read_bytes())

    def timed(operation: str, request: Any, apply: Callable[[], Any]) -> Any:
        began = time.thread_time()
        try:
            return apply()
        finally:
            stand_ins.append(time.thread_time() - began)

    def used() -> float:
        return (time.process_time() - sum(stand_ins)) / records * 1e6

    def sink_for(assignment: Any, feed: Feed) -> Any:
        assignment.budget(feed)
        return nullcontext(sink)

    stack.account.rule = timed
    # The functions print their metrics.
    with patch.object(step, "sink_for", sink_for), redirect_stdout(None):
        began = used()
        execution, tasks = stack.plan(event)
        planned = used()
        for task in tasks:
            stack.invoke(task)
        ended = used()
        report = stack.finish(execution)
    assert sink.items == report["written"] == records, report
    return {"all": ended - began, "planner": planned - began}


def by_hand(format: str, path: Path, feed: Feed, records: int) -> Figures:
    return {"all": microseconds(records, lambda: reading_by_hand.count(reading_by_hand.items(format, path, feed)))}


def assert_same_items(format: str, path: Path, feed: Feed) -> None:
    """For a typed feed, and a small file."""
    logger.setLevel("ERROR")
    stack = MemoryStack(feed)
    with redirect_stdout(None):
        stack.load(feed.prefix + path.name, path.read_bytes())
    stored, expected = stack.fields(by=feed.key), reading_by_hand.typed(format, path, feed)
    assert stored == {item[feed.key]: item for item in expected}, "the loop by hand makes other items"
