"""The feeds that the tests on the emulator deploy."""

from datetime import date
from decimal import Decimal

from pydantic import BaseModel

from bucketload import Feed, Reject


class Order(BaseModel):
    order_id: str
    total: Decimal
    placed: date | None = None


def check(order):
    if order.total < 0:
        raise Reject("negative total")
    return order if order.total else None


def split(record, context):
    where = {"job": context.job, "file": context.key, "line": context.line, "at": context.uploaded_at}
    return [{"order": record["order"], "sku": sku, **where} for sku in record["skus"].split(" ")]


def fussy(record):
    if record["state"] == "broken":
        raise RuntimeError(f"cannot digest {record['secret']}")
    return record


FEEDS = [
    Feed(prefix=""),
    Feed(prefix="orders/", key="order_id", model=Order, handler=check),
    Feed(prefix="keyed/", key="id", chunk_records=25),
    Feed(prefix="keyed/other/", key="id"),
    Feed(prefix="lines/", key=("order", "sku"), handler=split),
    Feed(prefix="fussy/", key="id", handler=fussy, chunk_records=10),
    Feed(prefix="small/", chunk_records=25),
]
