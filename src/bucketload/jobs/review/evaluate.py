"""Runs the model and the handler on a chunk, and stores its changes. Nothing is written to the table."""

import secrets
from collections.abc import Sequence

from bucketload.cost.usage import Usage
from bucketload.feeds import Feed
from bucketload.jobs.worker.sending import records_of, send_in_batches, sit_out_pause
from bucketload.jobs.worker.serving import Assignment
from bucketload.ledger.checkpoint import Checkpoint, StoredObject
from bucketload.records.batches import SMALL_BATCH_UNITS, BatchResults, Ended
from bucketload.records.chunks import ChunkRef
from bucketload.records.progress import Progress
from bucketload.records.record_ids import RecordIds
from bucketload.review.rules import comparison_for
from bucketload.review.stored_changes import Grouped, lines_of
from bucketload.table.items.changes import Change
from bucketload.table.items.keys import KeyFormat
from bucketload.table.items.outcomes import Outcome

# An object is rewritten by each commit until it has this size, so that a chunk has few of them.
OBJECT_BYTES = 48 << 20
COMMIT_SECONDS = 20


def evaluate(assignment: Assignment, chunk: ChunkRef) -> Ended:
    if paused := sit_out_pause(assignment):
        return paused
    records = records_of(assignment, chunk)
    assignment.checkpointer.buffer = sink = _ObjectSink(assignment, records.feed, records.preparer.ids)
    return send_in_batches(assignment, records, sink)


def changes_folder(job: str) -> str:
    return f"staged/{job}/changes/"


def store_grouped(assignment: Assignment, grouped: Grouped) -> StoredObject:
    return store_changes(assignment, grouped.content(), grouped.changes)


def store_changes(assignment: Assignment, content: bytes, changes: int) -> StoredObject:
    name = secrets.token_hex(6)
    assignment.services.store.put(changes_folder(assignment.job.id) + name, content)
    assignment.checkpointer.use(Usage(puts=1))
    return StoredObject(name=name, changes=changes, size=len(content))


class _ObjectSink:
    """The sink that collects a chunk's changes, and stores them in the work bucket with each commit."""

    batch_units = SMALL_BATCH_UNITS

    def __init__(self, assignment: Assignment, feed: Feed, ids: RecordIds | None) -> None:
        self._assignment, self._ids = assignment, ids
        self._keys, self._comparison = KeyFormat.of(assignment.job.table), comparison_for(feed, assignment.job.table)
        self.start_over()

    def start_over(self) -> None:
        self._grouped = Grouped()
        # The object that holds what `_grouped` had at the last commit.
        self._stored: StoredObject | None = None

    def write(self, changes: Sequence[Change]) -> BatchResults:
        self._grouped.add(lines_of(changes, self._keys, self._comparison))
        return BatchResults([Outcome.STORED] * len(changes))

    def is_due(self, seconds: float) -> bool:
        return seconds >= COMMIT_SECONDS or self._grouped.size >= OBJECT_BYTES

    def store(self, checkpoint: Checkpoint, progress: Progress) -> Checkpoint:
        if self._ids:
            self._grouped.add_reject_ids(one for reject in progress.new_rejects for one in self._ids.of_reject(reject))
        if not progress.new_rejects and self._grouped.changes == (self._stored.changes if self._stored else 0):
            return checkpoint
        earlier = [output for output in checkpoint.outputs if output != self._stored]
        self._stored = output = store_grouped(self._assignment, self._grouped)
        if self._grouped.size >= OBJECT_BYTES:
            self.start_over()
        return checkpoint.but(outputs=(*earlier, output))
