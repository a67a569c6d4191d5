"""The feed of `make console`. Each supplier sends its price list every night, with the date in the file's name."""

from decimal import Decimal

from pydantic import BaseModel

from bucketload import Feed


class Product(BaseModel):
    sku: str
    name: str
    price: Decimal
    stock: int


FEEDS = [
    Feed(
        prefix="suppliers/{supplier}/", key="sku", model=Product, snapshot=True, dated="%Y-%m-%d", expected="0 6 * * *"
    )
]
