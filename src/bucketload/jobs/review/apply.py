"""Writes one shard's differences, through the same sender and the same sinks as a direct load."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from bucketload.cost.usage import Usage
from bucketload.jobs.review.rejected_rows import with_rows
from bucketload.jobs.worker.retry_sink import checked_if_retried
from bucketload.jobs.worker.sending import send_in_batches
from bucketload.jobs.worker.serving import Assignment
from bucketload.jobs.worker.sinks import sink_for
from bucketload.jobs.worker.stored_list import StoredList
from bucketload.ledger.review import differences
from bucketload.ledger.tasks import ApplyTask
from bucketload.reading.rejected import RejectedRecord
from bucketload.records.batches import BatchResults, Ended, Sink, UnitSource
from bucketload.review.memberships import memberships
from bucketload.review.stored_changes import IN_GROUP, StoredChange
from bucketload.table.items.changes import Change
from bucketload.table.items.keys import KeyFormat, key_of_texts, texts_of
from bucketload.table.items.outcomes import Outcome


def apply(assignment: Assignment, task: ApplyTask) -> Ended:
    services, job, checkpointer = assignment.services, assignment.job, assignment.checkpointer
    compared = services.ledger.checkpoint(job, task.number, "compare")
    assert compared
    # Deletes come last, so that an item whose key has changed is never missing.
    of_records, deletes = differences.writes(services.store, job.id, compared)
    checkpointer.checkpoint = checkpointer.checkpoint.but(writes=len(of_records))
    checkpointer.with_rows = partial(with_rows, assignment)
    unwritten = differences.unwritten(services.store, job.id, compared)
    changes = _StoredChanges(of_records + deletes, unwritten, KeyFormat.of(job.table))
    unstamped: set[tuple[Any, ...]] = set()
    with (
        sink_for(assignment, assignment.feed(), unstamped) as table,
        checked_if_retried(assignment, compared, table) as sink,
    ):
        checkpointer.buffer = watched = _WatchedSink(assignment, sink, unstamped)
        return send_in_batches(assignment, changes, watched)


class _WatchedSink(StoredList):
    """Lists the changes that have had no effect, so that an item's history leaves them out.

    Among them are the items that somebody else has deleted since Compare, which an undo must not bring back.
    It also lists the items that no load had written. If one was created since Compare, an undo must not delete it.
    """

    def __init__(self, assignment: Assignment, sink: Sink[Change], unstamped: set[tuple[Any, ...]]) -> None:
        super().__init__(assignment, differences.GONE)
        self._unstamped = unstamped
        self._sink, self._checkpointer, self._has_deleted = sink, assignment.checkpointer, False

    @property
    def batch_units(self) -> int:
        return self._sink.batch_units

    def write(self, changes: Sequence[Change]) -> BatchResults:
        written = self._sink.write(changes)
        self._has_deleted |= Outcome.DELETED in written.results
        for change, result in zip(changes, written.results, strict=True):
            if result is Outcome.NO_ITEM:
                self.add(key_of_texts(list(change.key)))
            elif result in (Outcome.LOST, Outcome.LOST_TO_LATER_ROW, Outcome.NOT_CREATED):
                self.add(differences.NO_EFFECT + key_of_texts(list(change.key)))
        while self._unstamped:
            self.add(differences.MET_UNSTAMPED + key_of_texts(list(self._unstamped.pop())))
        return written

    def start_over(self) -> None:
        super().start_over()
        # Another worker has the same task, and its commit has won. It may have listed the items that this worker
        # deleted as deleted by somebody else, so an undo must not trust that list.
        self._checkpointer.use(Usage(doubtful=int(self._has_deleted)))


class _StoredChanges(UnitSource[Change]):
    """The source whose positions are the changes that Compare has stored for the shard, one on each line."""

    def __init__(self, lines: Sequence[bytes], unwritten: Sequence[StoredChange], keys: KeyFormat) -> None:
        """The `unwritten` changes are not sent. They only complete the lists of their groups' items."""
        self._lines, self._groups = lines, memberships(lines, unwritten, keys)

    def at(self, position: int) -> list[Change]:
        stored = StoredChange.of(self._lines[position])
        if stored.flag.endswith(IN_GROUP):
            return [stored.change._replace(group=self._groups[texts_of(stored.key)[0]])]
        return [stored.change]

    def reject(self, position: int, reason: str) -> RejectedRecord:
        change = StoredChange.of(self._lines[position])
        return RejectedRecord(int(change.line), int(change.ordinal), reason, None)

    def line(self, position: int) -> int:
        return int(StoredChange.of(self._lines[position]).line)
