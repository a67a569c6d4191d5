"""The peak memory of each step of a snapshot, for files of 1 and of 10 million items of 1 KB.

The file is one shard of the large one, cut into as many chunks. The steps that see all shards get copies of that one.
"""

import math
import tracemalloc
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Any
from unittest.mock import patch

from benchmarks import files
from benchmarks.publish import publish, table
from bucketload import Feed
from bucketload.jobs.forecasts.reviews import CHANGE_BYTES
from bucketload.jobs.forecasts.task_sizes import shard_count
from bucketload.jobs.review import shards
from bucketload.observe import logger
from bucketload.records.chunks import CHUNK_BYTES, TIMES_LARGER
from tests.support.memory.stack import Execution, MemoryStack

SIZES, CELL_BYTES, ROW_BYTES = (1_000_000, 10_000_000), 96, 900
CHUNK_ROWS = TIMES_LARGER * CHUNK_BYTES // ROW_BYTES


def peak_mb(work: Callable[[], Any]) -> float:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def _stack(chunk_records: int) -> MemoryStack:
    """Its table keeps nothing, so that every item is written again: the most that a shard can hold."""
    stack = MemoryStack(Feed(prefix="", key="id", snapshot=True, chunk_records=chunk_records))
    stack.account.rule = lambda operation, request, apply: (
        {} if operation == "put_item" and request["TableName"] == stack.results else apply()
    )
    return stack


def evaluate_peak() -> float:
    """A chunk's size does not depend on the file's."""
    stack = _stack(CHUNK_ROWS)
    with patch("bucketload.records.chunks.CHUNK_BYTES", TIMES_LARGER * CHUNK_BYTES):
        _, tasks = stack.plan(stack.put("a.csv", files.csv_file(CHUNK_ROWS, CELL_BYTES)))
    return peak_mb(lambda: stack.serve(max(tasks, key=lambda task: task.chunk.size)))


def peaks(keys: int) -> dict[str, float]:
    count = shard_count(keys, keys * (ROW_BYTES + CHANGE_BYTES))
    stack, content = _stack(keys // count // math.ceil(keys / CHUNK_ROWS)), files.csv_file(keys // count, CELL_BYTES)
    found, checkpoints = {}, stack.ledger.checkpoints

    def for_all_shards(job: Any, kind: str = "load") -> list[Any]:
        return [one for _ in range(count if kind == "compare" else 1) for one in checkpoints(job, kind)]

    def call(step: Callable[[], Any]) -> Any:
        """A step can be repeated. The first call is for the large file, and the second carries on with the shard."""
        if execution.state == "Take the turn":
            with patch.object(shards, "shard_count", return_value=count):
                found["Plan shards"] = peak_mb(step)
        elif execution.state == "Judge":
            with patch.object(stack.ledger, "checkpoints", for_all_shards):
                found["Judge"] = peak_mb(step)
        return step()

    with patch.object(shards, "shard_count", return_value=1):
        assert stack.load("first.csv", content)["written"] == keys // count
        execution = Execution(stack, stack.put("second.csv", content), call)
        while execution.advance():
            for task in execution.tasks:
                if task.chunk.kind == "evaluate":
                    stack.serve(task)
                else:
                    found[f"{task.chunk.kind.title()}, one shard"] = peak_mb(lambda task=task: stack.serve(task))
    assert execution.report["written"] == keys // count, execution.report
    return found


def main() -> None:
    logger.setLevel("WARNING")
    # The functions print their metrics.
    with redirect_stdout(None):
        evaluate = {"Evaluate, one chunk": evaluate_peak()}
        found = [evaluate | peaks(keys) for keys in SIZES]
    rows = [[step, *(f"{one[step]:.0f}" for one in found)] for step in found[0]]
    publish("reference/cost.md", "snapshot-memory", table(["Peak MB", *(f"{keys:,} keys" for keys in SIZES)], rows))


if __name__ == "__main__":
    main()
