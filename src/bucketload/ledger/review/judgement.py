"""What a reviewed job keeps of its comparison and its judgement."""

from pydantic import Field

from bucketload.feeds import Feed
from bucketload.feeds.merging import OwnedFields
from bucketload.frozen import Frozen


class ChangeCounts(Frozen):
    """Items, by how they differ."""

    added: int = 0
    changed: int = 0
    deleted: int = 0
    repaired: int = 0
    # For each field, the items in which it changes. Only the fields that change most are listed.
    fields: dict[str, int] = Field(default_factory=dict)


class Compared(Frozen):
    """The comparison of one run."""

    run: int
    shards: int
    # That of the feed's state which it goes by.
    revision: int


class AppliedFile(Frozen):
    job: str
    key: str
    # That of its first row, which orders it among the feed's files.
    stamp: str
    at: int


class Earlier(Frozen):
    """The part of a feed's state that a load changes and that its undo puts back. `ScopeState` describes the fields."""

    applied: str | None = None
    last: AppliedFile | None = None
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

    @classmethod
    def of(cls, feed: Feed) -> "IndexedFor":
        owned = tuple(sorted(OwnedFields(feed).fields)) if feed.merges else ()
        return cls(table=feed.table, key=feed.key_names, mode=feed.mode, owned=owned, id=feed.id_names)


class Judgement(Frozen):
    # That of its comparison.
    run: int
    changes: ChangeCounts
    # Records. Those that are in none of these counts, and not rejected, are superseded.
    to_write: int
    unchanged: int
    skipped: int
    # The changes to apply: those of records, and the deletes of a snapshot's absent items.
    writes: int
    deletes: int
    # Whether any record has several changes.
    several: bool
    # The items that have no row, and are kept because of unmatched rejects.
    kept: int = 0
    notes: tuple[str, ...] = ()
    # Why it is held, by the kind of each reason.
    reasons: dict[str, str] = Field(default_factory=dict)
    # It was let through. From then on its changes are fixed, and a retry only applies what is left.
    applying: bool = False
    earlier: Earlier = Earlier()
    # None unless the feed is a snapshot.
    indexed_for: IndexedFor | None = None
