"""Tracks how far a task has come. Positions number its records, or other units, in the order of processing."""

import hashlib
from collections.abc import Callable, Sequence

from bucketload.frozen import Frozen
from bucketload.reading.rejected import RejectedRecord
from bucketload.table.items.outcomes import Outcome
from bucketload.table.requests.request import Unit

FAULTS_KEPT = 3
_DELETES = (Outcome.DELETED, Outcome.NO_ITEM)
_SKIPS = {Outcome.NOT_CREATED, Outcome.SPARED, Outcome.ERASED}
_NEW = (Outcome.STORED, Outcome.REPLAYED)
# After either of these, a row may have replaced another without anybody seeing it.
_UNSURE = (Outcome.REPLAYED, Outcome.LOST)


class KeysDiffer(Exception):
    """Raised for a partly written record whose handler has now given other keys."""

    def __str__(self) -> str:
        return (
            "the record has more items than one invocation can write, and its handler gave other keys for them the "
            "second time. Make the keys repeatable, and retry"
        )


class Counts(Frozen):
    """The number of records with each outcome, and the numbers of items that were stored and deleted."""

    written: int = 0
    unchanged: int = 0
    superseded: int = 0
    skipped: int = 0
    rejected: int = 0
    items: int = 0
    deleted: int = 0

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(**{name: value + getattr(other, name) for name, value in self})

    @property
    def records(self) -> int:
        return self.written + self.unchanged + self.superseded + self.skipped + self.rejected


class Fault(Frozen):
    """The error for which a record was left to a later attempt."""

    position: int
    line: int
    error: str


class PartlyWritten(Frozen):
    """A record with more items than there was time for."""

    position: int
    # How many of its first items are written, how many of those were new, and a digest of their keys.
    items: int
    new: int
    keys: str
    # A retry may come with a handler that gives other keys.
    may_start_again: bool = False


class SavedProgress(Frozen):
    """A task's progress as a checkpoint stores it."""

    size: int
    # Every position below it is counted, unless it is deferred.
    offset: int = 0
    deferred: tuple[int, ...] = ()
    partly_written: tuple[PartlyWritten, ...] = ()
    counts: Counts = Counts()
    # Whether the split between written and superseded may be off.
    inexact: bool = False
    # How many changes and rejects were left out, because their items were erased.
    erased: int = 0
    # Only the latest few faults are kept, each with a different error.
    faults: tuple[Fault, ...] = ()

    @property
    def unprocessed(self) -> int:
        return self.size - self.offset + len(self.deferred)

    @property
    def left(self) -> list[int]:
        """The positions that are not counted yet, in the order in which to try them."""
        failing = {fault.position for fault in self.faults}
        begun = [record.position for record in self.partly_written if record.position not in failing]
        return list(dict.fromkeys([*begun, *range(self.offset, self.size), *self.deferred]))

    def is_ahead_of(self, earlier: "SavedProgress") -> bool:
        def items(progress: SavedProgress) -> int:
            return sum(record.items for record in progress.partly_written)

        return (self.size - self.unprocessed, items(self)) > (earlier.size - earlier.unprocessed, items(earlier))


