"""Tells a table's header from the titles above it, and names the columns. docs/reference/csv.md states the rules."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count, islice, pairwise

from bucketload.reading.names import count_matches, fold, fold_all
from bucketload.reading.source import Unreadable
from bucketload.reading.tabular import row_shapes as shapes
from bucketload.reading.tabular.row_shapes import filled, is_value, shape_of, used_width

# This many of a file's first rows are searched for the header.
SAMPLE_ROWS = 100

_YEAR = re.compile(r"(19|20)\d\d")
# This matches a column name that is an age group or a percentile, such as 18-24 or 95%.
_BAND = re.compile(r"\d\d?-\d{1,3}|\d{1,3}%")
# A code such as A-100 has at least this many digits. A name such as Q1 has fewer.
_CODE_DIGITS = 3
_MOST_TITLE_ROWS = 15
# A row is compared with this many rows below it.
_COMPARED = 20


@dataclass(frozen=True)
class Header:
    """The position of the header among a file's first rows.

    If `refusal` is set, the position is only the likeliest one, and the file is refused with that message.
    """

    index: int
    refusal: str | None = None


def find_header(rows: Sequence[tuple[int, list[str]]], expected: Sequence[str]) -> Header:
    """Finds the header among a file's first rows, which come with their line numbers. None of them may be blank."""
    lines, table = [line for line, _ in rows], [row for _, row in rows]
    wanted = fold_all(expected)

    def matches(at: int) -> int:
        return len(wanted.intersection(map(fold, table[at]))) if wanted else 0

    index, rival = _by_shape(table, lines)
    # A row with two of the feed's names is the header. One name alone may be a value or a label, so it only decides
    # between the rows that `_by_shape` has found.
    several = (at for at in range(len(table)) if len(table[at]) > 1 and matches(at) > 1)
    named = [*islice(several, 1)] or [at for at in (index, rival) if at is not None and matches(at)]
    if named:
        index, rival = named[0], None
    line = lines[index]
    if _has_records(table[:index], table[index]):
        cause = (
            f"line {lines[0]}: ambiguous header: line {line} looks like the header, but rows above it look like "
            f"records. Upload each table as a file of its own. If those rows are not data, set header_line={line}."
        )
    elif rival is not None:
        cause = (
            f"line {lines[rival]}: ambiguous header: this line may be the header, or a title above a header on line "
            f"{line}. Set header_line= on the feed to the right line, or give the feed a key or model with the "
            "columns' names."
        )
    elif not named and _is_record(table, index):
        cause = (
            f"line {line}: the header seems to be missing, as this row looks like a record. "
            f"To name the columns, set columns= on the feed. If the row is the header, set header_line={line}."
        )
    else:
        return Header(index)
    return Header(index, cause)


def _by_shape(table: list[list[str]], lines: list[int]) -> tuple[int, int | None]:
    """Returns the index of the likeliest header by the rows' shapes, and of an earlier row that may be it too."""

    def set_apart(at: int) -> bool:
        # If every row is followed by a blank line, a blank line does not set a header apart.
        return lines[at] - lines[at - 1] > 1 and lines[at + 1 : at + 2] in ([], [lines[at] + 1])

    def heads_values(at: int) -> bool:
        return not _is_record(table, at) and bool(shapes.text_above_values(table[at], _below(table, at)))

    first = _first_full_row(table)
    if len(table[first]) == 1:
        # With one column, a title is as wide as the header. Only its length gives it away.
        titled = len(table) > 2 and len(table[0][0].split()) > 2 and heads_values(1)
        return (1, 0) if titled else (0, None)

    # A title can be as wide as the table. The header is then a later row of names, which is set apart by a blank line,
    # or follows rows that look like titles.
    for at in range(first + 1, min(len(table), first + _MOST_TITLE_ROWS)):
        above, row = table[first:at], table[at]
        marked = not shapes.is_sentence(row) and not _is_comment(row) and all(map(_may_be_title, above))
        if (marked or set_apart(at)) and len(fold_all(row)) >= used_width(above[0]) and heads_values(at):
            if shapes.text_above_values(row, above[1:]):
                break
            plain = marked and (set_apart(at) or first > 0 or all(map(_is_comment, above)))
            return at, None if plain else first

    if first == 0:
        return 0, None
    top = table[0]
    if _is_record(table, first):
        # The first full row is a record, so the top row is a header that lacks some names, unless it has too few even
        # for that.
        return (0, None) if len(filled(top)) > 1 or (first == 1 and len(top) <= 2) else (first, None)
    if len(filled(top)) > 1 and not _may_be_title(top):
        signs = heads_values(first) + set_apart(first)
        return (first, None if signs == 2 else 0) if signs else (0, None)
    # Above two columns of text, a lone cell may be a column's name and not a title. The rows may also be one column
    # with commas in it.
    plain = (len(table[first]) > 2 or len(top[0].split()) > 2) and not shapes.is_sentence(table[first])
    return first, None if plain or heads_values(first) or set_apart(first) else 0


