"""The rows below a table's header, in a CSV file or a sheet."""

import re
from collections.abc import Iterator

from bucketload.reading.header import is_blank, used_width
from bucketload.reading.records import cell_count_reason
from bucketload.reading.source import Broken, ReadOptions, Row, Unreadable
from bucketload.reading.text import BOM, count_line_ends

_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)


class Body:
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
