"""A review's three uses of Scan: to verify unchanged items, to adopt earlier ones, and to see that a table is empty."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import Any

from bucketload.jobs.budgets import LiveBudget
from bucketload.jobs.review.evaluate import OBJECT_BYTES, store_grouped
from bucketload.jobs.review.read_rounds import READ_SECONDS
from bucketload.jobs.review.scans.table_pages import TablePages
from bucketload.jobs.worker.serving import Assignment
from bucketload.ledger.job import Job
from bucketload.ledger.review.scan_plan import FEW_ITEMS
from bucketload.ledger.tasks import AdoptTask, ScanCheckpoint, ScanTask
from bucketload.observe import for_log, logger
from bucketload.records.batches import Ended, Ending
from bucketload.review.rules import comparison_for
from bucketload.review.stored_changes import ADOPTED, SCANNED, Grouped, StoredChange
from bucketload.table.items.attributes import Attributes
from bucketload.table.items.comparison import with_sorted_sets
from bucketload.table.items.keys import KeyFormat, slot_of
from bucketload.table.items.reserved_names import PARTITION_KEY
from bucketload.table.pacing.pacer import Pacer
from bucketload.table.pacing.waiting import PacerWait
from bucketload.table.requests.reader import MEGABYTE_UNITS


def adopt(assignment: Assignment, task: AdoptTask) -> Ended:
    """Finds the items that a feed put into the stack's own table before it was a snapshot."""
    return _Adoption(assignment, task.segment).run()


def scan(assignment: Assignment, task: ScanTask) -> Ended:
    """Stores the fingerprint of each of the feed's items in one segment, so that Compare need not read it."""
    return _Verification(assignment, task.segment).run()


def keys_if_few(
    assignment: Assignment, pool: Executor, budget: LiveBudget, pacer: Pacer, waiting: PacerWait
) -> set[bytes] | None:
    """Returns the keys of all items in the job's table, or None if there are more than a few.

    Compare asks this at the moment at which it would read by key, and the read is consistent. So the answer is as good
    as a key read for each item that is not there.
    """
    pages = TablePages(assignment, pool, budget, pacer)
    try:
        items = pages.read({"Limit": FEW_ITEMS, "ConsistentRead": True, **_only_keys(pages.keys)}, 1, waiting)
    except Exception as error:
        logger.warning("The table cannot be scanned, so its items are read by key", error=for_log(error))
        return None
    return set(map(pages.keys.encode, items)) if items is not None and pages.is_done else None


class _Segment:
    """Scans one segment, and stores a line for each item that matters. A subclass says which, and how to read."""

    def __init__(self, assignment: Assignment, segment: int) -> None:
        self._assignment, self._job, self._segment, self._feed = assignment, assignment.job, segment, assignment.feed()
        self._budget, self._pacer = assignment.budget(self._feed, reads=True)
        self._keys = KeyFormat.of(self._job.table)
        assert isinstance(assignment.checkpointer.checkpoint, ScanCheckpoint)
        self._checkpoint = assignment.checkpointer.checkpoint

    def _read(self, pages: TablePages, waiting: PacerWait) -> list[Attributes] | None:
        raise NotImplementedError

    def _lines(self, items: Iterable[Attributes]) -> Iterator[StoredChange]:
        raise NotImplementedError

    def _gives_up(self, units: float, found: int) -> bool:
        return False

    def run(self) -> Ended:
        assignment, checkpoint = self._assignment, self._checkpoint
        waiting, found, offset, gave_up = assignment.waiting(), Grouped(), checkpoint.offset, False
        found_before = sum(output.changes for output in checkpoint.outputs)
        with ThreadPoolExecutor(TablePages.threads) as pool:
            pages = TablePages(assignment, pool, self._budget, self._pacer, checkpoint.scanned_to)
            while not (pages.is_done or gave_up) and found.size < OBJECT_BYTES:
                if (items := self._read(pages, waiting)) is None:
                    break
                found.add((slot_of(line.key), line.as_line()) for line in self._lines(items))
                offset += 1
                units = checkpoint.usage.read_units + pages.units
                gave_up = not pages.is_done and self._gives_up(units, found_before + found.changes)
        self._pacer.settle()
        outputs = (*checkpoint.outputs, store_grouped(assignment, found)) if found.changes else checkpoint.outputs
        size = offset + (not (pages.is_done or gave_up))
        checkpoint = checkpoint.but(offset=offset, size=size, scanned_to=pages.after, outputs=outputs, gave_up=gave_up)
        assignment.checkpointer.save(checkpoint)
        return Ended(Ending.after(waiting))


