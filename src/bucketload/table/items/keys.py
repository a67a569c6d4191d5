"""Encodes an item's key as bytes, and finds the shard that the key falls into."""

from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any
from zlib import crc32

import orjson

from bucketload.table.items.attributes import Attributes, Unstorable, decode_fields, encode_fields, plain_number
from bucketload.table.items.reserved_names import PARTITION_KEY, SORT_KEY
from bucketload.table.items.table_shape import TableShape

# Keys are hashed into this many slots, and a shard is a run of slots. So any power of two can be the number of shards.
SLOTS = 4096
_LOW_BITS = 20


@dataclass(frozen=True)
class KeyFormat:
    """The key attributes of one table. It converts between an item's key and the bytes that stand for it."""

    # Each key attribute's name and type.
    attributes: tuple[tuple[str, str], ...] = ((PARTITION_KEY, "S"), (SORT_KEY, "S"))

    @classmethod
    def of(cls, table: TableShape | None) -> "KeyFormat":
        return cls(tuple((key.name, key.type) for key in table.keys)) if table else cls()

    def encode(self, item: Attributes) -> bytes:
        """Returns the item's key as a JSON list of texts. Each key has only one spelling."""
        return key_of_texts(self.texts(item))

    def of_fields(self, key: Mapping[str, Any]) -> bytes:
        """Returns what `encode` does, for a key of plain values."""
        return self.encode(encode_fields(key)[0])

    def decode(self, key: bytes) -> Attributes:
        return self.of_texts(texts_of(key))

    def fits(self, key: bytes) -> bool:
        """Returns whether an item can have this key. One from before the table was made anew may be of other types."""
        try:
            item = self.decode(key)
            encoded, _ = encode_fields(decode_fields(item, b64decode))
        except (ValueError, ArithmeticError, Unstorable):
            return False
        return self.encode(encoded) == key

    def texts(self, item: Attributes) -> list[str]:
        return [item[name]["S"] if kind == "S" else _text(kind, item[name][kind]) for name, kind in self.attributes]

    def of_texts(self, texts: Sequence[str]) -> Attributes:
        if len(texts) == 1:
            ((name, kind),) = self.attributes
            return {name: {kind: texts[0]}}
        (name, kind), (sort_name, sort_kind) = self.attributes
        return {name: {kind: texts[0]}, sort_name: {sort_kind: texts[1]}}


key_of_texts: Callable[[list[str]], bytes] = orjson.dumps
texts_of: Callable[[bytes], list[str]] = orjson.loads


def slot_of(key: bytes) -> int:
    return crc32(key) >> _LOW_BITS


def slots_of(shard: int, shards: int) -> range:
    return range(shard * SLOTS // shards, (shard + 1) * SLOTS // shards)


def fraction_of(key: bytes) -> float:
    """Returns a number from 0 to 1 that is fixed for each key, and that does not depend on the key's shard."""
    return (crc32(key) & ((1 << _LOW_BITS) - 1)) / (1 << _LOW_BITS)


def _text(kind: str, value: str | bytes) -> str:
    if isinstance(value, bytes):
        return b64encode(value).decode()
    return plain_number(Decimal(value)) if kind == "N" else value
