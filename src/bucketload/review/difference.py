"""How one item differs from what a file wants it to be."""

from collections.abc import Collection
from enum import StrEnum
from typing import NamedTuple

import orjson

from bucketload.review.stored_changes import StoredChange
from bucketload.table.items.attributes import Attributes
from bucketload.table.items.reserved_names import MERGE_NAMES


class DifferenceKind(StrEnum):
    """The reason why a reviewed load writes an item."""

    ADDED = "added"
    CHANGED = "changed"
    DELETED = "deleted"
    # The row is as in the last file, but the table differs, or the item would soon expire.
    REPAIRED = "repaired"
    # The item is no different, and is written only for its stamp: the feed is no snapshot, or takes the item over.
    # The difference of an erased item is of this kind too, with no item before it.
    SAME = "same"


class Difference(NamedTuple):
    """One change that a reviewed load has to write, together with the item that it found in the table."""

    how: DifferenceKind
    change: StoredChange
    before: Attributes | None

    @classmethod
    def of(cls, change: StoredChange, before_line: bytes) -> "Difference":
        how, _, before = before_line.partition(b"\t")
        return cls(DifferenceKind(how.decode()), change, orjson.loads(before))

    def before_line(self) -> bytes:
        return b"%b\t%b\n" % (self.how.encode(), orjson.dumps(self.before))

    def after(self, owned: Collection[str] | None, stamp_name: str) -> Attributes | None:
        """Returns the item as the change leaves it. `owned` has the fields of a merge, and is None for a replace."""
        if owned is None:
            return None if self.change.removes else self.change.attributes
        kept = {name: value for name, value in (self.before or {}).items() if name not in owned}
        merges = {stamp_name, *kept.get(MERGE_NAMES, {}).get("SS", ())}
        return kept | self.change.attributes | {MERGE_NAMES: {"SS": sorted(merges)}}
