"""A feed with limits and a rule of its own, and a test of several nights."""

from bucketload import Feed, Hold, Review, Summary
from bucketload.testing import load


def enough_rows(summary: Summary) -> None:
    if summary.history and summary.read < min(past.read for past in summary.history) / 2:
        raise Hold(f"{summary.read} rows are under half of what any recent file had")


REVIEW = Review(max_added=0.5, ignore=["rank"], rule=enough_rows)
PRICES = Feed(prefix="prices/", key="sku", snapshot=True, review=REVIEW)


def test_a_cut_file_is_held() -> None:
    rows = [{"sku": f"S{number}", "price": 5} for number in range(100)]
    monday = load(PRICES, rows)
    assert load(PRICES, rows[:60], after=monday).held == ["would delete 40 of 100 items"]
    assert load(PRICES, rows[:99], after=monday).held == []
    assert "40 rows are under half of what any recent file had" in load(PRICES, rows[:40], after=monday).held
