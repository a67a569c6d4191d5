"""Keeps in memory what a stack keeps in its tables and its bucket between two loads of a feed."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import orjson

from bucketload.records.record_ids import RecordIds
from bucketload.review.guard.history import LoadCounts, Remembered
from bucketload.review.index_entry import Entry
from bucketload.review.rules import DecisionRules
from bucketload.review.unmatched import FirstSeen, first_seen_after, names_of
from bucketload.table.items.attributes import encode_fields, to_json
from bucketload.table.items.changes import OwnTable
from bucketload.table.items.ordering import Ordering, place
from bucketload.table.items.reserved_names import OWNER
from bucketload.testing.memory_table import Entries, Items


@dataclass(frozen=True)
class FeedState:
    """The table and all that one scope remembers, after some loads. A load makes a new state, and changes none."""

    items: Items = field(default_factory=dict)
    entries: Entries = field(default_factory=dict)
    loads: int = 0
    remembered: Remembered = field(default_factory=Remembered)
    history: tuple[LoadCounts, ...] = ()
    unmatched: FirstSeen = field(default_factory=dict)

    @classmethod
    def with_items(cls, rules: DecisionRules, ids: RecordIds, items: Iterable[Mapping[str, Any]]) -> "FeedState":
        """Returns the table and the index as they would be if the feed had loaded these items before any other file."""
        feed, stamp, stored, entries = rules.feed, Ordering(place(0, 0, 0)).stamp(0), {}, {}
        own_table = OwnTable("given", feed.label, feed.key_names)
        for number, fields in enumerate(items):
            item = encode_fields(fields)[0] if rules.table else own_table.with_key(fields, number, 0)[0]
            key = rules.keys.encode(item)
            owner = {OWNER: rules.owner.attribute} if rules.owner else {}
            stored[key] = orjson.loads(to_json(item | owner | {rules.stamp_name: {"S": stamp}}))
            if feed.snapshot:
                fingerprint = rules.comparison.fingerprint(item)
                entries[key] = Entry(key, fingerprint, stamp.encode(), record_id=ids.of_record(fields).encode())
        return cls(stored, entries)

    def unmatched_after(self, reject_ids: Sequence[bytes], job: str) -> FirstSeen:
        """Returns what is known of the rejects that match no item, once a job has met these."""
        indexed = {entry.record_id for entry in self.entries.values()} if reject_ids else set()
        names = names_of(Counter(one for one in reject_ids if one not in indexed))
        return first_seen_after(self.unmatched, names, job, follows_on=True)
