"""Builds the condition of a stamped write."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from bucketload.table.items.attributes import Attributes
from bucketload.table.items.changes import stamp_in
from bucketload.table.items.ordering import scheme_of
from bucketload.table.items.owner import Owner
from bucketload.table.items.precedence import Precedence
from bucketload.table.items.reserved_names import MERGE_NAMES, OWNER
from bucketload.table.requests.merges import Merges


@dataclass
class Condition:
    """A request's condition, with the names and values of all of its expressions."""

    stamp: str
    parts: list[str] = field(default_factory=list)
    names: dict[str, str] = field(default_factory=dict)
    values: Attributes = field(default_factory=dict)

    def none_later(self, stamp_names: Iterable[str], stored: Attributes | None) -> None:
        """Requires that none of the named stamps is later than this write's.

        DynamoDB can compare stamps only within one scheme, and knows nothing of undone loads. So if the `stored` item
        has a stamp of another scheme or of an undone load, the condition is that this stamp is still there.
        """
        scheme = scheme_of(self.stamp)
        for name in stamp_names:
            if stored and (seen := stamp_in(stored, name)) and not Precedence.dynamodb_lets_replace(seen, self.stamp):
                self.unchanged(name, stored)
                continue
            slot = self._slot(name)
            self.parts.append(f"(attribute_not_exists({slot}) OR {slot} {'BETWEEN :f AND' if scheme else '<='} :s)")
            self.values |= {":s": {"S": self.stamp}} | ({":f": {"S": scheme}} if scheme else {})

    def exists(self, attribute: str) -> None:
        self.parts.append(f"attribute_exists({self._slot(attribute)})")

    def unchanged(self, attribute: str, stored: Attributes) -> None:
        slot = self._slot(attribute)
        if attribute in stored:
            self.values[f":{slot[1:]}"] = stored[attribute]
        self.parts.append(f"{slot} = :{slot[1:]}" if attribute in stored else f"attribute_not_exists({slot})")

    def owned_by(self, owner: Owner, key_name: str, stored: Attributes | None) -> None:
        """Requires that the item is the owner's or is not there or, if it has been seen, that its owner is the same."""
        if stored:
            self.unchanged(OWNER, stored)
            return
        self.names |= {"#o": OWNER, "#p": key_name}
        self.values[":o"] = owner.attribute
        self.parts.append("(#o = :o OR attribute_not_exists(#p))")

    def merged_only_by(self, merges: Merges, stored: Attributes | None) -> None:
        """Requires that the item has been written only by merges that this worker knows of.

        Call this before taking the names of the stamps from `merges`. Another thread may add a set together with its
        names, and the condition must not accept a set whose stamps it does not test.
        """
        if stored is not None:
            merges.learn(stored)
            self.unchanged(MERGE_NAMES, stored)
            return
        sets = {f":k{number}": {"SS": names} for number, names in enumerate(merges.sets)}
        slot = self._slot(MERGE_NAMES)
        self.values |= sets
        tests = [f"attribute_not_exists({slot})", *(f"{slot} = {value}" for value in sets)]
        self.parts.append(f"({' OR '.join(tests)})" if sets else tests[0])

    def request(self) -> dict[str, Any]:
        return {
            "ConditionExpression": " AND ".join(self.parts),
            "ExpressionAttributeNames": self.names,
            "ExpressionAttributeValues": self.values,
            # The old item costs no read, and its stamps tell who replaced whom.
            "ReturnValues": "ALL_OLD",
            "ReturnValuesOnConditionCheckFailure": "ALL_OLD",
            "ReturnConsumedCapacity": "INDEXES",
        }

    def _slot(self, attribute: str) -> str:
        slot = f"#c{len(self.parts)}"
        self.names[slot] = attribute
        return slot
