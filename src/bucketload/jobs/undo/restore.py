"""Takes back one part of a reviewed job's differences."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from operator import attrgetter
from typing import Any, NamedTuple

import orjson

from bucketload.cost.usage import Usage
from bucketload.jobs.services import Services
from bucketload.jobs.undo.item_lists import ItemLists
from bucketload.jobs.undo.pacing_feed import feed_for_pace
from bucketload.jobs.undo.written import LoadToUndo
from bucketload.jobs.worker.erasure_sink import ErasureSink
from bucketload.jobs.worker.group_owners import GroupOwners, WantedGroup
from bucketload.jobs.worker.sending import send_in_batches
from bucketload.jobs.worker.serving import Assignment
from bucketload.jobs.worker.sinks import marks_for
from bucketload.jobs.worker.table_sink import TableSink, table_sink
from bucketload.ledger.checkpoint import Checkpoint
from bucketload.ledger.job import Job
from bucketload.ledger.review import differences
from bucketload.ledger.routes import route_of
from bucketload.ledger.tables.marks import Mark, Marks, Place
from bucketload.ledger.tables.throttles import Patience
from bucketload.ledger.tasks import CompareCheckpoint, RestoreTask
from bucketload.reading.rejected import RejectedRecord
from bucketload.records.batches import BatchResults, Ended, Ending, UnitSource
from bucketload.review.difference import Difference
from bucketload.review.stored_changes import IN_GROUP, StoredChange
from bucketload.table.items.attributes import MAX_ITEM_BYTES, Attributes
from bucketload.table.items.changes import Kind
from bucketload.table.items.keys import KeyFormat, texts_of
from bucketload.table.items.outcomes import Result
from bucketload.table.items.reversal import CLAIMED_SINCE, CREATED_DURING_LOAD, DELETED_BY_LATER_LOAD
from bucketload.table.portions import portions
from bucketload.table.requests.reader import THREADS, Reader
from bucketload.table.requests.restore import Restore, Restoring

# The items that are read together are held as JSON, of this size at most.
MOST_READ_BYTES = 32 << 20
# Items are parsed and put back in portions of this much JSON, which counts each as it was, as it became and as it is.
PORTION_BYTES = 2 << 20


def restore(assignment: Assignment, task: RestoreTask) -> Ended:
    services, undo = assignment.services, assignment.job
    job = route_of(services.ledger, undo).load
    assert job
    shard = services.ledger.checkpoint(job, task.shard, "compare")
    assert shard
    load, feed = LoadToUndo(services, job), feed_for_pace(services, job)
    part = _ChangesOfPart(services, job, load, shard, task.part)
    assignment.checkpointer.use(Usage(gets=2))
    budget, reads = assignment.budget(feed, reads=True)
    request = Restore(services.wire, budget.table, load.reversal)
    with ThreadPoolExecutor(THREADS) as pool, table_sink(assignment, feed, request) as table:
        reader = Reader(services.wire, budget.table, part.keys, pool, reads, budget)
        marks = marks_for(services, job, pool, Patience(services.clock, assignment.deadline.seconds_to_write))
        lists, owners = ItemLists(assignment, task.shard), GroupOwners.of(assignment, feed, marks, pool)
        sink = _RestoreSink(assignment, part, reader, request, table, marks, owners, lists)
        if not route_of(services.ledger, job).replaces_scope and not assignment.checkpointer.checkpoint.offset:
            sink.revive_earlier_marks()
        assignment.checkpointer.buffer = lists
        guarded = ErasureSink(assignment, sink, marks.erased, attrgetter("change.key"), attrgetter("kind"))
        return send_in_batches(assignment, part, guarded)


class _Reversal(NamedTuple):
    """The unit of a restore: one change of the load that is to be taken back."""

    key: tuple[Any, ...]
    units: float
    change: StoredChange

    @property
    def kind(self) -> Kind:
        """Taking any change back can write the item, unless the change's values have been erased."""
        return Kind.ERASED if self.change.is_erased else Kind.PUT


