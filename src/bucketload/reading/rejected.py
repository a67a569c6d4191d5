"""Defines a reject, in the one form that workers, the ledger and the commands all use."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class RejectedRecord:
    """A record that was not loaded, with its place in the file and the reason."""

    line: int
    # This is the record's number within its file, counted from 0.
    ordinal: int
    reason: str
    # This is the record if one could be made, or else the row's cells or text. It is None if those must not be kept.
    record: dict[str, Any] | list[Any] | str | None
    # This names the amendment that has since loaded this record, if one has.
    mended_by: str | None = None
    # In a folder, this is the key of the part that `line` is in.
    part: str | None = None
    # Whether the record was rejected when it was written. The reason can then quote the table, so no receipt has it.
    by_table: bool = field(default=False, compare=False, repr=False)
    # These fields do not fit the model. They are not stored, so only the worker that made the reject knows them.
    faulty_fields: frozenset[str] = field(default=frozenset(), compare=False, repr=False)
