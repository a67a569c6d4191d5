"""Reads an .xls workbook, under the same rules as an .xlsx workbook."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import BinaryIO

from bucketload.reading.sheets.damage import refusing_damage
from bucketload.reading.sheets.table import open_table
from bucketload.reading.source import ReadOptions, Row, Source, Unreadable
from bucketload.reading.xls.book import DAMAGE, XlsBook

# A workbook starts as a compound file does, or with its own first record.
_SIGNATURE = re.compile(rb"\xd0\xcf\x11\xe0|\x09[\x00\x02\x04\x08][\x04-\x14]\x00")


def read(stream: BinaryIO, extension: str, options: ReadOptions) -> Source:
    data = stream.read()
    if not _SIGNATURE.match(data):
        raise Unreadable(
            'the file is not an Excel workbook, whatever its name says. If it is delimited text, set format="csv" '
            "on the feed."
        )
    with refusing_damage(DAMAGE):
        source = open_table(XlsBook(data, options.encoding), "xls", options)
    return replace(source, rows=_guarded(source.rows))


def _guarded(rows: Iterator[Row]) -> Iterator[Row]:
    with refusing_damage(DAMAGE):
        yield from rows
