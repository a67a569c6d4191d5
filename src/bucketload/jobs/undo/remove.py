"""Deletes the items of a range of records of a job without a key. Their keys are made of the job and the ordinal."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from bucketload.jobs.budgets import LiveBudget, read_pacer
from bucketload.jobs.undo.begin import FIXES
from bucketload.jobs.undo.forecast import feed_for_pace
from bucketload.jobs.worker.record_loop import run_attempts
from bucketload.jobs.worker.serving import Assignment
from bucketload.jobs.worker.table_sink import TableSink, table_sink
from bucketload.ledger.checkpoint import Usage
from bucketload.ledger.job import fixes_prefix
from bucketload.reading.rejected import RejectedRecord
from bucketload.records.attempt import Ended, Ending, Written
from bucketload.records.feed_choice import AS_IT_IS
from bucketload.records.preparer import Prepared
from bucketload.table.items.changes import Change, Kind, unkeyed_partition
from bucketload.table.items.outcomes import Outcome, Result
from bucketload.table.items.reserved_names import SORT_KEY
from bucketload.table.requests.batch import BatchWrite
from bucketload.table.requests.partition_keys import PartitionKeys
from bucketload.table.requests.writer import Writer


def remove(assignment: Assignment) -> Ended:
    services, undo, chunk = assignment.services, assignment.job, assignment.chunk
    assert undo.undoes
    prefix, feed = fixes_prefix(undo.undoes) if chunk.part == FIXES else undo.undoes, feed_for_pace(services, undo)
    ordinals = range(chunk.first, chunk.first + chunk.size)
    rows = [(ordinal, unkeyed_partition(prefix, ordinal).encode()) for ordinal in ordinals]
    budget, finder = LiveBudget(services, undo, feed, reads=True), PartitionKeys(services.wire, services.results_table)
    reads, deletes = read_pacer(services, budget), BatchWrite(services.wire, services.results_table)
    with ThreadPoolExecutor(finder.threads) as pool, table_sink(assignment, feed, deletes) as table:
        sink = _RemoveSink(assignment, finder, Writer(finder, pool, reads, budget), table)
        assignment.checkpointer.work_with(None, [table.pacer, reads])
        return run_attempts(assignment, rows, AS_IT_IS, _Partitions(), sink, None)


class _Partitions:
    """To the loop, each partition key is a record that needs no handler."""

    def prepare(self, ordinal: int, staged: bytes) -> Prepared:
        return [Change({}, 1, (staged.decode(),), None)]

    def reject(self, ordinal: int, staged: bytes, reason: str) -> RejectedRecord:
        return RejectedRecord(0, ordinal, reason, None)

    def line(self, staged: bytes) -> int:
        return 0


class _RemoveSink:
    """Nothing says how many items a handler gave for a record, so each partition is looked at first."""

    def __init__(self, assignment: Assignment, finder: PartitionKeys, reader: Writer, table: TableSink) -> None:
        self._assignment, self._finder, self._reader, self._table = assignment, finder, reader, table
        self.batch_units = table.batch_units

    def write(self, partitions: Sequence[Change]) -> Written:
        found, waiting = self._finder.found, self._assignment.waiting()
        found.clear()
        looked = self._reader.write(partitions, waiting)
        self._assignment.checkpointer.use(Usage(read_units=looked.units, throttles=looked.throttles.total()))
        deletes = [
            Change(key, 1, (partition, key[SORT_KEY]["S"]), None, Kind.DELETE)
            for partition, keys in found.items()
            for key in keys
        ]
        deleted = self._table.write(deletes)
        left = {
            delete.key[0]: result
            for delete, result in zip(deletes, deleted.results, strict=True)
            if result is not Outcome.DELETED
        }
        results: list[Result] = []
        for (partition,), look in zip((one.key for one in partitions), looked.results, strict=True):
            done = Outcome.DELETED if found.get(partition) else Outcome.SPARED
            results.append(left.get(partition, done) if partition in found else look)
        self._table.count_deleted(deleted.results.count(Outcome.DELETED) - results.count(Outcome.DELETED))
        return Written(results, Ending.NO_BUDGET if waiting.missed else deleted.cut_short_by)
