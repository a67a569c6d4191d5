"""Finds the items that a feed put into the stack's own table before it was a snapshot. A task scans one segment."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from bucketload.cost.usage import Usage
from bucketload.jobs.review.evaluate import OBJECT_BYTES, store_grouped
from bucketload.jobs.worker.serving import Assignment
from bucketload.ledger.tasks import AdoptCheckpoint, AdoptTask
from bucketload.records.batches import Ended, Ending
from bucketload.review.stored_changes import Grouped
from bucketload.table.items.keys import KeyFormat
from bucketload.table.items.outcomes import Outcome
from bucketload.table.items.reserved_names import PARTITION_KEY, SORT_KEY
from bucketload.table.requests.reader import MEGABYTE_UNITS
from bucketload.table.requests.request import Consumed, Lookup, Reply
from bucketload.table.requests.writer import Writer

# A page is 1 MB. The read has to be consistent, or an item that was just loaded could be missed.
NEXT_PAGE = Lookup(("page",), MEGABYTE_UNITS)


def adopt(assignment: Assignment, task: AdoptTask) -> Ended:
    checkpointer = assignment.checkpointer
    budget, pacer = assignment.budget(assignment.feed(), reads=True)
    checkpoint, waiting = checkpointer.checkpoint, assignment.waiting()
    assert isinstance(checkpoint, AdoptCheckpoint)
    scan, pages = _Scan(assignment, task.segment, checkpoint.scanned_to), checkpoint.offset
    with ThreadPoolExecutor(scan.threads) as pool:
        sender = Writer(scan, pool, pacer, budget)
        while not scan.is_done and scan.found.size < OBJECT_BYTES:
            work = sender.write([NEXT_PAGE], waiting)
            checkpointer.use(Usage(read_units=work.units, throttles=work.throttles.total()))
            if isinstance(result := work.results[0], Exception):
                raise result
            if result is None:
                break
            pages += 1
    pacer.settle()
    outputs = (*checkpoint.outputs, store_grouped(assignment, scan.found)) if scan.found.changes else checkpoint.outputs
    size = pages + (not scan.is_done)
    checkpointer.save(checkpoint.but(offset=pages, size=size, scanned_to=scan.after, outputs=outputs))
    return Ended(Ending.after(waiting))


class _Scan:
    """The request that reads the segment's next page each time that it is sent."""

    size, threads = 1, 1

    def __init__(self, assignment: Assignment, segment: int, after: str | None) -> None:
        self._wire, self._keys = assignment.services.wire, KeyFormat()
        self._request: dict[str, Any] = {
            "TableName": assignment.services.results_table,
            "Segment": segment,
            "TotalSegments": assignment.job.scan_segments,
            "ConsistentRead": True,
            "FilterExpression": "begins_with(#pk, :feed)",
            "ProjectionExpression": "#pk, #sk",
            "ExpressionAttributeNames": {"#pk": PARTITION_KEY, "#sk": SORT_KEY},
            "ExpressionAttributeValues": {":feed": {"S": f"{assignment.job.feed}#"}},
            "ReturnConsumedCapacity": "TOTAL",
        }
        self.found, self.is_done = Grouped(), False
        # The key after which the next page starts.
        self.after = after

    def send(self, pages: Sequence[Lookup]) -> Reply:
        start: dict[str, Any] = {"ExclusiveStartKey": self._keys.decode(self.after.encode())} if self.after else {}
        page = self._wire.call("Scan", self._request | start)
        for item in page["Items"]:
            self.found.adopt(self._keys.encode(item))
        self.is_done = "LastEvaluatedKey" not in page
        self.after = None if self.is_done else self._keys.encode(page["LastEvaluatedKey"]).decode()
        return [Outcome.STORED], Consumed.of(page.get("ConsumedCapacity"))
