"""Learns how many write units a file takes from a sample of its rows, without running its handler."""

import random
from collections.abc import Sequence
from dataclasses import replace

from bucketload.feeds import Feed, FeedError
from bucketload.jobs.models import Job
from bucketload.jobs.records import Preparer, Rejection
from bucketload.reading import Layout, Row, decode_row
from bucketload.table.items import Item
from bucketload.table.shape import TableShape

MOST_ROWS, MOST_BYTES = 4000, 32 << 20
# Records that are tried to learn whether the key is in the file, or comes from the handler.
KEY_TRIAL = 100


class Sample:
    """Every row has the same chance of being in it."""

    def __init__(self) -> None:
        self._chance = 1.0
        self._random = random.Random(0)
        self._rows: list[bytearray] = []

    def offer(self, lines: bytearray, count: int) -> None:
        if wanted := int(count * self._chance + self._random.random()):
            self._rows += self._random.sample(lines.splitlines(), wanted)
        while len(self._rows) > MOST_ROWS or sum(map(len, self._rows)) > MOST_BYTES:
            self._chance /= 2
            self._rows = self._random.sample(self._rows, len(self._rows) // 2)

    def units(self, job: Job, feed: Feed, layout: Layout) -> tuple[float, float]:
        """For the average record: the table's own write units, and all that are billed."""
        rows = [decode_row(bytes(row)) for row in self._rows]
        preparer = Preparer(*without_handler(job, feed, layout, rows), layout)
        own = billed = 0
        for row in rows:
            for item in _items(preparer, row):
                own += item.units
                billed += billed_units(item, job.table, blind=feed.handler is not None)
        return own / max(len(rows), 1), billed / max(len(rows), 1)


def billed_units(item: Item, table: TableShape | None, *, blind: bool) -> int:
    """`blind` says that a handler may yet add any index's key."""
    indexes = (
        index for index in (table.indexes if table else ()) if blind or set(index.keys) <= item.attributes.keys()
    )
    return item.units + sum(item.units if index.projects_all else 1 for index in indexes)


def without_handler(job: Job, feed: Feed, layout: Layout, rows: Sequence[Row]) -> tuple[Job, Feed]:
    """Both without the handler, and without a key if it is the handler that gives records one."""

    def accepts_any(job: Job, feed: Feed) -> bool:
        preparer = Preparer(job, feed, layout)
        return any(_items(preparer, row) for row in rows[:KEY_TRIAL])

    if feed.handler is None:
        return job, feed
    unkeyed = (
        job.but(place="", table=None, merges=False),
        replace(feed, handler=None, key=None, table=None, mode=None, fields=None),
    )
    try:
        keyed = job, replace(feed, handler=None)
    except FeedError:
        return unkeyed
    return unkeyed if not accepts_any(*keyed) and accepts_any(*unkeyed) else keyed


def _items(preparer: Preparer, row: Row) -> list[Item]:
    try:
        prepared = preparer.prepare(row, 0)
    except Exception:
        # A validator that raises is for the load to report. Its record is taken to be small.
        return [Item({}, 1, (), None)]
    return [] if isinstance(prepared, Rejection) else prepared
