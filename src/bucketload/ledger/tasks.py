"""The kinds of task, each with its inputs and the type of its checkpoint. jobs/tasks.py says how to add one.

Manifests and messages hold tasks as JSON. Where a field has an alias, that is its name there.
"""

from typing import Annotated, Literal, TypeAlias, get_args

from pydantic import Field, PlainSerializer

from bucketload.ledger.checkpoint import Checkpoint, StoredObject
from bucketload.ledger.stored import Stored
from bucketload.records.chunks import ChunkRef, TaskRef


class StageTask(TaskRef):
    """Reads one pack of a folder's parts, and stores its chunks. The planner runs it, and it has no checkpoint."""

    kind: Literal["stage"] = "stage"
    described_as = "pack {}"


class TurnTask(TaskRef):
    """Waits until the job has its feed's turn. The state machine makes it if the turn is not free.

    Its checkpoint holds only what the wait costs. The planner stores it, under the number of the job's run.
    """

    kind: Literal["turn"] = "turn"
    described_as = "waiting for its turn"


class ScanCheckpoint(Checkpoint):
    """The checkpoint of an `AdoptTask` or a `ScanTask`. A position is a page of the scan."""

    # The last key that was scanned.
    scanned_to: str | None = None
    # Whether the task has ended before its segment did, which leaves the other items to key reads.
    gave_up: bool = False


class AdoptTask(TaskRef):
    """Scans one segment of the stack's own table for the items that a feed stored before it was a snapshot."""

    kind: Literal["adopt"] = "adopt"
    segment: Annotated[int, Field(alias="first")]
    described_as = "scanning the table"
    checkpoint = ScanCheckpoint


class ScanTask(TaskRef):
    """Scans one segment of a snapshot's table, and stores the fingerprints of the feed's items.

    Each run of a job has scans with numbers of its own, so that an old scan cannot vouch for an item.
    """

    kind: Literal["scan"] = "scan"
    segment: Annotated[int, Field(alias="first")]
    described_as = "scanning the table"
    checkpoint = ScanCheckpoint


class RegroupCheckpoint(Checkpoint):
    """The checkpoint of a `RegroupTask`. A position is one of its `outputs`."""

    # The names of the objects whose place the outputs take, once they are complete.
    sources: tuple[str, ...] = ()


class RegroupTask(TaskRef):
    """Copies some of Evaluate's objects into objects that each hold the changes of only a few shards."""

    kind: Literal["regroup"] = "regroup"
    sources: tuple[StoredObject, ...]
    described_as = "regrouping the changes"
    checkpoint = RegroupCheckpoint


class ComparedPart(StoredObject):
    """One part of a shard's differences. Its objects in the work bucket share the name."""

    # How many items without a row are kept because of unmatched rejects.
    kept: int = 0
    # How many keys leave a snapshot's index without a delete, since their items are gone or another feed's.
    dropped: int = 0
    # How many changes of groups are not written. The groups' marks still have to list them.
    unwritten: int = 0


class CompareCheckpoint(Checkpoint):
    """The checkpoint of a `CompareTask`. A position is a key."""

    outputs: tuple[ComparedPart, ...] = ()
    # The share of unchanged items that is read, and how many of those have differed.
    verified_share: float | None = None
    strays: int = 0


class CompareTask(TaskRef):
    """Compares the shard `number` of a file's changes with the feed's index and with the table."""

    kind: Literal["compare"] = "compare"
    checkpoint = CompareCheckpoint


class ApplyCheckpoint(Checkpoint):
    """The checkpoint of an `ApplyTask`. A position is a change."""

    # How many of the positions are the changes of records. The rest are deletes.
    writes: int = 0


class ApplyTask(TaskRef):
    """Writes the differences that Compare has found in the shard `number`."""

    kind: Literal["apply"] = "apply"
    checkpoint = ApplyCheckpoint


class MarkTask(TaskRef):
    """Leaves the marks of one shard's groups that have nothing to write. A position is an unwritten change.

    Only the task itself can tell which groups have no write at all, and so it may find nothing to do.
    """

    kind: Literal["mark"] = "mark"
    shard: int
    described_as = "marking the groups"


class RestoreCheckpoint(Checkpoint):
    """The checkpoint of a `RestoreTask`. A position is a change of the load, and `outputs` list the spared items."""

    # The objects that list the items which the task has written.
    restored: tuple[StoredObject, ...] = ()
    # The load's shard that has those items. It is None if the task has not listed all that it wrote.
    shard: int | None = None


class RestoreTask(TaskRef):
    """Takes back one part of a shard's differences, in the undo of a reviewed job."""

    kind: Literal["restore"] = "restore"
    shard: Annotated[int, Field(alias="first")]
    # The index of the part among the `outputs` of the shard's `CompareCheckpoint`.
    part: int
    described_as = "part {}"
    checkpoint = RestoreCheckpoint


class RemoveTask(TaskRef):
    """Deletes the items of `size` records from the ordinal `first` on, in the undo of a job without a key."""

    kind: Literal["remove"] = "remove"
    first: int
    # Whether the items are those that the job's amendments have stored, rather than its own.
    of_fixes: Annotated[bool, Field(alias="part"), PlainSerializer(int)] = False
    described_as = "part {}"


_Kinds: TypeAlias = (
    StageTask
    | TurnTask
    | AdoptTask
    | ScanTask
    | RegroupTask
    | CompareTask
    | ApplyTask
    | MarkTask
    | RestoreTask
    | RemoveTask
)
_TYPES = {task.model_fields["kind"].default: task for task in get_args(_Kinds)}
# A task that names no kind, as in format 1, is a chunk to load.
AnyTask: TypeAlias = ChunkRef | Annotated[_Kinds, Field(discriminator="kind")]


def checkpoint_type(kind: str) -> type[Checkpoint]:
    """Returns the `checkpoint` that the kind's task names, or the plain one if it names none."""
    return getattr(_TYPES.get(kind), "checkpoint", None) or Checkpoint


class TaskMessage(Stored):
    """The body of a message in the task queue: one task, and the run of the job that it belongs to."""

    job: str
    run: int
    chunk: AnyTask
    # Whether the state machine has sent the task without a Map, and so without a child execution.
    lone: bool = False
