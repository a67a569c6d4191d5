"""Learns the keys, indexes and TTL attribute of a table that a feed names."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from botocore.exceptions import ClientError

from bucketload.aws import error_code
from bucketload.feeds import FeedError
from bucketload.table.items.table_shape import TableShape
from bucketload.table.requests.time_to_live import describe_time_to_live

if TYPE_CHECKING:
    from mypy_boto3_dynamodb import DynamoDBClient


def is_listed(name: str, arns: Sequence[str]) -> bool:
    return any(arn.endswith(f":table/{name}") for arn in arns)


def describe(client: DynamoDBClient, name: str, allowed_arns: Sequence[str]) -> TableShape:
    if not is_listed(name, allowed_arns):
        raise FeedError(
            f"the table {name!r} is not allowed. Add its ARN to the parameter ExistingTableArns, and deploy"
        )
    try:
        table = client.describe_table(TableName=name)["Table"]
        return TableShape.of(table, describe_time_to_live(client, name))
    except ClientError as error:
        if error_code(error) == "ResourceNotFoundException":
            raise FeedError(
                f"there is no table {name!r} in the stack's account and region. Create it, or correct the feed's table"
            ) from None
        if error_code(error) == "AccessDeniedException":
            raise FeedError(
                f"access to the table {name!r} is denied. Check the region and account of its ARN in "
                "ExistingTableArns, and the table's own policy"
            ) from None
        raise
