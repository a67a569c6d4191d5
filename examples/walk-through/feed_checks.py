"""The test of docs/tutorial.md. Its paths are those of that page's project."""

import unittest
from pathlib import Path

from bucketload.testing import load, load_feeds


class Prices(unittest.TestCase):
    def test_every_product_loads_and_keeps_its_leading_zeros(self) -> None:
        (feed,) = load_feeds(Path("src/feeds.py"))
        loaded = load(feed, Path("monday.csv"))
        assert (loaded.report.written, loaded.report.rejected) == (20, 0)
        assert loaded.items[0]["sku"] == "001"
