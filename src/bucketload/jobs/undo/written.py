"""Works out what a load did to its items, as its undo has to see it."""

from collections import defaultdict
from collections.abc import Container, Iterable
from functools import cache

from bucketload.feeds import FeedError
from bucketload.jobs.services import Services
from bucketload.ledger.job import Job
from bucketload.ledger.review import differences
from bucketload.ledger.tables.merge_registry import MergeRegistry
from bucketload.ledger.tables.undone_loads import UndoneLoads
from bucketload.review.difference import Difference
from bucketload.table.items.changes import stamps_on
from bucketload.table.items.keys import KeyFormat
from bucketload.table.items.reversal import LoadedItem, Reversal
from bucketload.table.items.unparsed import Unparsed


def _stamps_of_updates(services: Services, job: Job) -> set[str]:
    """Returns the stamp attributes of the deployed feeds that update items of the job's table, and create none."""
    if job.table is None:
        return set()
    try:
        updates = [feed for feed in services.feeds() if feed.table == job.table.name and feed.mode == "update"]
    except FeedError:
        return set()
    return set(map(MergeRegistry(services.ledger.table, job.table).name_for, updates))


class LoadToUndo:
    """A load that is being undone. It says what the load wrote, and its `reversal` says how to take that back."""

    def __init__(self, services: Services, job: Job) -> None:
        self._services, self._job, self._undone = services, job, UndoneLoads(services.ledger, job)
        self._keys, self._owned = KeyFormat.of(job.table), differences.owned_fields(services.store, job)
        fields_of = cache(MergeRegistry(services.ledger.table, job.table).fields_of) if job.table else lambda _: None
        updates = _stamps_of_updates(services, job)
        self.reversal = Reversal(job.stamp_name, fields_of, self._undone.precedence, updates, job.owner)

    def written(self, found: Iterable[Difference]) -> Unparsed[LoadedItem]:
        """Returns what the load did to each item, by the item's key.

        If an earlier load has been undone meanwhile, its writes are taken out of each item's `before`, so that this
        undo does not bring them back.
        """
        written = Unparsed(LoadedItem._make)
        touched: dict[str, set[tuple[bytes, bytes]]] = defaultdict(set)
        for difference in found:
            key, after = difference.change.key, difference.after(self._owned, self._job.stamp_name)
            one = LoadedItem(self._keys.decode(key), difference.change.stamp.decode(), difference.before, after)
            written.put(key, list(one))
            for stamp in stamps_on(one.before).values():
                if job_id := self._undone.job_of(stamp):
                    touched[job_id].add((key, stamp.encode()))
        for job_id, changes in touched.items():
            if (job := self._undone_since(job_id)) is None:
                continue
            earlier = LoadToUndo(self._services, job)
            for key, one in earlier.written(earlier._differences(changes)).items():
                ours = written[key]
                written.put(key, list(ours._replace(before=earlier.reversal.verdict(one, ours.before).wanted)))
        return written

    def _undone_since(self, job_id: str) -> Job | None:
        """Returns the earlier load if it was undone after this load began, and if its differences are still stored.

        After an earlier undo there is nothing to correct, since this load has seen what that undo left.
        """
        ledger = self._services.ledger
        job = ledger.job(job_id)
        undo = ledger.job(job.undone_by or "") if job and job.undone_by and job.id != self._job.id else None
        if job is None or undo is None or undo.started < self._job.started:
            return None
        return job if self._services.now() < ledger.retention.differences_expire(job) else None

    def _differences(self, changes: Container[tuple[bytes, bytes]]) -> Iterable[Difference]:
        """Yields the differences with these keys and stamps. A key alone can have one in each of two shards."""
        for shard in self._services.ledger.checkpoints(self._job, "compare"):
            found = differences.differences(self._services.store, self._job.id, shard)
            yield from (one for one in found if (one.change.key, one.change.stamp) in changes)
