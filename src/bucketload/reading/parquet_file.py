"""Parquet, read in small batches from a copy on disk."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from arro3.core import Array, DataType, Field, RecordBatch, Schema
from arro3.io import read_parquet

from bucketload.reading.header import name_columns
from bucketload.reading.limits import MAX_RECORD_LABEL, MAX_RECORD_SIZE
from bucketload.reading.parquet_footer import Group, expose_int96, read_footer, row_groups
from bucketload.reading.parquet_values import converter, fetched_type
from bucketload.reading.source import Broken, Layout, ReadOptions, Row, Source, Unreadable
from bucketload.reading.spool import spooled
from bucketload.reading.staging import TypedCells, encode_row

MAX_UNPACKED_BYTES = 10_000_000_000
# The slowest types take under half of a Lambda run for this many.
MAX_CELLS = 100_000_000
# A row is unpacked whole, even to reject it.
MAX_ROW_BYTES = 8 * MAX_RECORD_SIZE

_BATCH_ROWS = 512
_BATCH_BYTES = 1024 * 1024
_TOO_MUCH = f"the file unpacks to over {MAX_UNPACKED_BYTES // 10**9} GB, which is the limit. Split it."


def read(stream: BinaryIO, extension: str, options: ReadOptions) -> Source:
    if options.columns is not None:
        raise Unreadable("a Parquet file names its own columns. Remove columns= from the feed.")
    names: list[str] = []
    notes: list[str] = []
    batches = _batches(stream, names, notes)
    # Once started, the generator removes the copy on disk however the reading ends.
    next(batches)
    columns = name_columns(names)
    notes.extend(
        f"Column {place} has {'a repeated' if given.strip() else 'no'} name; it is loaded as {name!r}."
        for place, (given, name) in enumerate(zip(names, columns, strict=True), 1)
        if given.strip() != name
    )
    return Source(Layout("parquet", columns), (row for batch in batches for row in batch), notes)


def _batches(stream: BinaryIO, names: list[str], notes: list[str]) -> Iterator[list[Row]]:
    """The first batch is empty, and comes once `names` is filled in."""
    with spooled(stream) as file, _refusing_damage():
        footer = read_footer(file)
        groups = row_groups(file, footer)
        batch_size = _batch_size(groups)
        described = _fields(read_parquet(file).schema)
        expose_int96(file, footer)
        reader = read_parquet(file, batch_size=batch_size)
        columns = [_Column(*fields) for fields in zip(described, _fields(reader.schema), strict=True)]
        names += [column.name for column in columns]
        yield []
        done = unpacked = 0
        for batch in reader:
            # The footer only gave an estimate.
            unpacked += batch.nbytes if batch.nbytes > 4 * _BATCH_BYTES else 0
            if unpacked > 2 * MAX_UNPACKED_BYTES:
                raise Unreadable(_TOO_MUCH)
            yield _rows(batch, columns, done + 1)
            done += batch.num_rows
        if done != (stated := sum(group.rows for group in groups)):
            raise ValueError(f"it has {done:,} rows, and its footer says {stated:,}")
        if not done:
            notes.append("The file has columns but no records.")


def _fields(schema: Schema) -> list[Field]:
    return [schema.field(index) for index in range(len(schema))]


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except Unreadable:
        raise
    except BaseException as error:
        # arro3 raises plain Exception. A Rust panic is not even that, and its class cannot be imported.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        raise Unreadable(
            f"the Parquet file is damaged, or uses a feature that cannot be read ({str(error)[:200]}). Write it again."
        ) from error


def _batch_size(groups: list[Group]) -> int:
    """Refuses a file that is over a limit."""
    if (cells := sum(max(group.cells, group.rows) for group in groups)) > MAX_CELLS:
        raise Unreadable(f"the file has {cells:,} cells, and the limit for Parquet is {MAX_CELLS:,}. Split it.")
    if sum(group.unpacked for group in groups) > MAX_UNPACKED_BYTES:
        raise Unreadable(_TOO_MUCH)
    widest = max((group.unpacked // group.rows for group in groups if group.rows), default=0)
    if widest > MAX_ROW_BYTES:
        raise Unreadable(f"rows unpack to {widest:,} bytes each; a record can have {MAX_RECORD_LABEL}. Trim them.")
    return max(1, min(_BATCH_ROWS, _BATCH_BYTES // max(widest, 1)))


class _Column:
    def __init__(self, described: Field, stored: Field) -> None:
        self.name = described.name
        try:
            self._convert = converter(described)
            self._fetched: DataType = fetched_type(stored)
        except ValueError as error:
            raise Unreadable(f"the column {self.name!r} cannot be read: {error}. Change it or leave it out.") from None

    def cells(self, array: Array, faults: dict[int, str]) -> list[Any]:
        """Adds to `faults` the reason for each position whose value cannot be converted."""
        fetched: Any = array if array.type == self._fetched else array.cast(self._fetched)
        cells: list[Any] = fetched.to_pylist()
        if convert := self._convert:
            for position, cell in enumerate(cells):
                if cell is not None:
                    try:
                        cells[position] = convert(cell)
                    except (ValueError, OverflowError) as error:
                        cause = "a date or duration out of range" if isinstance(error, OverflowError) else error
                        faults.setdefault(position, f"{self.name}: {cause}: {str(cell)[:60]}")
        return cells


def _rows(batch: RecordBatch, columns: list[_Column], first: int) -> list[Row]:
    faults: dict[int, str] = {}
    by_column = [column.cells(array, faults) for column, array in zip(columns, batch.columns, strict=True)]
    cells = list(map(TypedCells, zip(*by_column, strict=True)))
    rows: list[Row] = list(enumerate(cells, first))
    if batch.nbytes > MAX_RECORD_SIZE:
        for position, row in enumerate(rows):
            if len(encode_row(row)) > MAX_RECORD_SIZE:
                faults[position] = f"the record is larger than {MAX_RECORD_LABEL}"
    for position, reason in faults.items():
        content = ["" if cell is None else str(cell)[:1000] for cell in cells[position]]
        rows[position] = first + position, Broken(reason, content)
    return rows
