"""The feeds of the speed benchmark. A typed one is like the README's: it has a model, a handler and a key."""

from datetime import date, datetime
from decimal import Decimal
from typing import Literal

from pydantic import BaseModel, create_model

from bucketload import Feed, Reject


class Order(BaseModel):
    order_id: str
    customer: str
    address: str
    quantity: int
    total: Decimal
    placed: date
    updated: datetime
    gift: bool
    status: Literal["open", "paid", "shipped", "returned"]
    note: str | None = None


# The same ten kinds of field, three times.
WideOrder = create_model(
    "WideOrder",
    __base__=Order,
    **{
        f"{name}_{copy}": (field.annotation, field.default)
        for copy in (2, 3)
        for name, field in Order.model_fields.items()
    },
)
MODELS = {"narrow": Order, "wide": WideOrder}


def check(order: Order) -> Order:
    if order.total < 0:
        raise Reject("negative total")
    return order


FEEDS = [
    *(Feed(prefix=f"typed/{width}/", key="order_id", model=model, handler=check) for width, model in MODELS.items()),
    *(
        Feed(prefix=f"typed/{width}/dynamodb/", key="order_id", model=model, handler=check, format="dynamodb-json")
        for width, model in MODELS.items()
    ),
    *(Feed(prefix=f"plain/{width}/") for width in MODELS),
    *(Feed(prefix=f"plain/{width}/dynamodb/", format="dynamodb-json") for width in MODELS),
]
