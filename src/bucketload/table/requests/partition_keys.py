"""Finds the keys of all items under a partition key of the stack's own table."""

from collections.abc import Sequence
from typing import Any

from bucketload.table.items.attributes import Attributes
from bucketload.table.items.outcomes import Outcome
from bucketload.table.items.reserved_names import PARTITION_KEY, SORT_KEY
from bucketload.table.requests.request import Consumed, Lookup, Reply
from bucketload.table.requests.stamped import MOST_THREADS
from bucketload.table.requests.wire import Wire


class PartitionKeys:
    """The request that queries one partition key. It collects the items' keys in `found`, by partition key."""

    size, threads = 1, MOST_THREADS

    def __init__(self, wire: Wire, table: str) -> None:
        self._wire, self._table = wire, table
        self.found: dict[str, list[Attributes]] = {}

    def send(self, lookups: Sequence[Lookup]) -> Reply:
        (partition,) = lookups[0].key
        request: dict[str, Any] = {
            "TableName": self._table,
            "KeyConditionExpression": "#pk = :pk",
            "ProjectionExpression": "#pk, #sk",
            "ExpressionAttributeNames": {"#pk": PARTITION_KEY, "#sk": SORT_KEY},
            "ExpressionAttributeValues": {":pk": {"S": partition}},
            "ConsistentRead": True,
            "ReturnConsumedCapacity": "TOTAL",
        }
        keys, units = [], 0.0
        while True:
            page = self._wire.call("Query", request)
            keys += [{name: item[name] for name in (PARTITION_KEY, SORT_KEY)} for item in page["Items"]]
            units += page.get("ConsumedCapacity", {}).get("CapacityUnits", 1)
            if "LastEvaluatedKey" not in page:
                self.found[partition] = keys
                return [Outcome.STORED], Consumed(units, {})
            request["ExclusiveStartKey"] = page["LastEvaluatedKey"]
