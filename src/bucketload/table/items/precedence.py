"""Who wins: the one place that compares stamps, whether they are on items, tombstones, groups or whole loads."""

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cmp_to_key
from typing import ClassVar

from bucketload.table.items.attributes import Attributes
from bucketload.table.items.changes import stamp_in
from bucketload.table.items.ordering import WIDTH, place_of, scheme_of, upload_of
from bucketload.table.items.outcomes import Outcome


@dataclass(frozen=True)
class Precedence:
    """Says which of two writes to one table wins: that with the later stamp, unless its load has been undone.

    An empty text stands for no stamp, and is earlier than any. The static methods do not depend on the table.
    """

    # Says whether a stamp comes from a load that was undone. It may read the ledger, so it is asked last.
    is_undone: Callable[[str], bool] = lambda _: False

    def beats(self, rival: str, stamp: str) -> bool:
        return self.is_later(rival, stamp) and not self.is_undone(rival)

    def winner(self, rivals: Iterable[str], stamp: str = "") -> str:
        """Returns the latest of the rivals that beat `stamp`, or an empty text if none does."""
        latest = ""
        for rival in rivals:
            if self.beats(rival, stamp) and self.is_later(rival, latest):
                latest = rival
        return latest

    def winners_on(self, item: Attributes | None, names: Iterable[str], stamp: str) -> list[str]:
        """Returns those of the named attributes in which the item has a stamp that beats `stamp`."""
        return [name for name in names if self.beats(stamp_in(item, name), stamp)] if item else []

    def in_order(self, stamps: Iterable[str]) -> list[str]:
        """Returns the stamps from the earliest to the latest, without those of undone loads."""
        order = cmp_to_key(lambda one, other: 1 if self.is_later(str(one), str(other)) else -1)
        return sorted((stamp for stamp in stamps if not self.is_undone(stamp)), key=order)

    def stands_for(self, found: str, stamp: str) -> bool:
        """Returns whether the stamp that was found is `stamp` itself, or that of an undone load which replaced it."""
        return found == stamp or (self.is_later(found, stamp) and self.is_undone(found))

    @staticmethod
    def is_later(stamp: str, other: str) -> bool:
        """Compares two stamps whatever has become of their loads. Between schemes, upload order decides."""
        if scheme_of(stamp) == scheme_of(other):
            return stamp > other
        return stamp[-WIDTH:] > other[-WIDTH:]

    # This is `is_later` for stored stamps of one file, which share a scheme. It is built in, as it runs for each key.
    is_later_row: ClassVar[Callable[[bytes, bytes], bool]] = operator.gt

    @staticmethod
    def dynamodb_lets_replace(found: str, stamp: str) -> bool:
        """Returns whether a condition, which can compare stamps only as text, lets `stamp` replace the one found."""
        return scheme_of(found) == scheme_of(stamp) and found <= stamp

    @staticmethod
    def uploaded_before(stamp: str, other: str) -> bool:
        """Compares the files of two stamps by upload order alone. A file's place can stand in for its stamp."""
        return place_of(stamp) < place_of(other)

    @staticmethod
    def same_upload(one: str, other: str) -> bool:
        """Returns whether both stamps come from one job's rows. An amendment is an upload of its own."""
        return upload_of(one) == upload_of(other)

    @staticmethod
    def same_file(one: str, other: str) -> bool:
        """Returns whether both stamps come from one file or from its amendments."""
        return place_of(one) == place_of(other)

    @staticmethod
    def lost_to(stamp: str, winner: str) -> Outcome:
        """Returns the outcome of a change with `stamp` that the winner has kept out of the table."""
        return Outcome.LOST_TO_LATER_ROW if Precedence.same_upload(stamp, winner) else Outcome.LOST
