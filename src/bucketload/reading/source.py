"""Defines what every format's reader takes and returns: options, a layout, rows and errors."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, BinaryIO, TypeAlias

from bucketload.unreadable import Unreadable as Unreadable

EMPTY = "the file is empty. Check the export that made it, and upload it again."
NO_ROWS = "the file has no header and no records. Check the export that made it, and upload it again."
ESCAPE_ADVICE = 'If the file escapes with backslashes, set escape="\\\\" on the feed'

# A feed's own reader gets a file's bytes, and yields its records.
Reader: TypeAlias = Callable[[BinaryIO], Iterable[Mapping[str, Any]]]
# This is the format of rows that such a reader has made. Jobs store this value in their layout, so it cannot change.
READER_FORMAT = "reader"


class ReaderFailed(Unreadable):
    """A feed's own reader is at fault. The message may quote any exception, so it is for an operator only."""


class BadRecord(Exception):
    """One record cannot be loaded. The message is the reason on the reject list."""


@dataclass(eq=False)
class ValueShape:
    """What a feed takes at one place in a record. It is for a format that does not itself mark lists, such as XML."""

    is_list: bool = False
    # This says whether the list may hold None.
    lists_blanks: bool = False
    # These describe the value or, in a list, each of its values.
    takes_text: bool = False
    takes_object: bool = False
    # These are the shapes of an object's members, keyed by folded name, and the shape of all its other members.
    members: dict[str, "ValueShape"] = field(default_factory=dict)
    other_members: "ValueShape | None" = None

    @property
    def is_plain(self) -> bool:
        return self.takes_text and not self.takes_object

    @property
    def is_object(self) -> bool:
        return self.takes_object and not self.takes_text


@dataclass(frozen=True)
class ReadOptions:
    """The settings of a feed that say how to read its files.

    The feed has already checked them. `None` leaves a setting to be found from the file's name and contents.
    """

    format: str | None = None
    # The text of a function has its address, which differs from one process to the next.
    reader: Reader | None = field(default=None, repr=False)
    encoding: str | None = None
    delimiter: str | None = None
    columns: tuple[str, ...] | None = None
    header_line: int | None = None
    # This is none for a file whose cells are never quoted.
    quote: str | None = '"'
    escape: str | None = None
    # Rows that match this regular expression are not records.
    skip_rows: str | None = None
    # This is the path to a JSON file's list of records, or to an XML file's records.
    records: str | None = None
    compression: str | None = None
    # This says whether a row may have fewer cells than the header, or is a regular expression for the rows that may.
    short_rows: bool | str = False
    # This is true if a program wrote the file, so that no row is a line of units, a total or a footnote.
    only_records: bool = False
    # This is the name of the Excel sheet to read.
    sheet: str | None = None
    # This is a shell pattern for the file to read from a zip archive.
    member: str | None = None
    # In a file of fixed width, these are each field's first and last character, counted from 1.
    positions: Mapping[str, tuple[int, int]] | None = field(default=None, hash=False)
    # This says whether those positions count "characters" or "bytes".
    position_unit: str | None = None
    # The last row must match this regular expression, whose one group is the number of records before that row.
    trailer: str | None = None
    # The feed looks for these names. They help to tell the header from a title above it.
    expected: tuple[str, ...] = ()
    # These are the columns that the file's scope gives, each with its value. A file need not have them.
    given: tuple[tuple[str, str], ...] = ()
    # These folders of the file's key name its scope, so they are no partitions.
    scope_folders: tuple[str, ...] = ()
    # This returns the shape of the feed's records. It is a function, since few formats need the answer.
    record_shape: Callable[[], ValueShape] | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class Layout:
    """A file's format, columns and separator, which turn its rows into records. It is stored with the job."""

    format: str
    # This is none where each record names its own fields.
    columns: tuple[str, ...] | None = None
    delimiter: str | None = None
    # This is true if a null in a record stands for a blank, as for an empty XML element. The record keeps the name for
    # the checks of names, and loses it before the model or the handler gets it.
    null_is_blank: bool = False

    @property
    def has_text_cells(self) -> bool:
        """Whether each row is cells of text, so that a CSV file can hold its rejects without losing a type."""
        return self.format in ("csv", "fixed")


@dataclass(frozen=True)
class Broken:
    """A row that the reader already knows is not a record, with the reason and the row's content."""

    reason: str
    content: list[str] | str
    # A row that is plainly not data, such as a row of dashes, is skipped. Any other broken row is rejected.
    skipped: bool = False


# A payload is a row's cells in the order of `Layout.columns`, the unparsed text of one JSON value, or a broken row.
Payload: TypeAlias = list[Any] | str | Broken
# A row is the line on which a record starts, counted from 1, and the record's payload.
Row: TypeAlias = tuple[int, Payload]
# A text row is a row of a CSV file or a sheet, with every cell as text.
TextRow: TypeAlias = tuple[int, list[str] | Broken]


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
