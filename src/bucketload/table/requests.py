"""One call to DynamoDB, and what it meant for each item in it."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, Protocol

from botocore.exceptions import ClientError

from bucketload.aws import error_code
from bucketload.table import stamps
from bucketload.table.items import PARTITION_KEY, SORT_KEY, STAMP, Item

if TYPE_CHECKING:
    from mypy_boto3_dynamodb import DynamoDBClient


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


class Request(Protocol):
    """A way to write items, `size` of them at a time."""

    size: int

    def send(self, items: Sequence[Item]) -> list[Outcome]: ...


class BatchPut:
    """For items without a key of the user's, which nothing competes with."""

    size = 25

    def __init__(self, client: DynamoDBClient, table: str) -> None:
        self._client = client
        self._table = table

    def send(self, items: Sequence[Item]) -> list[Outcome]:
        puts: list[Any] = [{"PutRequest": {"Item": item.attributes}} for item in items]
        reply = self._client.batch_write_item(RequestItems={self._table: puts})
        returned = (put["PutRequest"]["Item"] for put in reply.get("UnprocessedItems", {}).get(self._table, []))
        left = {(attributes[PARTITION_KEY]["S"], attributes[SORT_KEY]["S"]) for attributes in returned}
        return [Outcome.UNPROCESSED if item.key in left else Outcome.STORED for item in items]


class StampedPut:
    """Writes an item unless a later row is already stored under its key."""

    size = 1

    def __init__(self, client: DynamoDBClient, table: str) -> None:
        self._client = client
        self._table = table

    def send(self, items: Sequence[Item]) -> list[Outcome]:
        (item,) = items
        assert item.stamp is not None
        try:
            reply = self._client.put_item(
                TableName=self._table,
                Item=item.attributes,
                ConditionExpression="attribute_not_exists(#s) OR #s <= :s",
                ExpressionAttributeNames={"#s": STAMP},
                ExpressionAttributeValues={":s": {"S": item.stamp}},
                # The old item costs no read, and its stamp tells who replaced whom.
                ReturnValues="ALL_OLD",
                ReturnValuesOnConditionCheckFailure="ALL_OLD",
            )
        except ClientError as error:
            if error_code(error) != "ConditionalCheckFailedException":
                raise
            own = stamps.same_upload(item.stamp, _stamp_of(error.response.get("Item")))
            return [Outcome.LOST_TO_LATER_ROW if own else Outcome.LOST]
        old = _stamp_of(reply.get("Attributes"))
        if old == item.stamp:
            return [Outcome.REPLAYED]
        return [Outcome.REPLACED if stamps.same_upload(item.stamp, old) else Outcome.STORED]


def _stamp_of(attributes: Any) -> str:
    return str((attributes or {}).get(STAMP, {}).get("S", ""))
