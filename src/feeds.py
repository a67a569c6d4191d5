"""Your feeds: which files to expect, and what to do with their records. See docs/reference/feeds.md.

A file that is under no feed is refused.
"""

from datetime import date
from decimal import Decimal

from pydantic import BaseModel

from bucketload import Feed, Reject


class Order(BaseModel):
    order_id: str
    total: Decimal
    placed: date


def check(order: Order) -> Order | None:
    """Return the item to store or None to skip the record, or raise Reject."""
    if order.total < 0:
        raise Reject("negative total")
    return order


FEEDS = [
    Feed(prefix="orders/", key="order_id", model=Order, handler=check),
    # A file under raw/ loads as it is, one item a record.
    Feed(prefix="raw/"),
]
