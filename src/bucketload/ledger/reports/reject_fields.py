"""Finds a field's value in a rejected record, which has the file's columns and not the model's fields.

It goes by the terms that were stored with the job, since a command does not have the feed's model.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple

from bucketload.feeds.model.terms import Terms
from bucketload.feeds.values.blanks import unwrapped
from bucketload.reading.names import fold
from bucketload.table.items.attributes import plain_number

_NUMBER_TYPES = {"int", "float", "decimal"}
# DynamoDB's numbers have at most 38 digits.
_NUMBER = re.compile(r"[-+]?\d{1,38}(\.\d{0,38})?")


class RejectField(NamedTuple):
    """One field of a key or an `id`, with the folded names of the columns that can hold it and facts of its type."""

    name: str
    spellings: set[str]
    facts: set[str]

    @classmethod
    def of(cls, name: str, terms: Terms | None, *, is_number: bool) -> "RejectField":
        fields = terms.fields if terms else {}
        described = (text for field, text in fields.items() if field == name or field.endswith(f".{name}"))
        alias, _, facts = next(described, "").rpartition(": ")
        # Several aliases are stored as the text of a list.
        aliases = re.findall(r"'([^']+)'", alias) if alias.startswith("[") else [alias or name]
        return cls(name, set(map(fold, [name, *aliases])), {*facts.split(), *["decimal"] * is_number})

    @property
    def has_default(self) -> bool:
        return any(fact.startswith("default=") for fact in self.facts)

    def text_in(self, record: Mapping[str, Any]) -> str:
        """Returns the field's value as a key spells it, or "" if the record has none."""
        value = next((value for name, value in record.items() if fold(name) in self.spellings), None)
        text = "" if value is None else unwrapped(str(value).strip())
        if (self.facts & _NUMBER_TYPES or not isinstance(value, str)) and _NUMBER.fullmatch(text):
            return plain_number(Decimal(text))
        return text.lower() if "to_lower" in self.facts else text.upper() if "to_upper" in self.facts else text

    def has_value(self, record: Mapping[str, Any], value: object) -> bool:
        """Returns whether the record gives the field this value. A number may be spelled in any way."""
        if value is None or not (text := self.text_in(record)):
            return False
        if self.facts & _NUMBER_TYPES:
            with suppress(ArithmeticError):
                return Decimal(text) == Decimal(str(value))
        return text == str(value)
