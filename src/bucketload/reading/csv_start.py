"""Settles a CSV file's separator and the line of its header, from its first lines."""

import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from bucketload.reading.csv_cells import Dialect, split_cells
from bucketload.reading.header import count_matches, find_header, is_blank, used_width
from bucketload.reading.source import Broken, ReadOptions, Unreadable

SAMPLE_ROWS = 100

_DELIMITERS = (",", ";", "\t", "|")
_IMPLIED = {".tsv": "\t", ".tab": "\t", ".psv": "|"}
# Excel's way to declare the separator. It quotes or pads the line when it saves the file again.
_DECLARATION = re.compile(r'"?sep=([^"\r\n])"?[,;\t| ]*[\r\n]*', re.IGNORECASE)


@dataclass(frozen=True)
class Start:
    dialect: Dialect
    # The line of the header or, in a file without one, of the first record.
    line: int
    # The rows above it that are not blank, with their lines.
    titles: tuple[tuple[int, list[str]], ...] = ()


@dataclass(frozen=True)
class _Reading:
    """How the first lines come out with one separator."""

    start: Start
    width: int
    certain: bool
    # Higher is better.
    rank: tuple[float, ...]


def find_start(lines: list[str], extension: str, options: ReadOptions, first_line: int) -> Start:
    """`lines` begin at `first_line`, which is not blank."""
    delimiter = options.delimiter
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise Unreadable(f"delimiter={delimiter!r} cannot be used. Set one character, and not a quote.")
    if declared := _DECLARATION.fullmatch(lines[0]):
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
        return Start(Dialect(default), first_line)
    if not best.certain:
        raise Unreadable(
            f"line {best.start.titles[0][0]}: ambiguous header: this line may be the header, or a title "
            f"above a header on line {best.start.line}. Remove the title or name every column, or give the "
            "feed a key or model with the columns' names. If the file has one column, set delimiter= to a "
            "character that it does not use."
        )
    return best.start


def _choose(readings: dict[str, _Reading], default: str, implied: str | None) -> _Reading | None:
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


def _try(lines: list[str], first_line: int, delimiter: str, options: ReadOptions) -> _Reading | None:
    numbers: list[int] = []
    rows: list[list[str]] = []
    # A faulty quote may come from the wrong separator or the sample's end. A real one is met again later.
    with suppress(Unreadable):
        filled = 0
        for number, cells in split_cells([lines], Dialect(delimiter), first_line):
            numbers.append(number)
            rows.append([str(cells.content)] if isinstance(cells, Broken) else cells)
            filled += not is_blank(rows[-1])
            if filled == SAMPLE_ROWS:
                break
    # Bare separators of another kind are not a header either.
    rows = [row if "".join(row).strip(",;| \t") else [] for row in rows]
    if all(map(is_blank, rows)):
        return None

    if options.columns is not None:
        body = [row for row in rows if not is_blank(row)]
        fits = [_fits(row, len(options.columns), options.short_rows) for row in body]
        width = max(map(len, body)) if len(options.columns) > 1 else 1
        return _Reading(Start(Dialect(delimiter), first_line), width, True, (0, sum(fits) / len(fits)))

    header = find_header(rows, options.expected)
    names, line = rows[header.index], numbers[header.index]
    body = [row for row in rows[header.index + 1 :] if not is_blank(row)]
    fits = [_fits(row, len(names), options.short_rows) for row in body] or [True]
    share = sum(fits) / len(fits)
    titles = tuple(
        (number, row) for number, row in islice(zip(numbers, rows, strict=True), header.index) if not is_blank(row)
    )
    rank = (
        # Punctuation is ignored in names, so the unsplit header `order,id` would match `order_id`.
        count_matches(names, options.expected) if len(names) > 1 or titles or _is_plain(names[0]) else 0,
        fits[0] and share > 0.5,
        -line,
        share,
        # In `name;price, net` the comma is punctuation.
        not _is_spaced(names),
    )
    dialect = Dialect(delimiter, spaced=bool(body) and all(map(_is_spaced, [names, *body[:1]])))
    return _Reading(Start(dialect, line, titles), len(names), header.certain, rank)


def _is_spaced(row: list[str]) -> bool:
    return len(row) > 1 and all(cell.startswith(" ") for cell in row[1:])


def _is_plain(name: str) -> bool:
    return not any(delimiter in name for delimiter in _DELIMITERS)


def _fits(row: list[str], width: int, short_rows: bool) -> bool:
    return used_width(row) <= width and len(row) >= (min(2, width) if short_rows else width)
