"""Takes back one part of a reviewed job's differences."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import orjson

from bucketload.jobs.budgets import LiveBudget, read_pacer
from bucketload.jobs.services import Services
from bucketload.jobs.undo.forecast import feed_for_pace
from bucketload.jobs.undo.written import LoadToUndo
from bucketload.jobs.worker.record_loop import run_attempts
from bucketload.jobs.worker.serving import Assignment
from bucketload.jobs.worker.sinks import marks_for
from bucketload.jobs.worker.stored_list import StoredList
from bucketload.jobs.worker.table_sink import TableSink, table_sink
from bucketload.ledger.checkpoint import Checkpoint, Usage
from bucketload.ledger.job import Job
from bucketload.ledger.review import differences
from bucketload.ledger.tables.marks import Marks, Place
from bucketload.reading.rejected import RejectedRecord
from bucketload.records import attempt
from bucketload.records.attempt import Ended, Ending
from bucketload.records.feed_choice import AS_IT_IS
from bucketload.records.preparer import Prepared
from bucketload.review.difference import Difference
from bucketload.review.stored_changes import IN_GROUP, StoredChange
from bucketload.table.items.attributes import MAX_ITEM_BYTES, Attributes
from bucketload.table.items.changes import Change
from bucketload.table.items.keys import KeyFormat, texts_of
from bucketload.table.items.outcomes import Outcome, Result
from bucketload.table.items.portions import portions
from bucketload.table.items.reversal import DELETED_BY_LATER_LOAD
from bucketload.table.requests.reader import THREADS, Reader
from bucketload.table.requests.restore import Restore, Restoring

# The items that are read together are held as JSON, of this size at most.
MOST_READ_BYTES = 32 << 20
# Items are parsed and put back in portions of this much JSON, which counts each as it was, as it became and as it is.
PORTION_BYTES = 2 << 20


def restore(assignment: Assignment) -> Ended:
    services, undo, chunk = assignment.services, assignment.job, assignment.chunk
    job = services.ledger.job(undo.undoes or "")
    assert job
    shard = services.ledger.checkpoint(job, chunk.first, "compare")
    assert shard
    load, feed = LoadToUndo(services, job), feed_for_pace(services, job)
    part = _Part(services, job, load, shard, chunk.part)
    assignment.checkpointer.use(Usage(gets=2))
    budget = LiveBudget(services, undo, feed, reads=True)
    request, reads = Restore(services.wire, budget.table, load.reversal), read_pacer(services, budget)
    with ThreadPoolExecutor(THREADS) as pool, table_sink(assignment, feed, request) as table:
        reader = Reader(services.wire, budget.table, part.keys, pool, reads, budget)
        sink = _RestoreSink(assignment, part, reader, request, table, marks_for(services, job, pool))
        if not job.snapshot and not assignment.checkpointer.checkpoint.offset:
            sink.revive_earlier_marks()
        assignment.checkpointer.work_with(None, [table.pacer, reads], sink.spared)
        rows = [(position, b"%d" % position) for position in range(chunk.size)]
        return run_attempts(assignment, rows, AS_IT_IS, part, sink, None)


class _Part:
    """To the loop, each difference is a record that needs no handler. Its row is its position."""

    def __init__(self, services: Services, job: Job, load: LoadToUndo, shard: Checkpoint, number: int) -> None:
        self.keys = KeyFormat.of(job.table)
        # These lack the items, which `written` holds in a form that takes far less memory.
        self.differences: list[Difference] = []
        self._never_written, self._already_gone = _not_done(services, job, shard)
        self.written = load.written(
            self._noted(differences.in_part(services.store, job.id, shard.outputs[number].name))
        )

    def _noted(self, found: Iterable[Difference]) -> Iterator[Difference]:
        """Passes the differences on one at a time, and adds each to `differences`."""
        for difference in found:
            self.differences.append(difference._replace(change=difference.change._replace(item=b"{}"), before=None))
            yield difference

    def prepare(self, ordinal: int, staged: bytes) -> Prepared:
        return self._changes(ordinal, self.differences[ordinal])

    def reject(self, ordinal: int, staged: bytes, reason: str) -> RejectedRecord:
        key = self.differences[ordinal].change.key.decode()
        return RejectedRecord(self.line(staged), ordinal, f"the item {key} cannot be put back: {reason}", None)

    def line(self, staged: bytes) -> int:
        return int(self.differences[int(staged)].change.line)

    def _changes(self, position: int, difference: Difference) -> list[Change]:
        change = difference.change
        # A group's member can be written and still count as left, so its stamp has to tell.
        is_member = change.flag.endswith(IN_GROUP) and not change.removes
        if (change.key in self._never_written and not is_member) or change.key in self._already_gone:
            return []
        return [Change({}, int(change.units), tuple(orjson.loads(change.key)), None, ordinal=position)]


def _not_done(services: Services, job: Job, shard: Checkpoint) -> tuple[set[bytes], set[bytes]]:
    """The keys that Apply never got to, and those whose deletes found no item.

    Only as far as that is certain. Otherwise the item has to tell.
    """
    applied = services.ledger.checkpoint(job, shard.number, "apply")
    if applied is None or applied.may_have_uncounted_writes:
        return set(), set()
    of_records, deletes = differences.writes(services.store, job.id, shard) if applied.unprocessed else ([], [])
    lines = of_records + deletes
    left = {StoredChange.of(lines[position]).key for position in applied.left}
    return left, differences.already_gone(services.store, job.id, applied)


class _RestoreSink:
    """Reads the items, writes those that have something to go back, and lists what is spared."""

    def __init__(
        self, assignment: Assignment, part: _Part, reader: Reader, request: Restore, table: TableSink, marks: Marks
    ) -> None:
        self._marks = marks
        self._assignment, self._part, self._reader, self._request, self._table = (
            assignment,
            part,
            reader,
            request,
            table,
        )
        self.spared = StoredList(assignment, "spared")

    @property
    def batch_units(self) -> int:
        return self._table.batch_units

    def write(self, changes: Sequence[Change]) -> attempt.Written:
        results: list[Result] = []
        for written in self._read_and_put_back(changes):
            results += written.results
            if None in written.results:
                return attempt.Written(results + [None] * (len(changes) - len(results)), written.cut_short_by)
        return attempt.Written(results)

    def _key(self, change: Change) -> bytes:
        return self._part.differences[change.ordinal].change.key

    def _read_and_put_back(self, changes: Sequence[Change]) -> Iterator[attempt.Written]:
        """Yields the results of the changes in order, a portion at a time."""
        waiting, most_bytes = self._assignment.waiting(), MOST_READ_BYTES if len(changes) > 1 else math.inf
        read = self._reader.read(list(map(self._key, changes)), waiting, consistent=True, most_bytes=most_bytes)
        self._assignment.checkpointer.use(Usage(read_units=read.units, throttles=read.throttles))
        if read.is_too_large:
            # The items have grown since the load. A read that stops is billed too, so the next ones are far smaller.
            step = max(min(MOST_READ_BYTES // MAX_ITEM_BYTES, len(changes) // 2), 1)
            for first in range(0, len(changes), step):
                yield from self._read_and_put_back(changes[first : first + step])
        elif (stored := read.items) is None:
            yield attempt.Written([None] * len(changes), Ending.NO_BUDGET if waiting.missed else Ending.OUT_OF_TIME)
        else:

            def size_of(change: Change) -> int:
                return self._part.written.size_of(self._key(change)) + stored.size_of(self._key(change))

            for portion in portions(changes, size_of, PORTION_BYTES):
                yield self._put_back(portion, stored)

    def _put_back(self, changes: Sequence[Change], stored: Mapping[bytes, Attributes]) -> attempt.Written:
        request = self._request
        request.items.clear()
        for change in changes:
            key = self._key(change)
            request.items[change.ordinal] = Restoring(self._part.written[key], stored.get(key))
        self._spare_those_deleted_later(changes)
        results: dict[int, Result] = {position: request.outcome(item) for position, item in request.items.items()}
        to_write = [change for change in changes if results[change.ordinal] is None]
        self._remember_members(to_write)
        written = self._table.write(to_write)
        results.update(zip((change.ordinal for change in to_write), written.results, strict=True))
        for position, item in request.items.items():
            if isinstance(results[position], Outcome) and (verdict := request.verdict(item)).why_spared:
                spared = {"key": item.written.key, "fields": verdict.spared, "why": verdict.why_spared}
                self.spared.add(orjson.dumps(spared))
        return attempt.Written(list(results.values()), written.cut_short_by)

    def revive_earlier_marks(self) -> None:
        """Makes the deletes and groups from before the load count again, where their marks have dropped them."""
        changes = (difference.change for difference in self._part.differences)
        marked = (change for change in changes if change.removes or change.flag.endswith(IN_GROUP))
        self._marks.revive({place for change in marked for place in self._places(change.key)})
        self._table.use(self._marks.take_usage())

    def _places(self, key: bytes) -> list[Place]:
        """Returns where a delete of the key, or a group under its partition key, leaves its mark."""
        partition, *sort = texts_of(key)
        return self._marks.tombstones(key) + ([self._marks.group(partition)] if sort else [])

    def _spare_those_deleted_later(self, changes: Sequence[Change]) -> None:
        """A later delete or group that found the item gone has left only its mark. The item must not come back."""
        items = ((self._request.items[change.ordinal], self._key(change)) for change in changes)
        gone = [
            (item, self._places(key))
            for item, key in items
            if item.stored is None and item.written.before and item.written.after is None
        ]
        marks = self._marks.read([place for _, places in gone for place in places], consistent=True)
        for item, places in gone:
            if any(marks[place].beats(item.written.stamp) for place in places if place in marks):
                item.why_spared = DELETED_BY_LATER_LOAD

    def _remember_members(self, changes: Sequence[Change]) -> None:
        """A group's mark may have forgotten the items that the load deleted."""
        restored: dict[Place, set[str]] = {}
        for change in (self._part.differences[one.ordinal].change for one in changes):
            if change.removes and change.flag.endswith(IN_GROUP):
                partition, sort = texts_of(change.key)
                restored.setdefault(self._marks.group(partition), set()).add(sort)
        self._marks.remember(restored)
        self._table.use(self._marks.take_usage())
