"""Holds many items as JSON, because a parsed item can take 25 times the memory of its JSON."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

import orjson

from bucketload.table.items.attributes import to_json

T = TypeVar("T")


class Unparsed(Mapping[bytes, T]):
    """A mapping from items' keys to values, which stores each value as JSON and parses it anew on every look-up."""

    def __init__(self, make: Callable[[Any], T]) -> None:
        """`make` turns the parsed JSON into the value that a look-up returns."""
        self._make = make
        self._texts: dict[bytes, bytes] = {}
        # The length of all the JSON that is held.
        self.size = 0

    def put(self, key: bytes, value: object) -> None:
        # orjson's result keeps its whole buffer, which can be many times as long, so only a copy of it is held.
        text = bytes(memoryview(to_json(value)))
        self.size += len(text) - self.size_of(key)
        self._texts[key] = text

    def size_of(self, key: bytes) -> int:
        """Returns the length of the value's JSON, or 0 if the key has no value."""
        return len(self._texts.get(key, b""))

    def __getitem__(self, key: bytes) -> T:
        return self._make(orjson.loads(self._texts[key]))

    def __contains__(self, key: object) -> bool:
        return key in self._texts

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._texts)

    def __len__(self) -> int:
        return len(self._texts)
