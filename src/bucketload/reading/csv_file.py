"""CSV, with any of the usual separators."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import BinaryIO

from bucketload.reading.csv_cells import split_cells
from bucketload.reading.csv_start import SAMPLE_ROWS, find_start
from bucketload.reading.header import is_blank, name_columns, used_width
from bucketload.reading.limits import MAX_RECORD_SIZE
from bucketload.reading.records import cell_count_reason
from bucketload.reading.source import Broken, Layout, ReadOptions, Row, Source, Unreadable
from bucketload.reading.text import BOM, Text, count_line_ends
from bucketload.reading.trailer import Trailer

# Narrow enough to let a header such as `[id],[name]` through.
_JSON = re.compile(r'\s*(\{\s*["}]|\[\s*(\{|\[|"|\]\s*$))')
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)
_NO_ROWS = "the file has no header and no records. Check the export that made it, and upload it again."


def read(stream: BinaryIO, extension: str, options: ReadOptions) -> Source:
    if options.columns == ():
        raise Unreadable("columns= is empty. Name the file's columns, or leave it out to use the header.")
    text = Text(stream, options.encoding)
    # A file without a header may well start with a cell of JSON.
    if _JSON.match(text.head) and not (options.columns and options.delimiter):
        raise Unreadable('line 1: the file holds JSON, not CSV. Name it .json, or set format="json" on the feed.')
    blocks = text.blocks()
    first_line, sample = _sample(blocks)
    trailer = None if options.trailer is None else Trailer(options.trailer)
    start = find_start(_without_last_row(sample) if trailer else sample, extension, options, first_line)
    rows = split_cells(chain([sample[start.line - first_line :]], blocks), start.dialect, start.line)
    if trailer:
        rows = trailer.withhold(filter(_is_filled, rows), lambda cells: _joined(cells, start.dialect.delimiter))

    notes = []
    if start.titles:
        notes.append(
            f"Took line {start.line} as the header, and left out the title above it: "
            f"{' '.join(start.titles[0][1]).strip()[:60]!r}."
        )
    if start.dialect.spaced:
        notes.append("Each separator is followed by a space, so spaces at the start of a cell are left out.")
    header = _header(rows) if options.columns is None else list(options.columns)
    columns = name_columns(header)
    notes.extend(
        f"The column name {cell.strip()!r} is repeated; column {place} is loaded as {name!r}."
        for place, (cell, name) in enumerate(zip(header, columns, strict=True), 1)
        if cell.strip() not in ("", name)
    )
    above = [row for _, row in start.titles] + [["sep="]]
    body = _Body(header, columns, above, options, notes)
    records = trailer.check(body.rows(rows)) if trailer else body.rows(rows)
    return Source(Layout("csv", columns, start.dialect.delimiter), records, notes)


def _without_last_row(sample: list[str]) -> list[str]:
    """A trailer has a shape of its own, which says nothing about the separator or the header."""
    last = max((index for index, line in enumerate(sample) if line.strip(',;|" \t\r\n')), default=0)
    return sample[:last] or ["\n"]


def _is_filled(row: tuple[int, list[str] | Broken]) -> bool:
    return isinstance(row[1], Broken) or any(map(str.strip, row[1]))


def _joined(cells: list[str] | Broken, delimiter: str) -> str:
    return str(cells.content) if isinstance(cells, Broken) else delimiter.join(cells[: used_width(cells)])


def _sample(blocks: Iterator[list[str]]) -> tuple[int, list[str]]:
    """The number of the first line that is not blank, and enough lines from there to judge the file by."""
    first_line = 1
    sample: list[str] = []
    for block in blocks:
        if not sample:
            blank = next((index for index, line in enumerate(block) if line.strip()), len(block))
            first_line, block = first_line + blank, block[blank:]
        sample += block
        if len(sample) > SAMPLE_ROWS or sum(map(len, sample)) > MAX_RECORD_SIZE:
            break
    if not sample:
        raise Unreadable(_NO_ROWS)
    return first_line, sample


def _header(rows: Iterator[tuple[int, list[str] | Broken]]) -> list[str]:
    for line, cells in rows:
        if isinstance(cells, Broken):
            raise Unreadable(f"line {line}: in the header, {cells.reason}.")
        if not is_blank(cells):
            return cells
    raise Unreadable(_NO_ROWS)


class _Body:
    """Sorts the rows below the header into records, rejects, and rows that are neither."""

    def __init__(
        self,
        header: list[str],
        columns: tuple[str, ...],
        above: list[list[str]],
        options: ReadOptions,
        notes: list[str],
    ) -> None:
        self._columns = columns
        self._notes = notes
        self._has_header = options.columns is None
        self._header = _bare(header)
        self._above = {_bare(row) for row in above}
        self._fewest_cells = 1 if options.short_rows else used_width(header)
        self._unnamed = [index for index, cell in enumerate(header) if not cell.strip()]
        self._repeats = 0
        self._first_repeat = 0
        # Exports that were joined end to end repeat their headers and titles. Only a row that
        # starts with one of these cells needs a closer look.
        starts = {*header, *(row[0] for row in above)}
        self._suspects = {
            form
            for cell in starts
            for text in (cell, cell.strip(), cell.lower(), cell.upper())
            for form in (text, BOM + text, f'{BOM}"{text}"')
        }

    def rows(self, rows: Iterator[tuple[int, list[str] | Broken]]) -> Iterator[Row]:
        width, suspects, unnamed = len(self._columns), self._suspects, self._unnamed
        last: Row | None = None
        for row in rows:
            line, cells = row
            if isinstance(cells, list):
                if len(cells) != width or (first := cells[0]) in suspects or first.isspace() or not first:
                    if is_blank(cells) or self._is_repeat(line, cells):
                        continue
                    row = line, (cells := self._fit(line, cells))
                if unnamed and isinstance(cells, list):
                    self._note_unnamed(cells)
            last = row
            yield row
        if self._repeats:
            self._notes.append(
                f"Left out {self._repeats:,} {'row' if self._repeats == 1 else 'rows'} repeating the "
                f"header or title, first on line {self._first_repeat}."
            )
        if last is None:
            self._notes.append(f"The file has {'a header but ' if self._has_header else ''}no records.")
        elif isinstance(last[1], list) and _TOTAL.fullmatch(last[1][0].strip()):
            # It may as well be a record, so it is not left out.
            self._notes.append(f"Line {last[0]} looks like a row of totals, and is read as a record.")

    def _is_repeat(self, line: int, cells: list[str]) -> bool:
        # Most rows that get here only start with a blank cell.
        if cells[0] not in self._suspects or len(self._columns) == 1:
            return False
        bare = _bare(cells)
        if bare == self._header or bare in self._above:
            self._repeats += 1
            self._first_repeat = self._first_repeat or line
            return True
        if len(bare) == len(self._header) and sorted(bare) == sorted(self._header):
            raise Unreadable(
                f"line {line}: the columns are named again in another order, so the rows below "
                "would get the wrong names. Upload each export as a file of its own."
            )
        return False

    def _fit(self, line: int, cells: list[str]) -> list[str] | Broken:
        width = len(self._columns)
        # With one column, a repeated header cannot be told from a value, so it is not dropped unseen.
        if width == 1 and _bare(cells) == self._header:
            return Broken("the row repeats the header", cells)
        if len(cells) == width:
            return cells
        if len(cells) >= self._fewest_cells and is_blank(cells[width:]):
            return cells[:width] + [""] * (width - len(cells))
        reason = cell_count_reason(len(cells), width)
        if breaks := sum(map(count_line_ends, cells)):
            reason += f"; a quote runs on from line {line} to line {line + breaks}"
        elif len(cells) < width:
            reason += "; short_rows=True on the feed allows that"
        return Broken(reason, cells)

    def _note_unnamed(self, cells: list[str]) -> None:
        for index in [index for index in self._unnamed if cells[index]]:
            self._unnamed.remove(index)
            self._notes.append(f"Column {index + 1} has no name; it is loaded as {self._columns[index]!r}.")


def _bare(cells: list[str]) -> tuple[str, ...]:
    """The cells without what may differ between two exports of the same header."""
    # A byte order mark in front of a quote keeps the quotes from being read as such.
    return tuple(cell.strip(f'{BOM}" \t').casefold() for cell in cells[: used_width(cells)])
