"""A chunk's task and its checkpoint, and what checkpoints add up to."""

from collections import Counter

from pydantic import Field

from bucketload.frozen import Frozen
from bucketload.ledger.stored import Stored
from bucketload.records.chunks import ChunkRef
from bucketload.records.progress import Counts, SavedProgress


class Usage(Frozen):
    """What work has taken, whether or not it was counted."""

    write_units: float = 0
    read_units: float = 0
    # A review's calls to S3, beyond those of any chunk.
    puts: int = 0
    gets: int = 0
    # Units for tombstones and groups' marks.
    ledger_writes: float = 0
    ledger_reads: float = 0
    throttles: int = 0
    # Writes that may have been applied although they ended in an error.
    doubtful: int = 0
    # Writes to the ledger that shared out the budget.
    budget_writes: int = 0
    worker_seconds: float = 0
    invocations: int = 0
    # Invocations that followed a failed attempt.
    retries: int = 0
    transitions: int = 0
    # Seconds, by what held the work back.
    limits: dict[str, float] = Field(default_factory=dict)
    # When the first write began and the last one ended.
    span: tuple[float, float] | None = None

    def __add__(self, other: "Usage") -> "Usage":
        moments = [*(self.span or ()), *(other.span or ())]
        limits = Counter(self.limits) + Counter(other.limits)
        # To the microsecond, so that two workers' commits differ. One that reads its own back takes it to have won.
        return Usage(
            **{name: round(value + getattr(other, name), 6) for name, value in self if isinstance(value, int | float)},
            limits={name: round(seconds, 3) for name, seconds in limits.items()},
            span=(round(min(moments), 3), round(max(moments), 3)) if moments else None,
        )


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
