"""Prices from one partner and stock from another, merged into the same items."""

from decimal import Decimal

from pydantic import BaseModel

from bucketload import Feed


class Price(BaseModel):
    sku: str
    price: Decimal
    offer: str | None = None


class Stock(BaseModel):
    sku: str
    stock: int | None = None


def keyed(record: Price | Stock) -> dict[str, object]:
    return {"PK": f"PRODUCT#{record.sku}", "SK": "OFFER", **record.model_dump()}


FEEDS = [
    Feed(prefix="prices/", model=Price, handler=keyed, table="shop", mode="merge", fields=["price", "offer"]),
    Feed(prefix="stock/", model=Stock, handler=keyed, table="shop", mode="merge", fields=["stock"]),
]
