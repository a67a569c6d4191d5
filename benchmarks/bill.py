"""Whole jobs on the deployed template, with every call that AWS would bill counted on the way."""

import json
import re
import time
from collections import Counter
from dataclasses import dataclass
from typing import Any

from benchmarks import files, transitions
from benchmarks.function_processes import MEMORY_MB, cpu_and_peaks
from benchmarks.meter import meter
from benchmarks.plots import bars
from benchmarks.publish import publish, table
from bucketload import Feed
from bucketload.cost.prices import Prices, Sizing
from bucketload.jobs.forecasts.forecast import ONE_CORE_MB, Forecast
from bucketload.table.pacing.budget import Budget
from tests.support.stacks import Deployed, bucketload, deployed, eventually

MILLION = 1_000_000
# With its key and stamp, an item of ten such cells is just under 1,024 bytes.
WIDE_CELL = 96
# As many as a new table takes in four minutes, planning included. Their bill is scaled to a million.
KEYED_RECORDS = 900_000
PRICES = Prices.load()


@dataclass(frozen=True)
class Run:
    records: int
    report: dict[str, Any]
    counts: Counter[str]
    # By function.
    durations: dict[str, list[float]]
    cpu_seconds: dict[str, float]
    peak_mb: dict[str, float]

    def billed_seconds(self, function: str) -> float:
        """What was measured, or longer if the function's share of a core could not have done the work in that time."""
        return max(sum(self.durations[function]), self.cpu_seconds[function] * ONE_CORE_MB / MEMORY_MB[function])

    @property
    def bill(self) -> dict[str, float]:
        counts = self.counts
        gb_seconds = sum(self.billed_seconds(function) * size / 1024 for function, size in MEMORY_MB.items())
        calls = sum(map(len, self.durations.values()))
        ledger = (
            counts["ledger writes"] * PRICES.dynamodb_million_writes
            + counts["ledger reads"] * PRICES.dynamodb_million_reads
        )
        return {
            "DynamoDB": counts["write units"] * PRICES.dynamodb_million_writes / MILLION,
            "Ledger": ledger / MILLION,
            "Lambda": gb_seconds * PRICES.lambda_gb_second_arm64 + calls * PRICES.lambda_million_requests / MILLION,
            "Step Functions": counts["transitions"] * PRICES.thousand_transitions / 1000,
            # The emulator sends, receives and deletes each message itself, and reads the manifest.
            "SQS": (counts["sqs"] + 3 * len(self.durations["Processor"])) * PRICES.sqs_million_requests / MILLION,
            "S3": (counts["s3 puts"] * PRICES.s3_thousand_puts + (counts["s3 gets"] + 1) * PRICES.s3_thousand_gets)
            / 1000,
        }

    @property
    def usd(self) -> float:
        return sum(self.bill.values())


def load(key: str, content: bytes, records: int) -> Run:
    feed = Feed(prefix="", key="id" if key.startswith("keyed/") else None)
    # The emulator ignores MaxConcurrencyPath, so the number that the planner gives it is set here.
    workers = Forecast(feed, Budget(), Sizing(), records, 1).in_flight
    with (
        meter() as counter,
        deployed(transitions.FEEDS, counter.variables, MaxWorkers=workers) as stack,
    ):
        counter.set(upstream=stack.emulator.port, delay=0.005)
        stack.put(key, content)
        job = stack.job(key)
        while stack.stack.job(job.id).status == "running":
            time.sleep(2)
        report, counts = stack.report(key), counter.counts()
        assert report["written"] == counts["items"] == records, (report, counts)
        counts["transitions"] = sum(transitions.count(stack, job.execution))
        return Run(records, report, counts, _durations(stack), *cpu_and_peaks())


