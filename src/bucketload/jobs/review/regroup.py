"""Regroups the objects that Evaluate has stored for a large job, so that each shard has few of them to read.

Without this, the requests would number the objects times the shards. Regrouping only saves requests: the sources stay,
and Compare reads those of a task that has not finished.
"""

from array import array
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from bucketload.cost.usage import Usage
from bucketload.jobs.review.evaluate import OBJECT_BYTES, changes_folder, store_changes
from bucketload.jobs.worker.serving import Assignment
from bucketload.ledger.checkpoint import StoredObject
from bucketload.ledger.tasks import RegroupCheckpoint, RegroupTask
from bucketload.records.batches import Ended, Ending
from bucketload.review.regrouping import Regrouping
from bucketload.review.stored_changes import HEADER_BYTES, offsets_in

# This many ranges are fetched side by side.
FETCHES = 12


def regroup(assignment: Assignment, task: RegroupTask) -> Ended:
    bucket, checkpointer = assignment.services.store, assignment.checkpointer
    names = [changes_folder(assignment.job.id) + source.name for source in task.sources]

    def offsets(name: str, source: StoredObject) -> Sequence[int]:
        return array("I", (*offsets_in(bucket.get_range(name, 0, HEADER_BYTES)), source.size))

    with ThreadPoolExecutor(FETCHES) as pool:
        regrouping = Regrouping(list(pool.map(offsets, names, task.sources)))
        checkpointer.use(Usage(gets=len(names)))
        objects, sources = list(regrouping.cut(OBJECT_BYTES)), tuple(source.name for source in task.sources)
        checkpoint = checkpointer.checkpoint
        assert isinstance(checkpoint, RegroupCheckpoint)
        for pieces in objects[checkpoint.offset :]:
            starts, ends = zip(*regrouping.ranges(pieces), strict=True)
            content = regrouping.content(pieces, list(pool.map(bucket.get_range, names, starts, ends)))
            checkpointer.use(Usage(gets=len(names)))
            changes = content.count(b"\n", HEADER_BYTES, offsets_in(content[:HEADER_BYTES])[-1])
            outputs = (*checkpoint.outputs, store_changes(assignment, content, changes))
            checkpoint = checkpoint.but(size=len(objects), offset=len(outputs), outputs=outputs, sources=sources)
            checkpoint = checkpointer.save(checkpoint)
            if assignment.deadline.seconds_to_start() <= 0 or checkpointer.stopped():
                break
    return Ended(Ending.OUT_OF_TIME if checkpoint.unprocessed else Ending.ALL_TRIED)
