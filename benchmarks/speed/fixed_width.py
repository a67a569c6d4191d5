"""A file of fixed width, and a loop by hand that reads it.

`python -m benchmarks.speed.fixed_width` measures the reader's memory.
"""

import tempfile
import tracemalloc
from datetime import date
from decimal import Decimal
from pathlib import Path

from boto3.dynamodb.types import TypeSerializer
from pydantic import BaseModel

from benchmarks.speed.file_to_item import Case
from benchmarks.speed.reading_by_hand import Records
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


def by_hand(path: Path, feed: Feed) -> Records:
    serialize = TypeSerializer().serialize
    slices = [(name, slice(first - 1, last)) for name, (first, last) in POSITIONS.items()]
    with path.open() as file:
        for line in file:
            record = {name: line[part].strip() for name, part in slices}
            if feed.model:
                record = feed.model.model_validate(record).model_dump()
                record["day"] = record["day"].isoformat()
            yield {name: serialize(value) for name, value in record.items()}


def peak_megabytes(path: Path, feed: Feed) -> float:
    """Returns the most memory that Python held while the reader went through the file."""
    tracemalloc.start()
    with path.open("rb") as file:
        for _ in open_source(file, path.name, feed.read_options()).rows:
            pass
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


CASES = [
    Case(
        "Fixed width",
        ".txt",
        Feed(prefix="in/", key="id", model=model, format="fixed", positions=POSITIONS),
        write,
        by_hand,
    )
    for model in (Order, None)
]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path, feed = Path(folder) / "orders.txt", CASES[-1].feed
        for records in (RECORDS // 10, RECORDS):
            write(path, records)
            print(f"{records:,} records: {peak_megabytes(path, feed):.1f} MB")


if __name__ == "__main__":
    main()
