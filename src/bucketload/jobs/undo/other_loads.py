"""Finds the other loads that stand in the way of an undo.

An undo sees only the items and their stamps. That is enough where another load has put a newer row over one of its
load's rows. It is not enough where one of the two has deleted the item or replaced its group, or where the other's row
has lost, since neither leaves a trace on the item. Such a load has to be undone first.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial

from botocore.exceptions import ClientError

from bucketload.aws import error_code
from bucketload.feeds.model.terms import Terms
from bucketload.jobs.services import Services
from bucketload.jobs.undo.expiry import has_lost_differences
from bucketload.ledger.checkpoint import Checkpoint
from bucketload.ledger.job import DAY, RETRY_DAYS, Job, Status
from bucketload.ledger.read_ahead import read_ahead
from bucketload.ledger.review import differences
from bucketload.ledger.scopes import index
from bucketload.ledger.undo import most_items, only_lost
from bucketload.review.stored_changes import IN_GROUP, StoredChange, changes_in
from bucketload.table.items.keys import texts_of
from bucketload.table.items.precedence import Precedence

# The planner holds one load's keys in memory, and has minutes to read those of the others. Beyond these numbers of
# changes it assumes that two loads share items.
MOST_OWN_CHANGES, MOST_OTHER_CHANGES = 1_000_000, 20_000_000
JOBS_NAMED, JOBS_READ_AHEAD = 10, 10
_INSTEAD = "Upload a file with the right rows instead"


def why_other_loads_prevent(services: Services, job: Job) -> str | None:
    """Returns why the job cannot be undone exactly, with the way out, or None if it can."""
    if not job.keyed or only_lost(job):
        return None
    if expired := _undone_and_expired(services, job):
        return f"it may have replaced rows of job {expired.id}, which is undone and no longer kept. {_INSTEAD}"
    try:
        return _why_loads_overlap(services, job)
    except ClientError as error:
        if error_code(error) != "NoSuchKey":
            raise
        return f"another load may have changed the same items, and its differences have expired. {_INSTEAD}"


def _why_loads_overlap(services: Services, job: Job) -> str | None:
    load, first = _AppliedLoad(services, job), list[Job]()
    # A job can be approved or retried for some days, so one that started earlier may have written later.
    for other_job in _jobs_in_table(services, job, since=job.started - RETRY_DAYS * DAY):
        other = _AppliedLoad(services, other_job)
        if not load.has_to_wait_for(other):
            continue
        if not other_job.reviewed:
            return f"rows of job {other_job.id} may have lost to it, and were not kept without a review. {_INSTEAD}"
        if other.has_to_wait_for(load):
            return f"job {other_job.id} ran at the same time, and may have changed the same items. {_INSTEAD}"
        first.append(other_job)
        if len(first) == JOBS_NAMED:
            break
    if not first:
        return None
    names = ", ".join(one.id for one in sorted(first, key=lambda one: one.finished or 0, reverse=True))
    return (
        "other loads have amended or rerun it, or may have rows for the same items. "
        f"Undo {'job' if len(first) == 1 else 'jobs'} {names} first, and upload the good files again afterwards"
    )


def _jobs_in_table(services: Services, job: Job, since: float) -> Iterator[Job]:
    """Yields the other jobs that can write the same keys, newest first. Feeds share no keys in the stack's table."""
    for other in services.ledger.newest(since=since, each=partial(read_ahead, ahead=JOBS_READ_AHEAD)):
        if (
            other.id != job.id
            and other.keyed
            and _key_space(other) == _key_space(job)
            and not _are_partners(job, other)
        ):
            yield other


def _are_partners(job: Job, other: Job) -> bool:
    """Whether the jobs are those of two different partners, neither of which can write the other's items."""
    return bool(job.owner and other.owner and job.owner != other.owner)


def _key_space(job: Job) -> tuple[str | None, str | None]:
    return (job.table.name, None) if job.table else (None, job.feed)


