"""Defines what a workbook of any format gives to the code that finds its table."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

from bucketload.reading.source import Unreadable

MAX_MERGES = 200_000
NOT_CALCULATED = "a formula that is not calculated yet; open the file in Excel and save it"

# This is a row's line, its cells up to the last value with "" for a blank, and the reason to reject it or else "".
CellRow: TypeAlias = tuple[int, list[Any], str]
# This function is told the line and the text of each cell that holds an error, such as #DIV/0!.
OnError: TypeAlias = Callable[[int, str], None]


@dataclass(frozen=True)
class Sheet:
    """One sheet of a workbook. `part` says where the file holds its cells: an XML file's name, or a position."""

    name: str
    part: str
    visible: bool


@dataclass(frozen=True)
class MergedRange:
    """A range of merged cells in a sheet. Columns count from 0, as in a list of cells, and rows from 1, as lines do."""

    left: int
    top: int
    right: int
    bottom: int
    name: str


class Workbook(Protocol):
    """An open workbook, whose sheets can be read more than once."""

    sheets: list[Sheet]

    def has_data(self, sheet: Sheet) -> bool: ...

    def merges(self, sheet: Sheet) -> list[MergedRange]: ...

    def cells(self, sheet: Sheet, on_error: OnError) -> Iterator[CellRow]: ...


def too_much_in(sheet: Sheet, limit: str) -> Unreadable:
    return Unreadable(f"the sheet {sheet.name!r} has over {limit}. Split it, or save it as CSV.")
