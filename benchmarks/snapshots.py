"""The bill and the time of a snapshot of a million items, against writing them all."""

import json
from contextlib import redirect_stdout
from dataclasses import dataclass

from benchmarks import files
from benchmarks.publish import publish, table
from benchmarks.snapshot_runs import Night, scaled_down
from bucketload import Feed
from bucketload.cost import bill
from bucketload.cost.estimate import CHUNK_SECONDS
from bucketload.cost.prices import Prices, Sizing
from bucketload.jobs.budgets import budget_for, read_budget_for
from bucketload.jobs.forecasts.forecast import ONE_CORE_MB, STAMPED_RATE
from bucketload.jobs.forecasts.reviews import S3_BYTES_A_SECOND
from bucketload.jobs.forecasts.scans import BYTES_IN_A_UNIT, SCAN_BYTES_A_SECOND
from bucketload.observe import logger
from tests.support.memory.stack import MemoryStack
from tests.support.stacks import bucketload

MILLION, SCALE, CHANGING = 1_000_000, 25, 0.02
# By the size of a stored item, that of a cell.
CELL_BYTES = {200: 9, 1000: 96}
PRICES, SIZING, FEED = Prices.load(), Sizing(), Feed(prefix="", key="id", snapshot=True)
WRITES_A_SECOND, READS_A_SECOND = budget_for(FEED, {}).units, read_budget_for(FEED, {}).units
LARGER = Sizing(max_workers=12, processor_memory_mb=ONE_CORE_MB)
MAPS = ("evaluate", "adopt", "scan", "compare", "apply", "restore")
FIRST_MAP = ("evaluate", "scan")


@dataclass(frozen=True)
class FullSize:
    night: Night
    sizing: Sizing = SIZING

    def seconds(self, name: str) -> float:
        """From a phase's start to its end: what its functions can do, or what the table allows."""
        phase = self.night.phases[name]
        counts, cpu = phase.counts, phase.cpu_seconds * SCALE
        transfer = counts["s3 bytes"] * SCALE / S3_BYTES_A_SECOND
        if name == "Plan":
            return max(cpu, transfer)
        if name not in MAPS:
            return bill.FINISH_SECONDS
        reads, writes = counts["read units"] * SCALE, counts["write units"] * SCALE
        # The fake takes a write without HTTP, so writes go at the rate that speed/tasks.py finds.
        busy = max(cpu * ONE_CORE_MB / self.sizing.processor_memory_mb, writes / STAMPED_RATE) + transfer
        busy += phase.calls * CHUNK_SECONDS
        if name == "scan":
            busy += reads * BYTES_IN_A_UNIT / SCAN_BYTES_A_SECOND
        return max(busy / self._workers(name), reads / READS_A_SECOND, writes / WRITES_A_SECOND)

    @property
    def total_seconds(self) -> float:
        return self.evaluating + sum(self.seconds(name) for name in self.night.phases if name not in FIRST_MAP)

    @property
    def evaluating(self) -> float:
        """The seconds of the Map whose workers Evaluate shares with the scans."""
        names = [name for name in FIRST_MAP if name in self.night.phases]
        shared = sum(self.seconds(name) * self._workers(name) for name in names) / self.sizing.max_workers
        return max(shared, *map(self.seconds, names))

    @property
    def against_keyed(self) -> float:
        """A load with a key reads the file likewise, and then writes every item at the table's pace."""
        return self.total_seconds / (self.seconds("Plan") + MILLION / WRITES_A_SECOND + self.seconds("Finish"))

    @property
    def bill(self) -> dict[str, float]:
        total, phases = self.night.total, self.night.phases
        worker_seconds = sum(self.seconds(name) * self._workers(name) for name in MAPS if name in phases)
        mb_seconds = worker_seconds * self.sizing.processor_memory_mb
        mb_seconds += sum(self.seconds(name) for name in phases if name not in MAPS) * bill.PLANNER_MB
        messages = sum(phases[name].calls for name in MAPS if name in phases)
        # The clock in memory stands still while a worker works, so its commits and looks at the job are added.
        ledger_writes = total("ledger writes") + total("budget writes") * SCALE
        ledger_writes += worker_seconds * bill.WRITES_A_WORKER_SECOND
        ledger_reads = total("ledger reads") + worker_seconds * bill.READS_A_WORKER_SECOND
        write, read = PRICES.dynamodb_million_writes / MILLION, PRICES.dynamodb_million_reads / MILLION
        calls = sum(phase.calls for phase in phases.values())
        return {
            "DynamoDB, writes": total("write units") * SCALE * write,
            "DynamoDB, reads": total("read units") * SCALE * read,
            "Ledger": ledger_writes * write + ledger_reads * read,
            "Lambda": mb_seconds / 1024 * PRICES.lambda_gb_second_arm64
            + calls * PRICES.lambda_million_requests / MILLION,
            "Step Functions": self.night.transitions * PRICES.thousand_transitions / 1000,
            "SQS": 4 * messages * PRICES.sqs_million_requests / MILLION,
            "S3": (total("s3 puts") * PRICES.s3_thousand_puts + total("s3 gets") * PRICES.s3_thousand_gets) / 1000,
        }

    @property
    def usd(self) -> float:
        return sum(self.bill.values())

    def _workers(self, name: str) -> int:
        return min(self.night.phases[name].calls, self.sizing.max_workers)


