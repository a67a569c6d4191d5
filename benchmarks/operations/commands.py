"""The CPU time of partners, receipts, why, audit, erase, rerun, retire and backtest, each at two sizes."""

import csv
import io
import json
import math
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from boto3.dynamodb.conditions import Key

from benchmarks.publish import publish, table
from benchmarks.scale import scaled
from benchmarks.speed import feeds, reading_by_hand, table_by_hand
from benchmarks.speed.measuring import Figures, figure, in_fresh_processes, ratio
from benchmarks.speed.order_files import CSV, OrderFile, scratch, write_missing
from benchmarks.speed.served_stack import ServedStack, served_stack
from benchmarks.speed.tasks import Input
from bucketload import Feed, Reject
from bucketload.client.stack import Stack
from bucketload.jobs.late.step import check_deadlines
from bucketload.jobs.receipts.step import write_receipts
from bucketload.ledger.decisions import log
from bucketload.ledger.decisions.decision import DecisionRequest
from bucketload.testing.backtest import replay

SIZES, ROUNDS, NIGHTS = (100, max(scaled(10_000), 200)), 3, 3
SNAPSHOT = Feed(prefix="in/", key="order_id", model=feeds.Order, handler=feeds.check, snapshot=True)
PARTNERS = replace(SNAPSHOT, prefix="in/{partner}/", expected="0 6 * * *")
BY_HAND = " by hand"
# Each operation has what its size counts, and the loop that it stands beside.
OPERATIONS = {
    "`feeds`": ("Partners", "A query of their entries"),
    "`feeds --attention`": ("Partners", "A query of their entries"),
    "The check for late files": ("Partners", "A query of their entries"),
    "A partner's night": ("Records", "`batch_writer`"),
    "A receipt": ("Rejects", "JSON Lines in S3 to CSV in S3"),
    "`audit`": ("Decisions", "A query of them"),
    "`why`": ("Items", ""),
    "`erase`": ("Items", ""),
    "`rerun`": ("Records", "`batch_writer`"),
    "`retire`": ("Items", "A scan, and `batch_writer` deleting"),
    "`backtest`": (f"Records in each of {NIGHTS} files", "Comparing dictionaries of items"),
}


def _milliseconds(work: Callable[[], Any], rounds: int = ROUNDS) -> float:
    """Returns the least CPU time of a few calls. Each has to return something true, to show that it did its work."""
    times = []
    for _ in range(rounds):
        began = time.process_time()
        assert work(), f"{work} did not do its work"
        times.append(time.process_time() - began)
    return min(times) * 1000


def _client(stack: ServedStack) -> Stack:
    """Returns the stack's client. The loops by hand have a boto3 client of their own."""
    outputs = {"LedgerTable": "ledger", "WorkBucket": "work", "InboxBucket": "inbox", "ResultsTable": stack.results}
    stack.aws.sts = stack.account.sts
    return Stack("bucketload", stack.aws, outputs, {}, datetime.now(UTC))


def _query(stack: ServedStack, partition: str) -> list[dict[str, Any]]:
    paginator = stack.table.meta.client.get_paginator("query")
    pages = paginator.paginate(TableName="ledger", KeyConditionExpression=Key("pk").eq(partition))
    return [item for page in pages for item in page["Items"]]


def _add_to_ledger(stack: ServedStack, items: list[dict[str, Any]]) -> None:
    for first in range(0, len(items), 25):
        puts = [{"PutRequest": {"Item": item}} for item in items[first : first + 25]]
        stack.table.meta.client.batch_write_item(RequestItems={"ledger": puts})


def _partners(given: Input, size: int) -> Figures:
    """One partner loads a file, and the others are copies of its entry."""
    with served_stack(PARTNERS) as stack:
        check, partition = partial(check_deadlines, stack.services, "emails", "bucketload"), "scopes#in/{}/"
        check()
        stack.timed_load("in/first/a.csv", given.content(10))
        entry = next(item for item in _query(stack, partition) if "label" in item)
        _add_to_ledger(stack, [entry | {"sk": f"scope#{n}", "label": f"in/{n}/"} for n in range(size - 1)])
        found = {"The check for late files": _milliseconds(lambda: check() == [])}
        client = _client(stack)
        found["`feeds`"] = _milliseconds(lambda: client.feeds()[0].scopes.total == size)
        found["`feeds --attention`"] = _milliseconds(lambda: not client.scopes(PARTNERS.label, attention=True).scopes)
        loop = _milliseconds(lambda: len(_query(stack, partition)) > size)
    return found | {name + BY_HAND: loop for name in found}


