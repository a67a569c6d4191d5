"""More of what format 3 has: claims and refusals of partition keys, typed rejects, and what an undo was shown."""

from datetime import date
from decimal import Decimal

from bucketload import Feed, Group
from tests.formats import history
from tests.support.binary_files import avro
from tests.support.partners import Marketplace, as_group

TYPES = {
    "id": "string",
    "price": "double",
    "count": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 0},
    "day": {"type": "int", "logicalType": "date"},
}
DAY_BEYOND_9999 = 10**8


def with_types(record):
    return {name: repr(value) for name, value in record.items()} | {"id": record["id"]}


def as_group_or_line(record):
    lines = [{"id": record["id"], "line": line} for line in record["lines"]]
    return Group(lines) if len(lines) > 1 else lines


def stack_for():
    typed, plain = Feed(prefix="typed/", key="id", handler=with_types, receipts=True), Feed(prefix="plain/")
    mixed = Feed(prefix="mixed/", key=("id", "line"), handler=as_group_or_line, review=True)
    return Marketplace(typed, plain, mixed, mode="replace", sort_key=("line", "S"), handler=as_group, deletes=True)


def record():
    stack, reports = stack_for(), {}
    stack.send("acme", {"g": 2})
    reports["refused"] = stack.send("beta", {"g": 1})
    stack.load("mixed/a.csv", "id,lines\ng,xy\n")
    reports["mixed"] = stack.load("mixed/b.csv", "id,lines\ng,ab\ng,a\nh,ab\nh,a\nh,b\n")
    rows = [("a", 2.5, Decimal(7), date(2024, 1, 31)), ("b", 2.5, Decimal(7), DAY_BEYOND_9999)]
    reports["typed"] = stack.load("typed/a.avro", avro(TYPES, rows))
    seen = {"status": "succeeded", "run": 1, "fixes": 0}
    reports["undo"] = stack.run({"undo": stack.load("plain/a.csv", "id\n1\n")["job"], "decision": {"seen": seen}})
    return history.contents_of(stack, reports)


def restore(stored):
    return history.restore(stored, stack_for())
