"""Holds what Compare counts, in a form that adds up over parts and shards."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from zlib import crc32

import orjson
from pydantic import TypeAdapter

from bucketload.review.field_findings import FieldFindings

# JSON records can each have names of their own, so only this many are followed.
MOST_FIELDS = 2000
# The items are spread over this many buckets by their keys.
ITEM_BUCKETS = 64


@dataclass
class Findings:
    """Everything that a comparison has counted. The judgement is made from the sum over all shards."""

    # The numbers of items, keyed by `DifferenceKind` and by the names in `Count`.
    counts: Counter[str] = field(default_factory=Counter)
    fields: dict[str, FieldFindings] = field(default_factory=dict)
    # Both are keyed by `RecordOutcome`. A record with one change is counted, and one with several is listed by its
    # ordinal, since its other changes may be in other shards.
    records: Counter[str] = field(default_factory=Counter)
    several: dict[str, list[int]] = field(default_factory=dict)
    # The names of the attributes that the file's items have, as far as they were looked at.
    written_names: set[str] = field(default_factory=set)
    # The keys of items that a replace snapshot would take over from another upload, or delete.
    taken_over: list[str] = field(default_factory=list)
    # A bucket's digest is the sum of its items' digests, and this is by how much each sum changes. Unchanged items
    # cost no work, and the changes of several loads add up to 0 where the items are back as they were.
    buckets: Counter[int] = field(default_factory=Counter)

    def see_item(self, key: bytes, old: bytes, new: bytes) -> None:
        """Notes that an item's fingerprint changes. An empty one stands for no item."""
        of_key = crc32(key)
        self.buckets[of_key % ITEM_BUCKETS] += crc32(new, of_key) - crc32(old, of_key)

    def see_names(self, names: Iterable[str]) -> None:
        if len(self.written_names) < MOST_FIELDS:
            self.written_names.update(names)

    def of_field(self, name: str) -> FieldFindings:
        if name not in self.fields and len(self.fields) < MOST_FIELDS:
            self.fields[name] = FieldFindings()
        return self.fields.get(name) or FieldFindings()

    def add(self, other: "Findings") -> None:
        """Adds the other's counts. Its ordinals and keys are left out, since those of all shards would fill memory."""
        self.see_names(other.written_names)
        self.counts.update(other.counts)
        self.records.update(other.records)
        self.buckets.update(other.buckets)
        for name, found in other.fields.items():
            self.of_field(name).add(found)

    def to_json(self) -> bytes:
        return orjson.dumps(self, list, option=orjson.OPT_NON_STR_KEYS)

    @classmethod
    def from_json(cls, content: bytes) -> "Findings":
        return _FINDINGS.validate_json(content)


# This ignores the sample of new values that format 2 stored for each field.
_FINDINGS = TypeAdapter(Findings)


class Count:
    """The names of the counts that `Findings` keeps beside those of the differences."""

    # These count the file's items that the table has already, and the feed's items before and after the load.
    COMPARED, BEFORE, AFTER = "compared", "before", "after"
    # These count absent items that stay: because their record was rejected, because of an unmatched reject, or because
    # another upload has written them.
    PROTECTED, KEPT, SPARED = "protected", "put off", "spared"
    # This counts those of the kept items that the last file still had.
    NEWLY_KEPT = "newly kept"
    # In a feed that is no snapshot, this counts the stored items that the feed's own count of items still lacks.
    UNCOUNTED = "uncounted"
    # This counts the changes that a later row of the file replaces, because it has the same key.
    REPEATED = "repeated"
    # This counts the items that a snapshot would take over across the line between partners and other feeds.
    CLAIMED = "claimed"
    # This counts the changes that are left out, because their items were erased.
    ERASED = "erased"
    # These count the changes of records, the deletes of absent items, and the write units of both.
    WRITES, DELETES, UNITS = "writes", "deletes", "units"


class RecordOutcome:
    """What a change means for its record. If a record's changes differ in this, the first one listed here counts."""

    ALL = REJECTED, WRITTEN, UNCHANGED, SKIPPED = "rejected", "written", "unchanged", "skipped"


class RecordOutcomes:
    """Counts the records with each outcome over all shards. It keeps one byte for each record with several changes."""

    def __init__(self) -> None:
        self._ranks = bytearray()
        self._single: Counter[str] = Counter()

    def add(self, findings: Findings) -> None:
        self._single.update(findings.records)
        for outcome, ordinals in findings.several.items():
            self._mark(len(RecordOutcome.ALL) - RecordOutcome.ALL.index(outcome), ordinals)

    @property
    def has_several(self) -> bool:
        return bool(self._ranks)

    def count(self, outcome: str) -> int:
        return self._single[outcome] + self._ranks.count(len(RecordOutcome.ALL) - RecordOutcome.ALL.index(outcome))

    def _mark(self, rank: int, ordinals: Iterable[int]) -> None:
        ranks = self._ranks
        for ordinal in ordinals:
            if ordinal >= len(ranks):
                ranks += bytes(ordinal + 1 - len(ranks))
            ranks[ordinal] = max(ranks[ordinal], rank)
