"""Tests the marketplace's feed without AWS."""

from pathlib import Path

from bucketload.feeds import load_feeds
from bucketload.testing import load

HERE = Path(__file__).parent
(OFFERS,) = load_feeds(HERE / "feeds.py")


def test_a_supplier_cannot_take_the_product_of_another() -> None:
    acme = load(OFFERS, HERE / "acme.csv", scope={"supplier": "acme"}, table=HERE.parent / "shop-table.json")
    bolt = load(OFFERS, HERE / "bolt.csv", scope={"supplier": "bolt"}, after=acme)
    assert [reject.line for reject in bolt.rejects] == [4]
    assert {item["sku"] for item in bolt.items if item["supplier"] == "acme"} == {"A-1", "A-2", "A-3"}
