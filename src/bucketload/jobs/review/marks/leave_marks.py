"""Leaves the marks of a shard's groups that have nothing to write, as when newer plain rows have all their items.

Apply never sees such a group. Yet an older group has to lose to it, and a later one has to delete its items. So each
goes through the same sinks as any group, as one change of the kind `MARK_ONLY`.
"""

from collections.abc import Sequence

from bucketload.cost.usage import Usage
from bucketload.jobs.worker.sending import send_in_batches
from bucketload.jobs.worker.serving import Assignment
from bucketload.jobs.worker.sinks import sink_for
from bucketload.ledger.review import differences
from bucketload.ledger.tasks import MarkTask
from bucketload.reading.rejected import RejectedRecord
from bucketload.records.batches import Ended, UnitSource
from bucketload.review.memberships import memberships
from bucketload.review.stored_changes import IN_GROUP, StoredChange
from bucketload.table.items.changes import Change, Kind
from bucketload.table.items.keys import KeyFormat, texts_of


def leave_marks(assignment: Assignment, task: MarkTask) -> Ended:
    bucket, job = assignment.services.store, assignment.job
    compared = assignment.services.ledger.checkpoint(job, task.shard, "compare")
    assert compared
    of_records, deletes = differences.writes(bucket, job.id, compared)
    unwritten = differences.unwritten(bucket, job.id, compared)
    source = _UnwrittenChanges(of_records + deletes, unwritten, KeyFormat.of(job.table))
    assignment.checkpointer.use(Usage(gets=2 * len(compared.outputs)))
    with sink_for(assignment, assignment.feed()) as sink:
        return send_in_batches(assignment, source, sink)


class _UnwrittenChanges(UnitSource[Change]):
    """The source whose positions are a shard's unwritten changes. Each group is sent with its first one."""

    def __init__(self, writes: Sequence[bytes], unwritten: Sequence[StoredChange], keys: KeyFormat) -> None:
        self._changes = unwritten
        self._to_send: dict[int, Change] = {}
        groups = memberships(writes, unwritten, keys)
        # Apply leaves the mark of each group of which it writes a change.
        for written in map(StoredChange.of, writes):
            if written.flag.endswith(IN_GROUP):
                groups.pop(texts_of(written.key)[0], None)
        for position, stored in enumerate(unwritten):
            if group := groups.pop(texts_of(stored.key)[0], None):
                key = keys.decode(stored.key)
                self._to_send[position] = stored.change._replace(attributes=key, kind=Kind.MARK_ONLY, group=group)

    def at(self, position: int) -> list[Change]:
        return [self._to_send[position]] if position in self._to_send else []

    def reject(self, position: int, reason: str) -> RejectedRecord:
        return RejectedRecord(self.line(position), int(self._changes[position].ordinal), reason, None)

    def line(self, position: int) -> int:
        return int(self._changes[position].line)
