"""Prepares items for an existing table, whose keys, indexes and TTL attribute decide some of their types."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from functools import cached_property
from typing import Any, Protocol

from bucketload.table.items.attributes import Attributes, Unstorable, as_moment, encode_fields, text_size
from bucketload.table.items.changes import encode_own
from bucketload.table.items.owner import Owner
from bucketload.table.items.reserved_names import OWNER
from bucketload.table.items.table_shape import KeyAttribute, TableShape

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d|(19|20)\d{6}(T|$)")
# This time lies in 2001. A smaller number is a duration, a spreadsheet's day number or a mistyped date.
# The exception is 0, which people use for "never".
EARLIEST_TTL = 1e9
# Beyond this a number is milliseconds, or else lies thousands of years ahead.
LATEST_TTL = 1e11
_KINDS = {"S": "text", "N": "a number", "B": "bytes"}


class NumberReader(Protocol):
    """A function that reads text as a number, with the decimal mark of the file that is being loaded."""

    def __call__(self, text: str, *, key: bool = False) -> Decimal:
        """Reads a number as this file writes them, or raises ValueError. A `key` has to be a plain number."""


@dataclass(frozen=True)
class ExistingTable:
    """Gives items the keys of an existing table, and converts values to the types that the table needs."""

    shape: TableShape
    read_number: NumberReader
    # The only fields that a merge may touch. With None, the whole item is replaced.
    owned: frozenset[str] | None = None
    # The partner whose name each item gets, if the feed has placeholders.
    owner: Owner | None = None

    @cached_property
    def _kept(self) -> frozenset[str] | None:
        return None if self.owned is None else self.owned.union(self.shape.key_names)

    @cached_property
    def _keys(self) -> list[tuple[KeyAttribute, bool]]:
        """The key attributes of the table and of its indexes, each with whether it belongs to the table's own key."""
        return [(key, key in self.shape.keys) for key in (*self.shape.keys, *self.shape.index_keys)]

    def with_key(self, fields: Mapping[str, Any], ordinal: int, index: int) -> tuple[Attributes, int, tuple[Any, ...]]:
        shape, kept = self.shape, self._kept
        if kept is None:
            typed = dict(fields)
        else:
            typed = {name: value for name, value in fields.items() if name in kept and not _is_blank(value)}
        if shape.ttl and not _is_blank(expires := typed.pop(shape.ttl, None)):
            typed[shape.ttl] = self._epoch_seconds(shape.ttl, expires)
        for key, of_table in self._keys:
            value = typed.get(key.name)
            if _is_blank(value):
                if of_table:
                    raise Unstorable(f"{key.name}: missing, and it is the table's key")
                # An item without an index's key is simply not in that index.
                typed.pop(key.name, None)
            elif key.type == "N" and isinstance(value, str):
                typed[key.name] = self._number(key.name, value)
            elif key.type == "S" and of_table and isinstance(value, (int, Decimal)) and type(value) is not bool:
                typed[key.name] = encode_fields({key.name: value})[0][key.name]["N"]
        attributes, size = encode_own(typed)
        if self.owner:
            attributes[OWNER] = self.owner.attribute
            size += text_size(OWNER + self.owner.name)
        values = [_checked(key, attributes) for key, _ in self._keys if key.name in typed]
        return attributes, size, tuple(values[: len(shape.keys)])

    def _number(self, name: str, text: str) -> Decimal:
        try:
            return self.read_number(text, key=True)
        except ValueError as error:
            raise Unstorable(f"{name}: {error}, and the table needs a number here: {text[:60]!r}") from None

    def _epoch_seconds(self, name: str, value: Any) -> Any:
        """Returns an expiry time in epoch seconds. DynamoDB ignores any other TTL, and the item would live for ever."""
        # 20270131 is a date, also where JSON, a sheet or a model has made a number of it.
        text = str(value).strip().removesuffix(".0")
        if _ISO_DATE.match(text):
            with suppress(ValueError):
                value = datetime.fromisoformat(text)
        if isinstance(value, date):
            return int(as_moment(value).timestamp())
        if isinstance(value, str):
            with suppress(ValueError):
                value = self.read_number(value)
        if type(value) not in (int, float, Decimal) or (
            value and not EARLIEST_TTL <= float(Decimal(value)) < LATEST_TTL
        ):
            raise Unstorable(
                f"{name}: the table's TTL attribute takes a date or epoch seconds, not {str(value)[:60]!r}"
            )
        return value


def _is_blank(value: object) -> bool:
    return not value.strip() if isinstance(value, str) else value is None or value == b""


def _checked(key: KeyAttribute, attributes: Attributes) -> Any:
    value = attributes.get(key.name, {}).get(key.type)
    if value is None:
        raise Unstorable(f"{key.name}: must be {_KINDS[key.type]}, as it is a key of the table or of an index")
    if (text_size(value) if isinstance(value, str) else len(value)) > key.max_bytes:
        raise Unstorable(f"{key.name}: too long for a key, which holds {key.max_bytes:,} bytes")
    return value
