"""Folders on the stack in memory: how planning grows with the parts, and the bill for a million records in 200."""

import threading
import tracemalloc
from collections import defaultdict
from typing import Any
from unittest.mock import patch

from benchmarks import files
from benchmarks.bill import MILLION, PRICES, WIDE_CELL
from benchmarks.publish import publish, table
from benchmarks.snapshot_runs import Night, Phase, scaled_down
from bucketload import Feed
from bucketload.cost.prices import Sizing
from bucketload.cost.usage import Usage
from bucketload.jobs.forecasts.forecast import Forecast
from bucketload.jobs.plan.folders import folder_packs
from bucketload.observe import logger
from bucketload.table.pacing.budget import Budget
from tests.support.folders import spark
from tests.support.gate import write_units
from tests.support.memory.stack import MemoryStack
from tests.support.transitions import CountedExecution

FEED = Feed(prefix="in/", folder=True)
SCALE, PARTS, IGNORED_SECONDS = 25, 200, 0.05
STEPS = {"Plan": "Listing", "stage": "Staging", "Plan the folder": "Putting the packs together"}


class Run(Night):
    """The execution that one event starts. With `planning_only` it ends once the packs are put together."""

    def __init__(self, stack: MemoryStack, event: dict[str, Any], *, planning_only: bool = False) -> None:
        self._stack, self._lock = stack, threading.Lock()
        self.phases: dict[str, Phase] = defaultdict(Phase)
        self.peak_bytes: dict[str, int] = {}
        # Tracing is slow, so only the first call of each step is traced.
        self._traces = planning_only
        stack.account.rule = self._count
        execution = CountedExecution(stack, event, lambda step: self._time(execution.state, step))
        if planning_only:
            execution.advance()
            for task in execution.tasks:
                self._serve(task)
            execution.advance()
            self.chunks = len(execution.tasks)
        else:
            self.report = execution.run(self._serve)
            self.transitions = execution.transitions

    def _serve(self, task: Any) -> None:
        self._time(task.chunk.kind, lambda: self._stack.serve(task))

    def _time(self, name: str, work: Any) -> Any:
        if not self._traces or name in self.peak_bytes:
            return super()._time(name, work)
        tracemalloc.start()
        result = super()._time(name, work)
        self.peak_bytes[name] = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return result

    def _billed(self, operation: str, request: dict[str, Any], reply: Any) -> dict[str, float]:
        if operation == "batch_write_item":
            puts = request["RequestItems"][self._stack.results]
            return {"write units": sum(write_units(put["PutRequest"]["Item"]) for put in puts)}
        return super()._billed(operation, request, reply)


def _plan(parts: int) -> Run:
    stack = MemoryStack(FEED)
    *_, marker = [stack.put(key, content) for key, content in spark("in/day/", [20] * parts).items()]
    with patch.object(folder_packs, "MOST_IN_A_PACK", 1):
        run = Run(stack, marker, planning_only=True)
    assert run.chunks == parts
    return run


def _publish_scaling() -> None:
    _plan(2)  # The first run imports and caches.
    runs = [_plan(100), _plan(1000)]
    rows = [[f"{name}, s", *(f"{run.phases[step].cpu_seconds:.3f}" for run in runs)] for step, name in STEPS.items()]
    rows += [[f"{name}, MB", *(f"{run.peak_bytes[step] / 1e6:.1f}" for run in runs)] for step, name in STEPS.items()]
    publish("guides/folders.md", "folder-scaling", table(["Parts", "100", "1,000"], rows))


def _publish_bill() -> None:
    stack, part = MemoryStack(FEED), files.csv_file(MILLION // SCALE // PARTS, WIDE_CELL)
    events = [stack.put(f"in/day/part-{number:05}.csv", part) for number in range(PARTS)]
    marker = stack.put("in/day/_SUCCESS", "")
    packs = {name: getattr(folder_packs, name) // SCALE for name in ("SMALLEST_PACK", "LARGEST_PACK")}
    with scaled_down(SCALE), patch.multiple(folder_packs, **packs):
        ignored, run = [Run(stack, event) for event in events], Run(stack, marker)
    assert (run.report["written"], any(one.report for one in ignored)) == (MILLION // SCALE, False)

    size, chunks, units = len(part) * PARTS * SCALE, run.phases["load"].calls, run.total("write units") * SCALE
    quote = Forecast(FEED, Budget(), Sizing(), MILLION, 1, size, chunks, units / MILLION).quote(PRICES)
    staging = stack.ledger.job(run.report["job"]).staging
    seconds = sum(run.phases[step].cpu_seconds for step in STEPS) * SCALE
    work = quote.load.usage.but(transitions=run.transitions)
    job = quote.tariff.bill(
        work + Usage(puts=staging.puts, gets=staging.gets), runs=1, planner_seconds=seconds, budget_counted=False
    )
    transitions = sum(one.transitions for one in ignored)
    parts = quote.tariff.bill(
        Usage(transitions=transitions, ledger_writes=PARTS), planner_seconds=PARTS * IGNORED_SECONDS
    )
    parts["Lambda"] += PARTS * quote.tariff.request
    bills = (job, {service: usd + parts[service] for service, usd in job.items()})
    rows = [[service, *(f"${bill[service]:.4f}" for bill in bills)] for service in job]
    rows.append(["**Total**", *(f"**${sum(bill.values()):.4f}**" for bill in bills)])
    floor = PRICES.dynamodb_million_writes
    rows.append(["Times the floor", *(f"{sum(bill.values()) / floor:.3f}" for bill in bills)])
    rows.append(["State transitions", f"{run.transitions:,}", f"{run.transitions + transitions:,}"])
    header = ["1 million items of 1 KB in 200 parts", "The job", "With the parts' events"]
    publish("reference/cost.md", "folder-bill", table(header, rows))


def main() -> None:
    logger.setLevel("WARNING")
    _publish_bill()
    _publish_scaling()


if __name__ == "__main__":
    main()
