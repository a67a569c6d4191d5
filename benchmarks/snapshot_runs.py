"""A snapshot feed on the stack in memory, with its calls counted and each function's CPU time measured.

It is a model to scale: the file and the limits of a chunk and a shard are all divided by `scale`. So the job has the
tasks, transitions and S3 calls of the full size, and only what goes by the item has to be multiplied.
"""

import math
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any
from unittest.mock import patch

import orjson

from bucketload.jobs.forecasts import scans, task_sizes
from bucketload.jobs.review import compare
from bucketload.records import chunks
from tests.support.gate import item_size, write_units
from tests.support.memory.stack import MemoryStack
from tests.support.transitions import CountedExecution

SCALED = {
    chunks: ("CHUNK_RECORDS", "CHUNK_BYTES"),
    task_sizes: ("SHARD_KEYS", "SHARD_BYTES"),
    scans: ("SEGMENT_BYTES", "SEGMENT_ITEMS", "TASK_UNITS", "FEWEST_SAVED_READS"),
    compare: ("SMALLEST_SAMPLE",),
}
S3_PUTS, S3_GETS = ("put_object", "list_objects_v2", "list_object_versions"), ("get_object",)


@contextmanager
def scaled_down(scale: int) -> Iterator[None]:
    with ExitStack() as patches:
        for module, names in SCALED.items():
            for name in names:
                patches.enter_context(patch.object(module, name, getattr(module, name) // scale))
        yield


@dataclass
class Phase:
    """A state that calls a function, or all tasks of a Map."""

    calls: int = 0
    cpu_seconds: float = 0
    counts: Counter[str] = field(default_factory=Counter)


class Night:
    """One job: the load of `content`, or the undo of the job `undoes`.

    The time that the fakes take is not the function's.
    """

    def __init__(
        self, stack: MemoryStack, content: bytes | None = None, *, undoes: str | None = None, prefix: str = ""
    ) -> None:
        self._stack, self._lock = stack, threading.Lock()
        self.phases: dict[str, Phase] = defaultdict(Phase)
        event = {"undo": undoes} if undoes else stack.put(f"{prefix}{stack.new_execution()}.csv", content)
        usual, stack.account.rule = stack.account.rule, self._count
        execution = CountedExecution(stack, event, lambda step: self._time(execution.state, step))
        self.report = execution.run(lambda task: self._time(task.chunk.kind, lambda: stack.serve(task)))
        self.transitions, stack.account.rule = execution.transitions, usual
        self.job = stack.ledger.job(self.report["job"])

    def total(self, name: str) -> float:
        return sum(phase.counts[name] for phase in self.phases.values())

    def _time(self, name: str, work: Callable[[], Any]) -> Any:
        self._phase, began = self.phases[name], time.process_time()
        result = work()
        self._phase.calls += 1
        self._phase.cpu_seconds += time.process_time() - began
        return result

    def _count(self, operation: str, request: dict[str, Any], apply: Callable[[], Any]) -> Any:
        began, reply = time.thread_time(), {}
        try:
            reply = apply()
        finally:
            counts = self._billed(operation, request, reply)
            body = orjson.dumps(reply) if operation in ("batch_get_item", "scan") else None
            with self._lock:
                self._phase.counts.update(counts)
                self._phase.cpu_seconds -= time.thread_time() - began
        # A function has to parse what it reads.
        return orjson.loads(body) if body else reply

    def _stored(self, key: dict[str, Any]) -> Any:
        """An update is billed by the whole item."""
        table = self._stack.account.dynamodb.tables[self._stack.results]
        return table.items[table.key(key)]

    def _billed(self, operation: str, request: dict[str, Any], reply: Any) -> dict[str, float]:
        results = self._stack.results
        if operation in S3_PUTS:
            return {"s3 puts": 1, "s3 bytes": len(request.get("Body", b""))}
        if operation in S3_GETS:
            return {"s3 gets": 1, "s3 bytes": reply.get("ContentLength", 0)}
        if operation == "batch_get_item":
            wanted, found = request["RequestItems"][results], reply["Responses"][results]
            # A key that has no item is billed too.
            units = len(wanted["Keys"]) + sum(math.ceil(item_size(item) / 4096) - 1 for item in found)
            return {"read units": units if wanted["ConsistentRead"] else units / 2}
        if operation == "scan":
            return {"read units": reply["ConsumedCapacity"]["CapacityUnits"]}
        if request.get("TableName") == results:
            if operation == "update_item":
                return {"write units": write_units(self._stored(request["Key"]))}
            return {"write units": write_units(request["Item"])} if operation == "put_item" else {}
        if operation in ("get_item", "query"):
            items = reply.get("Items") or [reply.get("Item", {})]
            return {"ledger reads": max(math.ceil(sum(map(item_size, items)) / 4096), 1)}
        if operation.endswith("_item"):
            budget = request.get("Key", {}).get("pk", {}).get("S", "").startswith("budget#")
            item = request.get("Item") or reply.get("Attributes")
            return {"budget writes" if budget else "ledger writes": write_units(item) if item else 1}
        return {}
