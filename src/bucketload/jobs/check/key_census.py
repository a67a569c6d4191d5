"""Counts the keys of a dry run exactly, in memory that stays flat for any file.

Most keys are like no other, and that is cheap to prove: each key is hashed to a slot, and one that has its slot to
itself is neither repeated nor similar. Only the others are counted, by SQLite and on disk. In the same way, a partition
key can only be hot if the write units in its slot would be.
"""

import math
import sqlite3
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import compress
from typing import Any, NamedTuple
from unicodedata import normalize

from bucketload.jobs.check.spool import Spool
from bucketload.records.progress import Counts
from bucketload.table.items.changes import Change
from bucketload.table.pacing.capacity import PARTITION_WRITES, partition_seconds

SHOWN = 5
# A slot takes one byte. With this many, 3% of the keys share theirs by chance.
SLOTS_A_RECORD, FEWEST_SLOTS, MOST_SLOTS = 32, 1 << 16, 1 << 25
PARTITION_SLOTS = 1 << 16
_FREE, _TAKEN, _SHARED = range(3)


class RepeatedKey(NamedTuple):
    """A key that several rows of the file have."""

    key: str
    rows: int
    first_line: int
    last_line: int


class HotKey(NamedTuple):
    """A partition key with more writes than one partition takes in a second."""

    key: str
    write_units: int
    # Its writes take at least this long, whatever the table's capacity.
    seconds: int


@dataclass(frozen=True)
class KeyFindings:
    """What the census has found out about a file's keys."""

    repeated: Sequence[RepeatedKey] = ()
    # The keys of each pair differ only in spaces, case or Unicode form.
    similar: Sequence[tuple[str, str]] = ()
    hot: Sequence[HotKey] = ()
    # Adding this corrects counts that have taken every key as new.
    correction: Counts = field(default_factory=Counts)


class _Batch(NamedTuple):
    """The keys of some changes, as they are kept on disk. Each list has one entry for each change."""

    slots: list[int]
    partitions: list[Any]
    sorts: list[Any]
    units: list[float]
    lines: list[int]
    ordinals: list[int]
    removes: list[bool]


class KeyCensus:
    """Collects the keys of all changes in a file, to find the repeated, the similar and the hot ones."""

    def __init__(self, records: int) -> None:
        self._slots = bytearray(min(max(records * SLOTS_A_RECORD, FEWEST_SLOTS), MOST_SLOTS))
        self._units: list[float] = [0] * PARTITION_SLOTS
        self._batches = Spool[_Batch]()

    def close(self) -> None:
        self._batches.close()

    def add(self, items: Sequence[Change]) -> None:
        """Takes in some changes. All changes of one record have to come in one call."""
        states, slot_units, size = self._slots, self._units, len(self._slots)
        partitions = [item.key[0] for item in items]
        sorts = [item.key[1] if len(item.key) > 1 else "" for item in items]
        units = [item.units for item in items]
        slots = [hash(key) % size for key in map(_loosely, partitions, sorts)]
        for slot, partition, own_units in zip(slots, partitions, units, strict=True):
            states[slot] = _TAKEN if states[slot] == _FREE else _SHARED
            slot_units[hash(partition) % PARTITION_SLOTS] += own_units
        lines, ordinals = [item.line for item in items], [item.ordinal for item in items]
        removes = [item.kind.removes for item in items]
        self._batches.add(_Batch(slots, partitions, sorts, units, lines, ordinals, removes))

    def findings(self, with_sort_key: bool) -> KeyFindings:
        # With no name, SQLite makes a temporary file and removes it.
        with closing(sqlite3.connect("")) as database:
            database.execute("CREATE TABLE changes (partition, sort, line, ordinal, removes, in_record)")
            database.executemany("INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?)", self._in_shared_slots())
            database.execute(
                "CREATE TABLE keys AS SELECT partition, sort, count(*) AS rows, min(line) AS first, max(line) AS last, "
                "min(rowid) AS first_change FROM changes GROUP BY partition, sort"
            )
            database.execute("CREATE TABLE partitions (partition, units)")
            database.executemany("INSERT INTO partitions VALUES (?, ?)", self._in_hot_slots())
            return KeyFindings(
                _repeated(database, with_sort_key),
                _similar(database, with_sort_key),
                _hot(database),
                _correction(database),
            )

    def _in_shared_slots(self) -> Iterator[tuple[Any, ...]]:
        states = self._slots
        for slots, partitions, sorts, _, lines, ordinals, removes in self._batches:
            in_record = Counter(ordinals)
            for at in [at for at, slot in enumerate(slots) if states[slot] == _SHARED]:
                yield partitions[at], sorts[at], lines[at], ordinals[at], int(removes[at]), in_record[ordinals[at]]

    def _in_hot_slots(self) -> Iterator[tuple[Any, float]]:
        """Yields each partition key that may be hot with its write units, once for each batch that has it."""
        if max(self._units) <= PARTITION_WRITES:
            return
        for batch in self._batches:
            may_be_hot = [self._units[hash(key) % PARTITION_SLOTS] > PARTITION_WRITES for key in batch.partitions]
            totals: dict[Any, float] = {}
            for key, units in compress(zip(batch.partitions, batch.units, strict=True), may_be_hot):
                totals[key] = totals.get(key, 0) + units
            yield from totals.items()


def _repeated(database: sqlite3.Connection, with_sort_key: bool) -> list[RepeatedKey]:
    found = database.execute(
        "SELECT partition, sort, rows, first, last FROM keys WHERE rows > 1 "
        "ORDER BY rows DESC, first, partition, sort LIMIT ?",
        [SHOWN],
    )
    return [RepeatedKey(f"{key} / {sort}" if with_sort_key else str(key), *rest) for key, sort, *rest in found]


def _similar(database: sqlite3.Connection, with_sort_key: bool) -> list[tuple[str, str]]:
    database.create_function("loosely", 2, _loosely, deterministic=True)
    found = database.execute(
        "SELECT min(shown), max(shown) FROM "
        "(SELECT *, partition || CASE WHEN ? THEN ' / ' || sort ELSE '' END AS shown FROM keys "
        "WHERE typeof(partition) != 'blob' AND typeof(sort) != 'blob') "
        "GROUP BY loosely(partition, sort) HAVING count(*) > 1 ORDER BY min(first) LIMIT ?",
        [with_sort_key, SHOWN],
    )
    return list(found)


def _hot(database: sqlite3.Connection) -> list[HotKey]:
    found = database.execute(
        "SELECT partition, sum(units) AS total FROM partitions GROUP BY partition HAVING total > ? "
        "ORDER BY total DESC, partition LIMIT ?",
        # A key with less than a second's worth is over before it can be hot.
        [PARTITION_WRITES, SHOWN],
    )
    return [HotKey(str(key), units, math.ceil(partition_seconds(units))) for key, units in found]


def _correction(database: sqlite3.Connection) -> Counts:
    """Returns what to add to the counts because of repeated keys.

    A change that replaces an earlier one adds no item, and a record that has only such changes is superseded.
    """
    items, records = database.execute(
        "SELECT coalesce(sum(replacing), 0), coalesce(sum(replacing = in_record), 0) FROM "
        "(SELECT count(*) AS replacing, in_record FROM changes "
        "WHERE NOT removes AND rowid NOT IN (SELECT first_change FROM keys) GROUP BY ordinal, in_record)"
    ).fetchone()
    return Counts(items=-items, written=-records, superseded=records)


def _loosely(partition: object, sort: object) -> str:
    return "".join(normalize("NFKC", f"{partition}\0{sort}").casefold().split())
