"""Fits an element's value to what its feed reads, since XML cannot say whether an element is one of a list.

The planner does this, so that keys, ids, the survey and rejects all see the same record as the model does.
"""

from collections import Counter
from functools import lru_cache
from typing import Any

from bucketload.reading.names import fold_with_signs
from bucketload.reading.source import ValueShape
from bucketload.reading.xml.elements import TEXT
from bucketload.reading.xml.outline import local_name

_AS_IT_IS = ValueShape()
_ONLY_TEXT = frozenset({str})
_MOST_CACHED_NAMES = 500


class Fitter:
    """Fits the records of one file."""

    def __init__(self, shape: ValueShape | None) -> None:
        self._shape = shape or _AS_IT_IS
        self._cached_members = lru_cache(maxsize=256)(_members)

    def record(self, value: Any) -> dict[str, Any]:
        return self._object(value if type(value) is dict else {TEXT: value} if value else {}, self._shape)

    def _object(self, members: dict[str, Any], shape: ValueShape) -> dict[str, Any]:
        find = self._cached_members if len(members) <= _MOST_CACHED_NAMES else _members
        return {
            name: value if takes_text and type(value) is str else self._member(value, inner)
            for (name, inner, takes_text), value in zip(find(tuple(members), shape), members.values(), strict=True)
        }

    def _member(self, value: Any, shape: ValueShape) -> Any:
        if type(value) is not list and not shape.is_list:
            return self._one(value, shape)
        values = value if type(value) is list else [value]
        if not shape.takes_object and _ONLY_TEXT.issuperset(map(type, values)):
            return values
        values = [self._one(one, shape) for one in values]
        filled = [one for one in values if one is not None]
        # Where it can, a blank keeps its place in a list, since the place may say what a value means.
        return (filled if shape.is_list and not shape.lists_blanks else values) if filled else None

    def _one(self, value: Any, shape: ValueShape) -> Any:
        if type(value) is not dict:
            return self._object({TEXT: value}, shape) if value and shape.is_object else value
        # An element with other elements in it stays whole, so that a plain field rejects it and no text is lost.
        if shape.is_plain and all(name[0] in "@#" for name in value):
            return value.get(TEXT)
        return self._object(value, shape)


def _members(names: tuple[str, ...], shape: ValueShape) -> list[tuple[str, ValueShape, bool]]:
    """Returns for each member its name in the record, its shape, and whether a text fits that shape as it is."""
    short = [f"@{local_name(name[1:])}" if name[0] == "@" else local_name(name) for name in names]
    counts = Counter(short)
    members = []
    for full, local in zip(names, short, strict=True):
        name = full if counts[local] > 1 or fold_with_signs(full) in shape.members else local
        inner = shape.members.get(fold_with_signs(name), shape.other_members or _AS_IT_IS)
        members.append((name, inner, not (inner.is_list or inner.is_object)))
    return members