def _first_full_row(table: list[list[str]]) -> int:
    """Returns the index of the first row that reaches the table's last column or fills most columns.

    It returns 0 if the table has one column.
    """
    lengths = Counter(len(row) for row in table if len(row) > 1)
    length = max(lengths, key=lambda each: (lengths[each], each), default=1)
    span = max((used_width(row) for row in table if len(row) == length), default=0)
    for index, row in enumerate(table):
        full = used_width(row) >= span or (len(row) >= length and len(filled(row)) > max(2, span // 2))
        if full and not _is_label(row) and not shapes.is_rule(row):
            rest = table[index + 1 :] or table[:1]
            return index if 2 * sum(len(each) > 1 for each in rest) > len(rest) else 0
    return 0


def _is_record(table: list[list[str]], index: int) -> bool:
    """Returns whether the row has a value that cannot be a column's name.

    A year, a date or a band such as 18-24 can be a name, if the column below it holds something else.
    """
    below = _below(table, index)
    for at, cell in enumerate(table[index]):
        if _YEAR.fullmatch(cell.strip()):
            column = shapes.column_of(below, at)
            # A lone year in the first column is more likely a key.
            key = at == 0 and not any(map(is_value, table[index][1:]))
            if column and (key or all(map(_YEAR.fullmatch, column))):
                return True
        elif at > 0 and _BAND.fullmatch(cell.strip()):
            column = shapes.column_of(below, at)
            if shapes.column_kind(below, at) != shapes.NUMBER or any("%" in each or "-" in each[1:] for each in column):
                return True
        elif is_value(cell) and (shapes.kind_of(cell), shapes.column_kind(below, at)) != ("date", shapes.NUMBER):
            return True
    return any(_is_code_like(cell, shapes.column_of(below, at)) for at, cell in enumerate(table[index]))


def _is_code_like(cell: str, column: list[str]) -> bool:
    """Returns whether the cell is a code of the same form as all cells in the column below it."""
    is_code = not is_value(cell) and sum(map(str.isdigit, cell)) >= _CODE_DIGITS
    return is_code and set(map(_code_form, column)) == {_code_form(cell)}


def _code_form(cell: str) -> str:
    """Returns a pattern of where the cell has its digits.

    The codes of one column, such as A-100 and B-200, have the same form.
    """
    return "".join("9" if char.isdigit() else "a" for char in cell.strip())


def _has_records(above: list[list[str]], header: list[str]) -> bool:
    """Returns whether the rows above a header are too many, or too much like a table, to be its title."""
    rows = [row for row in above if not (_is_comment(row) or _is_label(row) or shapes.is_rule(row))]
    for row, following in pairwise(rows):
        width = len(filled(row))
        both_wide = width > 1 and len(filled(following)) > 1 and not shapes.is_sentence(row)
        if both_wide and (width > 2 or is_value(following[0]) or count_matches(row, header) > 1):
            return True
    for top, one, other in zip(*(list(map(shape_of, rows[skip:])) for skip in range(3)), strict=False):
        if one == other != [shapes.TEXT] and top in (one, [shapes.TEXT] * len(one)):
            return True
    return len(rows) > _MOST_TITLE_ROWS


def _below(table: list[list[str]], index: int) -> list[list[str]]:
    return [row for row in table[index + 1 : index + 1 + _COMPARED] if not shapes.is_rule(row)]


def _may_be_title(row: list[str]) -> bool:
    return _is_comment(row) or _is_label(row) or shapes.is_sentence(row) or shape_of(row) == [shapes.TEXT, "date"]


def _is_comment(row: list[str]) -> bool:
    return row[0].startswith("# ")


def _is_label(row: list[str]) -> bool:
    """Returns whether the row is a label and its value, such as `Exported:,2024-01-31`."""
    return [cell.endswith(":") for cell in filled(row)] == [True, False]


def no_header_on(line: int) -> Unreadable:
    return Unreadable(
        f"line {line}: the feed sets header_line={line}, but there is no text there. Correct the setting."
    )


def title_note(first_line: int, header_line: int) -> str:
    lines = f"line {first_line}" if first_line == header_line - 1 else f"lines {first_line} to {header_line - 1}"
    return f"Took line {header_line} as the header, and left out the title on {lines}."


def name_columns(cells: Sequence[str]) -> tuple[str, ...]:
    """Returns a different name for every column. A made-up name never takes one that the file has elsewhere."""
    names = [cell.strip() for cell in cells]
    taken = set(names)
    seen: set[str] = set()
    suffixes: dict[str, count[int]] = {}
    for index, given in enumerate(names):
        if given and given not in seen:
            seen.add(given)
            continue
        name = base = given or f"column_{index + 1}"
        while name in taken:
            name = f"{base}_{next(suffixes.setdefault(base, count(2)))}"
        taken.add(name)
        names[index] = name
    return tuple(names)


def header_notes(header: Sequence[str], columns: Sequence[str]) -> list[str]:
    """Returns a note for each column that is renamed because its name is repeated."""
    return [
        f"The column name {cell.strip()!r} is repeated; column {place} is loaded as {name!r}."
        for place, (cell, name) in enumerate(zip(header, columns, strict=True), 1)
        if cell.strip() not in ("", name)
    ]
