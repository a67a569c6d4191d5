"""What Compare counts, in a form that adds up over parts and shards."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from zlib import crc32

import orjson

from bucketload.table.items.attributes import Attribute

# JSON records can each have names of their own, so only this many are followed.
MOST_FIELDS = 2000
SAMPLE = 24


@dataclass
class FieldFindings:
    changes: int = 0
    appears: int = 0
    vanishes: int = 0
    # For a number, how often it is multiplied by each factor. A factor is given to two digits.
    factors: Counter[str] = field(default_factory=Counter)
    # Digests of its new values, for the keys with the lowest digests. Two files thus have samples of the same keys.
    sample: dict[str, str] = field(default_factory=dict)

    @property
    def items(self) -> int:
        return self.changes + self.appears + self.vanishes

    def see(self, key: bytes, old: Attribute | None, new: Attribute | None) -> None:
        if _is_blank(old) != _is_blank(new):
            self.appears += _is_blank(old)
            self.vanishes += _is_blank(new)
            return
        self.changes += 1
        self._sample({f"{crc32(key):08x}": f"{crc32(orjson.dumps(new)):08x}"})
        if old and new and "N" in old and "N" in new and Decimal(old["N"]):
            factor = float(Decimal(new["N"]) / Decimal(old["N"]))
            self.factors[f"{factor:.2g}" if math.isfinite(factor) else "1e308"] += 1

    def add(self, other: "FieldFindings") -> None:
        self.changes += other.changes
        self.appears += other.appears
        self.vanishes += other.vanishes
        self.factors.update(other.factors)
        self._sample(other.sample)

    def lowest_sample(self) -> dict[str, str]:
        return dict(sorted(self.sample.items())[:SAMPLE])

    def _sample(self, more: dict[str, str]) -> None:
        self.sample |= more
        if len(self.sample) > 4 * SAMPLE:
            self.sample = self.lowest_sample()


@dataclass
class Findings:
    # Items, by how they differ and by the names in `Count`.
    counts: Counter[str] = field(default_factory=Counter)
    fields: dict[str, FieldFindings] = field(default_factory=dict)
    # By `Fate`, how many records with one change have it, and the ordinals of those with several.
    records: Counter[str] = field(default_factory=Counter)
    several: dict[str, list[int]] = field(default_factory=dict)

    def of_field(self, name: str) -> FieldFindings:
        if name not in self.fields and len(self.fields) < MOST_FIELDS:
            self.fields[name] = FieldFindings()
        return self.fields.get(name) or FieldFindings()

    def add(self, other: "Findings") -> None:
        """The ordinals are left out: all of them together would not fit in memory."""
        self.counts.update(other.counts)
        self.records.update(other.records)
        for name, found in other.fields.items():
            self.of_field(name).add(found)

    def to_json(self) -> bytes:
        return orjson.dumps(self, option=orjson.OPT_NON_STR_KEYS)

    @classmethod
    def from_json(cls, content: bytes) -> "Findings":
        found = orjson.loads(content)
        fields = {
            name: FieldFindings(**one | {"factors": Counter(one["factors"])}) for name, one in found["fields"].items()
        }
        return cls(Counter(found["counts"]), fields, Counter(found["records"]), found["several"])


class Count:
    """What is counted beside the differences."""

    # Items of the file that the table has already, and the feed's items before and after the load.
    COMPARED, BEFORE, AFTER = "compared", "before", "after"
    # Absent items that stay, because of a reject or because somebody else has written them since.
    PROTECTED, PUT_OFF, SPARED = "protected", "put off", "spared"
    # Changes of records, deletes of absent items, and the write units of both.
    WRITES, DELETES, UNITS = "writes", "deletes", "units"


class Fate:
    """What a change means for its record. Of a record's several, the first that is listed here counts."""

    ALL = WRITTEN, UNCHANGED, SKIPPED = "written", "unchanged", "skipped"


class RecordFates:
    """Counts records over all shards, with one byte for each that has several changes."""

    def __init__(self) -> None:
        self._ranks = bytearray()
        self._single: Counter[str] = Counter()

    def add(self, findings: Findings) -> None:
        self._single.update(findings.records)
        for fate, ordinals in findings.several.items():
            self._mark(len(Fate.ALL) - Fate.ALL.index(fate), ordinals)

    @property
    def has_several(self) -> bool:
        return bool(self._ranks)

    def count(self, fate: str) -> int:
        return self._single[fate] + self._ranks.count(len(Fate.ALL) - Fate.ALL.index(fate))

    def _mark(self, rank: int, ordinals: Iterable[int]) -> None:
        ranks = self._ranks
        for ordinal in ordinals:
            if ordinal >= len(ranks):
                ranks += bytes(ordinal + 1 - len(ranks))
            ranks[ordinal] = max(ranks[ordinal], rank)


def _is_blank(value: Attribute | None) -> bool:
    return value is None or "NULL" in value or value.get("S") == ""
