"""The usual boto3 loops on a table. They start from finished items, and return how many they have dealt with."""

import csv
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Items = list[dict[str, Any]]
KEYS_AT_ONCE = 100


def batch_writer(table: Any, items: Items) -> int:
    with table.batch_writer() as batch:
        for item in items:
            batch.put_item(Item=item)
    return len(items)


def batch_delete(table: Any, items: Items) -> int:
    with table.batch_writer() as batch:
        for item in items:
            batch.delete_item(Key=_key(item))
    return len(items)


def conditional_puts(table: Any, items: Items) -> int:
    for number, item in enumerate(items):
        stamp = f"{number:027}"
        table.put_item(
            Item={**item, "_src": stamp},
            ConditionExpression="attribute_not_exists(#s) OR #s <= :s",
            ExpressionAttributeNames={"#s": "_src"},
            ExpressionAttributeValues={":s": stamp},
        )
    return len(items)


def batch_get(table: Any, items: Items) -> int:
    """Counts the items that are stored as they are given."""
    same = 0
    for first in range(0, len(items), KEYS_AT_ONCE):
        wanted = {item["_pk"]: item for item in items[first : first + KEYS_AT_ONCE]}
        reply = table.meta.client.batch_get_item(RequestItems={table.name: {"Keys": [*map(_key, wanted.values())]}})
        same += sum(stored == wanted[stored["_pk"]] for stored in reply["Responses"][table.name])
    return same


def scan(table: Any, **options: Any) -> Iterator[dict[str, Any]]:
    for page in table.meta.client.get_paginator("scan").paginate(TableName=table.name, **options):
        yield from page["Items"]


def scan_keys(table: Any) -> int:
    names = {"#pk": "_pk", "#sk": "_sk"}
    return len(list(scan(table, ProjectionExpression="#pk, #sk", ExpressionAttributeNames=names)))


def save_as_csv(path: Path, items: Items) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(items[0]))
        writer.writeheader()
        writer.writerows(items)


def _key(item: dict[str, Any]) -> dict[str, Any]:
    return {"_pk": item["_pk"], "_sk": item["_sk"]}
