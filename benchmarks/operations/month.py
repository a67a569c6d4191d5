"""A whole month's bill for three users, from `estimate`, the template, and what a sample feed leaves in storage."""

import json
import math
from typing import Any, NamedTuple
from unittest.mock import patch

from benchmarks.publish import publish, table
from benchmarks.speed import commands
from bucketload import Feed
from bucketload.cost.bill import Tariff
from bucketload.cost.prices import Prices, Sizing
from bucketload.jobs.ending import end
from bucketload.ledger.job import DAY, KEEP_DAYS
from bucketload.observe import logger, metrics
from tests.support.gate import item_size
from tests.support.memory.stack import MemoryStack
from tests.support.template import RESOURCES

DAYS, HOURS, GB = 30, 720, 1 << 30
ITEM_BYTES, CHANGING, SAMPLE_ITEMS, HISTORY_DAYS = 200, 0.02, 1000, 45
# These list prices are not in prices.toml, since no job's bill has them. They are dollars a month, in us-east-1.
ALARM, DASHBOARD, METRIC, KMS_KEY = 0.10, 3.00, 0.30, 1.00
TABLE_GB, RECOVERY_GB, S3_GB, LOG_GB_WRITTEN, LOG_GB_KEPT = 0.25, 0.20, 0.023, 0.50, 0.03
# DynamoDB bills this much storage for each item, on top of its size.
ITEM_OVERHEAD = 100
# These are assumptions. A function's call logs about LOG_BYTES, and a job has fewer calls than transitions.
LOG_BYTES, CHECK_SECONDS, POLLERS, POLL_SECONDS = 2000, 0.2, 5, 20
CHECKS = DAYS * 24 * 12


class User(NamedTuple):
    """Someone whose `files` snapshots of `items` items each arrive every night, spread over `hours`."""

    files: int
    items: int
    hours: int


USERS = {
    "One small feed": User(1, 10_000, 0),
    "200 partners": User(200, 1000, 6),
    "100 million items": User(1, 100_000_000, 0),
}


class Footprint(NamedTuple):
    """What a snapshot feed stores and reports, once it has run for longer than its history is kept."""

    # These two are bytes for each item: in one file, and in the work bucket.
    file: float
    work: float
    # These two are the ledger's bytes for each state transition, and for a partner's entry in the list.
    ledger: float
    entry: int
    metrics: int


def _file(night: int) -> str:
    changed = SAMPLE_ITEMS * CHANGING
    return "id,text\n" + "".join(f"{row:09},{night * (row < changed):0110}\n" for row in range(SAMPLE_ITEMS))


def _footprint() -> Footprint:
    stack = MemoryStack(Feed(prefix="in/{partner}/", key="id", snapshot=True))
    ledger, work = stack.account.dynamodb.tables["ledger"].items, stack.store

    def stored() -> tuple[int, int]:
        differences = sum(len(work.get(name)) for name in work.names("changes/"))
        return sum(item_size(item) + ITEM_OVERHEAD for item in ledger.values()), differences

    def night(number: int) -> dict[str, Any]:
        stack.account.sleep(DAY)
        metrics.clear_metrics()
        report = stack.load(f"in/acme/{number}.csv", _file(number))
        assert report["status"] == "succeeded", report
        return report

    for number in range(HISTORY_DAYS + 2):
        night(number)
    before = stored()
    with patch.object(end, "record_for_feed") as for_feed:
        report = night(HISTORY_DAYS + 2)
    ledger_bytes, differences = (now - then for now, then in zip(stored(), before, strict=True))
    sizes = [item_size(item) for item in stack.account.dynamodb.tables[stack.results].items.values()]
    assert abs(max(sizes) / ITEM_BYTES - 1) < 0.1, max(sizes)
    index = sum(len(work.get(name)) for name in work.names("index/"))
    return Footprint(
        file=len(_file(0)) / SAMPLE_ITEMS,
        work=(index + differences * HISTORY_DAYS) / SAMPLE_ITEMS,
        ledger=ledger_bytes / report["transitions"],
        entry=next(item_size(item) for item in ledger.values() if item["sk"]["S"] == "scope#acme"),
        metrics=len(metrics.metric_set) + sum(map(bool, for_feed.call_args.args[1].values())),
    )


