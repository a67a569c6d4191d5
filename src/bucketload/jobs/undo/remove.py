"""Deletes the items of a range of records of a job without a key. Their keys are made of the job and the ordinal."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from bucketload.cost.usage import Usage
from bucketload.jobs.undo.pacing_feed import feed_for_pace
from bucketload.jobs.worker.sending import send_in_batches
from bucketload.jobs.worker.serving import Assignment
from bucketload.jobs.worker.table_sink import TableSink, table_sink
from bucketload.ledger.job import fixes_prefix
from bucketload.ledger.tasks import RemoveTask
from bucketload.reading.rejected import RejectedRecord
from bucketload.records.batches import BatchResults, Ended, Ending, UnitSource
from bucketload.table.items.changes import Change, Kind, unkeyed_partition
from bucketload.table.items.outcomes import Outcome, Result
from bucketload.table.items.reserved_names import SORT_KEY
from bucketload.table.requests.batch import BatchWrite
from bucketload.table.requests.partition_keys import PartitionKeys
from bucketload.table.requests.request import Lookup
from bucketload.table.requests.writer import Writer


def remove(assignment: Assignment, task: RemoveTask) -> Ended:
    services, undo = assignment.services, assignment.job
    assert undo.undoes
    prefix, feed = fixes_prefix(undo.undoes) if task.of_fixes else undo.undoes, feed_for_pace(services, undo)
    budget, reads = assignment.budget(feed, reads=True)
    finder = PartitionKeys(services.wire, services.results_table)
    deletes = BatchWrite(services.wire, services.results_table)
    with ThreadPoolExecutor(finder.threads) as pool, table_sink(assignment, feed, deletes) as table:
        sink = _RemoveSink(assignment, finder, Writer(finder, pool, reads, budget), table)
        return send_in_batches(assignment, _Partitions(prefix, task.first), sink)


class _Partitions(UnitSource[Lookup]):
    """The source whose positions are the partition keys of consecutive records, from the ordinal `first` on."""

    def __init__(self, prefix: str, first: int) -> None:
        self._prefix, self._first = prefix, first

    def at(self, position: int) -> list[Lookup]:
        return [Lookup((unkeyed_partition(self._prefix, self._first + position),), 1)]

    def reject(self, position: int, reason: str) -> RejectedRecord:
        return RejectedRecord(0, self._first + position, reason, None)


class _RemoveSink:
    """Deletes the items under each partition key. It queries them first, since a handler can give any number."""

    def __init__(
        self, assignment: Assignment, finder: PartitionKeys, reader: Writer[Lookup], table: TableSink[Change]
    ) -> None:
        self._assignment, self._finder, self._reader, self._table = assignment, finder, reader, table
        self.batch_units = table.batch_units

    def write(self, partitions: Sequence[Lookup]) -> BatchResults:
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
        return BatchResults(results, Ending.NO_BUDGET if waiting.missed else deleted.cut_short_by)
