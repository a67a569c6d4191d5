"""Settles a CSV file's separator and the line of its header, from its first lines."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace

from bucketload.reading.csv.cells import Dialect, split_cells
from bucketload.reading.csv.other_layouts import other_layout
from bucketload.reading.names import count_matches
from bucketload.reading.source import Broken, ReadOptions, Unreadable
from bucketload.reading.tabular.header import SAMPLE_ROWS, Header, find_header
from bucketload.reading.tabular.row_shapes import used_width

_DELIMITERS = (",", ";", "\t", "|")
_IMPLIED = {".tsv": "\t", ".tab": "\t", ".psv": "|"}
# This line is excel's way to declare the separator. It quotes or pads the line when it saves the file again.
_DECLARATION = re.compile(r'"?sep=([^"\r\n])"?[,;\t| ]*[\r\n]*', re.IGNORECASE)


@dataclass(frozen=True)
class TableStart:
    """Where the table in a CSV file starts, and how its cells are written."""

    dialect: Dialect
    # This is the line of the header or, in a file without one, of the first record.
    line: int
    # These are the rows above that line that are not blank, each with its line number.
    titles: tuple[tuple[int, list[str]], ...] = ()


@dataclass(frozen=True)
class _SeparatorTrial:
    """The result of splitting a file's first lines with one of the possible separators."""

    start: TableStart
    width: int
    refusal: str | None
    # The separator with the highest rank fits the file best.
    rank: tuple[float, ...]
    # These are the first rows, from the header on.
    rows: list[list[str]]


def find_start(lines: list[str], extension: str, options: ReadOptions, first_line: int) -> TableStart:
    """Returns the file's dialect and where its table starts. `lines` begin at `first_line`, which is not blank."""
    delimiter = options.delimiter
    if (declared := _DECLARATION.fullmatch(lines[0])) and options.header_line is None:
        delimiter = delimiter or declared[1]
        lines, first_line = lines[1:], first_line + 1
    implied = _IMPLIED.get(extension)
    default = delimiter or implied or ","
    readings = {
        each: reading
        for each in ([delimiter] if delimiter else _DELIMITERS)
        if (reading := _try(lines, first_line, each, options))
    }
    best = _choose(readings, default, implied)
    if best is None:
        return TableStart(Dialect(default, options.quote, options.escape), first_line)
    # A feed that names the separator, or the one column of its files, has left nothing to find out.
    names_its_column = options.header_line or len(options.columns or ()) == 1 or best.rank[0]
    settled = delimiter or (len(best.rows[0]) == 1 and names_its_column)
    if not settled and (cause := other_layout(best.rows, best.start.dialect.delimiter)):
        raise Unreadable(f"line {best.start.line}: {cause}")
    if best.refusal:
        one_column = " If the file has one column, set delimiter= to a character that it does not use."
        raise Unreadable(
            best.refusal + (one_column if best.start.titles and len(best.start.titles[0][1]) == 1 < best.width else "")
        )
    return best.start


def _choose(readings: dict[str, _SeparatorTrial], default: str, implied: str | None) -> _SeparatorTrial | None:
    # A separator that does not split the header says nothing, however often the rows have it.
    splitting = [reading for reading in readings.values() if reading.width > 1]
    single = readings.get(default)
    if not splitting:
        return single
    top = max(reading.rank for reading in splitting)
    best = [reading for reading in splitting if reading.rank == top]
    if single is not None and single.rank[0] > top[0]:
        return single
    if len(best) == 1:
        return best[0]
    for reading in best:
        if reading.start.dialect.delimiter == implied:
            return reading
    rivals = " or ".join(repr(reading.start.dialect.delimiter) for reading in best)
    raise Unreadable(
        f"line {best[0].start.line}: ambiguous separator: it may be {rivals}. "
        f"Set it on the feed, such as delimiter={best[-1].start.dialect.delimiter!r}."
    )


def _try(lines: list[str], first_line: int, delimiter: str, options: ReadOptions) -> _SeparatorTrial | None:
    dialect = Dialect(delimiter, options.quote, options.escape)
    rows: list[tuple[int, list[str]]] = []
    # A quote may seem faulty only because the separator is wrong or the sample ends inside it. A real fault is raised
    # again when the whole file is read.
    with suppress(Unreadable):
        for number, cells in split_cells([lines], dialect, first_line):
            row = [str(cells.content)] if isinstance(cells, Broken) else cells
            # A row that holds nothing but separators, of any kind, counts as blank.
            if "".join(row).strip(",;| \t").strip():
                rows.append((number, row))
            if len(rows) == SAMPLE_ROWS:
                break
    if not rows:
        return None

    table = [row for _, row in rows]
    if options.columns is not None:
        fits = [_fits(row, len(options.columns), options.short_rows) for row in table]
        width = max(map(len, table)) if len(options.columns) > 1 else 1
        return _SeparatorTrial(TableStart(dialect, first_line), width, None, (0, sum(fits) / len(fits)), table)

    header = Header(0) if options.header_line else find_header(rows, options.expected)
    line, names = rows[header.index]
    titles, body = tuple(rows[: header.index]), table[header.index + 1 :]
    fits = [_fits(row, len(names), options.short_rows) for row in body] or [True]
    share = sum(fits) / len(fits)
    rank = (
        # Punctuation is ignored in names, so the unsplit header `order,id` would match `order_id`.
        count_matches(names, options.expected) if len(names) > 1 or titles or _is_plain(names[0]) else 0,
        any(fits[:2]) and share > 0.5,
        -line,
        share,
        # In `name;price, net` the comma is punctuation.
        not _is_spaced(names),
    )
    dialect = replace(dialect, spaced=_is_spaced(names) and _mostly_spaced(body))
    return _SeparatorTrial(TableStart(dialect, line, titles), len(names), header.refusal, rank, [names, *body])


def _is_spaced(row: list[str]) -> bool:
    return len(row) > 1 and all(cell.startswith(" ") for cell in row[1:])


def _mostly_spaced(rows: list[list[str]]) -> bool:
    """Returns whether most cells start with a space. Some writers put none before a blank or a quoted cell."""
    cells = [cell for row in rows for cell in row[1:] if cell]
    return 2 * sum(cell.startswith(" ") for cell in cells) > len(cells)


def _is_plain(name: str) -> bool:
    return not any(delimiter in name for delimiter in _DELIMITERS)


def _fits(row: list[str], width: int, short_rows: bool | str) -> bool:
    return used_width(row) <= width and len(row) >= (min(2, width) if short_rows else width)
