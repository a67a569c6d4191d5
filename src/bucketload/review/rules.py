"""What the decisions of a review take from the job and from its feed."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from bucketload.feeds import Feed
from bucketload.feeds.merging import OwnedFields
from bucketload.review.index_entry import Entry
from bucketload.review.stored_changes import StoredChange
from bucketload.table.items.attributes import Attributes, to_json
from bucketload.table.items.changes import Kind, stamp_in
from bucketload.table.items.comparison import Comparison
from bucketload.table.items.keys import KeyFormat
from bucketload.table.items.owner import Owner
from bucketload.table.items.precedence import Precedence
from bucketload.table.items.table_shape import TableShape


def comparison_for(feed: Feed, table: TableShape | None) -> Comparison:
    ttl = table.ttl if table else None
    ignored = {name for name, _ in KeyFormat.of(table).attributes}.union(feed.volatile, [ttl] if ttl else [])
    return Comparison(ignored, OwnedFields(feed).fields if feed.merges else None, ttl)


@dataclass(frozen=True)
class DecisionRules:
    """Everything about a job that its decisions depend on, and that is the same for all keys of a shard."""

    feed: Feed
    # None stands for the stack's own table, in which every item under a feed's name is that feed's.
    table: TableShape | None
    snapshot: bool
    job: bytes
    stamp_name: str
    # The stamp of the deletes of absent items. It is None in a feed without a key.
    stamp: str | None
    now: float
    # The ids of the rejected records.
    rejected: Container[bytes] = ()
    # `ShardPlan` describes these four fields.
    since_last_load: float = 0
    keeps_absent: bool = False
    unmatched_since: Container[bytes] = ()
    counted_from: str = ""
    precedence: Precedence = field(default_factory=Precedence)
    # In the retirement of a merge, these are the stamp attributes of the other merges that own one of its fields.
    # Each comes with whether its feed is deployed.
    successors: Mapping[str, bool] = field(default_factory=dict)

    @cached_property
    def comparison(self) -> Comparison:
        return comparison_for(self.feed, self.table)

    @cached_property
    def judged(self) -> Comparison:
        """The comparison without the fields that the feed's review ignores."""
        comparison, ignore = self.comparison, self.feed.limits.ignore
        return replace(comparison, ignored={*comparison.ignored, *ignore}) if ignore else comparison

    @cached_property
    def owner(self) -> Owner | None:
        return Owner(self.feed.scope) if self.feed.scope and self.table else None

    def lacks_mark(self, stored: Attributes) -> bool:
        """Returns whether the feed has partners, and the item does not name this one as its owner."""
        return self.owner is not None and not self.owner.has_marked(stored)

    @cached_property
    def keys(self) -> KeyFormat:
        return KeyFormat.of(self.table)

    def seems_unchanged(self, change: StoredChange, entry: Entry | None) -> bool:
        """Returns whether the index says that the change would alter nothing. The table itself may still differ."""
        if entry is None or entry.fingerprint != change.fingerprint:
            return False
        return entry.expiry == change.expiry or not self.needs_new_expiry(int(entry.expiry), int(change.expiry))

    def needs_new_expiry(self, stored: int, wanted: int) -> bool:
        """Returns whether an item has to be written for its expiry time alone.

        A later time is written only when less than half of the item's new lifetime is left, or too little to outlast a
        missed load. Otherwise a feed that renews its items with each file would write all of them each time.
        """
        if not 0 < stored < wanted:
            return stored != wanted
        return stored - self.now < max((wanted - self.now) / 2, 2 * self.since_last_load)

    def keeps(self, entry: Entry) -> bool:
        """Returns whether an item without a change stays, because its record is rejected or nothing is deleted."""
        return self.keeps_absent or entry.record_id in self.rejected

    def is_taken_over(self, stored: Attributes, since: str) -> bool:
        """Returns whether a successor has written the item after the stamp `since`, or is still there to keep it."""
        return any(
            name in stored and (is_deployed or self.precedence.beats(stamp_in(stored, name), since))
            for name, is_deployed in self.successors.items()
        )

    def delete(self, key: bytes, stamp: bytes, flag: bytes = b"") -> StoredChange:
        """Returns a delete that comes from no record: that of an item which the file, or one of its groups, lacks."""
        item = to_json(self.keys.decode(key) | {self.stamp_name: {"S": stamp.decode()}})
        return StoredChange(key, stamp, kind=Kind.DELETE.value.encode(), flag=flag, item=item)
