"""What can become of a change."""

from enum import Enum, auto
from typing import TypeAlias


class Outcome(Enum):
    STORED = auto()
    # Stored, over an earlier row of the same file.
    REPLACED = auto()
    # Stored again: this very row was already there.
    REPLAYED = auto()
    LOST_TO_LATER_ROW = auto()
    # To a later upload, or after a try that may have gone through.
    LOST = auto()
    DELETED = auto()
    # There was no item to delete.
    NO_ITEM = auto()
    # There was none to update, and the feed creates none.
    NOT_CREATED = auto()
    # An undo found nothing that it may take back.
    SPARED = auto()
    # DynamoDB answered, but left this item of a batch for another time.
    UNPROCESSED = auto()


# An outcome, the error that kept a change out, or None if writing was halted before its time came.
Result: TypeAlias = Outcome | Exception | None
