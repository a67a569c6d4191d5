"""Snapshot feeds, one for each test. A function dies where the proxy tells it to."""

import http.client
import os
from decimal import Decimal
from pathlib import Path

from pydantic import BaseModel

from bucketload import Feed, Review
from bucketload.table.requests.connections import Connections

SWITCHES = Path(os.environ["SWITCHES"])
_begin, _post = http.client.HTTPResponse.begin, Connections.post


def die_if_told(name):
    """Compare and Apply run none of a feed's code, so no handler could end them."""
    if name:
        (SWITCHES / name).touch()
        os._exit(1)


def begin_or_die(response):
    _begin(response)
    die_if_told(response.getheader("x-test-die"))


def post_or_die(*arguments):
    response = _post(*arguments)
    die_if_told(response.headers.get("x-test-die"))
    return response


# The replies of S3 and the ledger, and those of the feed's table.
http.client.HTTPResponse.begin, Connections.post = begin_or_die, post_or_die


class Product(BaseModel):
    id: str
    name: str
    price: Decimal


def rename(product):
    """With the switch, it stands for a new version of the code."""
    if (SWITCHES / "new-code").exists() and product.price == 10:
        return product.model_copy(update={"name": product.name.upper()})
    return product


SNAPSHOT = {"model": Product, "snapshot": True, "chunk_records": 60}
FEEDS = [
    *(Feed(prefix=f"own{n}/", key="id", handler=rename, **SNAPSHOT) for n in range(40)),
    *(Feed(prefix=f"shop{n}/", table="shop", mode="replace", handler=rename, **SNAPSHOT) for n in range(10)),
    Feed(prefix="dated/", key="id", dated="%Y-%m-%d", review=Review(max_deleted=1, max_changed=1), **SNAPSHOT),
    Feed(prefix="keyless/"),
    Feed(prefix="direct/", key="id"),
    Feed(prefix="direct-shop/", table="shop", mode="replace"),
]
