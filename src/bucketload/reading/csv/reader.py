"""Opens a CSV file: finds its separator and its header, and streams the rows below the header."""

from collections.abc import Iterator
from itertools import chain
from typing import BinaryIO

from bucketload.reading import lookalikes
from bucketload.reading.csv.cells import split_cells
from bucketload.reading.csv.start import find_start
from bucketload.reading.limits import MAX_RECORD_SIZE
from bucketload.reading.source import NO_ROWS, Broken, Layout, ReadOptions, Source, TextRow, Unreadable
from bucketload.reading.streams.text import Text
from bucketload.reading.tabular.body import Body
from bucketload.reading.tabular.header import SAMPLE_ROWS, no_header_on, title_note
from bucketload.reading.tabular.row_shapes import is_blank, used_width
from bucketload.reading.tabular.trailer import Trailer


def read(stream: BinaryIO, extension: str, options: ReadOptions) -> Source:
    text = Text(stream, options.encoding)
    # Any text parses as CSV without an error, so HTML and JSON have to be recognised before parsing.
    if cause := lookalikes.other_text(text.head, "csv", options):
        raise Unreadable(cause)
    blocks = text.blocks()
    first_line, sample = _sample(blocks)
    notes = []
    if (wanted := options.header_line) is not None:
        if first_line < wanted:
            notes.append(title_note(first_line, wanted))
            first_line, sample = _sample(_from_line(chain([sample], blocks), first_line, wanted), wanted)
        if first_line != wanted:
            raise no_header_on(wanted)
    trailer = None if options.trailer is None else Trailer(options.trailer)
    start = find_start(_without_last_row(sample) if trailer else sample, extension, options, first_line)
    rows = split_cells(chain([sample[start.line - first_line :]], blocks), start.dialect, start.line)
    if trailer:
        rows = trailer.withhold(filter(_is_filled, rows), lambda cells: _joined(cells, start.dialect.delimiter))

    if start.titles:
        notes.append(title_note(start.titles[0][0], start.line))
    if start.dialect.spaced:
        notes.append("Each separator is followed by a space, so spaces at the start of a cell are left out.")
    found = _header(rows) if options.columns is None or options.header_line else []
    header = list(options.columns or found)
    above = [row for _, row in start.titles] + [["sep="]]
    body = Body(header, above, options, notes, start.dialect.delimiter)
    records = trailer.check(body.rows(rows)) if trailer else body.rows(rows)
    return Source(Layout("csv", body.columns, start.dialect.delimiter), records, notes)


def _without_last_row(sample: list[str]) -> list[str]:
    """Returns the sample without its last row, which may be the trailer.

    A trailer has a shape of its own, which says nothing about the separator or the header.
    """
    last = max((index for index, line in enumerate(sample) if line.strip(',;|" \t\r\n')), default=0)
    return sample[:last] or ["\n"]


def _is_filled(row: TextRow) -> bool:
    return isinstance(row[1], Broken) or any(map(str.strip, row[1]))


def _joined(cells: list[str] | Broken, delimiter: str) -> str:
    return str(cells.content) if isinstance(cells, Broken) else delimiter.join(cells[: used_width(cells)])


def _from_line(blocks: Iterator[list[str]], line: int, wanted: int) -> Iterator[list[str]]:
    """Yields the blocks, which start at `line`, without the lines before `wanted`."""
    for block in blocks:
        yield block[max(wanted - line, 0) :]
        line += len(block)
    if line <= wanted:
        raise no_header_on(wanted)


def _sample(blocks: Iterator[list[str]], first_line: int = 1) -> tuple[int, list[str]]:
    """Returns the number of the first line that is not blank, and enough lines from there to judge the file by."""
    sample: list[str] = []
    for block in blocks:
        if not sample:
            blank = next((index for index, line in enumerate(block) if line.strip()), len(block))
            first_line, block = first_line + blank, block[blank:]
        sample += block
        if len(sample) > SAMPLE_ROWS or sum(map(len, sample)) > MAX_RECORD_SIZE:
            break
    if not sample:
        raise Unreadable(NO_ROWS)
    return first_line, sample


def _header(rows: Iterator[TextRow]) -> list[str]:
    for line, cells in rows:
        if isinstance(cells, Broken):
            raise Unreadable(f"line {line}: in the header, {cells.reason}.")
        if not is_blank(cells):
            return cells
    raise Unreadable(NO_ROWS)
