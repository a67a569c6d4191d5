"""A chunk's task and its checkpoint, and what checkpoints add up to."""

from bucketload.cost.usage import Usage as Usage
from bucketload.frozen import Frozen
from bucketload.ledger.stored import Stored
from bucketload.records.chunks import ChunkRef
from bucketload.records.progress import Counts, SavedProgress


class Totals(Frozen):
    counts: Counts = Counts()
    usage: Usage = Usage()
    unprocessed: int = 0
    # A reviewed job's changes that are not applied yet, deletes included.
    changes_left: int = 0
    # An undo's items of which something stays as it is.
    spared: int = 0
    # The split between written and superseded may be off.
    inexact: bool = False


class ChunkTask(Stored):
    """What a message asks for."""

    job: str
    run: int
    chunk: ChunkRef


class Output(Frozen):
    """An object that a task of a review has stored."""

    name: str
    changes: int
    size: int
    # Compare: how many items without a row are kept because of unmatched rejects.
    kept: int = 0
    # Compare: how many keys leave a snapshot's index without a delete, since their items are gone or another feed's.
    dropped: int = 0


class Checkpoint(Stored, SavedProgress):
    """A chunk's progress, with what its workers have to tell each other."""

    number: int
    # Raised by each commit, so that of two workers on one chunk only one can commit the same step.
    revision: int = 0
    usage: Usage = Usage()
    # The newest objects of the chunk's lists of counted rejects, and of faults.
    rejects: str | None = None
    all_faults: str | None = None
    # A worker is on it, or died there, so there may be writes that are not counted yet.
    active: bool = False
    # Times a worker found the chunk still marked active.
    deaths: int = 0
    # Positions that a worker had in hand when it died, or has now.
    suspects: tuple[int, ...] = ()
    # The offset at which the chunk last got new attempts, although its workers had died.
    renewed_at: int = 0
    # The last run of the job to have come to this chunk.
    run: int = 0
    # The pause that a handler has asked for, and the seconds of all pauses in that run.
    not_before: float = 0
    waited: float = 0
    # What ended the last attempt, if it was no one record.
    error: str | None = None
    # Items that have gone without a change of their own, such as those that a group no longer has.
    further_deleted: int = 0

    # Only the tasks of a review and of an undo have these.
    outputs: tuple[Output, ...] = ()
    # Adopt: the last key that was scanned.
    scanned_to: str | None = None
    # Compare: the share of unchanged items that is read, and how many of those have differed.
    verified_share: float | None = None
    strays: int = 0
    # Apply: how many of its positions are the changes of records. The rest are deletes.
    writes: int = 0

    @property
    def may_have_uncounted_writes(self) -> bool:
        return bool(self.usage.doubtful or self.active or self.deaths or self.inexact)

    @property
    def may_have_written(self) -> bool:
        return bool(self.usage.write_units or self.usage.doubtful or self.active or self.deaths)
