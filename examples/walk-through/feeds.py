"""The feed of docs/tutorial.md: each night's file is the whole price list."""

from decimal import Decimal

from pydantic import BaseModel

from bucketload import Feed


class Price(BaseModel):
    sku: str
    name: str
    price: Decimal


FEEDS = [Feed(prefix="prices/", key="sku", model=Price, snapshot=True)]