class _ChangesOfPart(UnitSource[_Reversal]):
    """The source whose positions are the changes in one part of a shard's differences."""

    def __init__(self, services: Services, job: Job, load: LoadToUndo, shard: CompareCheckpoint, number: int) -> None:
        self.keys = KeyFormat.of(job.table)
        # These changes lack their items, which `written` holds in a form that takes far less memory.
        self.changes: list[StoredChange] = []
        self._never_written, self._already_gone, self.met_unstamped = _found_by_apply(services, job, shard)
        part = shard.outputs[number]
        found = differences.in_part(services.store, job.id, part.name) if part.changes else ()
        self.written = load.written(self._noted(found))
        # The unwritten changes of groups come last. They have nothing to take back, but have left marks.
        self._differences = len(self.changes)
        if part.unwritten:
            self.changes += differences.unwritten_in_part(services.store, job.id, part.name)

    def _noted(self, found: Iterable[Difference]) -> Iterator[Difference]:
        """Passes the differences on one at a time, and adds each one's change to `changes`."""
        for difference in found:
            self.changes.append(difference.change._replace(item=b"{}"))
            yield difference

    def reject(self, position: int, reason: str) -> RejectedRecord:
        key = self.changes[position].key.decode()
        return RejectedRecord(self.line(position), position, f"the item {key} cannot be put back: {reason}", None)

    def line(self, position: int) -> int:
        return int(self.changes[position].line)

    def at(self, position: int) -> list[_Reversal]:
        if position >= self._differences:
            return []
        change = self.changes[position]
        # Apply can write a group's member and still list it as not done. So a member is never skipped for that
        # reason, and the stamp on its item shows whether it was written.
        is_member = change.flag.endswith(IN_GROUP) and not change.removes
        if (change.key in self._never_written and not is_member) or change.key in self._already_gone:
            return []
        return [_Reversal(tuple(orjson.loads(change.key)), int(change.units), change)]


def _found_by_apply(services: Services, job: Job, shard: Checkpoint) -> tuple[set[bytes], set[bytes], set[bytes]]:
    """Returns the keys that Apply never got to, those whose deletes found no item, and those of unstamped items.

    The first two sets are empty unless that is certain. Then each item has to show whether it was written.
    """
    applied = services.ledger.checkpoint(job, shard.number, "apply")
    gone, unstamped = differences.surprises(services.store, job.id, applied) if applied else (set(), set())
    if applied is None or applied.may_have_uncounted_writes:
        return set(), set(), unstamped
    of_records, deletes = differences.writes(services.store, job.id, shard) if applied.unprocessed else ([], [])
    lines = of_records + deletes
    # A record's delete that was tried has left its tombstone, and an older row that met it may have deleted the item.
    half_done = {at for at in applied.deferred if at < len(of_records) and StoredChange.of(lines[at]).removes}
    left = {StoredChange.of(lines[position]).key for position in applied.left if position not in half_done}
    return left, gone, unstamped


