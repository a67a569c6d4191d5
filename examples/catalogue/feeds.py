"""A nightly catalogue into an existing single-table design. A product that stops coming expires after a week."""

from datetime import timedelta
from decimal import Decimal

from pydantic import BaseModel

from bucketload import Context, Feed, stage


class Product(BaseModel):
    product_id: str
    name: str
    category: str | None = None
    price: Decimal


def to_item(product: Product, context: Context) -> dict[str, object]:
    return {
        "PK": f"PRODUCT#{product.product_id}",
        "SK": "META",
        # None leaves the product out of the index.
        "GSI1PK": product.category and f"CATEGORY#{product.category}",
        "GSI1SK": product.price,
        "name": product.name,
        "expires": context.uploaded_at + timedelta(days=7),
    }


TABLE = "shop-prod" if stage() == "prod" else "shop"

FEEDS = [Feed(prefix="catalogue/", model=Product, handler=to_item, table=TABLE, mode="replace")]
