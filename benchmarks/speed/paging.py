"""The commands that page through a job's records, or through jobs, beside boto3 loops that print JSON."""

import json
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

from benchmarks.publish import publish, table
from benchmarks.scale import scaled
from benchmarks.speed import commands, feeds, table_by_hand
from benchmarks.speed.measuring import Figures, figure, in_fresh_processes, microseconds, ratio
from benchmarks.speed.order_files import CSV, OrderFile, scratch, write_missing
from benchmarks.speed.served_stack import ServedStack, served_stack
from bucketload import Feed, Reject
from bucketload.cli import connection
from bucketload.client.stack import Stack

RECORDS, JOBS, ROUNDS = scaled(10_000), scaled(100), 3
TYPED = Feed(prefix="", key="order_id", model=feeds.Order, handler=feeds.check)
Listing = Callable[[], Iterable[Any]]


def _beside(stack: ServedStack, lines: int, listing: Listing, *arguments: str) -> tuple[float, float]:
    """µs a line of the command and of the loop, the least of a few turns."""
    outputs = {"LedgerTable": "ledger", "WorkBucket": "work", "InboxBucket": "inbox", "ResultsTable": stack.results}
    found = Stack("bucketload", stack.aws, outputs, {}, datetime.now(UTC))

    def command() -> int:
        return commands.output_of(*arguments).count("\n")

    def loop() -> int:
        with tempfile.TemporaryFile("w+", encoding="utf-8") as printed:
            for value in listing():
                print(json.dumps(value, default=str), file=printed)
            printed.seek(0)
            return printed.read().count("\n")

    with patch.object(connection, "connect", lambda *_: found):
        turns = [(microseconds(lines, command), microseconds(lines, loop)) for _ in range(ROUNDS)]
    return min(ours for ours, _ in turns), min(theirs for _, theirs in turns)


def _figures(name: str, both: tuple[float, float]) -> Figures:
    return {name: both[0], f"{name} by hand": both[1]}


def _from_s3(stack: ServedStack, values: Iterable[Any]) -> Listing:
    """Only bucketload knows how it stores these lists, so the loop gets the same values as one file of JSON Lines."""
    stack.store.put("by-hand.jsonl", "".join(json.dumps(value, default=str) + "\n" for value in values).encode())
    get = partial(stack.aws.s3.get_object, Bucket="work", Key="by-hand.jsonl")
    return lambda: map(json.loads, get()["Body"].read().splitlines())


def _results(name: str, feed: Feed, path: Path) -> Figures:
    with served_stack(feed) as stack:
        report = stack.timed_load("a.csv", path.read_bytes()).report
        scan = partial(table_by_hand.scan, stack.table)
        found = _figures(name, _beside(stack, RECORDS, scan, "results", report["job"]))
        if feed.snapshot:
            listing = _from_s3(stack, (change._asdict() for change in stack.changes(report)))
            found |= _figures("`changes --json`", _beside(stack, RECORDS, listing, "changes", report["job"], "--json"))
        return found


def _refuse(order: feeds.Order) -> None:
    raise Reject(f"unknown customer {order.customer}")


def _rejects(path: Path) -> Figures:
    with served_stack(replace(TYPED, handler=_refuse)) as stack:
        report = stack.timed_load("a.csv", path.read_bytes()).report
        values = ({"line": one.line, "reason": one.reason, "record": one.record} for one in stack.rejects(report))
        measure = partial(_beside, stack, RECORDS, _from_s3(stack, values), "rejects", report["job"])
        return _figures("`rejects`", measure()) | _figures("`rejects --json`", measure("--json"))


def _jobs() -> Figures:
    with served_stack(Feed(prefix="")) as stack:
        for number in range(JOBS):
            stack.timed_load(f"{number}.csv", b"id,name\n1,Ann\n")
        client = stack.table.meta.client

        def listing() -> Iterator[Any]:
            """The index has only the keys."""
            for page in client.get_paginator("query").paginate(
                TableName="ledger",
                IndexName="by-status",
                KeyConditionExpression="#status = :status",
                ExpressionAttributeNames={"#status": "status"},
                ExpressionAttributeValues={":status": "succeeded"},
                Limit=table_by_hand.KEYS_AT_ONCE,
            ):
                keys = [{"pk": entry["pk"], "sk": entry["sk"]} for entry in page["Items"]]
                yield from client.batch_get_item(RequestItems={"ledger": {"Keys": keys}})["Responses"]["ledger"]

        return _figures("`jobs --json`", _beside(stack, JOBS, listing, "jobs", "--json"))


def main() -> None:
    file = OrderFile(CSV, "narrow", RECORDS, scratch())
    write_missing([file])
    results = {
        "`results`, without a key": replace(TYPED, key=None),
        "`results`, with a key": TYPED,
        "`results`, of a snapshot": replace(TYPED, snapshot=True),
    }
    calls = {name: partial(_results, name, feed, file.path) for name, feed in results.items()}
    found = in_fresh_processes(calls | {"rejects": partial(_rejects, file.path), "jobs": _jobs})
    rows = [
        [name, figure(one[name]), figure(theirs), ratio(one[name], theirs)]
        for one in found.values()
        for name in one
        if (theirs := one.get(f"{name} by hand"))
    ]
    publish("reference/performance.md", "paging", table(["Command", "bucketload", "By hand", "Ratio"], rows))
