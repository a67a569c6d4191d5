"""Scans a job's table a page at a time, at the pace of its read budget."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from typing import Any

from bucketload.cost.usage import Usage
from bucketload.jobs.budgets import LiveBudget
from bucketload.jobs.worker.serving import Assignment
from bucketload.table.items.attributes import Attributes
from bucketload.table.items.keys import KeyFormat
from bucketload.table.items.outcomes import Outcome
from bucketload.table.pacing.pacer import Pacer
from bucketload.table.pacing.waiting import PacerWait
from bucketload.table.requests.request import Consumed, Lookup, Reply
from bucketload.table.requests.writer import Writer


class TablePages:
    """The pages of one Scan. The writer does the pacing and the retries, and this is the request that it sends."""

    size, threads = 1, 1

    def __init__(
        self, assignment: Assignment, pool: Executor, budget: LiveBudget, pacer: Pacer, after: str | None = None
    ) -> None:
        self._assignment, self._table, self._sender = assignment, budget.table, Writer(self, pool, pacer, budget)
        self.keys = KeyFormat.of(assignment.job.table)
        # The key after which the next page starts.
        self.after = after
        self.is_done, self.units = False, 0.0
        self._request: dict[str, Any] = {}
        self._items: list[Attributes] = []

    def read(self, options: Mapping[str, Any], units: float, waiting: PacerWait) -> list[Attributes] | None:
        """Returns the next page's items, or None if there was no time. `units` is what the page is expected to take."""
        self._request = {"TableName": self._table, "ReturnConsumedCapacity": "TOTAL", **options}
        if self.after:
            self._request["ExclusiveStartKey"] = self.keys.decode(self.after.encode())
        work = self._sender.write([Lookup(("page",), units)], waiting)
        self._assignment.checkpointer.use(Usage(read_units=work.units, throttles=work.throttles.total()))
        self.units += work.units
        if isinstance(result := work.results[0], Exception):
            raise result
        items, self._items = self._items, []
        return None if result is None else items

    def send(self, pages: Sequence[Lookup]) -> Reply:
        page = self._assignment.services.wire.call("Scan", self._request)
        self._items, self.is_done = page["Items"], "LastEvaluatedKey" not in page
        self.after = None if self.is_done else self.keys.encode(page["LastEvaluatedKey"]).decode()
        return [Outcome.STORED], Consumed.of(page.get("ConsumedCapacity"))
