"""One call to DynamoDB, and what it meant for each item in it."""

from __future__ import annotations

from base64 import b64decode
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple, Protocol, TypeAlias

from botocore.exceptions import ClientError

from bucketload.aws import error_code
from bucketload.table import stamps
from bucketload.table.items import PARTITION_KEY, SORT_KEY, STAMP, Item, write_units
from bucketload.table.shape import TableShape
from bucketload.table.values import decode_fields, encode_fields
from bucketload.table.wire import Wire

# Enough to keep a core busy at 10 ms a request. Each further thread adds CPU in switching.
MOST_THREADS = 16


class Outcome(Enum):
    STORED = auto()
    # Stored, over an earlier row of the same file.
    REPLACED = auto()
    # Stored again: this very row was already there.
    REPLAYED = auto()
    LOST_TO_LATER_ROW = auto()
    # To a later upload, or after a try that may have gone through.
    LOST = auto()
    # DynamoDB answered, but left this item of a batch for another time.
    UNPROCESSED = auto()


class Consumed(NamedTuple):
    """Write units. Local indexes draw on the table's capacity, so they count with it."""

    table: float
    indexes: dict[str, float]

    @classmethod
    def of(cls, reported: Mapping[str, Any] | None) -> Consumed | None:
        if not reported:
            return None
        indexes = {name: used["CapacityUnits"] for name, used in reported.get("GlobalSecondaryIndexes", {}).items()}
        return cls(reported["CapacityUnits"] - sum(indexes.values()), indexes)


Reply: TypeAlias = tuple[list[Outcome], Consumed | None]


class Request(Protocol):
    """A way to write items: `size` of them in a request, and `threads` requests at a time."""

    size: int
    threads: int

    def send(self, items: Sequence[Item]) -> Reply: ...


class BatchPut:
    """For items without a key of the user's, which nothing competes with."""

    size, threads = 25, 6

    def __init__(self, wire: Wire, table: str) -> None:
        self._wire = wire
        self._table = table

    def send(self, items: Sequence[Item]) -> Reply:
        puts = [{"PutRequest": {"Item": item.attributes}} for item in items]
        reply = self._wire.call(
            "BatchWriteItem", {"RequestItems": {self._table: puts}, "ReturnConsumedCapacity": "TOTAL"}
        )
        returned = (put["PutRequest"]["Item"] for put in reply.get("UnprocessedItems", {}).get(self._table, []))
        left = {(attributes[PARTITION_KEY]["S"], attributes[SORT_KEY]["S"]) for attributes in returned}
        outcomes = [Outcome.UNPROCESSED if item.key in left else Outcome.STORED for item in items]
        return outcomes, Consumed.of(next(iter(reply.get("ConsumedCapacity", [])), None))


class StampedPut:
    """Writes an item unless a later row is already stored under its key."""

    size, threads = 1, MOST_THREADS

    def __init__(self, wire: Wire, table: str) -> None:
        self._wire = wire
        self._table = table

    def send(self, items: Sequence[Item]) -> Reply:
        (item,) = items
        return _stamped(self._wire, "PutItem", item, STAMP, TableName=self._table, Item=item.attributes)


class StampedMerge:
    """Sets the feed's fields that an item has, and removes those that it lacks, unless a later row has done so."""

    size, threads = 1, MOST_THREADS

    def __init__(self, wire: Wire, table: TableShape, stamp_name: str, fields: Sequence[str]) -> None:
        self._wire = wire
        self._table = table
        self._stamp_name = stamp_name
        self._fields = {f"#{number}": name for number, name in enumerate(dict.fromkeys(fields))}

    def send(self, items: Sequence[Item]) -> Reply:
        (item,) = items
        given = {slot: item.attributes[name] for slot, name in self._fields.items() if name in item.attributes}
        update = "SET #s=:s" + "".join(f",{slot}=:{slot[1:]}" for slot in given)
        if removed := [slot for slot in self._fields if slot not in given]:
            update += " REMOVE " + ",".join(removed)
        request = {
            "TableName": self._table.name,
            "Key": {name: item.attributes[name] for name in self._table.key_names},
            "UpdateExpression": update,
            "ExpressionAttributeNames": self._fields,
            "ExpressionAttributeValues": {f":{slot[1:]}": value for slot, value in given.items()},
        }
        return _stamped(self._wire, "UpdateItem", item, self._stamp_name, **request)


def _stamped(wire: Wire, operation: str, item: Item, stamp_name: str, **request: Any) -> Reply:
    def stamp_of(attributes: Any) -> str:
        return str((attributes or {}).get(stamp_name, {}).get("S", ""))

    assert item.stamp is not None
    request |= {
        "ConditionExpression": "attribute_not_exists(#s) OR #s <= :s",
        "ExpressionAttributeNames": {"#s": stamp_name, **request.get("ExpressionAttributeNames", {})},
        "ExpressionAttributeValues": {":s": {"S": item.stamp}, **request.get("ExpressionAttributeValues", {})},
        # The old item costs no read, and its stamp tells who replaced whom.
        "ReturnValues": "ALL_OLD",
        "ReturnValuesOnConditionCheckFailure": "ALL_OLD",
        "ReturnConsumedCapacity": "INDEXES",
    }
    try:
        reply = wire.call(operation, request)
    except ClientError as error:
        if error_code(error) != "ConditionalCheckFailedException":
            raise
        response: Any = error.response
        stored = response.get("Item", {})
        own = stamps.same_upload(item.stamp, stamp_of(stored))
        # A write that loses is billed too, by the size of the item that is there, and DynamoDB does not report it.
        units = max(item.units, write_units(encode_fields(decode_fields(stored, b64decode))[1]))
        return [Outcome.LOST_TO_LATER_ROW if own else Outcome.LOST], Consumed(units, {})
    old = stamp_of(reply.get("Attributes"))
    if old == item.stamp:
        outcome = Outcome.REPLAYED
    else:
        outcome = Outcome.REPLACED if stamps.same_upload(item.stamp, old) else Outcome.STORED
    return [outcome], Consumed.of(reply.get("ConsumedCapacity"))
