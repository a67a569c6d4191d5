"""A table in memory, which takes all the changes of one file at once."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any

from bucketload.feeds import Feed
from bucketload.feeds.merging import OwnedFields
from bucketload.records.progress import Counts, Progress, SavedProgress
from bucketload.table.items.attributes import Attributes, decode_fields, encode_fields
from bucketload.table.items.changes import Change, OwnTable
from bucketload.table.items.comparison import Comparison
from bucketload.table.items.keys import KeyFormat
from bucketload.table.items.outcomes import Outcome
from bucketload.table.items.reserved_names import reserved
from bucketload.table.items.table_shape import TableShape

_Key = tuple[str, ...]


class MemoryTable:
    def __init__(self, feed: Feed, shape: TableShape | None, items: Iterable[Mapping[str, Any]]) -> None:
        """`items` count as the feed's own, and as older than any record."""
        self._feed, self._keys = feed, KeyFormat.of(shape)
        self._owned = OwnedFields(feed).fields if feed.merges else None
        self._comparison = Comparison({*dict(self._keys.attributes), *feed.volatile}, self._owned)
        own = OwnTable("given", feed.label, feed.key_names)
        given = [encode_fields(item)[0] if shape else own.with_key(item, n, 0)[0] for n, item in enumerate(items)]
        self._before = {self._key(item): item for item in given}
        self._items = dict(self._before)
        self._written: set[_Key] = set()
        self._further_deleted = 0
        # For each key, the stamp of the file's latest delete.
        self._tombstones: dict[_Key, str] = {}

    def items(self) -> list[dict[str, Any]]:
        return [_fields(item) for item in self._items.values()]

    def apply(self, changes: Sequence[Change], keeps: Callable[[dict[str, Any]], bool]) -> Counts:
        """The winning row is applied last. `keeps` says whether an item stays that a snapshot lacks."""
        in_order = sorted(changes, key=lambda change: (change.stamp or "", change.ordinal))
        records = [list(record) for _, record in groupby(in_order, lambda change: change.ordinal)]
        self._tombstones = {self._key(one.attributes): one.stamp or "" for one in in_order if one.kind.removes}
        outcomes = [self._apply_record(record) for record in records]
        if self._feed.snapshot:
            for key in self._before.keys() - {self._key(change.attributes) for change in changes}:
                if not keeps(_fields(self._before[key])):
                    self._remove_further(key)
        same = set(filter(self._is_as_before, self._written)) if self._feed.snapshot else set()
        progress, unchanged = Progress(SavedProgress(size=len(records))), 0
        for position, (record, results) in enumerate(zip(records, outcomes, strict=True)):
            differing = [
                result
                for change, result in zip(record, results, strict=True)
                if result is not Outcome.STORED or self._key(change.attributes) not in same
            ]
            if differing:
                progress.stored(position, differing)
            else:
                unchanged += 1
        self._items |= {key: self._before[key] for key in same}
        return progress.saved().counts + Counts(unchanged=unchanged, deleted=self._further_deleted)

    def _apply_record(self, changes: Sequence[Change]) -> list[Outcome]:
        listed = {self._key(change.attributes) for change in changes}
        for partition in {self._key(change.attributes)[0] for change in changes if change.group}:
            for key in [key for key in self._items if key[0] == partition and key not in listed]:
                self._remove_further(key)
        return [self._apply(change) for change in changes]

    def _apply(self, change: Change) -> Outcome:
        key = self._key(change.attributes)
        if change.kind.removes:
            self._written.discard(key)
            return Outcome.DELETED if self._remove(key) else Outcome.NO_ITEM
        if self._tombstones.get(key, "") > (change.stamp or ""):
            return Outcome.LOST_TO_LATER_ROW
        if self._feed.mode == "update" and key not in self._items:
            return Outcome.NOT_CREATED
        self._items[key] = self._not_owned(key) | change.attributes
        outcome = Outcome.REPLACED if key in self._written else Outcome.STORED
        self._written.add(key)
        return outcome

    def _remove(self, key: _Key) -> bool:
        """A merge removes only its own fields. Returns whether there was an item."""
        if key not in self._items:
            return False
        if self._owned is None:
            del self._items[key]
        else:
            self._items[key] = self._keys.of_texts(key) | self._not_owned(key)
        return True

    def _remove_further(self, key: _Key) -> None:
        self._written.discard(key)
        self._further_deleted += self._remove(key)

    def _not_owned(self, key: _Key) -> Attributes:
        if self._owned is None:
            return {}
        return {name: value for name, value in self._items.get(key, {}).items() if name not in self._owned}

    def _is_as_before(self, key: _Key) -> bool:
        return key in self._before and not self._comparison.differing(self._before[key], self._items[key])

    def _key(self, item: Attributes) -> _Key:
        return tuple(self._keys.texts(item))


def _fields(item: Attributes) -> dict[str, Any]:
    return decode_fields({name: value for name, value in item.items() if not reserved([name])})
