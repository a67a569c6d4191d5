"""Reads an .xlsx workbook from a copy on disk."""

import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from typing import BinaryIO
from zipfile import BadZipFile

from bucketload.reading.sheets.damage import refusing_damage
from bucketload.reading.sheets.table import open_table
from bucketload.reading.sheets.workbook import CellRow, OnError, Sheet
from bucketload.reading.source import ReadOptions, Row, Source
from bucketload.reading.streams.spool import spooled
from bucketload.reading.xlsx.book import Book
from bucketload.reading.xlsx.cells import Cells

# zipfile, the XML parser and openpyxl raise these errors for a file that they cannot make sense of.
_DAMAGE = (BadZipFile, zlib.error, EOFError, SyntaxError, LookupError, ValueError, TypeError, OSError, RuntimeError)


class _BookWithCells(Book):
    """A workbook that gives its rows as typed cells, and not only as XML."""

    def cells(self, sheet: Sheet, on_error: OnError) -> Iterator[CellRow]:
        return Cells(self, sheet, on_error).rows()


def read(stream: BinaryIO, extension: str, options: ReadOptions) -> Source:
    with ExitStack() as stack:
        file = stack.enter_context(spooled(stream))
        with refusing_damage(_DAMAGE):
            source = open_table(_BookWithCells(file), "xlsx", options)
        rows = _guarded(source.rows, stack.pop_all())
    # Once started, the generator removes the copy on disk however the reading ends.
    next(rows)
    return Source(source.layout, rows, source.notes)


def _guarded(rows: Iterator[Row], cleanup: ExitStack) -> Iterator[Row]:
    with cleanup, refusing_damage(_DAMAGE):
        yield 0, []
        yield from rows
