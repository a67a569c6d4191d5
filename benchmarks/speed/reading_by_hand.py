"""From a file to items in DynamoDB's form, as a user who cares for speed would write it.

These loops check nothing but the model, list no rejects, and know beforehand how the file writes dates and numbers.
"""

import csv
import json
from collections.abc import Callable, Iterable, Iterator
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any, get_args

from boto3.dynamodb.types import TypeDeserializer, TypeSerializer
from pydantic import BaseModel

from benchmarks.speed.order_files import BY_PEOPLE, CSV, DYNAMODB, EXCEL, JSON_ARRAY, JSON_LINES, PARQUET
from bucketload import Feed

Records = Iterable[dict[str, Any]]


def items(format: str, path: Path, feed: Feed) -> Records:
    if format == DYNAMODB and not feed.model:
        return _exported_items(path)
    serialize = TypeSerializer().serialize
    records = typed(format, path, feed) if feed.model else _untyped(format, path)
    return ({name: serialize(value) for name, value in record.items()} for record in records)


def typed(format: str, path: Path, feed: Feed) -> Records:
    """What `batch_writer` would be given."""
    dates, handler = _columns_of(feed.model, date, datetime, by_alias=False), feed.handler
    for record in _validated(format, path, feed):
        fields = (handler(record) if handler else record).model_dump(exclude_none=True)
        for name in dates:
            if name in fields:
                fields[name] = fields[name].isoformat()
        yield fields


def _validated(format: str, path: Path, feed: Feed) -> Iterable[Any]:
    if format == JSON_LINES:
        return map(feed.model.model_validate_json, _lines(path))
    if format in (CSV, BY_PEOPLE):
        rows = _with_nulls(csv_rows(path, feed.encoding), feed)
        records = _tidied(rows, feed.model) if format == BY_PEOPLE else rows
    elif format == DYNAMODB:
        deserialize = TypeDeserializer().deserialize
        records = ({name: deserialize(value) for name, value in item.items()} for item in _exported_items(path))
    else:
        records = READERS[format](path)
    return map(feed.model.model_validate, records)


def _untyped(format: str, path: Path) -> Records:
    if format not in (PARQUET, EXCEL):
        return READERS[format](path)
    # boto3 takes neither floats nor dates.
    storable = {float: lambda value: Decimal(str(value)), date: date.isoformat, datetime: datetime.isoformat}
    return (
        {name: change(value) if (change := storable.get(type(value))) else value for name, value in record.items()}
        for record in READERS[format](path)
    )


def csv_rows(path: Path, encoding: str | None = None) -> Records:
    with path.open(newline="", encoding=encoding or "utf-8-sig") as file:
        # Columns without a name get the ones that bucketload gives them.
        names = [name or f"column_{number}" for number, name in enumerate(next(csv.reader(file)), 1)]
        yield from csv.DictReader(file, names)


def _with_nulls(rows: Records, feed: Feed) -> Records:
    optional, blanks = _columns_of(feed.model, type(None)), {"", *feed.nulls}
    for row in rows:
        for name in optional:
            if row[name] in blanks:
                row[name] = None
        yield row


def _date(text: str) -> date:
    """Several times as fast as strptime."""
    month, day, year = text.split("/")
    return date(int(year), int(month), int(day))


def _datetime(text: str) -> datetime:
    day, clock = text.split()
    (month, day, year), (hour, minute) = day.split("/"), clock.split(":")
    return datetime(int(year), int(month), int(day), int(hour), int(minute))


def _number(text: str) -> str:
    return text.lstrip("$").replace(",", "")


def _tidied(rows: Records, model: type[BaseModel]) -> Records:
    parsers = {date: _date, datetime: _datetime, int: _number, Decimal: _number}
    columns = [(name, parse) for kind, parse in parsers.items() for name in _columns_of(model, kind)]
    for row in rows:
        for name, parse in columns:
            row[name] = parse(row[name])
        yield row


def _columns_of(model: type[BaseModel], *kinds: type, by_alias: bool = True) -> list[str]:
    return [
        (by_alias and field.validation_alias) or name
        for name, field in model.model_fields.items()
        if {field.annotation, *get_args(field.annotation)}.intersection(kinds)
    ]


def _lines(path: Path) -> Iterator[str]:
    with path.open(encoding="utf-8") as file:
        yield from file


def _exported_items(path: Path) -> Records:
    return (json.loads(line)["Item"] for line in _lines(path))


def _json_lines(path: Path) -> Records:
    return map(json.JSONDecoder(parse_float=Decimal).decode, _lines(path))


def _json_array(path: Path) -> Records:
    return json.loads(path.read_bytes(), parse_float=Decimal)


def _parquet(path: Path) -> Records:
    import pyarrow.parquet

    for batch in pyarrow.parquet.ParquetFile(path).iter_batches(1000, use_threads=False):
        yield from batch.to_pylist()


def openpyxl_rows(path: Path) -> Records:
    import openpyxl

    book = openpyxl.load_workbook(path, read_only=True, data_only=True)
    yield from _named(book.active.iter_rows(values_only=True))
    book.close()


def calamine_rows(path: Path) -> Records:
    from python_calamine import CalamineWorkbook

    return _named(CalamineWorkbook.from_path(path).get_sheet_by_index(0).iter_rows())


def _named(rows: Iterator[Any]) -> Records:
    names = next(rows)
    return (dict(zip(names, row, strict=False)) for row in rows)


READERS: dict[str, Callable[[Path], Records]] = {
    CSV: csv_rows,
    JSON_LINES: _json_lines,
    JSON_ARRAY: _json_array,
    PARQUET: _parquet,
    EXCEL: openpyxl_rows,
}


def count(records: Records) -> int:
    return sum(1 for _ in records)