class _RestoreSink:
    """Reads the items, writes those that have something to go back, and lists what it writes and spares."""

    def __init__(
        self,
        assignment: Assignment,
        part: _ChangesOfPart,
        reader: Reader,
        request: Restore,
        table: TableSink[Restoring],
        marks: Marks,
        owners: GroupOwners | None,
        lists: ItemLists,
    ) -> None:
        self._assignment, self._part, self._marks = assignment, part, marks
        self._reader, self._request, self._table = reader, request, table
        self._owners, self._lists = owners, lists
        # The keys in the current batch that cannot come back, because another partner has their partition keys.
        self._under_others_keys: set[bytes] = set()

    @property
    def batch_units(self) -> int:
        return self._table.batch_units

    def write(self, changes: Sequence[_Reversal]) -> BatchResults:
        # The claims come first. An item that was read before them could be another partner's that has gone since.
        if isinstance(refused := self._claim_partition_keys(changes), Ending):
            return BatchResults([None] * len(changes), refused)
        self._under_others_keys = refused
        return BatchResults.joined(self._read_and_put_back(changes), len(changes))

    def _read_and_put_back(self, changes: Sequence[_Reversal]) -> Iterator[BatchResults]:
        """Yields the results of the changes in order, a portion at a time."""
        waiting, most_bytes = self._assignment.waiting(), MOST_READ_BYTES if len(changes) > 1 else math.inf
        keys = [one.change.key for one in changes]
        read = self._reader.read(keys, waiting, consistent=True, most_bytes=most_bytes)
        self._assignment.checkpointer.use(Usage(read_units=read.units, throttles=read.throttles))
        if read.is_too_large:
            # The items have grown since the load. A read that stops is billed too, so the next ones are far smaller.
            step = max(min(MOST_READ_BYTES // MAX_ITEM_BYTES, len(changes) // 2), 1)
            for first in range(0, len(changes), step):
                yield from self._read_and_put_back(changes[first : first + step])
        elif (stored := read.items) is None:
            yield BatchResults([None] * len(changes), Ending.after(waiting))
        else:

            def size_of(one: _Reversal) -> int:
                return self._part.written.size_of(one.change.key) + stored.size_of(one.change.key)

            for portion in portions(changes, size_of, PORTION_BYTES):
                yield self._put_back(portion, stored)

    def _put_back(self, changes: Sequence[_Reversal], stored: Mapping[bytes, Attributes]) -> BatchResults:
        request, written = self._request, self._part.written
        items = [Restoring(key, units, written[change.key], stored.get(change.key)) for key, units, change in changes]
        self._spare_those_deleted_later(changes, items)
        for one, item in zip(changes, items, strict=True):
            if item.written.before and one.change.key in self._under_others_keys:
                item.why_spared = CLAIMED_SINCE
            if item.stored and item.written.before is None and one.change.key in self._part.met_unstamped:
                item.why_spared = CREATED_DURING_LOAD
        results: list[Result] = [request.outcome(item) for item in items]
        to_write = [index for index, result in enumerate(results) if result is None]
        self._remember_members(changes[index].change for index in to_write)
        sent = self._table.write([items[index] for index in to_write])
        for index, result in zip(to_write, sent.results, strict=True):
            results[index] = result
        for change, item, result in zip(changes, items, results, strict=True):
            self._lists.add(change.change.key, item, result, request.verdict(item))
        return BatchResults(results, sent.cut_short_by)

    def revive_earlier_marks(self) -> None:
        """Makes the deletes and groups from before the load count again.

        A mark keeps only its last few stamps. If those are all undone, it gets back the latest one that it dropped.
        """
        marked = (change for change in self._part.changes if change.removes or change.flag.endswith(IN_GROUP))
        self._marks.revive({place for change in marked for place in self._places(change.key)})
        self._table.use(self._marks.take_usage())

    def _places(self, key: bytes) -> list[Place]:
        """Returns where a delete of the key, or a group under its partition key, leaves its mark."""
        partition, *sort = texts_of(key)
        return self._marks.tombstones(key) + ([self._marks.group(partition)] if sort else [])

    def _spare_those_deleted_later(self, changes: Sequence[_Reversal], items: Sequence[Restoring]) -> None:
        """Keeps an item from coming back if a later delete or group, which found it gone, has left its mark."""
        gone = {
            index: (item.written.stamp, self._places(changes[index].change.key))
            for index, item in enumerate(items)
            if item.stored is None and item.written.before and item.written.after is None
        }
        for index in self._marks.beaten(gone, {}, consistent=True):
            items[index].why_spared = DELETED_BY_LATER_LOAD

    def _claim_partition_keys(self, changes: Sequence[_Reversal]) -> set[bytes] | Ending:
        """Claims the partition keys of groups' deleted items. Returns the keys of the items under another partner's."""
        if self._owners is None:
            return set()
        deletes = [(change, key[0], key[1]) for key, _, change in changes if change.removes and len(key) == 2]
        # A plain delete or a snapshot can also have deleted a group's item, which the group's mark then still lists.
        of_plain = {partition for change, partition, _ in deletes if not change.flag.endswith(IN_GROUP)}
        marks = self._marks.read([self._marks.group(partition) for partition in of_plain], consistent=True)
        deleted: dict[str, list[bytes]] = {}
        for change, partition, sort in deletes:
            if change.flag.endswith(IN_GROUP) or sort in marks.get(self._marks.group(partition), Mark()).known:
                deleted.setdefault(partition, []).append(change.key)
        if isinstance(taken := self._owners.claim([WantedGroup(partition) for partition in deleted]), Ending):
            return taken
        return {key for group in taken for key in deleted[group.partition]}

    def _remember_members(self, changes: Iterable[StoredChange]) -> None:
        """Adds the items that are about to come back to their groups' marks, which may have forgotten them."""
        restored: dict[Place, set[str]] = {}
        for change in changes:
            if change.removes and change.flag.endswith(IN_GROUP):
                partition, sort = texts_of(change.key)
                restored.setdefault(self._marks.group(partition), set()).add(sort)
        self._marks.remember(restored)
        self._table.use(self._marks.take_usage())
