"""Cuts a sequence into portions of a limited size, so that only one portion has to be in memory at a time."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


def portions(values: Iterable[T], size_of: Callable[[T], float], most: float) -> Iterator[list[T]]:
    """Yields the values in order. A portion's sizes add up to `most` at most, unless it has only one value."""
    portion: list[T] = []
    total = 0.0
    for value in values:
        size = size_of(value)
        if portion and total + size > most:
            yield portion
            portion, total = [], 0.0
        portion.append(value)
        total += size
    if portion:
        yield portion
