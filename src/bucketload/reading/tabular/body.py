"""Reads the rows below a table's header, in a CSV file or a sheet."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from bucketload.reading.source import ESCAPE_ADVICE, Broken, ReadOptions, Row, TextRow, Unreadable, cell_count_reason
from bucketload.reading.streams.text import BOM, count_line_ends
from bucketload.reading.tabular.header import header_notes, name_columns
from bucketload.reading.tabular.row_shapes import filled, is_blank, is_rule, is_value, text_above_values, used_width
from bucketload.reading.tabular.table_edges import (
    SKIP_ADVICE,
    as_footnote,
    as_subtotal,
    as_totals,
    as_units,
    is_labelled_total,
)

# This many rows at each end of the table are judged against their neighbours.
_EDGE_ROWS = 12
# The first records are kept, up to both of these limits, to see whether the last row is their total.
_KEPT_ROWS, _KEPT_CHARACTERS = 2_000, 500_000
_MOST_LINES_NAMED = 20
# A blank row or a drawn line starts with one of these, or with a character that sorts before "0".
_ODD_STARTS = frozenset(["=", "_", *filter(str.isspace, map(chr, range(0x3001)))])


class Body:
    """Sorts the rows below the header into records, rejects, and rows that are neither."""

    def __init__(
        self, header: list[str], above: list[list[str]], options: ReadOptions, notes: list[str], delimiter: str | None
    ) -> None:
        """`delimiter` is None for a sheet."""
        self.columns = name_columns(header)
        notes += header_notes(header, self.columns)
        self._notes = notes
        self._options = options
        self._delimiter = delimiter
        self._header = _bare(header)
        self._names = set(self._header) - {""}
        self._above = {_bare(row) for row in above}
        self._fewest_cells = 1 if options.short_rows is True else used_width(header)
        self._short_rows = re.compile(options.short_rows) if isinstance(options.short_rows, str) else None
        self._unnamed = [index for index, cell in enumerate(header) if not cell.strip()]
        self._skip_rows = None if options.skip_rows is None else re.compile(options.skip_rows)
        self._may_have_escapes = delimiter is not None and options.escape is None
        self._kept: list[tuple[int, list[str]]] = []
        self._kept_characters = 0
        self._kept_all = True
        # This is the index in `_kept` of the first record after the latest subtotal.
        self._group_start = 0
        self._all_are_records = options.only_records or options.columns is not None or options.skip_rows == ""
        self._first_rows: list[TextRow] = []
        # For each kind of row that is left out, this holds how many there were and the first few of their lines.
        self._left_out: dict[str, tuple[int, list[int]]] = {}
        # Exports that were joined end to end repeat their headers and titles. Only a row that
        # starts with one of these cells needs a closer look.
        self._suspects = {
            form
            for cell in {*header, *(row[0] for row in above)}
            for text in (cell.lower(), cell.strip().lower())
            for form in (text, BOM + text, f'{BOM}"{text}"')
        }

    def rows(self, rows: Iterator[TextRow]) -> Iterator[Row]:
        return chain.from_iterable(self._batches(rows))

    def _batches(self, rows: Iterator[TextRow]) -> Iterator[list[TextRow]]:
        """Yields the rows in batches, and then adds the notes on what was left out.

        The latest rows are held back, since only the end of the file shows that they are the last.
        """
        fitted = self._fitted(rows)
        # The rows are appended one at a time, since `_fitted` compares each with those that are already in the list.
        for row in islice(fitted, _EDGE_ROWS):
            self._first_rows.append(row)
        held = self._with_units_judged(self._first_rows)
        while batch := list(islice(fitted, _EDGE_ROWS)):
            if len(batch) < _EDGE_ROWS:
                held = held + batch
                break
            yield held
            held = batch
        yield held[:-_EDGE_ROWS] + self._with_end_judged(held[-_EDGE_ROWS:])
        for what, (count, lines) in self._left_out.items():
            more = f" and {count - len(lines):,} more" if count > len(lines) else ""
            self._notes.append(f"Left out line{'s' * (count > 1)} {', '.join(map(str, lines))}{more}: {what}.")
        if not held:
            self._notes.append(f"The file has {'a header but ' if self._options.columns is None else ''}no records.")

    def _fitted(self, rows: Iterator[TextRow]) -> Iterator[TextRow]:
        """Yields each row with the table's width, or else as broken. Blank rows and repeated headers are left out."""
        width, suspects, unnamed, skip_rows = len(self.columns), self._suspects, self._unnamed, self._skip_rows
        previous: list[str] = []
        for row in rows:
            line, cells = row
            if skip_rows and (skipped := self._skipped_by_feed(line, cells, skip_rows)):
                row = line, skipped
            elif isinstance(cells, list):
                # Nearly every row is a plain record, and is spared the closer look.
                if (
                    len(cells) != width
                    or not previous
                    or (first := cells[0].lower()) < "0"
                    or first in suspects
                    or "total" in first
                    or first[0] in _ODD_STARTS
                ):
                    if is_blank(cells):
                        previous = []
                        continue
                    if self._is_repeat(line, cells, after_blank=not previous):
                        continue
                    self._check_line_end(line, previous, cells)
                    row = line, self._fit(line, cells)
                previous = cells
                if self._kept_all and isinstance(row[1], list):
                    self._keep(line, row[1])
                if unnamed and isinstance(row[1], list):
                    self._note_unnamed(row[1])
            yield row

    def _skipped_by_feed(self, line: int, cells: list[str] | Broken, pattern: re.Pattern[str]) -> Broken | None:
        content = cells.content if isinstance(cells, Broken) else cells
        text = content if isinstance(content, str) else self._joined(content)
        if text and (pattern.fullmatch(text) or pattern.fullmatch(text.strip())):
            return self._noted(line, Broken("a match for skip_rows", content, skipped=True))
        return None

    def _joined(self, cells: list[str]) -> str:
        """Returns the text of a row that the feed's regular expressions are matched with."""
        return (self._delimiter or ",").join(cells[: used_width(cells)])

    def _is_repeat(self, line: int, cells: list[str], after_blank: bool) -> bool:
        """Returns whether the row repeats the header or a title. Refuses the file if the row is a different header."""
        suspect = cells[0].lower() in self._suspects or cells[0].strip().lower() in self._suspects
        if len(self.columns) == 1 or not (suspect or after_blank or len(cells) != len(self.columns)):
            return False
        bare = _bare(cells)
        if bare == self._header or bare in self._above:
            self._leave_out(line, "a repeat of the header or title")
            return True
        shared = len(self._names.intersection(bare))
        renamed = shared > max(1, len(self._names) // 2) and not any(map(is_value, set(bare) - self._names))
        if renamed or self._heads_another_table(cells, shared, after_blank):
            how = "in another order" if sorted(bare) == sorted(self._header) else "differently"
            raise Unreadable(
                f"line {line}: the columns are named again {how}, so the rows below "
                "would get the wrong names. Upload each export as a file of its own."
                + ("" if shared else f" {SKIP_ADVICE}. If it is a record, remove the blank line above it.")
            )
        return False

    def _heads_another_table(self, cells: list[str], shared: int, after_blank: bool) -> bool:
        """Returns whether the row looks like the header of a second table.

        Such a row holds only names, some of them in columns that have had values so far.
        """
        if not (shared or after_blank) or len(set(filled(cells))) < len(self._names) or any(map(is_value, cells)):
            return False
        names = text_above_values(cells, _records(self._first_rows))
        # A table of two columns seldom has values in both, so there one name above values is enough. That does not hold
        # if the file has blank lines between its records.
        lines = [line for line, _ in self._first_rows[:2]]
        narrow = len(cells) == 2 and len(lines) == 2 and lines[1] - lines[0] == 1 and not cells[0].endswith(":")
        one_is_enough = shared or (narrow and not self._all_are_records)
        return len(names) > (0 if one_is_enough else 1) and not any(cell.startswith(" ") for cell in cells)

    def _check_line_end(self, line: int, previous: list[str], cells: list[str]) -> None:
        """Refuses the file if a short row seems to have been split at a line end that a backslash escapes."""
        width = len(self.columns)
        if not self._may_have_escapes or len(cells) >= width:
            return
        for at, row in ((line - 1, previous if len(previous) + len(cells) - 1 <= width else []), (line, cells)):
            if row and row[-1].endswith("\\"):
                raise Unreadable(
                    f"line {at}: the line ends in a backslash, and its row seems to go on in the next line. "
                    f"{ESCAPE_ADVICE}. Otherwise give each row all its cells."
                )

    def _fit(self, line: int, cells: list[str]) -> list[str] | Broken:
        width = len(self.columns)
        # With one column, a repeated header cannot be told from a value, so it is not dropped unseen.
        if width == 1 and _bare(cells) == self._header:
            return Broken("the row repeats the header", cells)
        if is_rule(cells):
            return self._noted(line, Broken("a row of dashes", cells, skipped=True))
        if len(cells) == width:
            return self._subtotal(line, cells) or cells
        reason = cell_count_reason(len(cells), width)
        if self._may_have_escapes and len(cells) > width and any(cell.endswith("\\") for cell in cells[:-1]):
            return Broken(f"{reason}. {ESCAPE_ADVICE}", cells)
        may_be_short = self._short_rows and self._short_rows.fullmatch(self._joined(cells))
        if (may_be_short or len(cells) >= self._fewest_cells) and is_blank(cells[width:]):
            return cells[:width] + [""] * (width - len(cells))
        if breaks := sum(map(count_line_ends, cells)):
            reason += f"; a quote runs on from line {line} to line {line + breaks}"
        elif len(cells) == 1 and not is_value(cells[0]):
            reason += f". {SKIP_ADVICE}"
        elif len(cells) < width and not self._short_rows:
            reason += "; if it is a record, short_rows=True on the feed allows that"
        return Broken(reason, cells)

    def _subtotal(self, line: int, cells: list[str]) -> Broken | None:
        if self._all_are_records or not is_labelled_total(cells):
            return None
        group = _records(self._kept[self._group_start :]) if self._kept_all else []
        self._group_start = len(self._kept)
        judged = as_subtotal(cells, group, _records(self._kept[:_EDGE_ROWS]))
        return self._noted(line, judged) if judged else None

    def _keep(self, line: int, cells: list[str]) -> None:
        if len(self._kept) >= _KEPT_ROWS or self._kept_characters > _KEPT_CHARACTERS:
            self._kept_all = False
            return
        self._kept.append((line, cells))
        self._kept_characters += len("".join(cells)) + len(cells)

    def _with_units_judged(self, rows: list[TextRow]) -> list[TextRow]:
        at = next((at for at, (_, cells) in enumerate(rows) if not _is_skipped(cells)), None)
        if at is None or self._all_are_records:
            return rows
        line, cells = rows[at]
        if isinstance(cells, list) and (units := as_units(cells, _records(rows[at + 1 :]))):
            rows[at] = line, self._noted(line, units)
            del self._kept[0]
            self._group_start = max(self._group_start - 1, 0)
        return rows

    def _with_end_judged(self, rows: list[TextRow]) -> list[TextRow]:
        """Returns the last rows with their footnotes and totals marked.

        It works upwards from the last row until it meets a record.
        """
        if self._all_are_records:
            return rows
        gaps = [at > 0 and self._has_blank_between(rows[at - 1], rows[at]) for at in range(len(rows))]
        # If every row is followed by a blank line, a blank line does not set a footnote apart.
        spaced_out = len(rows) > 2 and all(gaps[1:])
        for at in reversed(range(len(rows))):
            line, payload = rows[at]
            cells = payload.content if isinstance(payload, Broken) else payload
            # A sheet's broken rows have a fault of their own, such as a stray value.
            if _is_skipped(payload) or isinstance(cells, str) or (isinstance(payload, Broken) and not self._delimiter):
                continue
            # Rows below the last blank line may be footnotes too, so the row is not compared with them.
            gap = None if spaced_out else max((each for each in range(at + 1) if gaps[each]), default=None)
            above = [row for number, row in self._kept if number < line]
            table = above if gap is None else [row for number, row in self._kept if number < rows[gap][0]]
            judged = as_totals(cells, above, self._kept_all) or as_footnote(
                cells, table, gap is not None, self._options.short_rows is True
            )
            if judged:
                rows[at] = line, self._noted(line, judged)
            elif isinstance(payload, list):
                break
        return rows

    def _has_blank_between(self, upper: TextRow, lower: TextRow) -> bool:
        content = upper[1].content if isinstance(upper[1], Broken) else upper[1]
        breaks = count_line_ends("".join(content)) if self._delimiter else 0
        return lower[0] - upper[0] > 1 + breaks

    def _noted(self, line: int, row: Broken) -> Broken:
        if row.skipped:
            self._leave_out(line, row.reason)
        return row

    def _leave_out(self, line: int, what: str) -> None:
        count, lines = self._left_out.get(what, (0, []))
        self._left_out[what] = count + 1, sorted([*lines, line])[:_MOST_LINES_NAMED]

    def _note_unnamed(self, cells: list[str]) -> None:
        for index in [index for index in self._unnamed if cells[index]]:
            self._unnamed.remove(index)
            self._notes.append(f"Column {index + 1} has no name; it is loaded as {self.columns[index]!r}.")


def _is_skipped(cells: list[str] | Broken) -> bool:
    return isinstance(cells, Broken) and cells.skipped


def _records(rows: Iterable[TextRow]) -> list[list[str]]:
    return [cells for _, cells in rows if isinstance(cells, list)]


def _bare(cells: list[str]) -> tuple[str, ...]:
    """Returns the cells without what may differ between two exports of the same header."""
    # A byte order mark in front of a quote keeps the quotes from being read as such.
    return tuple(cell.strip(f'{BOM}" \t').casefold() for cell in cells[: used_width(cells)])