class Progress:
    """A task's progress while a worker is on it. It is told what becomes of each position, in any order."""

    def __init__(self, saved: SavedProgress) -> None:
        self._size, self._offset, self._inexact = saved.size, saved.offset, saved.inexact
        # The positions are kept in order, so that a record that fails again goes to the back.
        self._deferred = dict.fromkeys(saved.deferred)
        self._partly_written = {record.position: record for record in saved.partly_written}
        self._counts, self._erased = saved.counts.model_dump(), saved.erased
        self._faults = {fault.position: fault for fault in saved.faults}
        # Whoever saves the progress stores these, and empties the lists.
        self.new_rejects: list[RejectedRecord] = []
        self.new_faults: list[Fault] = []

    def saved(self) -> SavedProgress:
        return SavedProgress(
            size=self._size,
            offset=self._offset,
            deferred=tuple(self._deferred),
            partly_written=tuple(self._partly_written.values()),
            counts=Counts(**self._counts),
            inexact=self._inexact,
            erased=self._erased,
            faults=tuple(self._faults.values()),
        )

    def items_written(self, position: int, items: Sequence[Unit]) -> int:
        """Returns how many of a record's first items an earlier attempt has written. Raises `KeysDiffer`."""
        earlier = self._partly_written.get(position)
        if earlier and earlier.keys != _digest(items[: earlier.items]):
            if not earlier.may_start_again:
                raise KeysDiffer
            del self._partly_written[position]
            return 0
        return earlier.items if earlier else 0

    def has_written_part(self, position: int) -> bool:
        return position in self._partly_written

    def wrote_part(self, position: int, items: Sequence[Unit], outcomes: Sequence[Outcome]) -> None:
        """Notes that `items`, the record's first ones, are written. `outcomes` are those of the last of them."""
        new = self._new_items(position, outcomes)
        self._partly_written[position] = PartlyWritten(
            position=position, items=len(items), new=new, keys=_digest(items)
        )

    def stored(self, position: int, outcomes: Sequence[Outcome]) -> None:
        """Counts a record. One that replaces an earlier row of its file counts as superseded in that row's place."""
        new = self._new_items(position, outcomes)
        self._counts["items"] += new
        self._counts["deleted"] += outcomes.count(Outcome.DELETED)
        if new or any(outcome in _DELETES for outcome in outcomes):
            self._count(position, "written")
        else:
            self._count(position, "skipped" if set(outcomes) <= _SKIPS else "superseded")

    def stored_one(self, position: int) -> None:
        """Does what `stored` does, faster, for the usual record: one item that replaced none of its file's."""
        self._counts["items"] += 1
        if position == self._offset:
            self._offset += 1
            self._counts["written"] += 1
        else:
            self._count(position, "written")

    def skipped(self, position: int) -> None:
        self._count(position, "skipped")

    def rejected(self, position: int, reject: RejectedRecord) -> None:
        self.new_rejects.append(reject)
        self._count(position, "rejected")

    def skip_erased(self, is_erased: Callable[[RejectedRecord], bool]) -> None:
        """Drops the new rejects whose items were erased, and counts their records as skipped instead."""
        kept = [reject for reject in self.new_rejects if not is_erased(reject)]
        dropped, self.new_rejects = len(self.new_rejects) - len(kept), kept
        self._counts["rejected"] -= dropped
        self._counts["skipped"] += dropped
        self._erased += dropped

    def postponed(self, position: int) -> None:
        """Leaves a position for a later attempt, without a fault."""
        self._tried(position)
        self._deferred[position] = None

    def deferred(self, fault: Fault) -> None:
        self.postponed(fault.position)
        self.new_faults.append(fault)
        others = [other for other in self._faults.values() if other.error != fault.error][1 - FAULTS_KEPT :]
        self._faults = {one.position: one for one in [*others, fault]}

    def _new_items(self, position: int, outcomes: Sequence[Outcome]) -> int:
        self._inexact |= any(outcome in _UNSURE for outcome in outcomes)
        self._erased += outcomes.count(Outcome.ERASED)
        earlier = self._partly_written.get(position)
        return sum(outcome in _NEW for outcome in outcomes) + (earlier.new if earlier else 0)

    def _count(self, position: int, kind: str) -> None:
        self._tried(position)
        self._counts[kind] += 1
        if self._partly_written:
            self._partly_written.pop(position, None)

    def _tried(self, position: int) -> None:
        if position < self._offset:
            del self._deferred[position]
            self._faults.pop(position, None)
            return
        if position > self._offset:
            # The handler calls for the positions in between have not returned yet.
            self._deferred |= dict.fromkeys(range(self._offset, position))
        self._offset = position + 1


def _digest(items: Sequence[Unit]) -> str:
    return hashlib.sha256(repr([item.key for item in items]).encode()).hexdigest()[:12]