def _durations(stack: Deployed) -> dict[str, list[float]]:
    """From the REPORT lines. The log line before each says whose it is."""

    def look() -> dict[str, list[float]] | None:
        found: dict[str, list[float]] = {function: [] for function in MEMORY_MB}
        text = stack.logs()
        owners = {
            request: name for name, request in re.findall(r'-(\w+)Function-.*?"function_request_id":"([\w-]+)', text)
        }
        for request, milliseconds in re.findall(r"REPORT RequestId: (\S+)\s+Duration: ([\d.]+)", text):
            found[owners[request]].append(float(milliseconds) / 1000)
        return found if found["Finish"] else None

    durations: dict[str, list[float]] = eventually(look, "the last function's log")
    return durations


def _publish_bills(runs: dict[str, Run]) -> None:
    bills = {
        name: {service: usd * MILLION / run.records for service, usd in run.bill.items()} for name, run in runs.items()
    }
    floor = PRICES.dynamodb_million_writes
    rows = [[service, *(f"${bill[service]:.4f}" for bill in bills.values())] for service in next(iter(bills.values()))]
    rows.append(["**Total**", *(f"**${sum(bill.values()):.4f}**" for bill in bills.values())])
    rows.append(["Times the floor", *(f"{sum(bill.values()) / floor:.3f}" for bill in bills.values())])
    rows.append(
        ["State transitions", *(f"{run.counts['transitions'] * MILLION // run.records}" for run in runs.values())]
    )
    publish("reference/cost.md", "bill", table(["1 million items of 1 KB", *bills], rows))
    above = {
        f"{service}, {name.lower()}": 100 * usd / floor
        for name, bill in bills.items()
        for service, usd in bill.items()
        if service != "DynamoDB"
    }
    bars("cost.png", above, "Per cent on top of DynamoDB's own charge for the writes")


def _publish_estimates(runs: dict[str, tuple[Run, str]]) -> None:
    rows = []
    for name, (run, options) in runs.items():
        command = bucketload("estimate", "--records", run.records, "--record-bytes", *options.split(), "--json")
        figures = (json.loads(command.stdout)["usd"], run.report["estimate"]["usd"], run.report["usd"])
        rows.append([name, f"${run.usd:.4f}", *(f"{figure / run.usd - 1:+.1%}" for figure in figures)])
    header = ["File", "Counted bill", "`estimate`", "The planner's estimate", "The report's `usd`"]
    publish("reference/cost.md", "estimates", table(header, rows))


def _publish_scaling(small: Run, large: Run) -> None:
    rows = [["Seconds, end to end", *(f"{run.report['seconds']:.0f}" for run in (small, large)), ""]]
    for function, size in MEMORY_MB.items():
        peaks = (f"{run.peak_mb[function]:.0f}" for run in (small, large))
        rows.append([f"{function}: peak memory, MB", *peaks, f"{large.peak_mb[function] / size:.0%} of {size:,}"])
    publish(
        "reference/performance.md",
        "scaling",
        table(["Records of 1 KB", f"{small.records:,}", f"{large.records:,}", "Of its setting"], rows),
    )


def main() -> None:
    small = load("small.csv", files.csv_file(MILLION // 10, WIDE_CELL), MILLION // 10)
    large = load("large.csv", files.csv_file(MILLION, WIDE_CELL), MILLION)
    _publish_scaling(small, large)
    keyed = load("keyed/wide.csv", files.csv_file(KEYED_RECORDS, WIDE_CELL), KEYED_RECORDS)
    _publish_bills({"Without a key": large, "With a key": keyed})
    narrow = load("keyed/narrow.csv", files.csv_file(50_000), 50_000)
    content = files.uneven_json_lines(30_000)
    uneven = load("uneven.jsonl", content, 30_000)
    _publish_estimates(
        {
            "1 million CSV rows of 1 KB": (large, "1000"),
            "50,000 CSV rows of 200 bytes, with a key": (narrow, "200 --keyed"),
            "30,000 JSON lines of 100 bytes to 8 KB": (uneven, f"{len(content) // 30_000} --uneven"),
        }
    )


if __name__ == "__main__":
    main()
