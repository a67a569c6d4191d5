"""Each kind of task with real requests, beside boto3 making the same changes to the table."""

import math
import os
import statistics
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from benchmarks.publish import publish, table
from benchmarks.scale import scaled
from benchmarks.speed import feeds, reading_by_hand, table_by_hand
from benchmarks.speed.measuring import Figures, figure, in_fresh_processes, microseconds, ratio
from benchmarks.speed.order_files import CSV, OrderFile, scratch, write_missing
from benchmarks.speed.served_stack import ServedStack, TimedJob, served_stack
from bucketload import Feed, Review
from bucketload.jobs.plan.folders import folder_packs

# Records, where a request takes many, and where it takes one.
BATCHED, SINGLY = scaled(20_000), scaled(4000)
SNAPSHOT, PACKS, ROUNDS = scaled(100_000), 2, 3
KINDS = {
    "Typed": Feed(prefix="", key="order_id", model=feeds.Order, handler=feeds.check),
    "Text": Feed(prefix="", key="order_id"),
}
WRITER, PUTS, GETS = "`batch_writer`", "Conditional `put_item` loop", "`batch_get_item` loop"
DELETES, SCAN, WRANGLER, READER = (
    "`batch_writer`, deleting",
    "`scan` of keys",
    "awswrangler's `put_csv`",
    "`DictReader`",
)
UNKEYED, KEYED, STAGE, UNCHANGED = "Load, without a key", "Load, with a key", "Stage a folder's pack", "All phases"
# Each task, what it stands beside, and its feeds. A model plays no part in those that have only one.
PAIRS = [
    (UNKEYED, WRITER, KINDS),
    (UNKEYED, WRANGLER, ["Text"]),
    (KEYED, PUTS, KINDS),
    (STAGE, READER, KINDS),
    ("Evaluate", WRITER, KINDS),
    ("Adopt", SCAN, ["Text"]),
    ("Compare", GETS, ["Text"]),
    ("Apply", PUTS, KINDS),
    ("Restore", PUTS, ["Text"]),
    ("Remove", DELETES, ["Text"]),
]


class Input(NamedTuple):
    """The first rows of a file of orders, and their items."""

    kind: str
    path: Path

    @property
    def feed(self) -> Feed:
        return KINDS[self.kind]

    def content(self, records: int, changed: int = 0, mark: bytes = b"") -> bytes:
        """The customers of the first `changed` rows get the mark."""
        header, *rows = self.path.read_bytes().splitlines(keepends=True)[: records + 1]
        return b"".join([header, *(row.replace(b",", b"," + mark, 1) for row in rows[:changed]), *rows[changed:]])

    def items(self, records: int) -> table_by_hand.Items:
        typed = self.feed.model
        rows = reading_by_hand.typed(CSV, self.path, self.feed) if typed else reading_by_hand.csv_rows(self.path)
        return [{**row, "_pk": f"by-hand#{row['order_id']}", "_sk": "0"} for row in islice(rows, records)]


def _load(stack: ServedStack, content: bytes, written: int) -> TimedJob:
    job = stack.timed_load(f"{stack.new_execution()}.csv", content)
    assert (job.report["status"], job.report["written"]) == ("succeeded", written), job.report
    return job


def _direct(given: Input, records: int, name: str, feed: Feed, loop_name: str, loop: Callable[..., int]) -> Figures:
    """The two take turns, each round on an empty table. Of each, the median."""
    content, items, ours, theirs = given.content(records), given.items(records), [], []
    for _ in range(ROUNDS):
        with served_stack(feed) as stack:
            ours.append(_load(stack, content, records).microseconds("load", records))
            theirs.append(microseconds(records, partial(loop, stack.table, items)))
            assert stack.item_count() == 2 * records
    return {name: statistics.median(ours), loop_name: statistics.median(theirs)}


def _unkeyed(given: Input) -> Figures:
    return _direct(given, BATCHED, UNKEYED, replace(given.feed, key=None), WRITER, table_by_hand.batch_writer)


def _keyed(given: Input) -> Figures:
    return _direct(given, SINGLY, KEYED, given.feed, PUTS, table_by_hand.conditional_puts)


