import re
from decimal import Decimal
from pathlib import Path

import pytest

from bucketload.feeds import load_feeds, match
from bucketload.reading import open_source, to_record

ROOT = Path(__file__).parents[3]
EXAMPLES = ROOT / "examples/files"
RECORDS = {
    "stock/STOCK.DAT": [{"sku": "A-100", "count": "0012"}, {"sku": "B-200", "count": "0007"}],
    "contacts/contacts.csv": [{"name": "Ann", "city": "Rome", "phone": "555-0100"}, {"name": "Bo", "city": "Oslo"}],
    "export/items.json": [{"sku": "A-100", "price": Decimal("30.40"), "tags": {"new", "red"}}],
}


@pytest.mark.parametrize("key", RECORDS)
def test_each_example_feed_reads_its_sample(key):
    feed = match(load_feeds(EXAMPLES / "feeds.py"), key)
    with (EXAMPLES / key).open("rb") as stream:
        source = open_source(stream, key, feed.read_options())
        assert [to_record(payload, source.layout) for _, payload in source.rows] == RECORDS[key]


def test_the_manual_shows_the_example_feeds_and_no_others():
    def feeds(path):
        return set(re.findall(r"Feed\(.*\)", path.read_text()))

    assert feeds(ROOT / "docs/reference/files.md") | feeds(ROOT / "docs/reference/csv.md") == feeds(
        EXAMPLES / "feeds.py"
    )
