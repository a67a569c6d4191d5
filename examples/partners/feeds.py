"""A marketplace. Each supplier sends its whole catalogue to a folder of its own, and all share one existing table."""

from decimal import Decimal

from pydantic import BaseModel

from bucketload import Feed


class Offer(BaseModel):
    # The folder's name fills this field, so the files need no such column.
    supplier: str
    sku: str
    name: str
    price: Decimal


def to_item(offer: Offer) -> dict[str, object]:
    return {"PK": f"PRODUCT#{offer.sku}", "SK": "META", **offer.model_dump()}


FEEDS = [
    Feed(
        prefix="suppliers/{supplier}/",
        model=Offer,
        handler=to_item,
        table="shop",
        mode="replace",
        snapshot=True,
        id="sku",
    )
]
