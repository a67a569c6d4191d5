"""Keeps partners from each other's items in an existing table, where their keys can be equal."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from bucketload.table.items.attributes import Attribute, Attributes
from bucketload.table.items.comparison import same_value
from bucketload.table.items.reserved_names import OWNER


@dataclass(frozen=True)
class Owner:
    """One partner, as the values of a prefix's placeholders name it. Each item that it writes gets that name.

    Feeds whose placeholders have the same names share their partners, so one can merge into the items of another.
    """

    values: Mapping[str, str]

    @classmethod
    def named(cls, name: str) -> "Owner":
        """Returns the partner that has this `name`."""
        return cls(dict(pair.split("=", 1) for pair in name.split("/")))

    @cached_property
    def name(self) -> str:
        """The text in the items' attribute, such as `supplier=acme`."""
        return "/".join(f"{name}={value}" for name, value in sorted(self.values.items()))

    @cached_property
    def attribute(self) -> Attribute:
        return {"S": self.name}

    @property
    def refusal(self) -> str:
        """The reason for a row whose item is another's. The partner reads it, so it does not name the other."""
        return f"this key belongs to another {' or '.join(self.values)}. Use a key of your own"

    def has_marked(self, stored: Attributes) -> bool:
        return stored.get(OWNER) == self.attribute

    def is_kept_from(self, stored: Attributes | None, wanted: Attributes | None = None) -> bool:
        """Returns whether the stored item is another partner's. `wanted` has the attributes of a record's change.

        An item that no partner has marked yet is another's if a field that is named like a placeholder says so.
        """
        if not stored or OWNER in stored:
            return bool(stored) and not self.has_marked(stored or {})
        if not wanted or OWNER not in wanted:
            return False
        return any(name in stored and not self._is_own(name, stored[name], wanted) for name in self.values)

    def _is_own(self, name: str, stored: Attribute, wanted: Attributes) -> bool:
        text = str(stored.get("S", stored.get("N", "")))
        is_like_folder = not text or text.casefold() == self.values[name].casefold()
        return is_like_folder or same_value(stored, wanted.get(name))
