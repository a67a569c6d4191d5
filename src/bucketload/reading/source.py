"""What every format looks like once it is opened."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, TypeAlias

EMPTY = "the file is empty. Check the export that made it, and upload it again."
NO_ROWS = "the file has no header and no records. Check the export that made it, and upload it again."
ESCAPE_ADVICE = 'If the file escapes with backslashes, set escape="\\\\" on the feed'


class Unreadable(Exception):
    """The file as a whole cannot be loaded. The message gives the line, the cause and the way out."""


class BadRecord(Exception):
    """One record cannot be loaded. The message is the reason on the reject list."""


@dataclass(frozen=True)
class ReadOptions:
    """What a feed says about its files, checked by the feed. `None` leaves it to the file's name and contents."""

    format: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    columns: tuple[str, ...] | None = None
    header_line: int | None = None
    # None for a file whose cells are never quoted.
    quote: str | None = '"'
    escape: str | None = None
    # A regular expression for rows that are not records.
    skip_rows: str | None = None
    # The path to a JSON file's list of records.
    records: str | None = None
    compression: str | None = None
    # Whether a row may have fewer cells than the header, or a regular expression for the rows that may.
    short_rows: bool | str = False
    # Whether a program wrote the file, so that no row is a line of units, a total or a footnote.
    only_records: bool = False
    # The name of an Excel sheet.
    sheet: str | None = None
    # A regular expression for the last row. Its one group is the number of records before it.
    trailer: str | None = None
    # Names that the feed looks for. They tell the header from a title above it.
    expected: tuple[str, ...] = ()


@dataclass(frozen=True)
class Layout:
    """What it takes to turn a file's rows into records. It is stored with the job."""

    format: str
    # None where each record names its own fields.
    columns: tuple[str, ...] | None = None
    delimiter: str | None = None


@dataclass(frozen=True)
class Broken:
    """A row that the reader already knows to be no record, with what was there."""

    reason: str
    content: list[str] | str
    # It is plainly not data, such as a row of dashes, and so is skipped. Otherwise it is rejected.
    skipped: bool = False


# Cells in the order of `Layout.columns`, or the text of one JSON value, not parsed yet.
Payload: TypeAlias = list[Any] | str | Broken
# The line on which a record starts, counted from 1, and its payload.
Row: TypeAlias = tuple[int, Payload]


@dataclass(frozen=True)
class Source:
    """An open file. `rows` can raise `Unreadable`, and `notes` is complete once `rows` has ended."""

    layout: Layout
    rows: Iterator[Row]
    notes: list[str] = field(default_factory=list)


def cell_count_reason(cells: int, columns: int) -> str:
    return (
        f"the row has {cells} cell{'' if cells == 1 else 's'}, "
        f"but the file has {columns} column{'' if columns == 1 else 's'}"
    )
