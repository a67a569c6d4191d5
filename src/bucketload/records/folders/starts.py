"""Finds which part a record of a folder comes from."""

from bisect import bisect_right
from collections.abc import Sequence
from operator import itemgetter
from typing import TypeAlias

# For each part that has records, this has the ordinal of its first record and the part's key.
Starts: TypeAlias = Sequence[tuple[int, str]]


def part_of(starts: Starts, ordinal: int) -> str | None:
    """Returns the key of the part that holds the record with this ordinal, or None for a job of one file."""
    return starts[_index(starts, ordinal)][1] if starts else None


def starts_within(starts: Starts, first: int, size: int) -> tuple[tuple[int, str], ...]:
    """Returns the starts of the parts that hold `size` records from the ordinal `first`, counted from `first`."""
    reached = starts[_index(starts, first) : _index(starts, first + size - 1) + 1]
    return tuple((max(start - first, 0), key) for start, key in reached)


def _index(starts: Starts, ordinal: int) -> int:
    return bisect_right(starts, ordinal, key=itemgetter(0)) - 1
