"""Holds what Compare counts, in a form that adds up over parts and shards."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from decimal import Decimal

import orjson
from pydantic import TypeAdapter

from bucketload.table.items.attributes import Attribute

# JSON records can each have names of their own, so only this many are followed.
MOST_FIELDS = 2000
_NUMBER = re.compile(r"-?\d{1,40}(\.\d{1,40})?")


@dataclass
class FieldFindings:
    """Counts the items in which one field changes, and how it changes."""

    changes: int = 0
    appears: int = 0
    vanishes: int = 0
    # How often a number in the field is multiplied by each factor. A factor is given to two digits.
    factors: Counter[str] = field(default_factory=Counter)
    # The items that would lose the attribute altogether, and those of them that are exactly as the feed left them.
    erased: int = 0
    erased_from_own: int = 0

    @property
    def items(self) -> int:
        return self.changes + self.appears + self.vanishes

    def see(self, old: Attribute | None, new: Attribute | None) -> None:
        if _is_blank(old) != _is_blank(new):
            self.appears += _is_blank(old)
            self.vanishes += _is_blank(new)
            return
        self.changes += 1
        if (was := _number(old)) and (becomes := _number(new)) is not None:
            factor = float(becomes / was)
            self.factors[f"{factor + 0.0:.2g}" if math.isfinite(factor) else "1e308"] += 1

    def add(self, other: "FieldFindings") -> None:
        self.changes += other.changes
        self.appears += other.appears
        self.vanishes += other.vanishes
        self.factors.update(other.factors)
        self.erased += other.erased
        self.erased_from_own += other.erased_from_own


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
    # These count the changes of records, the deletes of absent items, and the write units of both.
    WRITES, DELETES, UNITS = "writes", "deletes", "units"


class RecordOutcome:
    """What a change means for its record. If a record's changes differ in this, the first one listed here counts."""

    ALL = WRITTEN, UNCHANGED, SKIPPED = "written", "unchanged", "skipped"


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


def _number(value: Attribute | None) -> Decimal | None:
    """Returns the value as a number, also where it is stored as text, as it is in a feed without a model."""
    if value and "N" in value:
        return Decimal(value["N"])
    return Decimal(value["S"]) if value and _NUMBER.fullmatch(value.get("S", "")) else None


def _is_blank(value: Attribute | None) -> bool:
    return value is None or "NULL" in value or value.get("S") == ""
