"""Tries the feeds on the example file, offline. Change it along with them. See docs/guides/testing.md."""

import unittest
from pathlib import Path

from bucketload.testing import load, load_feeds

PROJECT = Path(__file__).parents[1]
FEEDS = {feed.label: feed for feed in load_feeds(PROJECT / "src/feeds.py")}


class Orders(unittest.TestCase):
    """The tests of the feed orders/."""

    def test_good_orders_are_stored_and_bad_ones_rejected(self) -> None:
        loaded = load(FEEDS["orders/"], PROJECT / "examples/orders.csv")
        assert (loaded.report.written, loaded.report.rejected) == (2994, 5)
        assert loaded.items[0]["order_id"] == "A-00001"
        assert "negative total" in [reject.reason for reject in loaded.rejects]
