"""Orders in Avro and .xls files, and loops by hand on the libraries that bucketload uses for them."""

from datetime import date
from decimal import Decimal
from functools import partial
from pathlib import Path

import fastavro
import xlrd

from benchmarks.speed import feeds, reading_by_hand
from benchmarks.speed.file_to_item import Case
from benchmarks.speed.orders import orders
from tests.support.binary_files import avro, xls

WIDTH, MODEL = next(iter(feeds.MODELS.items()))
NAMES = list(MODEL.model_fields)
AVRO_TYPES = [
    *("string", "string", "string", "long"),
    {"type": "bytes", "logicalType": "decimal", "precision": 12, "scale": 2},
    {"type": "int", "logicalType": "date"},
    {"type": "long", "logicalType": "timestamp-micros"},
    *("boolean", "string", ["null", "string"]),
]


def write_avro(path: Path, records: int) -> None:
    path.write_bytes(avro(dict(zip(NAMES, AVRO_TYPES, strict=True)), orders(WIDTH, records), codec="deflate"))


def write_xls(path: Path, records: int) -> None:
    """Dates are written as text, since the workbook has no number formats."""

    def cell(value: object) -> object:
        return value.isoformat() if isinstance(value, date) else float(value) if isinstance(value, Decimal) else value

    rows = (["" if one is None else cell(one) for one in row] for row in orders(WIDTH, records))
    path.write_bytes(xls([NAMES, *rows]))


def read_avro(path: Path) -> reading_by_hand.Records:
    with path.open("rb") as file:
        yield from fastavro.reader(file)


def read_xls(path: Path) -> reading_by_hand.Records:
    sheet = xlrd.open_workbook(path).sheet_by_index(0)
    for row in range(1, sheet.nrows):
        yield {name: value for name, value in zip(NAMES, sheet.row_values(row), strict=True) if value != ""}


reading_by_hand.READERS.update(avro=read_avro, xls=read_xls)
CASES = [
    Case("Avro", ".avro", feeds.FEEDS[0], write_avro, partial(reading_by_hand.items, "avro")),
    Case(".xls", ".xls", feeds.FEEDS[0], write_xls, partial(reading_by_hand.items, "xls")),
]
