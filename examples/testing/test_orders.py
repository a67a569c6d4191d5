"""A test of a feed with records of its own. Run pytest from the project's folder."""

from pathlib import Path

from bucketload.testing import load, load_feeds


def test_a_negative_total_is_rejected() -> None:
    orders = load_feeds(Path("src/feeds.py"))[0]
    loaded = load(orders, [{"order_id": "A1", "total": "-1", "placed": "2026-01-31"}])
    assert [reject.reason for reject in loaded.rejects] == ["negative total"]
