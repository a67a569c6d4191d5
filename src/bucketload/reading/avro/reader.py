"""Reads an Avro container file as a stream, one block at a time."""

import io
from collections.abc import Iterator
from typing import Any, BinaryIO

from fastavro import schemaless_reader

from bucketload.reading.avro.container import Container, damaged
from bucketload.reading.avro.schema import Schema
from bucketload.reading.limits import MAX_RECORD_LABEL, MAX_RECORD_SIZE, READ_SIZE
from bucketload.reading.source import Layout, ReadOptions, Row, Source, Unreadable
from bucketload.reading.staged_rows import TypedCells, encode_row
from bucketload.reading.tabular.header import name_columns
from bucketload.reading.tabular.values import (
    UNREADABLE_VALUE,
    conversion_fault,
    with_cells_as_text,
    with_unreadable_value,
)

# With the slowest types, reading this many cells takes under half of a Lambda run.
MAX_CELLS = 100_000_000
# A record is unpacked whole, even to reject it, and a value can take a few hundred bytes of memory.
MAX_VALUES = 1_000_000

# fastavro raises these errors for bytes that do not fit the schema.
_DAMAGE = (EOFError, LookupError, ValueError, OverflowError)
# A record that stands for fewer values than this is too small to be worth measuring.
_SURELY_SMALL = MAX_RECORD_SIZE // 256


def read(stream: BinaryIO, extension: str, options: ReadOptions) -> Source:
    if options.columns is not None:
        raise Unreadable("an Avro file names its own columns. Remove columns= from the feed.")
    container = Container(stream)
    schema = Schema(container.schema)
    notes: list[str] = []
    return Source(Layout("avro", name_columns(list(schema.columns))), _rows(container, schema, notes), notes)


def _rows(container: Container, schema: Schema, notes: list[str]) -> Iterator[Row]:
    converters = [(place, *column) for place, column in enumerate(schema.columns.items()) if column[1]]
    small, line = _SURELY_SMALL // schema.values_per_byte, 0
    for count, block in container.blocks():
        _check_cells(schema, line + count)
        for record, size, fault in _records(block, count, schema, line + 1):
            line += 1
            cells, bad_value = TypedCells(record.values()), ""
            for place, name, convert in converters:
                if convert and (cell := cells[place]) is not None:
                    try:
                        cells[place] = convert(cell)
                    except (ValueError, OverflowError) as error:
                        cells[place], bad_value = UNREADABLE_VALUE, bad_value or conversion_fault(name, cell, error)
            if size > small:
                _check_cells(schema, line)
                if size > MAX_RECORD_SIZE or (not fault and len(encode_row((line, cells))) > MAX_RECORD_SIZE):
                    fault = f"the record is larger than {MAX_RECORD_LABEL}"
            if fault:
                yield line, with_cells_as_text(fault, cells)
            else:
                yield line, with_unreadable_value(bad_value, cells) if bad_value else cells
    _check_cells(schema, line)
    if not line:
        notes.append("The file has columns but no records.")


def _check_cells(schema: Schema, records: int) -> None:
    if records * (schema.cells - 1) + schema.cells_in_lists > MAX_CELLS:
        raise Unreadable(f"the file has over {MAX_CELLS:,} cells, which is the limit for Avro. Split it.")


def _records(block: bytes, count: int, schema: Schema, first: int) -> Iterator[tuple[Any, int, str]]:
    """Yields each record of a block, with its size in bytes and the reason to reject it, if there is one.

    fastavro reads from a window on the block that is too short to hold more than MAX_VALUES. Only a record that
    fails there, as one does at the window's end, is read again in the slower way that counts its values.
    """
    plain, most_reads = schema.plain, MAX_VALUES // schema.values_per_byte
    width = min(READ_SIZE, most_reads)
    window, window_start, start = io.BytesIO(block[:width]), 0, 0
    for line in range(first, first + count):
        try:
            record, fault = schemaless_reader(window, plain), ""
            end = window_start + window.tell()
        except _DAMAGE:
            try:
                record, end, fault = _counted_record(block, start, plain, most_reads)
            except Unreadable as error:
                raise Unreadable(f"line {line}: {error}") from None
            window, window_start = io.BytesIO(block[end : end + width]), end
        yield record, end - start, fault
        start = end
    if start != len(block):
        raise Unreadable(f"line {first}: {damaged('its block holds more than the records that it states')}")


def _counted_record(block: bytes, start: int, plain: Any, most_reads: int) -> tuple[Any, int, str]:
    """Returns the record that begins at `start`, where it ends, and the reason to reject it."""
    try:
        try:
            stream = _CountedReads(block, start, most_reads)
            return schemaless_reader(stream, plain), stream.tell(), ""
        except UnicodeDecodeError:
            stream = _CountedReads(block, start, most_reads)
            record = schemaless_reader(stream, plain, handle_unicode_errors="replace")
            return record, stream.tell(), "the record has text that is not UTF-8"
    except _DAMAGE as error:
        raise damaged("the record does not fit the file's schema") from error


class _CountedReads(io.BytesIO):
    """A block's bytes, which allow only so many reads. fastavro reads at least once for each value that has bytes."""

    def __init__(self, block: bytes, start: int, most: int) -> None:
        super().__init__(block)
        self.seek(start)
        self._left = most

    def read(self, size: int | None = -1, /) -> bytes:
        self._left -= 1
        if self._left < 0:
            raise Unreadable("the record has too many values to unpack. Shorten its arrays and maps.")
        return super().read(size)