def _undone_and_expired(services: Services, job: Job) -> Job | None:
    """Returns an earlier load that was undone after the job came, if its differences have expired.

    The job's old items may hold that load's values, and only those differences say what was there before them.
    """
    since = job.started
    while True:
        undos = (one for one in _jobs_in_table(services, job, since) if one.undoes)
        undone = (load for undo in undos if (load := services.ledger.job(undo.undoes or "")) and load.undone_by)
        earlier = [load for load in undone if load.started < since]
        if not earlier:
            return None
        if expired := next((load for load in earlier if has_lost_differences(services, load)), None):
            return expired
        since = min(load.started for load in earlier)


class _AppliedLoad:
    """A job, with what is kept of when and what it wrote. Each of these is read only if it is needed."""

    def __init__(self, services: Services, job: Job) -> None:
        self._services, self.job, self._changes_compared = services, job, 0

    def has_to_wait_for(self, other: "_AppliedLoad") -> bool:
        """Whether this load can be undone exactly only after the other."""
        job, other_job = self.job, other.job
        if other_job.undoes or other_job.status is Status.UNDONE or only_lost(job):
            return False
        if only_lost(other_job):
            return (other_job.feed, other_job.superseded_by) == (job.feed, job.key) and other.ended > job.started
        if not other.was_applied or job.first_job == other_job.id:
            return False
        is_later_rerun = other_job.reruns == (job.reruns or job.id) and other_job.started > job.started
        if other_job.first_job == job.id or is_later_rerun:
            return True
        # This load has seen all that ended before its comparison. A feed's snapshots have a stricter rule of their own.
        compared_at = job.compared_at or job.started
        if other.ended <= compared_at or (job.snapshot and other_job.snapshot and job.feed == other_job.feed):
            return False
        if job.merges and other_job.merges and job.feed != other_job.feed and not self.fields & other.fields:
            return False
        if self.has_deleted_items and other.may_have_missed_items:
            return True
        if self._shares_dropped_keys(other):
            return True
        may_beat = self._may_beat(other)
        if may_beat and other.has_superseded_rows and other.compared_by >= self.wrote_from:
            return True
        if not other_job.reviewed or (self.only_puts and other.only_puts and not may_beat):
            return False
        return self._clashes_with(other)

    @property
    def ended(self) -> float:
        return self.job.finished or self._services.now()

    @property
    def was_applied(self) -> bool:
        judgement = self.job.current_judgement
        return bool(judgement and judgement.applying) if self.job.reviewed else bool(self.job.chunks)

    @property
    def has_superseded_rows(self) -> bool:
        """Whether any of its rows may have lost. A record with several items counts as written if one of them is."""
        job, judgement = self.job, self.job.current_judgement
        if judgement is None:
            return job.totals is None or bool(job.totals.counts.superseded)
        chunks = self._services.ledger.checkpoints(job)
        compared = job.read - sum(chunk.counts.rejected + chunk.counts.skipped for chunk in chunks)
        return judgement.several or compared > judgement.to_write + judgement.unchanged + judgement.skipped

    @property
    def has_deleted_items(self) -> bool:
        """Whether it set out to delete whole items. A merge only removes its own fields."""
        judgement = self.job.current_judgement
        return bool(judgement and judgement.changes.deleted and not self.job.merges)

    @property
    def may_have_missed_items(self) -> bool:
        """Whether it is a merge of which a row may have found no item, and so has left no trace."""
        job, judgement = self.job, self.job.current_judgement
        if not job.merges:
            return False
        only_updates = self._terms is not None and self._terms.mode == "update"
        if judgement:
            return only_updates and bool(judgement.skipped or judgement.several)
        if job.totals is None:
            return only_updates or not self.only_puts
        counts = job.totals.counts
        # A delete that finds no item counts as written, and as nothing else.
        return bool(only_updates and counts.skipped) or counts.written > counts.items + counts.deleted

    @property
    def only_puts(self) -> bool:
        """Whether it certainly has no deletes and no groups. Outside a snapshot, only a handler can give them."""
        judgement = self.job.current_judgement
        return (
            not judgement.deletes if judgement and self.job.snapshot else not (self._terms and self._terms.has_handler)
        )

    @property
    def fields(self) -> set[str]:
        return differences.owned_fields(self._services.store, self.job) or set()

    @property
    def compared_by(self) -> float:
        """A time by which it had set all of its rows against the table. A review does so before its first write."""
        return min((one.usage.span[0] for one in self._applied if one.usage.span), default=self.ended)

    @property
    def wrote_from(self) -> float:
        """A time before which it had written nothing."""
        return self.job.started if any(one.active or one.deaths for one in self._applied) else self.compared_by

    @cached_property
    def _applied(self) -> Sequence[Checkpoint]:
        return self._services.ledger.checkpoints(self.job, "apply")

    @cached_property
    def _terms(self) -> Terms | None:
        return self._services.store.plan(self.job.id).terms

    def _may_beat(self, other: "_AppliedLoad") -> bool:
        """Whether one of its rows can be later than one of the other's."""
        assert self.job.ordering
        assert other.job.ordering
        own, others = self.job.ordering.stamp(0), other.job.ordering.stamp(0)
        own_order, others_order = (one._terms.order_by if one._terms else () for one in (self, other))
        if own_order or others_order:
            return own_order == others_order or not Precedence.uploaded_before(own, others)
        return Precedence.same_file(own, others) or Precedence.is_later(own, others)

    def _shares_dropped_keys(self, other: "_AppliedLoad") -> bool:
        """Whether the other is a snapshot that may have deleted an item, had this load not written or deleted it."""
        shards = self._services.ledger.checkpoints(other.job, "compare") if other.job.snapshot else []
        parts = [output.name for shard in shards for output in shard.outputs if output.dropped]
        if parts and self._most_changes > MOST_OWN_CHANGES:
            return True
        contents = (self._services.store.get(differences.object_name(other.job.id, part, "entries")) for part in parts)
        return any(key in self._keys[0] for content in contents for key in index.absent_keys(content))

    def _clashes_with(self, other: "_AppliedLoad") -> bool:
        """Whether they share an item on which the other has done anything but put a newer row over a row."""
        self._changes_compared += other._most_changes
        if self._most_changes > MOST_OWN_CHANGES or self._changes_compared > MOST_OTHER_CHANGES:
            return True
        stamps, groups = self._keys
        for change in other._changes():
            if change.key in stamps:
                own = stamps[change.key]
                if own is None or not _is_plain_put(change) or not Precedence.is_later(change.stamp.decode(), own):
                    return True
            elif groups and self.job.feed == other.job.feed and texts_of(change.key)[0] in groups:
                return True
        return False

    @cached_property
    def _keys(self) -> tuple[dict[bytes, str | None], set[str]]:
        """The stamp of each key's change, or None unless that is a plain put. And its groups' partition keys."""
        stamps: dict[bytes, str | None] = {}
        groups: set[str] = set()
        for change in self._changes():
            stamps[change.key] = change.stamp.decode() if _is_plain_put(change) else None
            if change.flag.endswith(IN_GROUP):
                groups.add(texts_of(change.key)[0])
        return stamps, groups

    @property
    def _most_changes(self) -> int:
        judgement = self.job.current_judgement
        return most_items(self.job) + (judgement.unwritten if judgement else 0)

    def _changes(self) -> Iterator[StoredChange]:
        """Yields its differences, and then its groups' unwritten changes, since those have left marks too."""
        for shard in self._services.ledger.checkpoints(self.job, "compare"):
            for part in differences.parts_with_changes(shard):
                yield from changes_in(self._services.store.get(differences.object_name(self.job.id, part, "writes")))
            yield from differences.unwritten(self._services.store, self.job.id, shard)


def _is_plain_put(change: StoredChange) -> bool:
    return not (change.removes or change.flag.endswith(IN_GROUP))
