"""Learns how many write units a file takes from a sample of its rows, without running its handler."""

import io
import random
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from bucketload.feeds import Feed, FeedError
from bucketload.reading import Layout
from bucketload.records.destination import Destination
from bucketload.records.preparer import Preparer
from bucketload.table.items.changes import Change
from bucketload.table.items.table_shape import TableShape

MOST_ROWS, MOST_BYTES = 4000, 32 << 20
# This many records are tried, to learn whether the key is in the file or comes from the handler.
KEY_TRIAL = 100


@dataclass
class RecordWeight:
    """The write units that some records take, in a table and in its indexes."""

    table: TableShape | None
    # This is true if the feed's handler has not been run. It may add any index's key, so every index is counted.
    blind: bool
    records: int
    indexes: set[str] = field(default_factory=set)
    items: int = 0
    deletes: int = 0
    groups: float = 0
    _own: float = 0
    _in_indexes: float = 0

    def add(self, items: Sequence[Change]) -> None:
        self._own += sum([item.units for item in items])
        self.items += len(items)
        self.deletes += len([item for item in items if item.kind.removes])
        for group in [item.group for item in items if item.group]:
            # Each change counts as a share of its group, since a group may come in several batches.
            self.groups += 1 / max(len(group.members) + len(group.deleted), 1)
        for index in self.table.indexes if self.table else ():
            keys = set(index.keys)
            if units := [item.units for item in items if self.blind or keys <= item.attributes.keys()]:
                self.indexes.add(index.name)
                self._in_indexes += sum(units) if index.projects_all else len(units)

    @property
    def own(self) -> float:
        """The write units of the average record in the table alone."""
        return self._own / max(self.records, 1)

    @property
    def billed(self) -> float:
        """The write units of the average record in the table and its indexes together."""
        return (self._own + self._in_indexes) / max(self.records, 1)


class Sample:
    """A random sample of a file's staged rows, which every row has the same chance of being in."""

    def __init__(self) -> None:
        self._chance = 1.0
        self._random = random.Random(0)
        self._rows: list[bytes] = []

    def offer(self, lines: bytearray, count: int) -> None:
        if wanted := int(count * self._chance + self._random.random()):
            # `readlines` finds the line ends several times faster than `splitlines`.
            chosen = self._random.sample(io.BytesIO(lines).readlines(), wanted)
            self._rows += [row.rstrip(b"\n") for row in chosen]
        while len(self._rows) > MOST_ROWS or sum(map(len, self._rows)) > MOST_BYTES:
            self._chance /= 2
            self._rows = self._random.sample(self._rows, len(self._rows) // 2)

    def weigh(self, destination: Destination, feed: Feed, layout: Layout) -> RecordWeight:
        preparer = Preparer(*self.without_handler(destination, feed, layout), layout)
        weight = RecordWeight(destination.table, blind=feed.handler is not None, records=len(self._rows))
        for row in self._rows:
            weight.add(_changes(preparer, row))
        return weight

    def without_handler(self, destination: Destination, feed: Feed, layout: Layout) -> tuple[Destination, Feed]:
        """Returns the destination and the feed for a trial without the handler.

        If it is the handler that gives records their key, both are returned without a key too.
        """
        if feed.handler is None:
            return destination, feed
        need_a_key: dict[str, Any] = dict.fromkeys(["key", "table", "mode", "fields", "dated", "order_by"])
        plain = replace(feed, handler=None, batch=None, snapshot=False, deletes=False, **need_a_key)
        unkeyed = destination.without_key(), plain
        try:
            keyed = destination, replace(feed, handler=None, batch=None)
        except FeedError:
            return unkeyed
        with_key, without_key = Preparer(*keyed, layout), Preparer(*unkeyed, layout)
        rows = self._rows[:KEY_TRIAL]
        if any(_changes(with_key, row) for row in rows):
            return keyed
        return unkeyed if any(_changes(without_key, row) for row in rows) else keyed


def _changes(preparer: Preparer, row: bytes) -> list[Change]:
    prepared = preparer.prepare(0, row)
    if isinstance(prepared, BaseException):
        # A validator that raises is for the load to report. Its record is taken to be small.
        return [Change({}, 1, (), None)]
    return prepared if isinstance(prepared, list) else []
