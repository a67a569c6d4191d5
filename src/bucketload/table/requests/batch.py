"""Writes items without a condition, 25 at a time."""

from collections.abc import Sequence

from bucketload.table.items.changes import Change, Kind
from bucketload.table.items.outcomes import Outcome
from bucketload.table.items.reserved_names import PARTITION_KEY, SORT_KEY
from bucketload.table.requests.request import Consumed, Reply
from bucketload.table.requests.wire import Wire


class BatchWrite:
    """The request for a feed without a key, whose items nothing competes with. A batch is all puts or all deletes."""

    size, threads = 25, 6

    def __init__(self, wire: Wire, table: str) -> None:
        self._wire = wire
        self._table = table

    def send(self, items: Sequence[Change]) -> Reply:
        deleting = items[0].kind is Kind.DELETE
        verb, noun = ("DeleteRequest", "Key") if deleting else ("PutRequest", "Item")
        writes = [{verb: {noun: item.attributes}} for item in items]
        reply = self._wire.call(
            "BatchWriteItem", {"RequestItems": {self._table: writes}, "ReturnConsumedCapacity": "TOTAL"}
        )
        returned = (write[verb][noun] for write in reply.get("UnprocessedItems", {}).get(self._table, []))
        left = {(attributes[PARTITION_KEY]["S"], attributes[SORT_KEY]["S"]) for attributes in returned}
        done = Outcome.DELETED if deleting else Outcome.STORED
        outcomes = [Outcome.UNPROCESSED if item.key in left else done for item in items]
        return outcomes, Consumed.of(next(iter(reply.get("ConsumedCapacity", [])), None))
