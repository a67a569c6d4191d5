"""Explains an item's value: which jobs have changed it, and what else is known of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

from botocore.exceptions import ClientError

from bucketload.aws import error_code
from bucketload.client.deployed_stack import DeployedStack
from bucketload.client.errors import StackError
from bucketload.client.history.item_writes import ItemWrite, load_writes, undo_writes, written_at
from bucketload.client.history.rejected_rows import rejects_for
from bucketload.client.item_names import NamedItem, is_erased, name_item, no_such_item, read_item
from bucketload.error_text import counted
from bucketload.ledger.bucket.retention import Retention
from bucketload.ledger.job import KEEP_DAYS, Job
from bucketload.ledger.kinds import UNDO
from bucketload.ledger.read_ahead import read_ahead
from bucketload.ledger.review.differences import owned_fields
from bucketload.ledger.tables.marks import tombstone_stamps
from bucketload.ledger.tables.table_jobs import TableJobs
from bucketload.ledger.undo import keeps_values
from bucketload.records.folders.starts import part_of
from bucketload.table.items.attributes import Attributes
from bucketload.table.items.changes import own_fields, stamp_in, stamps_on
from bucketload.table.items.comparison import differing_names
from bucketload.table.items.ordering import is_stamp, ordinal_of, second_of
from bucketload.table.items.owner import Owner
from bucketload.table.items.reserved_names import OWNER, reserved

# This many loads are read side by side. Each holds one part of a shard's differences in memory.
LOADS_AT_ONCE = 8


@dataclass(frozen=True)
class HistoryEntry:
    """One change that a job has made to an item. What is not known is None.

    Args:
        job: The job's id.
        key: The object key of the job's file. For an undo, it is that of the load which was taken back.
        line: The line on which the record starts, in the file or in its part.
        at: When the job wrote the item, to within the run of one task.
        change: `written` means that only the item's stamp tells of the change, so its values are not known.
        before: The item's fields before the change.
        after: The item's fields after it.
        kind: `load`, `amendment`, `retirement` or `undo`.
        feed: The job's feed or scope. In an existing table, it can be another than the one that was asked for.
        part: The object key of the record's part, if the job has loaded a folder.
        record: The record's number in its file or folder, from 1. A fix has the number of the record that it fixes.
    """

    job: str
    key: str
    line: int | None
    at: datetime
    change: Literal["added", "changed", "deleted", "written"]
    before: dict[str, Any] | None
    after: dict[str, Any] | None
    kind: str
    feed: str
    part: str | None
    record: int | None


@dataclass(frozen=True)
class RejectedRow:
    """A row for the item that its feed's latest file has, and that was rejected.

    Args:
        job: The job's id.
        key: The object key of the file, or of the folder's part.
        line: The line on which the row starts.
        reason: Why it was rejected.
    """

    job: str
    key: str
    line: int
    reason: str


@dataclass(frozen=True)
class ItemHistory:
    """Why an item is as it is.

    Args:
        feed: The label of the feed or scope.
        table: The name of the item's table.
        item: The item's fields now, or None if there is no such item.
        changes: The changes that jobs have made to it, newest first.
        differing: The fields that are no longer as the last job which wrote them has left them.
        rejected: The rows for it that were rejected from its feed's latest file.
        notes: Sentences that say the last two in words, and what has expired or was never kept.
        erased: Whether the key was erased. The history then has no item and no changes.
    """

    feed: str
    table: str
    item: dict[str, Any] | None
    changes: tuple[HistoryEntry, ...] = ()
    differing: tuple[str, ...] = ()
    rejected: tuple[RejectedRow, ...] = ()
    notes: tuple[str, ...] = ()
    erased: bool = False


def item_history(stack: DeployedStack, feed: str, values: Sequence[object]) -> ItemHistory:
    """Returns an item's history. Raises `StackError` if there is no such item, and no trace of one."""
    named = name_item(stack, feed, values)
    if is_erased(stack, named):
        note = "The item was erased, so no values are shown. `bucketload audit` says who erased it, and when."
        return ItemHistory(named.feed, named.table_name, None, notes=(note,), erased=True)
    search = _Search(stack, named, read_item(stack, named))
    history = search.history()
    if history.item is None and not (history.changes or history.rejected):
        raise StackError(". ".join([no_such_item(feed, values), *history.notes]))
    return history


