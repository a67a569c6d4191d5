"""What order, deletes and tombstones add to DynamoDB's charge for one write a record, counted in memory."""

from collections import Counter
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Any

from benchmarks.publish import publish, table
from bucketload import Feed
from bucketload.cost.prices import Prices, Sizing
from bucketload.jobs.budgets import budget_for
from bucketload.jobs.forecasts.forecast import Forecast
from bucketload.observe import logger
from tests.support.change_files import ChangeFeed
from tests.support.gate import write_units

RECORDS, PRICES = 5000, Prices.load()
UPDATES = [(f"k{number}", 2, "new") for number in range(RECORDS)]
MIXED = [
    (f"added{number}" if number % 10 == 0 else key, version, "-" if number % 10 == 1 else value)
    for number, (key, version, value) in enumerate(UPDATES)
]


def count(rows: list[tuple[str, int, str]], **settings: Any) -> Counter[str]:
    """The units for items and marks when the rows come to a table that has been loaded."""
    stack, units = ChangeFeed(**settings), []

    def meter(operation: str, request: dict[str, Any], apply: Callable[[], Any]) -> Any:
        if request.get("TableName") == stack.table and operation in ("put_item", "delete_item"):
            units.append(Counter(items=write_units(request.get("Item") or request["Key"])))
        elif "mark#" in str(request) and operation == "batch_get_item":
            (wanted,) = request["RequestItems"].values()
            units.append(Counter(half_reads=len(wanted["Keys"]) * (2 if wanted["ConsistentRead"] else 1)))
        elif "mark#" in str(request):
            units.append(Counter(marks=1))
        return apply()

    # The functions print their metrics.
    with redirect_stdout(None):
        stack.send(*((key, 1, "old") for key, _, _ in UPDATES))
        stack.account.rule = meter
        report = stack.send(*rows)
    assert report["written"] == RECORDS, report
    return sum(units, Counter())


def rest_of_the_bill() -> float:
    """As the estimate models it for a million keyed records of 200 bytes, against DynamoDB's charge for them."""
    feed, million = Feed(prefix="", key="id"), 1_000_000
    quote = Forecast(feed, budget_for(feed, {}), Sizing(), million, 1, 200 * million, 100).quote(PRICES)
    return quote.estimate.usd / PRICES.dynamodb_million_writes - 1


def main() -> None:
    logger.setLevel("WARNING")
    runs = {
        "A key alone": count(UPDATES, order_by=None, deletes=False),
        "`order_by`": count(UPDATES, deletes=False),
        "`order_by` and `deletes`: 80% updates, 10% inserts, 10% deletes": count(MIXED),
    }
    assert runs["A key alone"] == runs["`order_by`"] == Counter(items=RECORDS)
    rows = []
    for name, units in runs.items():
        items, marks, reads = units["items"] / RECORDS, units["marks"] / RECORDS, units["half_reads"] / 2 / RECORDS
        times = items + marks + reads * PRICES.dynamodb_million_reads / PRICES.dynamodb_million_writes
        rows.append([name, *(f"{figure:.2f}" for figure in (items, marks, reads, times, times + rest_of_the_bill()))])
    header = [
        "For each record",
        "Write units, table",
        "Write units, marks",
        "Read units, marks",
        "Times one write",
        "With the rest of the bill",
    ]
    publish("reference/cost.md", "change-files", table(header, rows))


if __name__ == "__main__":
    main()