class _Adoption(_Segment):
    """The scan for a feed's earlier items. It has to be consistent, or an item that was just loaded could be missed."""

    def _read(self, pages: TablePages, waiting: PacerWait) -> list[Attributes] | None:
        options = _of_segment(self._job, self._segment, self._job.scan_segments) | {"ConsistentRead": True}
        return pages.read(options | _only_keys(self._keys), MEGABYTE_UNITS, waiting)

    def _lines(self, items: Iterable[Attributes]) -> Iterator[StoredChange]:
        return (StoredChange(self._keys.encode(item), kind=ADOPTED) for item in items)


class _Verification(_Segment):
    """The scan that verifies unchanged items. What it misses is read by key, so it can give up at any time."""

    def __init__(self, assignment: Assignment, segment: int) -> None:
        super().__init__(assignment, segment)
        assert self._job.reads.scan
        self._plan, self._has_failed = self._job.reads.scan, False
        self._comparison = comparison_for(self._feed, self._job.table)

    def _read(self, pages: TablePages, waiting: PacerWait) -> list[Attributes] | None:
        plan, full_page = self._plan, MEGABYTE_UNITS / 2
        options = _of_segment(self._job, self._segment, plan.segments)
        # On a small budget a whole page would take the application's share too.
        if (units := min(self._pacer.rate() * READ_SECONDS, full_page)) < full_page:
            options["Limit"] = max(int(units * plan.items / plan.units), 1)
        try:
            items = pages.read(options, units, waiting)
        except Exception as error:
            logger.warning("The scan has failed, so the other items are read by key", error=for_log(error))
            self._has_failed = True
            return []
        return items and with_sorted_sets(items)

    def _lines(self, items: Iterable[Attributes]) -> Iterator[StoredChange]:
        """Yields nothing for an item without the feed's stamp, or without the partner's mark."""
        comparison, stamp_name, owner = self._comparison, self._job.stamp_name, self._job.owner
        for item in items:
            if stamp_name in item and (owner is None or owner.has_marked(item)):
                fingerprint, expiry = comparison.fingerprint(item), b"%d" % comparison.expiry(item)
                yield StoredChange(self._keys.encode(item), b"", fingerprint, b"", expiry, kind=SCANNED)

    def _gives_up(self, units: float, found: int) -> bool:
        return self._has_failed or units > self._plan.most_units(found)


def _of_segment(job: Job, segment: int, segments: int) -> dict[str, Any]:
    """Returns the options for one segment. In the stack's own table, they leave out the items of other feeds."""
    options: dict[str, Any] = {"Segment": segment, "TotalSegments": segments}
    if job.table is None:
        options["FilterExpression"] = "begins_with(#0, :feed)"
        options["ExpressionAttributeNames"] = {"#0": PARTITION_KEY}
        options["ExpressionAttributeValues"] = {":feed": {"S": f"{job.feed}#"}}
    return options


def _only_keys(keys: KeyFormat) -> dict[str, Any]:
    """Returns the options that read only the key. The partition key is `#0`, as in `_of_segment`."""
    names = {f"#{number}": name for number, (name, _) in enumerate(keys.attributes)}
    return {"ProjectionExpression": ", ".join(names), "ExpressionAttributeNames": names}