@dataclass
class _Search:
    """The search for one item's history, with what it has found to be missing so far."""

    stack: DeployedStack
    named: NamedItem
    now: Attributes | None
    # The jobs whose stored changes are gone.
    expired: list[Job] = field(default_factory=list)
    # The stamps on the item, now or earlier, whose jobs are gone.
    unknown_stamps: list[str] = field(default_factory=list)
    # For a rerun, these are the earlier jobs whose stamps it shares.
    other_writers: dict[str, list[str]] = field(default_factory=dict)

    @property
    def _retention(self) -> Retention:
        return Retention.of(self.stack.parameters)

    def history(self) -> ItemHistory:
        named, marked = self.named, stamp_in(self.now, OWNER)
        # A plain feed is no partner, and may see the jobs of whichever partner has the item.
        owner = named.owner or (Owner.named(marked) if marked else None)
        jobs = TableJobs(self.stack.ledger, named.table.name if named.table else None, named.feed, owner)
        latest = jobs.newest()
        writes = self._stored_writes([job for job in jobs.compared() if job.was_let_through])
        writes += self._stamped_writes(jobs, writes, latest)
        writes.sort(key=lambda write: (write.at, write.job.started), reverse=True)
        # After an undo whose values are not known, nobody can say how the item should be.
        is_known = not (writes and any(self._undos_without_values(writes[:1])))
        differing = _differing(writes, self.now) if is_known else ()
        last_known = self.now or next((write.before for write in writes if write.before), None)
        rejected = tuple(self._rejected(latest, last_known))
        changes = tuple(self._entry(write) for write in writes if _has_changed(write))
        notes = tuple(self._notes(writes, differing, rejected))
        item = own_fields(self.now) if self.now else None
        return ItemHistory(named.feed, named.table_name, item, changes, differing, rejected, notes)

    def _stored_writes(self, loads: Sequence[Job]) -> list[ItemWrite]:
        """Returns the writes of the reviewed loads and of their undos, without those that never reached the table."""
        undos = filter(None, (self.stack.ledger.job(load.undone_by) for load in loads if load.undone_by))
        found = [write for some in read_ahead(self._writes_of, [*loads, *undos], LOADS_AT_ONCE) for write in some]
        found = [write for write in found if not any(map(self.named.is_anothers, (write.before, write.after)))]
        seen = self._stamps_seen(found)
        # A delete leaves no stamp, so an uncertain one counts if the item is gone.
        return [write for write in found if write.is_certain or write.stamp in seen or not (write.after or self.now)]

    def _writes_of(self, job: Job) -> list[ItemWrite]:
        ledger = self.stack.ledger
        try:
            return list(
                (undo_writes if job.kind is UNDO else load_writes)(ledger, self.stack.store, job, self.named.key)
            )
        except ClientError as error:
            # To somebody who may not list the bucket, S3 denies access to an object that is gone.
            is_old = ledger.now() >= self._retention.differences_expire(job)
            if error_code(error) != "NoSuchKey" and not (is_old and error_code(error) == "AccessDenied"):
                raise
        self.expired.append(job)
        return []

    def _stamps_seen(self, writes: Sequence[ItemWrite]) -> set[str]:
        items = [self.now, *(write.before for write in writes)]
        return {stamp for item in items for stamp in stamps_on(item).values() if is_stamp(stamp)}

    def _stamped_writes(self, jobs: TableJobs, stored: Sequence[ItemWrite], latest: Job | None) -> list[ItemWrite]:
        """Returns the writes that have left only a stamp: on the item, on an earlier state of it, or on a tombstone."""
        explained = {write.stamp for write in stored}
        tombstones = tombstone_stamps(self.stack.ledger, latest, self.named.key) if latest and not self.now else []
        writes = []
        for stamp in self._stamps_seen(stored).union(tombstones) - explained:
            if writers := jobs.of_stamp(stamp):
                job = writers[0]
                if writers[1:]:
                    self.other_writers[job.id] = [other.id for other in writers[1:]]
                write = ItemWrite(job, written_at(job), stamp, has_values=False, removes=stamp in tombstones)
                writes.append(write._replace(fields=owned_fields(self.stack.store, job), ordinal=ordinal_of(stamp)))
            elif stamp not in tombstones:
                self.unknown_stamps.append(stamp)
        return writes

    def _rejected(self, latest: Job | None, last_known: Attributes | None) -> Iterator[RejectedRow]:
        ledger, fields = self.stack.ledger, own_fields(last_known or {})
        if job := latest and ledger.job(latest.first_job):
            for reject in rejects_for(ledger, self.stack.store, job, self.named, fields):
                yield RejectedRow(job.id, reject.part or job.key, reject.line, reject.reason)

    def _entry(self, write: ItemWrite) -> HistoryEntry:
        job, ordinal = write.job, write.ordinal
        has_part = job.folder and not job.amendment_number and ordinal is not None
        is_deleted = write.removes or (write.has_values and write.after is None)
        with_values: Literal["changed", "added"] = "changed" if write.before else "added"
        return HistoryEntry(
            job=job.id,
            key=job.key,
            line=write.line,
            at=datetime.fromtimestamp(write.at, UTC),
            change="deleted" if is_deleted else with_values if write.has_values else "written",
            before=write.before and own_fields(write.before),
            after=write.after and own_fields(write.after),
            kind=job.kind.name,
            feed=job.scope,
            part=part_of(self.stack.store.plan(job.id).parts, ordinal or 0) if has_part else None,
            record=None if ordinal is None else ordinal + 1,
        )

    def _undos_without_values(self, writes: Sequence[ItemWrite]) -> Iterator[str]:
        ledger = self.stack.ledger
        undos = (ledger.job(write.job.undone_by) for write in writes if write.job.undone_by)
        return (undo.id for undo in undos if undo and not keeps_values(ledger, undo))

    def _notes(
        self, writes: Sequence[ItemWrite], differing: Sequence[str], rejected: Sequence[RejectedRow]
    ) -> Iterator[str]:
        last = writes[0] if writes else None
        if self.now is None and last and not last.removes and (differing or not last.has_values):
            yield f"The item is gone, although job {last.job.id} left it in the table. Something else deleted it."
        elif differing:
            yield f"The item differs from what was last loaded, in {', '.join(differing)}. Something else changed it."
        for row in rejected:
            yield f"Its row in the latest file was rejected: {row.key}, line {row.line:,} (job {row.job}): {row.reason}"
        for undo in dict.fromkeys(self._undos_without_values(writes)):
            yield f"Job {undo} has undone a load that wrote the item. An earlier release ran it, and kept no values."
        if any(not write.has_values and not write.job.compared for write in writes):
            yield "A load without a review keeps no values and no lines. Set review=True on its feed to keep them."
        for rerun, others in self.other_writers.items():
            yield (
                f"Job {rerun} has the same stamps as job {', '.join(others)}, since it reran an amended file. "
                "If it did not write this record, the item is from an earlier one of them."
            )
        if self.expired:
            newest = _day(max(job.started for job in self.expired))
            yield (
                f"The stored changes of {counted(len(self.expired), 'job')} up to {newest} have expired, so this "
                f"history may lack some. They are kept for {self._retention.history_days} days."
            )
        for stamp in sorted(self.unknown_stamps, key=second_of, reverse=True):
            yield (
                f"Record {ordinal_of(stamp) + 1:,} of a file that was uploaded on {_day(second_of(stamp))} wrote the "
                f"item. Its job has expired, or was another stack's. Jobs are kept for {KEEP_DAYS} days."
            )
        if self.now and not stamps_on(self.now) and not writes:
            yield "The item has no stamp, so no load has written it, or something else has replaced it since."


def _has_changed(write: ItemWrite) -> bool:
    """Returns whether a write did more than renew the item's stamp."""
    return not (write.before and write.after) or bool(_changed_fields(write.before, write.after))


def _changed_fields(one: Attributes | None, other: Attributes | None) -> list[str]:
    names = differing_names(one, other)
    return [name for name in names if not reserved([name])]


def _differing(writes: Sequence[ItemWrite], now: Attributes | None) -> tuple[str, ...]:
    """Returns the fields that differ from what their last write left. `writes` has the newest first."""
    differing: list[str] = []
    # These fields have been written again since, so an older write says nothing about them.
    covered: set[str] = set()
    for write in writes:
        if write.has_values:
            changed = (name for name in _changed_fields(write.after, now) if name not in covered)
            differing += (name for name in changed if write.fields is None or name in write.fields)
        if write.fields is None:
            break
        covered.update(write.fields)
    return tuple(sorted(differing))


def _day(moment: float) -> str:
    return f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%d}"
