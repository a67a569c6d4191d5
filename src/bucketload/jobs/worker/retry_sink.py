"""Keeps a retry of Apply from destroying values that the review has not seen.

A retry applies differences that can be days old. A value that has been written since was never judged, and is not
among the old items that an undo puts back.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache

from bucketload.cost.usage import Usage
from bucketload.error_text import shorten
from bucketload.jobs.worker.serving import Assignment
from bucketload.ledger.checkpoint import Checkpoint
from bucketload.ledger.review import differences
from bucketload.ledger.tables.merge_registry import MergeRegistry
from bucketload.records.batches import BatchResults, Ending, Sink
from bucketload.table.items.attributes import Attributes
from bucketload.table.items.changes import Change, stamps_on
from bucketload.table.items.comparison import same_value, value_hash
from bucketload.table.items.keys import KeyFormat
from bucketload.table.items.reserved_names import STAMP
from bucketload.table.requests.reader import THREADS, Reader

LONGEST_NAME = 200


@contextmanager
def checked_if_retried(assignment: Assignment, compared: Checkpoint, sink: Sink[Change]) -> Iterator[Sink[Change]]:
    """Yields the sink for a shard's changes. `compared` is the checkpoint of the shard's Compare task."""
    services, job = assignment.services, assignment.job
    assert job.compared
    if job.compared.run == job.run:
        yield sink
        return
    budget, pacer = assignment.budget(assignment.feed(), reads=True)
    with ThreadPoolExecutor(THREADS) as pool:
        reader = Reader(services.wire, budget.table, KeyFormat.of(job.table), pool, pacer, budget)
        yield _CheckedSink(assignment, compared, reader, sink)


class _CheckedSink:
    """Reads a batch's items before it is written, and stops the job if a write would destroy a new value."""

    def __init__(self, assignment: Assignment, compared: Checkpoint, reader: Reader, sink: Sink[Change]) -> None:
        services, job = assignment.services, assignment.job
        self._assignment, self._reader, self._sink, self._keys = assignment, reader, sink, KeyFormat.of(job.table)
        self._owned = differences.owned_fields(services.store, job)
        registry = MergeRegistry(services.ledger.table, job.table) if job.table else None
        self._fields_of = cache(lambda stamp_name: (registry.fields_of(stamp_name) if registry else None) or ())
        # The old items may not fit in memory, so only hashes of their stamps and of the values at stake are kept.
        self._seen = {
            hash((change.key, name, value_hash(before[name])))
            for _, change, before in differences.differences(services.store, job.id, compared)
            if before
            for name in (*stamps_on(before), *self._destroyed(before, change.attributes))
        }

    @property
    def batch_units(self) -> int:
        return self._sink.batch_units

    def write(self, changes: Sequence[Change]) -> BatchResults:
        job, checkpointer, waiting = self._assignment.job, self._assignment.checkpointer, self._assignment.waiting()
        keys = [self._keys.encode(change.attributes) for change in changes]
        read = self._reader.read(list(dict.fromkeys(keys)), waiting, consistent=True)
        checkpointer.use(Usage(read_units=read.units, throttles=read.throttles))
        if read.items is None:
            return BatchResults([None] * len(changes), Ending.after(waiting))
        for key, change in zip(keys, changes, strict=True):
            if names := self._unseen(key, change, read.items.get(key) or {}):
                checkpointer.halt(
                    f"an item's attribute {shorten(names[0], LONGEST_NAME)!r} has been written since the job was "
                    f"reviewed. A retry would destroy that value, and no undo could bring it back. {job.kind.instead}"
                )
                return BatchResults([None] * len(changes), Ending.STOPPED)
        return self._sink.write(changes)

    def _destroyed(self, stored: Attributes, wanted: Attributes) -> list[str]:
        """Returns the names of the stored values that a change with the attributes `wanted` replaces or removes."""
        names = (name for name in stored if not name.startswith(STAMP) and (self._owned is None or name in self._owned))
        return [name for name in names if not same_value(stored[name], wanted.get(name))]

    def _unseen(self, key: bytes, change: Change, stored: Attributes) -> list[str]:
        """Returns the names of the new values at stake. Those of other loads are left out, since stamps order them."""

        def is_new(name: str) -> bool:
            return hash((key, name, value_hash(stored[name]))) not in self._seen

        others = {name for name, stamp in stamps_on(stored).items() if stamp != change.stamp and is_new(name)}
        if others & {STAMP, self._assignment.job.stamp_name}:
            return []
        merged = {field for name in others for field in self._fields_of(name)}
        return [name for name in self._destroyed(stored, change.attributes) if name not in merged and is_new(name)]
