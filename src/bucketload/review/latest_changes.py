"""Picks the change that counts for each key, where a file has several."""

from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

from bucketload.review.stored_changes import ADOPTED, IN_GROUP, StoredChange
from bucketload.table.items.keys import texts_of
from bucketload.table.items.precedence import Precedence


class LatestChanges(NamedTuple):
    """A file's changes, without those that a later row of the same file replaces."""

    by_key: dict[bytes, StoredChange]
    # The changes of the file's last group under each partition key.
    groups: dict[str, list[StoredChange]]
    # The keys of the items that the feed had before it was a snapshot.
    adopted: list[bytes]
    # The number of changes that a later row replaces.
    repeated: int

    @classmethod
    def of(cls, changes: Iterable[StoredChange]) -> "LatestChanges":
        by_key: dict[bytes, StoredChange] = {}
        groups: dict[str, list[StoredChange]] = {}
        adopted, repeated, is_later = [], 0, Precedence.is_later_row
        for change in changes:
            if change.kind == ADOPTED:
                adopted.append(change.key)
            elif change.flag.endswith(IN_GROUP):
                group = groups.setdefault(texts_of(change.key)[0], [])
                if not group or is_later(change.stamp, group[0].stamp):
                    repeated += len(group)
                    group[:] = [change]
                elif change.stamp == group[0].stamp:
                    group.append(change)
                else:
                    repeated += 1
            elif (first := by_key.setdefault(change.key, change)) is not change:
                repeated += 1
                if is_later(change.stamp, first.stamp):
                    by_key[change.key] = change
        for change in chain.from_iterable(groups.values()):
            if (other := by_key.get(change.key)) is None or is_later(change.stamp, other.stamp):
                by_key[change.key] = change
        return cls(by_key, groups, adopted, repeated)
