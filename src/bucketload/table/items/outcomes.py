"""Lists what can become of a change."""

from enum import Enum, auto
from typing import TypeAlias


class Outcome(Enum):
    """What has become of one change that was sent to the table."""

    STORED = auto()
    # The change was stored over an earlier row of the same file.
    REPLACED = auto()
    # The change was stored again: this very row was already there.
    REPLAYED = auto()
    LOST_TO_LATER_ROW = auto()
    # The change lost to a later upload, or it lost after an earlier try that may have gone through.
    LOST = auto()
    DELETED = auto()
    # There was no item to delete.
    NO_ITEM = auto()
    # There was no item to update, and the feed creates none.
    NOT_CREATED = auto()
    # An undo found nothing that it may take back.
    SPARED = auto()
    # The change was left out or taken back, because its item was erased.
    ERASED = auto()
    # DynamoDB answered, but left this item of a batch for another time.
    UNPROCESSED = auto()


# A result is an outcome, or the error that kept a change out. It is None if writing stopped before the change was sent.
Result: TypeAlias = Outcome | Exception | None
