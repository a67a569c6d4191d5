"""What a reviewed job keeps of its comparison and its judgement."""

from typing import Literal, TypeAlias

from pydantic import Field

from bucketload.feeds import Feed
from bucketload.feeds.merging import OwnedFields
from bucketload.frozen import Frozen
from bucketload.review.guard.trend import Trend
from bucketload.table.items.owner import Owner

ComparedBy: TypeAlias = Literal["keys", "scan", "scan and keys"]


class ChangeCounts(Frozen):
    """The numbers of items that a file would add, change, delete and repair."""

    added: int = 0
    changed: int = 0
    deleted: int = 0
    repaired: int = 0
    # The number of items in which each field changes. Only the fields that change most are listed.
    fields: dict[str, int] = Field(default_factory=dict)


class Compared(Frozen):
    """Says how one run of a job is compared: in how many shards, and against which state of its feed."""

    run: int
    shards: int
    # The revision of the feed's state that the comparison goes by.
    revision: int
    # How unchanged items are verified. It is "scan and keys" if the scan has stopped part of the way.
    by: ComparedBy = "keys"


class AppliedFile(Frozen):
    """A file that a reviewed feed has let through."""

    job: str
    key: str
    # The stamp of the file's first row, which orders it among the feed's files.
    stamp: str
    at: int


class Retired(Frozen):
    """A scope's last retirement. The guard knows nothing of what came before it."""

    job: str
    # The second in which it was asked for, and the time in milliseconds at which it was let through.
    second: int
    at: int


class Earlier(Frozen):
    """The part of a feed's state that a load changes and that its undo puts back. `ScopeState` describes the fields."""

    applied: str | None = None
    last: AppliedFile | None = None
    retired: Retired | None = None
    widespread: tuple[str, ...] = ()
    attributes: tuple[str, ...] = ()
    items: int = 0


class IndexedFor(Frozen):
    """The settings of the feed that the entries of its index depend on."""

    table: str | None
    key: tuple[str, ...]
    mode: str | None
    owned: tuple[str, ...]
    id: tuple[str, ...]
    # The partner that the items name as their owner. When it changes, each item is written again to get the new name.
    owner: str | None = None

    @classmethod
    def of(cls, feed: Feed) -> "IndexedFor":
        owned = tuple(sorted(OwnedFields(feed).fields)) if feed.merges else ()
        owner = Owner(feed.scope).name if feed.scope and feed.table else None
        return cls(table=feed.table, key=feed.key_names, mode=feed.mode, owned=owned, id=feed.id_names, owner=owner)


class Judgement(Frozen):
    """The result of a job's review: what its file would change, and whether it is held."""

    # The run of the job in which the file was compared.
    run: int
    changes: ChangeCounts
    # These four count records. One that is in none of them, and that Evaluate has not rejected, is superseded.
    to_write: int
    unchanged: int
    skipped: int
    # These records are rejected because their items are another partner's.
    rejected: int = 0
    # These two count the changes to apply: those of records, and the deletes of a snapshot's absent items.
    writes: int
    deletes: int
    # Whether any record has several changes.
    several: bool
    # The number of items that have no row, and are kept because of unmatched rejects.
    kept: int = 0
    # The number of changes that are left out, because their items were erased.
    erased: int = 0
    # The number of changes of groups that are not written. They are the positions of the job's `MarkTask`s.
    unwritten: int = 0
    notes: tuple[str, ...] = ()
    # The reasons to hold the file, keyed by the rule that gave each.
    reasons: dict[str, str] = Field(default_factory=dict)
    # The counts behind those reasons, under the same keys. A rule that counts nothing has none.
    trends: dict[str, Trend] = Field(default_factory=dict)
    # Whether the file was let through. From then on its changes are fixed, and a retry only applies what is left.
    applying: bool = False
    earlier: Earlier = Earlier()
    # This is None unless the feed is a snapshot.
    indexed_for: IndexedFor | None = None
