"""Tells whether a stored item is already what a change would make of it."""

from base64 import b64decode
from collections.abc import Collection
from dataclasses import dataclass
from decimal import Decimal
from hashlib import blake2b
from typing import Any

import orjson

from bucketload.table.items.attributes import Attribute, Attributes, to_json
from bucketload.table.items.reserved_names import STAMP


@dataclass(frozen=True)
class Comparison:
    """Compares the items of one feed, by the fields whose changes matter to that feed."""

    # The attributes that are not compared: those of the key, the volatile fields and the TTL attribute.
    ignored: Collection[str]
    # The fields that a merge owns. With None, all fields are compared.
    owned: Collection[str] | None = None
    ttl: str | None = None

    def compared(self, item: Attributes) -> Attributes:
        ignored = self.ignored
        if self.owned is not None:
            return {name: item[name] for name in self.owned if name in item and name not in ignored}
        fields = item.copy()
        fields.pop(STAMP, None)
        for name in ignored:
            fields.pop(name, None)
        # Few items have a merge's stamps too, and one search of all names is quicker than a look at each.
        if STAMP in "".join(fields):
            return {name: value for name, value in fields.items() if not name.startswith(STAMP)}
        return fields

    def fingerprint(self, item: Attributes) -> bytes:
        """Returns a digest of the compared fields.

        Equal digests mean equal items. The reverse does not always hold, since DynamoDB may reorder a stored set.
        """
        return blake2b(to_json(self.compared(item), orjson.OPT_SORT_KEYS), digest_size=8).hexdigest().encode()

    def differing(self, stored: Attributes, wanted: Attributes) -> list[str]:
        """Returns the names of the fields that would change, appear or vanish."""
        return differing_names(self.compared(wanted), self.compared(stored))

    def expiry(self, item: Attributes) -> int:
        """Returns the item's expiry time in epoch seconds, or 0 if it has none or the feed does not own it."""
        if self.ttl is None or (self.owned is not None and self.ttl not in self.owned):
            return 0
        return int(Decimal(item.get(self.ttl, {}).get("N", 0)))


def with_sorted_sets(items: list[Attributes]) -> list[Attributes]:
    """Returns stored items with their sets in the order in which a change has them, so that fingerprints agree."""
    if b'S":[' not in orjson.dumps(items):
        return items
    return [{name: _sorted(value) for name, value in item.items()} for item in items]


def _sorted(attribute: Attribute) -> Attribute:
    ((kind, content),) = attribute.items()
    match kind:
        case "SS" | "NS" | "BS":
            return {kind: sorted(content, key=b64decode) if kind == "BS" else sorted(content)}
        case "L":
            return {kind: [_sorted(element) for element in content]}
        case "M":
            return {kind: {name: _sorted(inner) for name, inner in content.items()}}
    return attribute


def differing_names(one: Attributes | None, other: Attributes | None) -> list[str]:
    """Returns the names of the attributes that differ, those of `one` first. None stands for no item."""
    one, other = one or {}, other or {}
    if one == other:
        return []
    unequal = [name for name in one | other if one.get(name) != other.get(name)]
    return [name for name in unequal if not same_value(one.get(name), other.get(name))]


def same_value(one: Attribute | None, other: Attribute | None) -> bool:
    return one == other or (one is not None and other is not None and _meaning(one) == _meaning(other))


def value_hash(attribute: Attribute) -> int:
    """Returns a hash of a stored value that ignores the order of sets and maps. It holds only within this process."""
    return hash(repr(_meaning(attribute)))


def _meaning(attribute: Attribute) -> tuple[str, Any]:
    ((kind, content),) = attribute.items()
    match kind:
        case "N":
            return kind, Decimal(content)
        case "SS" | "BS" | "NS":
            return kind, sorted(set(map(Decimal, content) if kind == "NS" else content))
        case "L":
            return kind, [_meaning(element) for element in content]
        case "M":
            return kind, {name: _meaning(inner) for name, inner in sorted(content.items())}
    return kind, content
