"""Writes items without a condition, 25 at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

from bucketload.table.items.changes import Change, Kind
from bucketload.table.items.outcomes import Outcome
from bucketload.table.items.reserved_names import PARTITION_KEY, SORT_KEY
from bucketload.table.requests.request import Consumed, Reply
from bucketload.table.requests.wire import Wire


@dataclass
class BatchWrite:
    """The request for a feed without a key, whose items nothing competes with. A batch is all puts or all deletes."""

    size, threads = 25, 6

    wire: Wire
    table: str

    def send(self, items: Sequence[Change]) -> Reply:
        deleting = items[0].kind is Kind.DELETE
        verb, noun = ("DeleteRequest", "Key") if deleting else ("PutRequest", "Item")
        writes = [{verb: {noun: item.attributes}} for item in items]
        reply = self.wire.call(
            "BatchWriteItem", {"RequestItems": {self.table: writes}, "ReturnConsumedCapacity": "TOTAL"}
        )
        returned = (write[verb][noun] for write in reply.get("UnprocessedItems", {}).get(self.table, []))
        left = {(attributes[PARTITION_KEY]["S"], attributes[SORT_KEY]["S"]) for attributes in returned}
        done = Outcome.DELETED if deleting else Outcome.STORED
        outcomes = [Outcome.UNPROCESSED if item.key in left else done for item in items]
        return outcomes, Consumed.of(next(iter(reply.get("ConsumedCapacity", [])), None))
