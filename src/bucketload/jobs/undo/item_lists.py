"""Lists what a restore task has written and what it has spared, and stores both lists with each commit."""

import orjson

from bucketload.jobs.worker.serving import Assignment
from bucketload.jobs.worker.stored_list import StoredList
from bucketload.ledger.checkpoint import Checkpoint
from bucketload.ledger.undo import RESTORED, SPARED, restored_line
from bucketload.records.progress import Progress
from bucketload.table.items.attributes import Attributes
from bucketload.table.items.outcomes import Outcome, Result
from bucketload.table.items.reversal import UndoDecision, differing_fields
from bucketload.table.requests.restore import Restoring


class ItemLists:
    """The buffer of a restore task. ledger/undo.py describes and reads its objects."""

    def __init__(self, assignment: Assignment, shard: int) -> None:
        self._checkpointer, self._shard = assignment.checkpointer, shard
        self._spared = StoredList(assignment, SPARED)
        self._restored = StoredList(assignment, RESTORED, field="restored")
        # The keys whose writes have failed in this worker. Such a write may still have happened.
        self._in_doubt: set[bytes] = set()
        # If an older release began the task, the list lacks its writes, and must not pass for a complete one.
        begun = self._checkpointer.checkpoint
        self._is_complete = not begun.offset or getattr(begun, "shard", None) is not None

    def add(self, key: bytes, item: Restoring, result: Result, verdict: UndoDecision) -> None:
        """Notes what has become of one item."""
        if not isinstance(result, Outcome):
            if item.was_sent:
                self._in_doubt.add(key)
            return
        if verdict.why_spared:
            spared = {"key": item.written.key, "fields": verdict.spared, "why": verdict.why_spared}
            self._spared.add(orjson.dumps(spared))
        if item.was_written or (item.was_sent and result is not Outcome.SPARED):
            before = item.overwritten
        elif result is not Outcome.SPARED and self._may_have_been_written(key):
            before = _as_the_load_left_it(item, verdict)
        else:
            return
        if differing_fields(before or {}, item.stored or {}):
            self._restored.add(restored_line(key, before, item.stored))

    def _may_have_been_written(self, key: bytes) -> bool:
        """Whether an earlier attempt may have put the item back without listing it."""
        checkpoint = self._checkpointer.checkpoint
        return bool(key in self._in_doubt or checkpoint.deaths or checkpoint.inexact or checkpoint.usage.doubtful)

    def is_due(self, seconds: float) -> bool:
        return self._restored.is_due(seconds) or self._restored.is_full

    def store(self, checkpoint: Checkpoint, progress: Progress) -> Checkpoint:
        stored = self._restored.store(self._spared.store(checkpoint, progress), progress)
        return stored.but(shard=self._shard if self._is_complete else None)

    def start_over(self) -> None:
        self._spared.start_over()
        self._restored.start_over()


def _as_the_load_left_it(item: Restoring, verdict: UndoDecision) -> Attributes | None:
    """Returns what an item was before a write that nobody has listed: the fields that went back were the load's."""
    load, now = item.written, item.stored
    if now is None or load.after is None:
        return load.after
    back = set(differing_fields(load.before or load.key, load.after)) - set(verdict.spared)
    kept = {name: value for name, value in now.items() if name not in back}
    return kept | {name: value for name, value in load.after.items() if name in back}
