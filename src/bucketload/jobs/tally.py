"""A chunk's books while a worker has it."""

from collections.abc import Sequence
from typing import Any

from bucketload.jobs.models import Checkpoint, Counts, Fault
from bucketload.table.requests import Outcome

FAULTS_KEPT = 3
_NEW = (Outcome.STORED, Outcome.REPLAYED)
# After either, a row may have replaced another without anybody seeing it.
_UNSURE = (Outcome.REPLAYED, Outcome.LOST)


class Tally:
    """Positions from the offset on must be entered in order."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._offset = checkpoint.offset
        # Ordered, so that a record that fails again goes to the back.
        self._deferred = dict.fromkeys(checkpoint.deferred)
        self._counts = checkpoint.counts.model_dump()
        self._inexact = checkpoint.inexact
        self._faults = {fault.position: fault for fault in checkpoint.faults}
        self.todo = [*range(checkpoint.offset, checkpoint.size), *checkpoint.deferred]
        self.new_rejects: list[dict[str, Any]] = []

    def stored(self, position: int, outcomes: Sequence[Outcome]) -> None:
        """A row that replaces an earlier one of its file counts as superseded in that one's stead."""
        new = 0
        for outcome in outcomes:
            new += outcome in _NEW
            self._inexact |= outcome in _UNSURE
        self._counts["items"] += new
        self._count(position, "written" if new else "superseded")

    def stored_one(self, position: int) -> None:
        """As `stored`, for what nearly every record comes to: one item that replaced none of its file's."""
        self._counts["items"] += 1
        self._count(position, "written")

    def skipped(self, position: int) -> None:
        self._count(position, "skipped")

    def rejected(self, position: int, reject: dict[str, Any]) -> None:
        self.new_rejects.append(reject)
        self._count(position, "rejected")

    def postponed(self, position: int) -> None:
        """There was no time to write it."""
        self._tried(position)
        self._deferred[position] = None

    def deferred(self, position: int, line: int, error: str) -> None:
        self.postponed(position)
        others = [fault for fault in self._faults.values() if fault.error != error][1 - FAULTS_KEPT :]
        self._faults = {fault.position: fault for fault in [*others, Fault(position=position, line=line, error=error)]}

    def after(self, previous: Checkpoint) -> Checkpoint:
        return previous.but(
            revision=previous.revision + 1,
            offset=self._offset,
            deferred=tuple(self._deferred),
            counts=Counts(**self._counts),
            inexact=self._inexact,
            faults=tuple(self._faults.values()),
        )

    def _count(self, position: int, kind: str) -> None:
        self._tried(position)
        self._counts[kind] += 1

    def _tried(self, position: int) -> None:
        if position == self._offset:
            self._offset += 1
        else:
            del self._deferred[position]
            self._faults.pop(position, None)
