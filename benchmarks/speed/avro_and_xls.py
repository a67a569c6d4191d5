"""Compares the CPU time from an Avro or .xls file to its items with a loop by hand on the same library.

Run it with `python -m benchmarks.speed.avro_and_xls`.
"""

from datetime import date
from decimal import Decimal
from pathlib import Path

import fastavro
import xlrd

from benchmarks.speed import feeds, file_to_item, reading_by_hand
from benchmarks.speed.order_files import scratch
from benchmarks.speed.orders import orders
from tests.support.binary_files import avro, xls

RECORDS, RUNS = 20_000, 3
WIDTH, MODEL = next(iter(feeds.MODELS.items()))
NAMES = list(MODEL.model_fields)
AVRO_TYPES = [
    *("string", "string", "string", "long"),
    {"type": "bytes", "logicalType": "decimal", "precision": 12, "scale": 2},
    {"type": "int", "logicalType": "date"},
    {"type": "long", "logicalType": "timestamp-micros"},
    *("boolean", "string", ["null", "string"]),
]


def write_avro(records: int) -> bytes:
    return avro(dict(zip(NAMES, AVRO_TYPES, strict=True)), orders(WIDTH, records), codec="deflate")


def write_xls(records: int) -> bytes:
    """Dates are written as text, since the workbook has no number formats."""

    def cell(value: object) -> object:
        return value.isoformat() if isinstance(value, date) else float(value) if isinstance(value, Decimal) else value

    return xls([NAMES, *(["" if one is None else cell(one) for one in row] for row in orders(WIDTH, records))])


def read_avro(path: Path) -> reading_by_hand.Records:
    with path.open("rb") as file:
        yield from fastavro.reader(file)


def read_xls(path: Path) -> reading_by_hand.Records:
    sheet = xlrd.open_workbook(path).sheet_by_index(0)
    for row in range(1, sheet.nrows):
        yield {name: value for name, value in zip(NAMES, sheet.row_values(row), strict=True) if value != ""}


def main() -> None:
    feed = feeds.FEEDS[0]
    for name, write, read in (("avro", write_avro, read_avro), ("xls", write_xls, read_xls)):
        reading_by_hand.READERS[name] = read
        path = scratch() / f"orders.{name}"
        path.write_bytes(write(RECORDS))
        ours = min(file_to_item.ours(path, feed, RECORDS)["all"] for _ in range(RUNS))
        by_hand = min(file_to_item.by_hand(name, path, feed, RECORDS)["all"] for _ in range(RUNS))
        print(f"{name}: {ours:.1f} µs a record, {by_hand:.1f} by hand, ratio {ours / by_hand:.2f}")


if __name__ == "__main__":
    main()
