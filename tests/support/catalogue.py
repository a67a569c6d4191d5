"""A catalogue that comes as a snapshot every night, for a stack in memory."""

import csv
import io
import itertools
from collections import Counter
from decimal import Decimal

from botocore.exceptions import ClientError
from pydantic import BaseModel

from bucketload import Feed
from tests.support.memory.stack import MemoryStack, existing_table

# This is the text of a feeds file for the catalogue, for a stack on the emulator.
FEEDS = """
from pydantic import BaseModel

from bucketload import Feed


class Product(BaseModel):
    id: str
    name: str
    price: int


FEEDS = [Feed(prefix="catalogue/", model=Product, key="id", snapshot=True)]
"""


class Product(BaseModel):
    id: str
    name: str
    price: Decimal


def products(count, start=0):
    return {f"p{n}": {"id": f"p{n}", "name": f"name {n}", "price": n + 1} for n in range(start, count)}


def as_file(rows, columns=None):
    text = io.StringIO()
    writer = csv.DictWriter(text, columns or list(next(iter(rows.values()), Product.model_fields)))
    writer.writeheader()
    writer.writerows(rows.values())
    return text.getvalue()


def changed(rows, keys, **fields):
    """A value can be a function of the old one."""
    new = {
        key: rows[key] | {name: value(rows[key][name]) if callable(value) else value for name, value in fields.items()}
        for key in keys
    }
    return rows | new


def without(rows, keys):
    return {key: row for key, row in rows.items() if key not in set(keys)}


class Catalogue(MemoryStack):
    """`requests` counts the items that are written, deleted and read in the feed's table."""

    def __init__(self, *others, ttl=None, **settings):
        place = {"key": "id"} if "mode" not in settings else {"table": "shop"}
        feed = Feed(**{"prefix": "c/", "model": Product, "snapshot": True} | place | settings)
        super().__init__(feed, *others, tables=[existing_table(ttl=ttl), existing_table("other")])
        self.table, self.requests, self._nights = feed.table or self.results, Counter(), 0
        self.account.rule = self.count

    def count(self, operation, request, apply):
        if operation == "batch_get_item" and (wanted := request["RequestItems"].get(self.table)):
            self.requests["consistent" if wanted["ConsistentRead"] else "read"] += len(wanted["Keys"])
        elif request.get("TableName") == self.table and operation.endswith("_item"):
            self.requests["deleted" if operation == "delete_item" else "written"] += 1
        return apply()

    def night(self, rows, name=None, columns=None):
        self._nights += 1
        self.account.sleep(86_400)
        self.requests.clear()
        return self.load(f"c/{name or self._nights}.csv", as_file(rows, columns))

    @property
    def writes(self):
        return self.requests["written"] + self.requests["deleted"]

    def stored(self):
        return self.fields(self.table)

    def edit(self, product, **attributes):
        """As the application would. With no attributes, it deletes the item."""
        items = self.account.dynamodb.tables[self.table].items
        key = next((key for key, item in items.items() if item["id"] == {"S": product}), (product,))
        if attributes:
            items[key] = items.get(key, {"id": {"S": product}}) | attributes
        else:
            del items[key]


def stopped_part_way(stack, start, writes=1):
    """Runs a job whose table takes only so many write requests, and returns the report of its failure."""
    sent = itertools.count()

    def refuse(operation, request, apply):
        is_write = operation in ("put_item", "update_item", "delete_item", "batch_write_item")
        tables = (request.get("TableName"), *request.get("RequestItems", ()))
        if is_write and stack.table in tables and next(sent) >= writes:
            error = {"Error": {"Code": "ResourceNotFoundException"}, "ResponseMetadata": {"HTTPStatusCode": 400}}
            raise ClientError(error, operation)
        return apply()

    stack.account.rule = refuse
    report = start()
    stack.account.rule = stack.count
    assert (report["status"], next(sent) > writes) == ("failed", True), report
    return report
