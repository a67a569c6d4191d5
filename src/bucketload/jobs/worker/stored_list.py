"""Keeps what a task has found out about its items in the work bucket, beside the job's differences."""

import secrets

from bucketload.cost.usage import Usage
from bucketload.jobs.worker.checkpointer import COMMIT_SECONDS
from bucketload.jobs.worker.serving import Assignment
from bucketload.ledger.checkpoint import Checkpoint, StoredObject
from bucketload.ledger.review.differences import object_name
from bucketload.records.progress import Progress

# An object is rewritten by each commit until it has this size, so that a task has few of them.
LIST_BYTES = 4 << 20


class StoredList:
    """A list of lines that is stored with each commit. The checkpoint's `field` names its objects."""

    def __init__(self, assignment: Assignment, kind: str, field: str = "outputs") -> None:
        self._assignment, self._kind, self._field = assignment, kind, field
        self._begin_object()

    def _begin_object(self) -> None:
        self._lines: list[bytes] = []
        self._size = 0
        # The object that holds what `_lines` had at the last commit.
        self._stored: StoredObject | None = None

    def add(self, line: bytes) -> None:
        self._lines.append(line + b"\n")
        self._size += len(line) + 1

    @property
    def is_full(self) -> bool:
        return self._size >= LIST_BYTES

    def start_over(self) -> None:
        self._begin_object()

    def is_due(self, seconds: float) -> bool:
        return seconds >= COMMIT_SECONDS

    def store(self, checkpoint: Checkpoint, progress: Progress) -> Checkpoint:
        if len(self._lines) == (self._stored.changes if self._stored else 0):
            return checkpoint
        earlier = [output for output in getattr(checkpoint, self._field) if output != self._stored]
        name, content = secrets.token_hex(6), b"".join(self._lines)
        self._assignment.checkpointer.scrubber.store({object_name(self._assignment.job.id, name, self._kind): content})
        self._assignment.checkpointer.use(Usage(puts=1))
        self._stored = output = StoredObject(name=name, changes=len(self._lines), size=len(content))
        if self.is_full:
            self._begin_object()
        return checkpoint.but(**{self._field: (*earlier, output)})
