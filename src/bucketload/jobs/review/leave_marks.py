"""Leaves the marks of a shard's groups that have nothing to write, such as those whose items plain rows replace.

Apply never sees such a group. Yet an older group has to lose to it, and a later one has to delete its items.
"""

from concurrent.futures import ThreadPoolExecutor

from bucketload.cost.usage import Usage
from bucketload.jobs.worker.serving import Assignment
from bucketload.jobs.worker.sinks import LEDGER_THREADS, marks_for
from bucketload.ledger.review import differences
from bucketload.ledger.tables.marks import Mark
from bucketload.ledger.tables.throttles import Patience
from bucketload.ledger.tasks import MarkTask
from bucketload.records.batches import Ended, Ending
from bucketload.review.stored_changes import IN_GROUP, StoredChange
from bucketload.table.items.keys import texts_of

# The checkpoint is committed after this many marks.
MARKS_AT_ONCE = 200


def leave_marks(assignment: Assignment, task: MarkTask) -> Ended:
    services, checkpointer = assignment.services, assignment.checkpointer
    wanted = _groups_without_writes(assignment, task.shard)
    checkpoint = checkpointer.checkpoint.but(size=len(wanted))
    with ThreadPoolExecutor(LEDGER_THREADS) as pool:
        patience = Patience(services.clock, assignment.deadline.seconds_to_write)
        marks = marks_for(services, assignment.job, pool, patience)
        while not checkpointer.stopped():
            some = wanted[checkpoint.offset : checkpoint.offset + MARKS_AT_ONCE]
            marks.advance((marks.group(partition), mark) for partition, mark in some)
            checkpointer.use(marks.take_usage())
            checkpoint = checkpointer.save(checkpoint.but(offset=checkpoint.offset + len(some)))
            if not checkpoint.unprocessed or assignment.deadline.seconds_to_start() <= 0:
                break
    return Ended(Ending.OUT_OF_TIME if checkpoint.unprocessed else Ending.ALL_TRIED)


def _groups_without_writes(assignment: Assignment, shard: int) -> list[tuple[str, Mark]]:
    """Returns the partition key and the mark of each such group, in an order that every attempt agrees on."""
    bucket, job = assignment.services.store, assignment.job
    compared = assignment.services.ledger.checkpoint(job, shard, "compare")
    assert compared
    marks: dict[str, Mark] = {}
    for change in differences.unwritten(bucket, job.id, compared):
        partition, sort = texts_of(change.key)
        members = marks.get(partition, Mark()).members
        marks[partition] = Mark(change.stamp.decode(), members if change.removes else members | {sort})
    for lines in differences.writes(bucket, job.id, compared):
        for change in map(StoredChange.of, lines):
            if change.flag.endswith(IN_GROUP):
                marks.pop(texts_of(change.key)[0], None)
    assignment.checkpointer.use(Usage(gets=2 * len(compared.outputs)))
    return list(marks.items())
