"""Reads a Parquet file in small batches from a copy on disk."""

from collections.abc import Iterator
from itertools import chain
from typing import Any, BinaryIO

from duckdb.sqltypes import DuckDBPyType

from bucketload.reading.limits import MAX_RECORD_LABEL, MAX_RECORD_SIZE
from bucketload.reading.parquet.columns import SqlSelection, select, total_size
from bucketload.reading.parquet.copy import named_copy
from bucketload.reading.parquet.engine import TOO_WIDE, Engine, opened
from bucketload.reading.parquet.schema import ColumnSchema, describe
from bucketload.reading.source import Layout, ReadOptions, Row, Source, Unreadable
from bucketload.reading.staged_rows import TypedCells, encode_row
from bucketload.reading.tabular.header import name_columns
from bucketload.reading.tabular.values import (
    UNREADABLE_VALUE,
    conversion_fault,
    with_cells_as_text,
    with_unreadable_value,
)

MAX_UNPACKED_BYTES = 10_000_000_000
# With the slowest types, reading this many cells takes under half of a Lambda run.
MAX_CELLS = 100_000_000
# A row is unpacked whole, even to reject it.
MAX_ROW_BYTES = 8 * MAX_RECORD_SIZE
# DuckDB unpacks _VECTOR_ROWS rows of a row group at once, and its memory limit does not cover the result.
MAX_VECTOR_BYTES = 256_000_000

_VECTOR_ROWS = 2048
_BATCH_ROWS = 512
_BATCH_BYTES = 1024 * 1024
_FILE = "read_parquet($path, hive_partitioning = false, int96_as = 'struct')"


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
    return Source(Layout("parquet", columns), chain.from_iterable(batches), notes)


def _batches(stream: BinaryIO, names: list[str], notes: list[str]) -> Iterator[list[Row]]:
    """Yields the rows in batches. The first batch is empty, and comes once `names` is filled in."""
    with named_copy(stream) as file, opened(file) as engine:
        described = describe(engine)
        stated, longest_group = _check_footer(engine)
        kinds = [column[1] for column in engine.query(f"SELECT * FROM {_FILE} LIMIT 0").description]
        columns = [_select(place, *column) for place, column in enumerate(zip(kinds, described, strict=True))]
        table = f"{_FILE} AS file({', '.join(f'c{place}' for place in range(len(columns)))})"
        widest = _measure(engine, table, columns, longest_group) + 8 * len(columns)
        names += [column.name for column in described]
        yield []
        result = engine.query(f"SELECT {', '.join(column.sql for column in columns)} FROM {table}")
        done = 0
        while batch := result.fetchmany(max(1, min(_BATCH_ROWS, _BATCH_BYTES // widest))):
            yield _rows(batch, names, columns, done + 1, widest > _BATCH_BYTES)
            done += len(batch)
        if done != stated:
            raise ValueError(f"it has {done:,} rows, and its footer says {stated:,}")
        if not done:
            notes.append("The file has columns but no records.")


def _select(place: int, kind: DuckDBPyType, column: ColumnSchema) -> SqlSelection:
    try:
        return select(f"c{place}", kind, column)
    except ValueError as error:
        raise Unreadable(f"the column {column.name!r} cannot be read: {error}. Change it or leave it out.") from None


def _check_footer(engine: Engine) -> tuple[int, int]:
    """Checks the sizes in the footer, and returns the number of rows in the file and in its longest row group.

    Each element of a list or map counts as a cell.
    """
    groups = engine.query(
        """SELECT max(row_group_num_rows), sum(num_values), sum(greatest(total_uncompressed_size, 4 * num_values))
        FROM parquet_metadata($path) GROUP BY row_group_id"""
    ).fetchall()
    if (cells := sum(max(rows, cells or 0) for rows, cells, _ in groups)) > MAX_CELLS:
        raise Unreadable(f"the file has {cells:,} cells, and the limit for Parquet is {MAX_CELLS:,}. Split it.")
    _check_sizes(
        sum(size or 0 for _, _, size in groups),
        max(((size or 0) // rows for rows, _, size in groups if rows), default=0),
    )
    return sum(group[0] for group in groups), max((group[0] for group in groups), default=0)


def _measure(engine: Engine, table: str, columns: list[SqlSelection], longest_group: int) -> int:
    """Checks the file's unpacked size in a pass inside DuckDB, and returns the bytes of the widest row.

    The footer's sizes are not enough, because they count a dictionary's entry once, however many rows repeat it.
    """
    if not longest_group or not (size := total_size(columns)):
        return 0
    ((unpacked, vector, widest),) = engine.query(
        f"""SELECT coalesce(sum(total), 0), coalesce(max(total), 0), coalesce(max(widest), 0) FROM (
            SELECT sum(size) AS total, max(size) AS widest
            FROM (SELECT {size} AS size, row_number() OVER () - 1 AS place FROM {table})
            GROUP BY place // {min(_VECTOR_ROWS, longest_group)})"""
    ).fetchall()
    _check_sizes(unpacked, widest)
    if vector > MAX_VECTOR_BYTES:
        raise Unreadable(TOO_WIDE)
    return int(widest)


def _check_sizes(unpacked: int, widest: int) -> None:
    if unpacked > MAX_UNPACKED_BYTES:
        raise Unreadable(f"the file unpacks to over {MAX_UNPACKED_BYTES // 10**9} GB, which is the limit. Split it.")
    if widest > MAX_ROW_BYTES:
        raise Unreadable(f"a row unpacks to {widest:,} bytes; a record can have {MAX_RECORD_LABEL}. Trim it.")


def _rows(
    batch: list[tuple[Any, ...]], names: list[str], columns: list[SqlSelection], first: int, wide: bool
) -> list[Row]:
    faults: dict[int, str] = {}
    cells = list(map(TypedCells, batch))
    for place, column in enumerate(columns):
        if convert := column.convert:
            for position, record in enumerate(cells):
                if (cell := record[place]) is not None:
                    try:
                        record[place] = convert(cell)
                    except (ValueError, OverflowError) as error:
                        faults.setdefault(position, conversion_fault(names[place], cell, error))
                        record[place] = UNREADABLE_VALUE
    rows: list[Row] = list(enumerate(cells, first))
    if wide:
        for position, row in enumerate(rows):
            if position not in faults and len(encode_row(row)) > MAX_RECORD_SIZE:
                rows[position] = (
                    row[0],
                    with_cells_as_text(f"the record is larger than {MAX_RECORD_LABEL}", cells[position]),
                )
    for position, reason in faults.items():
        rows[position] = first + position, with_unreadable_value(reason, cells[position])
    return rows
