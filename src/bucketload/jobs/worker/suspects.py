"""After a worker has died, finds the record that killed it, if one did.

The next worker takes short stretches of records, and commits each as suspect before it starts on it. Should it die
too, the one after takes those suspects one at a time, and the other records in stretches again.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby

from bucketload.jobs.ending.explain import DIED
from bucketload.jobs.worker.checkpointer import Checkpointer
from bucketload.records.batches import BatchSender, Ended, Ending
from bucketload.records.progress import Fault
from bucketload.table.requests.request import U

STRETCH = 100


def run_with_care(sender: BatchSender[U], checkpointer: Checkpointer) -> tuple[Ended, set[int]]:
    """Returns how the attempt ended, and the positions that are still suspect."""
    progress, suspects = sender.progress, set(checkpointer.checkpoint.suspects)
    ended = Ended(Ending.ALL_TRIED)
    for stretch in list(_stretches(checkpointer.checkpoint.left, suspects)):
        if not sender.deadline.may_start():
            return Ended(Ending.OUT_OF_TIME), suspects
        if stretch[0] in suspects:
            # Should the worker die now, the next one finds this fault in the checkpoint.
            progress.deferred(Fault(position=stretch[0], line=sender.source.line(stretch[0]), error=DIED))
            progress.new_faults.pop()
        checkpointer.commit(progress, suspects.union(stretch))
        ended = sender.run(stretch)
        if ended.reason is not Ending.ALL_TRIED:
            break
        suspects.difference_update(stretch)
    return ended, suspects


def _stretches(positions: Sequence[int], suspects: set[int]) -> Iterator[list[int]]:
    for is_suspect, group in groupby(positions, suspects.__contains__):
        neighbours, size = list(group), 1 if is_suspect else STRETCH
        yield from (neighbours[start : start + size] for start in range(0, len(neighbours), size))
