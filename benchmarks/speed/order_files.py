"""Writes orders in each format."""

import atexit
import csv
import shutil
import tempfile
from collections.abc import Callable, Iterable
from datetime import date, datetime
from decimal import Decimal
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from benchmarks.speed.feeds import MODELS
from benchmarks.speed.measuring import in_fresh_processes
from benchmarks.speed.orders import orders

CSV, BY_PEOPLE, JSON_LINES, JSON_ARRAY = "CSV", "CSV, as people write", "JSON Lines", "JSON array"
DYNAMODB, PARQUET, EXCEL = "DynamoDB JSON", "Parquet", "Excel"
ROW_GROUP = 100_000
Rows = Iterable[list[Any]]

CLEAN = {datetime: datetime.isoformat, bool: lambda value: "true" if value else "false"}
AS_PEOPLE_WRITE = {
    int: "{:,}".format,
    Decimal: "${:,}".format,
    date: lambda day: f"{day.month}/{day.day}/{day.year}",
    datetime: lambda moment: f"{moment.month}/{moment.day}/{moment.year} {moment.hour}:{moment.minute:02}",
    bool: lambda value: "Yes" if value else "No",
}


def _csv(styles: dict[type, Any], path: Path, names: list[str], rows: Rows) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(names)
        writer.writerows([style(cell) if (style := styles.get(type(cell))) else cell for cell in row] for row in rows)


def _json(names: list[str], row: list[Any]) -> bytes:
    return orjson.dumps(dict(zip(names, row, strict=True)), default=float)


def _json_lines(path: Path, names: list[str], rows: Rows) -> None:
    with path.open("wb") as file:
        file.writelines(_json(names, row) + b"\n" for row in rows)


def _json_array(path: Path, names: list[str], rows: Rows) -> None:
    with path.open("wb") as file:
        file.writelines((b",\n" if number else b"[\n") + _json(names, row) for number, row in enumerate(rows))
        file.write(b"\n]\n")


def _dynamodb(path: Path, names: list[str], rows: Rows) -> None:
    def attribute(value: Any) -> dict[str, Any]:
        kind = {bool: "BOOL", int: "N", Decimal: "N"}.get(type(value), "S")
        return {kind: str(value) if kind == "N" else value}

    with path.open("wb") as file:
        for row in rows:
            item = {name: attribute(value) for name, value in zip(names, row, strict=True) if value is not None}
            file.write(orjson.dumps({"Item": item}) + b"\n")


def _parquet(path: Path, names: list[str], rows: Rows) -> None:
    import pyarrow
    import pyarrow.parquet

    groups = []
    while group := list(islice(rows, ROW_GROUP)):
        columns = zip(*group, strict=True)
        groups.append(pyarrow.table(dict(zip(names, columns, strict=True))))
    pyarrow.parquet.write_table(pyarrow.concat_tables(groups, promote_options="permissive"), path, ROW_GROUP)


def _excel(path: Path, names: list[str], rows: Rows) -> None:
    """With shared strings and number formats, as Excel saves a workbook."""
    import xlsxwriter

    with xlsxwriter.Workbook(path) as book:
        formats = {date: "m/d/yy", datetime: "m/d/yy h:mm", Decimal: "#,##0.00"}
        styles = {kind: book.add_format({"num_format": shown}) for kind, shown in formats.items()}
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, names)
        for line, row in enumerate(rows, 1):
            for column, value in enumerate(row):
                sheet.write(line, column, value, styles.get(type(value)))


# The end of a file's name, and what writes it.
FORMATS: dict[str, tuple[str, Callable[[Path, list[str], Rows], None]]] = {
    CSV: (".csv", partial(_csv, CLEAN)),
    BY_PEOPLE: ("-people.csv", partial(_csv, AS_PEOPLE_WRITE)),
    JSON_LINES: (".jsonl", _json_lines),
    JSON_ARRAY: (".json", _json_array),
    DYNAMODB: ("-dynamodb.json", _dynamodb),
    PARQUET: (".parquet", _parquet),
    EXCEL: (".xlsx", _excel),
}


@cache
def scratch() -> Path:
    """A folder that lasts as long as this process."""
    folder = tempfile.mkdtemp(prefix="bucketload-speed-")
    atexit.register(shutil.rmtree, folder)
    return Path(folder)


class OrderFile(NamedTuple):
    format: str
    width: str
    records: int
    folder: Path

    @property
    def path(self) -> Path:
        return self.folder / f"{self.width}-{self.records}{FORMATS[self.format][0]}"

    def write(self) -> None:
        FORMATS[self.format][1](self.path, list(MODELS[self.width].model_fields), orders(self.width, self.records))


def write_missing(files: Iterable[OrderFile]) -> None:
    groups: dict[tuple[str, str], set[OrderFile]] = {}
    for file in files:
        if not file.path.exists():
            groups.setdefault((file.format, file.width), set()).add(file)
    in_fresh_processes({name: partial(_write, group) for name, group in groups.items()})


def _write(files: Iterable[OrderFile]) -> None:
    for file in files:
        file.write()
