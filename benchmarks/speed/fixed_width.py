"""Measures a fixed-width file from file to item, against a loop by hand: python -m benchmarks.speed.fixed_width."""

import tempfile
import tracemalloc
from datetime import date
from decimal import Decimal
from pathlib import Path

from boto3.dynamodb.types import TypeSerializer
from pydantic import BaseModel

from benchmarks.speed import file_to_item
from benchmarks.speed.measuring import microseconds, ratio
from bucketload import Feed
from bucketload.reading import open_source

RECORDS = 300_000
POSITIONS = {"id": (1, 9), "name": (10, 39), "town": (40, 59), "qty": (60, 64), "price": (65, 74), "day": (75, 84)}


class Order(BaseModel):
    """The typed form of a line."""

    id: str
    name: str
    town: str
    qty: int
    price: Decimal
    day: date


def write(path: Path, records: int) -> None:
    with path.open("w") as file:
        for n in range(records):
            file.write(f"{n:09}{f'Customer {n}':30}{'Boston':20}{n % 90:5}{n / 100:10.2f}2026-01-{n % 28 + 1:02}\n")


def by_hand(path: Path, feed: Feed) -> int:
    serialize, count = TypeSerializer().serialize, 0
    slices = [(name, slice(first - 1, last)) for name, (first, last) in POSITIONS.items()]
    with path.open() as file:
        for line in file:
            record = {name: line[part].strip() for name, part in slices}
            if feed.model:
                record = feed.model.model_validate(record).model_dump()
                record["day"] = record["day"].isoformat()
            count += bool({name: serialize(value) for name, value in record.items()})
    return count


def peak_megabytes(path: Path, feed: Feed) -> float:
    """Returns the most memory that Python held while the reader went through the file."""
    tracemalloc.start()
    with path.open("rb") as file:
        for _ in open_source(file, path.name, feed.read_options()).rows:
            pass
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def compare(path: Path, feed: Feed) -> str:
    ours = file_to_item.ours(path, feed, RECORDS)["all"]
    theirs = microseconds(RECORDS, lambda: by_hand(path, feed))
    return f"{ours:.1f} µs a record, {theirs:.1f} by hand, ratio {ratio(ours, theirs)}"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "orders.txt"
        write(path, RECORDS)
        for model in (Order, None):
            feed = Feed(prefix="in/", key="id", model=model, format="fixed", positions=POSITIONS)
            print(f"{'typed' if model else 'untyped'}: {compare(path, feed)}")
        for records in (RECORDS // 10, RECORDS):
            write(path, records)
            print(f"{records:,} records: {peak_megabytes(path, feed):.1f} MB")


if __name__ == "__main__":
    main()
