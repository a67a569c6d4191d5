"""An application that reads what the `orders/` feed has loaded. See docs/guides/reading-the-table.md."""

import os
from typing import Any

import boto3

from bucketload import item_key


def find_order(order_id: str) -> dict[str, Any] | None:
    table = boto3.resource("dynamodb").Table(os.environ["RESULTS_TABLE"])
    return table.get_item(Key=item_key("orders/", order_id)).get("Item")