def _life_of_a_scope(given: Input, size: int) -> Figures:
    """A partner loads some nights in which 2% change. Then its last file is rerun, and the partner is retired."""
    scope, items = "in/acme/", given.items(size)
    with served_stack(PARTNERS) as stack:
        check_deadlines(stack.services, "emails", "bucketload")
        contents = (given.content(size, size // 50, b"%d" % night) for night in range(NIGHTS))
        _, *nights = [stack.timed_load(f"{scope}{night}.csv", content) for night, content in enumerate(contents)]
        assert [night.report["written"] for night in nights] == [size // 50] * len(nights)
        rerun = stack.timed({"rerun": nights[-1].report["job"]})
        assert rerun.report["unchanged"] == size, rerun.report
        client, keys = _client(stack), iter(item["order_id"] for item in items)
        found = {
            "A partner's night": min(night.seconds.total() for night in nights) * 1000,
            "`rerun`": rerun.seconds.total() * 1000,
            "`why`": _milliseconds(lambda: len(client.why(scope, items[0]["order_id"]).changes) == NIGHTS),
            "`erase`": _milliseconds(lambda: client.erase(scope, next(keys)).cleaned),
        }
        retired = stack.timed({"retire": scope})
        assert stack.item_count() == 0, retired.report
        found["`retire`"] = retired.seconds.total() * 1000
        writing = _milliseconds(partial(table_by_hand.batch_writer, stack.table, items), 1)
        deleting = _milliseconds(lambda: table_by_hand.batch_delete(stack.table, [*table_by_hand.scan(stack.table)]), 1)
    loops = {"A partner's night": writing, "`rerun`": writing, "`retire`": deleting}
    return found | {name + BY_HAND: loop for name, loop in loops.items()}


def _refuse(order: feeds.Order) -> None:
    raise Reject(f"unknown customer {order.customer}")


def _receipt(given: Input, size: int) -> Figures:
    with served_stack(replace(SNAPSHOT, snapshot=False, handler=_refuse, receipts=True)) as stack:
        report, s3 = stack.timed_load("in/a.csv", given.content(size)).report, stack.aws.s3
        lines = (json.dumps([one.line, one.reason, *one.record.values()]) + "\n" for one in stack.rejects(report))
        stack.store.put("by-hand.jsonl", "".join(lines).encode())

        def by_hand() -> Any:
            text = io.StringIO()
            csv.writer(text).writerows(map(json.loads, stack.store.get("by-hand.jsonl").splitlines()))
            s3.put_object(Bucket="work", Key="by-hand.csv", Body=text.getvalue().encode())
            return s3.put_object(Bucket="work", Key="by-hand.json", Body=json.dumps(report).encode())

        ours = _milliseconds(lambda: write_receipts(stack.services, "work", report["job"]) is None)
        assert json.loads(stack.store.get(f"in/a.csv.{report['job']}.receipt.json"))["rejects_listed"] == size
        return {"A receipt": ours, "A receipt" + BY_HAND: _milliseconds(by_hand)}


def _audit(_: Input, size: int) -> Figures:
    """One decision is recorded, and the others are copies of it."""
    with served_stack(SNAPSHOT) as stack:
        log.record(stack.ledger, "approve", DecisionRequest(who="operator", reason="a sale"), feed=SNAPSHOT.label)
        (entry,) = _query(stack, "decisions")
        names = [f"{entry['sk']}{number:05}" for number in range(size - 1)]
        _add_to_ledger(stack, [entry | {"sk": name, "id": name} for name in names])
        client = _client(stack)

        def all_pages() -> bool:
            count, after = 0, ""
            while after is not None:
                page = client.audit(after=after, limit=1000)
                count, after = count + len(page.decisions), page.next
            return count == size

        loop = _milliseconds(lambda: len(_query(stack, "decisions")) == size)
        return {"`audit`": _milliseconds(all_pages), "`audit`" + BY_HAND: loop}


def _backtest(given: Input, size: int) -> Figures:
    files = [given.path.with_name(f"night-{size}-{night}.csv") for night in range(NIGHTS)]
    for night, file in enumerate(files):
        file.write_bytes(given.content(size, size // 50, b"%d" % night))

    def by_hand() -> bool:
        before: dict[str, Any] = {}
        for file in files:
            now = {item["order_id"]: item for item in reading_by_hand.typed(CSV, file, SNAPSHOT)}
            changed, before = sum(before.get(key, item) != item for key, item in now.items()), now
        return changed == size // 50

    ours = _milliseconds(lambda: [*replay(SNAPSHOT, None, files)][-1].counts["changed"] == size // 50, 2)
    return {"`backtest`": ours, "`backtest`" + BY_HAND: _milliseconds(by_hand, 2)}


def _at_each_size(work: Callable[[Input, int], Figures], path: Path) -> Figures:
    return {f"{name} {size}": found for size in SIZES for name, found in work(Input("Typed", path), size).items()}


def main() -> None:
    file = OrderFile(CSV, "narrow", max(SIZES), scratch())
    write_missing([file])
    works = (_partners, _life_of_a_scope, _receipt, _audit, _backtest)
    calls = {work.__name__[1:]: partial(_at_each_size, work, file.path) for work in works}
    found = {name: value for figures in in_fresh_processes(calls).values() for name, value in figures.items()}

    def cells(name: str, size: int) -> list[str]:
        ours, theirs = (found.get(f"{name}{side} {size}", math.nan) for side in ("", BY_HAND))
        return [figure(ours), ratio(ours, theirs) if OPERATIONS[name][1] else ""]

    rows = [[name, *words, *cells(name, SIZES[0]), *cells(name, SIZES[1])] for name, words in OPERATIONS.items()]
    header = ["Operation", "Size in", "By hand", *(title for size in SIZES for title in (f"ms at {size:,}", "Ratio"))]
    publish("reference/performance.md", "operations", table(header, rows, 3))
