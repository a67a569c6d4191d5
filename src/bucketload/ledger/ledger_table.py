"""The DynamoDB calls behind the ledger."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from botocore.exceptions import ClientError

from bucketload.aws import failed_condition
from bucketload.table.items.attributes import Attributes, decode_fields, encode_fields

if TYPE_CHECKING:
    from mypy_boto3_dynamodb import DynamoDBClient


class LedgerTable:
    """The ledger's DynamoDB table. Its methods take and return plain Python values."""

    def __init__(self, client: DynamoDBClient, name: str) -> None:
        self.client = client
        self.name = name

    def get(self, pk: str, sk: str) -> dict[str, Any] | None:
        reply = self.client.get_item(TableName=self.name, Key=_encode({"pk": pk, "sk": sk}), ConsistentRead=True)
        return decode_fields(reply["Item"]) if "Item" in reply else None

    def put(self, item: Mapping[str, Any], condition: str | None = None, **values: Any) -> bool:
        """Stores an item. Returns False if the condition does not hold."""
        expressions = _expressions({"ConditionExpression": condition}, values)
        return self._write(self.client.put_item, Item=_encode(item), **expressions)[0]

    def update(self, pk: str, sk: str, update: str, **values: Any) -> dict[str, Any]:
        """Updates an item, and returns it as it is afterwards."""
        return self.try_update(pk, sk, update, None, **values)[1]

    def try_update(
        self, pk: str, sk: str, update: str, condition: str | None, **values: Any
    ) -> tuple[bool, dict[str, Any]]:
        """Updates an item if the condition holds. Returns whether it did, and the item as it is afterwards."""
        return self._write(
            self.client.update_item,
            Key=_encode({"pk": pk, "sk": sk}),
            ReturnValues="ALL_NEW",
            ReturnValuesOnConditionCheckFailure="ALL_OLD",
            **_expressions({"UpdateExpression": update, "ConditionExpression": condition}, values),
        )

    def delete(self, pk: str, sk: str, condition: str | None = None, **values: Any) -> bool:
        """Deletes an item. Returns False if the condition does not hold."""
        expressions = _expressions({"ConditionExpression": condition}, values)
        return self._write(self.client.delete_item, Key=_encode({"pk": pk, "sk": sk}), **expressions)[0]

    def under(self, pk: str, prefix: str = "", **options: Any) -> Iterator[dict[str, Any]]:
        """Yields the items under a partition key whose sort keys start with the prefix."""
        options["ConsistentRead"] = True
        # DynamoDB refuses an empty prefix.
        if not prefix:
            return self.query("pk = :pk", options, pk=pk)
        return self.query("pk = :pk AND begins_with(sk, :prefix)", options, pk=pk, prefix=prefix)

    def query(self, condition: str, options: Mapping[str, Any], **values: Any) -> Iterator[dict[str, Any]]:
        expressions = _expressions({"KeyConditionExpression": condition}, values)
        for page in self.client.get_paginator("query").paginate(TableName=self.name, **options, **expressions):
            yield from map(decode_fields, page["Items"])

    def _write(self, call: Callable[..., Any], **request: Any) -> tuple[bool, dict[str, Any]]:
        try:
            return True, decode_fields(call(TableName=self.name, **request).get("Attributes", {}))
        except ClientError as error:
            return False, decode_fields(failed_condition(error).get("Item", {}))


def _encode(fields: Mapping[str, Any]) -> Attributes:
    return encode_fields(fields)[0]


def _expressions(expressions: Mapping[str, str | None], values: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a request's expressions, in which `#name` is the attribute `name` and `:name` is that value."""
    request: dict[str, Any] = {kind: text for kind, text in expressions.items() if text}
    if names := re.findall(r"#(\w+)", " ".join(request.values())):
        request["ExpressionAttributeNames"] = {f"#{name}": name for name in names}
    if values:
        request["ExpressionAttributeValues"] = _encode({f":{name}": value for name, value in values.items()})
    return request
