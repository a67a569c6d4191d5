"""Describes the shape of a row: which of its cells are blank, text, numbers, dates and so on."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

BLANK, TEXT, NUMBER = "blank", "text", "number"
_KINDS = re.compile(
    r"(?P<date>\d{1,4}([-./])\d\d?\2\d{1,4}([ T][\d:.Z +-]+)?|\d{4}-\d\d|\d\d?:\d\d[\d:.]*)"
    r"|(?P<number>[-+(]?[$€£¥]? ?[.,]?\d[\d.,' -]*(e[-+]?\d+)? ?[%)$€£¥]?)"
    r"|(?P<boolean>true|false)"
    r"|(?P<address>[^@\s]+@[^@\s]+\.\w+|https?://\S+)"
    r"|(?P<uuid>[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})",
    re.IGNORECASE,
)
_LONGEST_VALUE = 200


def kind_of(cell: str) -> str:
    text = cell.strip()
    match = _KINDS.fullmatch(text[:_LONGEST_VALUE])
    return str(match.lastgroup) if match else TEXT if text else BLANK


def is_value(cell: str) -> bool:
    return kind_of(cell) not in (BLANK, TEXT)


def shape_of(row: Sequence[str]) -> list[str]:
    return [kind_of(cell) for cell in row[: used_width(row)]]


def column_of(rows: Iterable[Sequence[str]], index: int) -> list[str]:
    """Returns the column's cells that are not blank."""
    return filled(row[index] for row in rows if index < len(row))


def column_kind(rows: Iterable[Sequence[str]], index: int) -> str:
    """Returns the kind that more than half of the column's filled cells have, or TEXT if there is none."""
    kinds = Counter(map(kind_of, column_of(rows, index)))
    return next((kind for kind, times in kinds.items() if 2 * times > kinds.total()), TEXT)


def text_above_values(row: Sequence[str], others: Sequence[Sequence[str]]) -> list[str]:
    """Returns the row's cells of text in columns where the other rows have values.

    A header has such cells, and a record seldom does.
    """
    return [cell for at, cell in enumerate(row) if kind_of(cell) == TEXT and column_kind(others, at) != TEXT]


def is_sentence(row: Sequence[str]) -> bool:
    """Returns whether a separator in the row has a space after it, as a comma in a sentence does."""
    return any(cell.startswith(" ") and cell.strip() for cell in row[1:])


def is_rule(row: Iterable[str]) -> bool:
    """Returns whether the row is a line drawn with dashes or the like."""
    text = " ".join(row)
    return not text.strip("-=_+| ") and any(mark in text for mark in ("--", "==", "__"))


def filled(row: Iterable[str]) -> list[str]:
    return [text for cell in row if (text := cell.strip())]


def is_blank(row: Iterable[str]) -> bool:
    return not "".join(row).strip()


def used_width(row: Sequence[str]) -> int:
    """Returns the number of cells, without the blank ones at the end."""
    return next((index for index in range(len(row), 0, -1) if row[index - 1].strip()), 0)
