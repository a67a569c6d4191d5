"""Leaves the marks of a shard's groups that have nothing to write, such as those whose items plain rows overtake.

Apply never sees such a group. Yet an older group has to lose to it, and a later one has to delete its items. So each
goes through the same sinks as any group, as one change that writes nothing.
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
from bucketload.review.stored_changes import IN_GROUP, StoredChange
from bucketload.table.items.changes import Change, Kind, Membership
from bucketload.table.items.keys import KeyFormat, texts_of


def leave_marks(assignment: Assignment, task: MarkTask) -> Ended:
    bucket, job = assignment.services.store, assignment.job
    compared = assignment.services.ledger.checkpoint(job, task.shard, "compare")
    assert compared
    writes = (StoredChange.of(line) for lines in differences.writes(bucket, job.id, compared) for line in lines)
    applied = {texts_of(change.key)[0] for change in writes if change.flag.endswith(IN_GROUP)}
    source = _UnwrittenChanges(differences.unwritten(bucket, job.id, compared), applied, KeyFormat.of(job.table))
    assignment.checkpointer.use(Usage(gets=2 * len(compared.outputs)))
    with sink_for(assignment, assignment.feed()) as sink:
        return send_in_batches(assignment, source, sink)


class _UnwrittenChanges(UnitSource[Change]):
    """The source whose positions are a shard's unwritten changes. Each group is sent with its first one."""

    def __init__(self, changes: Sequence[StoredChange], applied: set[str], keys: KeyFormat) -> None:
        """`applied` has the partition keys of the groups whose marks Apply leaves."""
        self._changes = changes
        self._to_send: dict[int, Change] = {}
        groups: dict[str, Membership] = {}
        for position, stored in enumerate(changes):
            if (partition := texts_of(stored.key)[0]) in applied:
                continue
            key = keys.decode(stored.key)
            if partition not in groups:
                groups[partition] = Membership()
                self._to_send[position] = stored.change._replace(
                    attributes=key, kind=Kind.MARK_ONLY, group=groups[partition]
                )
            (groups[partition].deleted if stored.removes else groups[partition].members).append(key)

    def at(self, position: int) -> list[Change]:
        return [self._to_send[position]] if position in self._to_send else []

    def reject(self, position: int, reason: str) -> RejectedRecord:
        return RejectedRecord(self.line(position), int(self._changes[position].ordinal), reason, None)

    def line(self, position: int) -> int:
        return int(self._changes[position].line)
