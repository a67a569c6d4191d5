"""A reject, from the worker that makes it to the command that shows it."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class RejectedRecord:
    line: int
    # The record's number within its file, counted from 0.
    ordinal: int
    reason: str
    # The record where one could be made, else the row's cells or text. None where those must not be kept.
    record: dict[str, Any] | list[Any] | str | None
    # The amendment that has loaded this record since.
    mended_by: str | None = None
    # In a folder, the key of the part that `line` is in.
    part: str | None = None
    # The fields that do not fit the model. Only the worker that has made the reject knows them: they are not stored.
    faulty_fields: frozenset[str] = field(default=frozenset(), compare=False, repr=False)
