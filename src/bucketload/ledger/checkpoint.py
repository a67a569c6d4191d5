"""The checkpoint that every kind of task has, and the totals that a job's checkpoints add up to."""

from bucketload.cost.usage import Usage
from bucketload.frozen import Frozen
from bucketload.ledger.stored import Stored
from bucketload.records.progress import Counts, SavedProgress


class Totals(Frozen):
    """The counts and the usage of a whole job."""

    counts: Counts = Counts()
    usage: Usage = Usage()
    unprocessed: int = 0
    # A reviewed job's changes that are not applied yet, deletes included.
    changes_left: int = 0
    # An undo's items of which something stays as it is.
    spared: int = 0
    # How many changes and rejects were left out, because their items were erased.
    erased: int = 0
    # Whether the split between written and superseded may be off.
    inexact: bool = False


class StoredObject(Frozen):
    """An object that a task has stored in the work bucket, with its number of changes and its size in bytes."""

    name: str
    changes: int
    size: int


class Checkpoint(Stored, SavedProgress):
    """A task's progress, with what its workers have to tell each other. Some kinds add fields: see tasks.py."""

    number: int
    # Each commit raises it, so that of two workers on one task only one can commit the same step.
    revision: int = 0
    usage: Usage = Usage()
    # The newest objects of the chunk's lists of counted rejects, and of faults.
    rejects: str | None = None
    all_faults: str | None = None
    # Whether a worker is on the task, or died there, so there may be writes that are not counted yet.
    active: bool = False
    # How often a worker has found the task still marked active.
    deaths: int = 0
    # Positions that a worker had in hand when it died, or has now.
    suspects: tuple[int, ...] = ()
    # The offset at which the chunk last got new attempts, although its workers had died.
    renewed_at: int = 0
    # The last run of the job to have come to this chunk.
    run: int = 0
    # The end of the pause that a handler has asked for, and the seconds of all pauses in that run.
    not_before: float = 0
    waited: float = 0
    # The error that ended the last attempt, if no single record caused it.
    error: str | None = None
    # Items that have gone without a change of their own, such as those that a group no longer has.
    further_deleted: int = 0
    # The objects in which the task has stored its results. A direct load has none.
    outputs: tuple[StoredObject, ...] = ()

    @property
    def may_have_uncounted_writes(self) -> bool:
        return bool(self.usage.doubtful or self.active or self.deaths or self.inexact)

    @property
    def may_have_written(self) -> bool:
        return bool(self.usage.write_units or self.usage.doubtful or self.active or self.deaths)
