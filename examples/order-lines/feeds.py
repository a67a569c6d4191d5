"""An orders file in which one row becomes several items: the order, and one for each of its lines."""

from datetime import date

from pydantic import BaseModel

from bucketload import Feed


class Line(BaseModel):
    sku: str
    quantity: int


class Order(BaseModel):
    order_id: str
    placed: date
    lines: list[Line]


def to_items(order: Order) -> list[dict[str, object]]:
    key = f"ORDER#{order.order_id}"
    lines = [{"PK": key, "SK": f"LINE#{line.sku}", "quantity": line.quantity} for line in order.lines]
    return [{"PK": key, "SK": "META", "placed": order.placed}, *lines]


FEEDS = [Feed(prefix="orders/", model=Order, handler=to_items, table="shop", mode="replace")]
