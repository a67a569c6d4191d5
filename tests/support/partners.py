"""Suppliers who share one feed, for a stack in memory."""

from decimal import Decimal

from pydantic import BaseModel

from bucketload import Delete, Feed, Group
from tests.support.memory.stack import MemoryStack, existing_table

PREFIX = "suppliers/{supplier}/"
TAKEN = "this key belongs to another supplier. Use a key of your own"


class Offer(BaseModel):
    id: str
    price: Decimal
    supplier: str


class Unnamed(BaseModel):
    """An offer that does not name its supplier."""

    id: str
    price: Decimal


def deleting(offer):
    """A price of 0 deletes the item."""
    return offer if offer.price else Delete({"id": offer.id})


def as_group(offer):
    """The price says how many lines the group has."""
    lines = [{"id": offer.id, "line": str(line), "supplier": offer.supplier} for line in range(int(offer.price))]
    return Group(lines or [Delete({"id": offer.id, "line": "0"})])


def offers(prices):
    return "id,price\n" + "".join(f"{key},{price}\n" for key, price in prices.items())


class Marketplace(MemoryStack):
    def __init__(self, *others, sort_key=None, table_described=None, **settings):
        place = {"table": "shop"} if "mode" in settings else {"key": "id"}
        feed = Feed(**{"prefix": PREFIX, "model": Offer} | place | settings)
        super().__init__(feed, *others, tables=[table_described or existing_table(sort_key=sort_key)])
        self.table, self._files = feed.table or self.results, 0

    def event(self, supplier, prices):
        self._files += 1
        content = prices if isinstance(prices, str) else offers(prices)
        return self.put(f"suppliers/{supplier}/{self._files}.csv", content)

    def send(self, supplier, prices, *, approve=False):
        report = self.run(self.event(supplier, prices))
        return self.approve(report) if approve and report["status"] == "held" else report

    def prices(self, supplier):
        """The prices of the items that are stored as the supplier's."""
        ours = {"_src@": f"supplier={supplier}"}.items()
        return {
            item["id"]: item["price"]
            for item in self.items(self.table)
            if "price" in item and (ours <= item.items() or item.get("_pk", "").startswith(f"suppliers/{supplier}/#"))
        }
