"""The peak memory of the functions' processes on a local stack, for items that take much memory once parsed."""

import json
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.function_processes import MEMORY_MB, cpu_and_peaks
from benchmarks.publish import publish, table
from benchmarks.scale import scaled
from benchmarks.speed.measuring import figure, in_fresh_processes
from bucketload.ledger.job import Job
from tests.support.stacks import deployed

FEEDS = Path(__file__).with_name("large_item_feeds.py")
Rows = Iterator[dict[str, Any]]


def wide_rows() -> Rows:
    for row in range(scaled(500)):
        yield {f"c{column}": (row + column) % 90 + 10 for column in range(3000)}


def long_lists() -> Rows:
    for row in range(scaled(4000)):
        yield {"days": [(row + day) % 90 + 10 for day in range(365)]}


def large_after_small() -> Rows:
    yield from ({"text": "small"} for _ in range(scaled(2000)))
    yield from ({"text": "x" * 400_000} for _ in range(scaled(150)))
    yield from ({"days": [day % 89 + 11 for day in range(130_000)]} for _ in range(10))


INPUTS: dict[str, Callable[[], Rows]] = {
    "500 rows of 3,000 columns": wide_rows,
    "4,000 rows with a list of 365 numbers": long_lists,
    "2,000 small rows, then 160 of 400 KB: 150 texts and 10 lists of numbers": large_after_small,
}


def _file(rows: Rows, version: str) -> str:
    lines = ({"id": f"r{number}", "version": version, **row} for number, row in enumerate(rows))
    return "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)


def peaks(rows: Callable[[], Rows]) -> dict[str, float]:
    """Returns the peak MB by function, over a direct load, two snapshots, an approval and an undo."""
    highest, count = dict.fromkeys(MEMORY_MB, 0.0), sum(1 for _ in rows())
    with deployed(FEEDS, MaxWorkers=2) as local:
        stack = local.stack

        def follow(job: Job, status: str) -> Job:
            """The processes are looked at throughout, since the emulator ends those that are idle."""
            is_running = True
            while is_running:
                time.sleep(1)
                is_running = stack.job(job.id).status == "running"
                highest.update({name: max(peak, highest[name]) for name, peak in cpu_and_peaks()[1].items()})
            local.ended(job.execution)
            report = stack.wait(job)
            assert report.status == status, report
            assert status == "held" or report.written == count, report
            print(f"{job.key}: {status}. Peaks so far: {highest}", flush=True)
            return job

        def load(key: str, version: str, status: str) -> Job:
            local.put(key, _file(rows(), version))
            return follow(local.job(key), status)

        load("direct/1.jsonl", "one", "succeeded")
        load("snapshot/1.jsonl", "one", "succeeded")
        held = load("snapshot/2.jsonl", "two", "held")
        follow(stack.wait_for_start(stack.approve(held.id)), "succeeded")
        follow(stack.wait_for_start(stack.undo(held.id)), "succeeded")
    assert all(highest.values()), f"no process was found for some function: {highest}"
    return highest


def main() -> None:
    found = in_fresh_processes({name: partial(peaks, rows) for name, rows in INPUTS.items()}, at_once=len(INPUTS))
    header = ["Peak memory, MB", *(f"{function}, of {size:,}" for function, size in MEMORY_MB.items())]
    rows = [[name, *(figure(found[name][function], 0) for function in MEMORY_MB)] for name in found]
    publish("reference/performance.md", "large-items", table(header, rows))
    over = [name for name in found if any(found[name][function] > size / 2 for function, size in MEMORY_MB.items())]
    assert not over, f"a function took over half of its memory for: {over}"