def _estimate(user: User, *options: str) -> dict[str, Any]:
    described = ("--records", user.items, "--record-bytes", ITEM_BYTES)
    return json.loads(commands.output_of("estimate", *described, *options, "--json"))


def _of_type(name: str) -> list[dict[str, Any]]:
    return [one["Properties"] for one in RESOURCES.values() if one["Type"] == name and "Condition" not in one]


def _bill(user: User, night: dict[str, Any], footprint: Footprint) -> dict[str, float]:
    prices, jobs, items = Prices.load(), user.files * DAYS, user.files * user.items
    tariff, transitions = Tariff.of(prices, Sizing(), 0, 0), user.files * night["transitions"]
    table_gb = items * (ITEM_BYTES + ITEM_OVERHEAD) / GB
    ledger_gb = transitions * footprint.ledger * KEEP_DAYS / GB
    log_gb = (transitions * DAYS + CHECKS) * LOG_BYTES / GB
    # A check reads the list of feeds, what people have been told, and the partners' entries.
    reads = 2 + math.ceil(user.files * footprint.entry / 4096)
    check_gb = RESOURCES["LateFunction"]["Properties"]["MemorySize"] / 1024
    check = CHECK_SECONDS * check_gb * tariff.gb_second + tariff.request + reads * tariff.ledger_read
    queues = sum(
        event["Type"] == "SQS"
        for function in _of_type("AWS::Serverless::Function")
        for event in function.get("Events", {}).values()
    )
    busy_hours = max(user.hours, math.ceil(night["seconds"] / 3600)) * DAYS
    in_table = night["usd_by_service"]["DynamoDB"]
    return {
        "Jobs: the table's reads and writes": jobs * in_table,
        "Jobs: everything else": jobs * (night["usd"] - in_table),
        "The table's storage": table_gb * TABLE_GB,
        "The ledger's storage": ledger_gb * TABLE_GB,
        "Point-in-time recovery of both": (table_gb + ledger_gb) * RECOVERY_GB,
        f"The inbox, with {DAYS} days of files": items * footprint.file * DAYS / GB * S3_GB + jobs * tariff.put,
        "The index and the differences": items * footprint.work / GB * S3_GB,
        "Logs": log_gb * (LOG_GB_WRITTEN + LOG_GB_KEPT * KEEP_DAYS / DAYS),
        "Custom metrics": footprint.metrics * METRIC * busy_hours / HOURS,
        "Alarms": len(_of_type("AWS::CloudWatch::Alarm")) * ALARM,
        "The dashboard": len(_of_type("AWS::CloudWatch::Dashboard")) * DASHBOARD,
        "The KMS key": len(_of_type("AWS::KMS::Key")) * KMS_KEY,
        "The check for late files": CHECKS * check,
        "Polling the idle queues": queues * POLLERS * DAYS * DAY / POLL_SECONDS * prices.sqs_million_requests / 1e6,
    }


def main() -> None:
    logger.setLevel("ERROR")
    footprint = _footprint()
    bills = [_bill(user, _estimate(user, "--changing", str(CHANGING)), footprint) for user in USERS.values()]
    rows = [[name, *(f"${bill[name]:,.2f}" for bill in bills)] for name in bills[0]]
    rows.append(["**Total**", *(f"**${sum(bill.values()):,.2f}**" for bill in bills)])
    first_loads = (user.files * _estimate(user, "--snapshot")["usd"] for user in USERS.values())
    rows.append(["Once, for the first load", *(f"${usd:,.2f}" for usd in first_loads)])
    publish("reference/cost.md", "month", table([f"{DAYS} nights", *USERS], rows))
