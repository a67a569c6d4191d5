"""Has a DynamoDB client parse the replies to its reads as plain JSON.

botocore walks through its model for every attribute of every item, which takes most of a listing's CPU. All that the
walk changes in these replies is binary values, so a reply that may have one is still left to it.
"""

from __future__ import annotations

import re
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import orjson

if TYPE_CHECKING:
    from mypy_boto3_dynamodb import DynamoDBClient

_READS = ("GetItem", "BatchGetItem", "Query", "Scan")
_BINARY = re.compile(rb'"BS?"\s*:')


def parse_plainly(client: DynamoDBClient) -> None:
    """Makes a client parse its reads as plain JSON. Its retries, checksums and errors stay as they are."""
    for operation in _READS:
        event = f"before-parse.dynamodb.{operation}"
        client.meta.events.register(event, _parse, unique_id=f"bucketload-{event}")


def _parse(response_dict: dict[str, Any], customized_response_dict: dict[str, Any], **_: object) -> None:
    body = response_dict["body"]
    if response_dict["status_code"] == 200 and body.startswith(b"{") and not _BINARY.search(body):
        with suppress(orjson.JSONDecodeError):
            customized_response_dict.update(orjson.loads(body))
            response_dict["body"] = b"{}"