def _snapshot(given: Input) -> Figures:
    """A first load, and then nights in which one row changes, since a mere copy of a file is not compared."""
    with served_stack(replace(given.feed, snapshot=True)) as stack:
        found = {"Apply": _load(stack, given.content(SNAPSHOT), SNAPSHOT).microseconds("apply", SNAPSHOT)}
        nights = [_load(stack, given.content(SNAPSHOT, 1, b"%d" % night), 1) for night in range(ROUNDS)]
    night = sorted(nights, key=lambda job: job.seconds.total())[ROUNDS // 2]
    found |= {phase.title(): night.microseconds(phase, SNAPSHOT) for phase in ("Plan", "evaluate", "compare")}
    return found | {UNCHANGED: night.seconds.total() / SNAPSHOT * 1e6}


def _adopt_and_restore(given: Input) -> Figures:
    """A keyed feed becomes a snapshot, whose file changes every row and is then undone."""
    with served_stack(given.feed) as stack:
        _load(stack, given.content(SINGLY), SINGLY)
        found = {SCAN: microseconds(SINGLY, partial(table_by_hand.scan_keys, stack.table))}
        stack.feeds = [replace(given.feed, snapshot=True, review=Review(max_changed=1))]
        job = _load(stack, given.content(SINGLY, SINGLY, b"Dr "), SINGLY)
        undo = stack.timed({"undo": job.report["job"]})
    assert undo.report["written"] == SINGLY, undo.report
    return found | {"Adopt": job.microseconds("adopt", SINGLY), "Restore": undo.microseconds("restore", SINGLY)}


def _remove(given: Input) -> Figures:
    with served_stack(replace(given.feed, key=None)) as stack:
        undo = stack.timed({"undo": _load(stack, given.content(SINGLY), SINGLY).report["job"]})
        items = given.items(SINGLY)
        assert stack.item_count() == 0, undo.report
        table_by_hand.batch_writer(stack.table, items)
        loops = {GETS: table_by_hand.batch_get, DELETES: table_by_hand.batch_delete}
        found = {name: microseconds(SINGLY, partial(loop, stack.table, items)) for name, loop in loops.items()}
        assert stack.item_count() == 0
    return found | {"Remove": undo.microseconds("remove", SINGLY)}


def _folder(given: Input) -> Figures:
    """Only as far as the staging, with each part as a pack of its own."""
    with served_stack(replace(given.feed, folder=True)) as stack, patch.object(folder_packs, "MOST_IN_A_PACK", 1):
        for part in range(PACKS):
            stack.put(f"day/part-{part}.csv", given.path.read_bytes())
        event = stack.put("day/_SUCCESS", b"")
        execution, tasks = stack.plan(event)
        assert [task.chunk.kind for task in tasks] == ["stage"] * PACKS
        began = time.process_time()
        for task in tasks:
            stack.invoke(task)
        seconds = time.process_time() - began
        stack.plan(event, execution)
        assert stack.ledger.job_of(execution).read == PACKS * SNAPSHOT
    reader = microseconds(SNAPSHOT, lambda: reading_by_hand.count(reading_by_hand.csv_rows(given.path)))
    return {STAGE: seconds / (PACKS * SNAPSHOT) * 1e6, READER: reader}


def _wrangler(given: Input) -> Figures:
    import awswrangler

    path = given.path.with_name("wrangler.csv")
    table_by_hand.save_as_csv(path, given.items(BATCHED))
    with served_stack() as stack:
        os.environ["AWS_ENDPOINT_URL"] = stack.aws.endpoint

        def put_csv() -> int:
            awswrangler.dynamodb.put_csv(path, stack.results, use_threads=False, dtype=str, keep_default_na=False)
            return stack.item_count()

        return {WRANGLER: microseconds(BATCHED, put_csv)}


def main() -> None:
    file = OrderFile(CSV, "narrow", SNAPSHOT, scratch())
    write_missing([file])
    for_both, for_text = [_unkeyed, _keyed, _snapshot, _folder], [_adopt_and_restore, _remove, _wrangler]
    runs = [(kind, work) for kind in KINDS for work in for_both + for_text * (kind == "Text")]
    calls = {(kind, work.__name__[1:]): partial(work, Input(kind, file.path)) for kind, work in runs}
    found = {kind: defaultdict(lambda: math.nan) for kind in KINDS}
    # One at a time, since the server needs the other core.
    for (kind, _), figures in in_fresh_processes(calls, at_once=1).items():
        found[kind].update(figures)

    rows = [
        [task, kind, beside, figure(one[task]), figure(one[beside]), ratio(one[task], one[beside])]
        for task, beside, kinds in PAIRS
        for kind, one in found.items()
        if kind in kinds
    ]
    publish(
        "reference/performance.md",
        "tasks",
        table(["Task", "Feed", "Beside", "bucketload", "The other", "Ratio"], rows, 3),
    )
    columns = ["Plan", "Evaluate", "Compare", UNCHANGED, WRITER]
    rows = [
        [kind, *(figure(one[column]) for column in columns), ratio(one[UNCHANGED], one[WRITER])]
        for kind, one in found.items()
    ]
    publish("reference/performance.md", "unchanged", table(["Feed", *columns, "Ratio"], rows))