def nights(cell_bytes: int) -> tuple[dict[str, FullSize], FullSize]:
    """Each load by the options that `estimate` takes for it, and the undo of the last."""
    records, stack = MILLION // SCALE, MemoryStack(FEED)
    lines, step = files.csv_file(records, cell_bytes).splitlines(keepends=True), round(1 / CHANGING)
    found = {}
    # The functions print their metrics.
    with scaled_down(SCALE), redirect_stdout(None):
        found["--snapshot"] = Night(stack, b"".join(lines))
        stack.account.dynamodb.tables[stack.results].update_size()
        for first, verify in enumerate((1, 0.01), 1):
            lines[first::step] = [line.replace(b"value 1", b"other 1") for line in lines[first::step]]
            stack.feeds = [Feed(prefix="", key="id", snapshot=True, verify=verify)]
            found[f"--changing {CHANGING} --verify {verify}"] = Night(stack, b"".join(lines))
        undo = Night(stack, undoes=list(found.values())[-1].report["job"])
    assert undo.report["written"] == records // step <= undo.total("write units"), undo.report
    written = [night.report["written"] for night in found.values()]
    assert written == [records, records // step, records // step], written
    return {options: FullSize(night) for options, night in found.items()}, FullSize(undo)


def _publish(size: int, runs: dict[str, FullSize], undo: FullSize) -> None:
    def estimate(options: str) -> float:
        command = bucketload("estimate", "--records", MILLION, "--record-bytes", size, *options.split(), "--json")
        return float(json.loads(command.stdout)["usd"])

    loads = list(runs.values())
    all_runs = [*loads, undo]
    rows = [[service, *(f"${run.bill[service]:.4f}" for run in all_runs)] for service in all_runs[0].bill]
    rows += [
        ["**Total**", *(f"**${run.usd:.4f}**" for run in all_runs)],
        ["Times the floor", *(f"{run.usd / PRICES.dynamodb_million_writes:.3f}" for run in all_runs)],
        ["`estimate`, against that", *(f"{estimate(options) / run.usd - 1:+.1%}" for options, run in runs.items()), ""],
        ["State transitions", *(str(run.night.transitions) for run in all_runs)],
        ["Unchanged items are read by", "", *(run.night.report["compared_by"] for run in loads[1:]), ""],
        ["Seconds in Plan", *(f"{run.seconds('Plan'):.0f}" for run in loads), ""],
        ["Seconds in Evaluate and the scan", *(f"{run.evaluating:.0f}" for run in loads), ""],
        *(
            [f"Seconds in {name.title()}", *(f"{run.seconds(name):.0f}" for run in loads), ""]
            for name in ("compare", "apply")
        ),
        ["Time, against a load with a key", *(f"{run.against_keyed:.2f}" for run in loads), ""],
        ["With 12 workers of 1,769 MB", *(f"{FullSize(run.night, LARGER).against_keyed:.2f}" for run in loads), ""],
    ]
    header = [f"1 million items of {size:,} bytes", "First load", "2% change", "2%, with `verify=0.01`", "Undoing 2%"]
    publish("reference/cost.md", f"snapshots-{size}", table(header, rows))
    for options, run in runs.items():
        cpu = (f"{name} {phase.cpu_seconds * SCALE:.1f} ({phase.calls})" for name, phase in run.night.phases.items())
        print(f"{options}: CPU seconds (calls): {', '.join(cpu)}")


def main() -> None:
    logger.setLevel("WARNING")
    for size, cell_bytes in CELL_BYTES.items():
        _publish(size, *nights(cell_bytes))


if __name__ == "__main__":
    main()
