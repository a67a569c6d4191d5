"""Matches the names in a file to the names that a feed uses."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from bucketload.feeds.errors import Reject
from bucketload.reading.names import fold_with_signs

# This keeps the cache small, whatever names a file has.
_MOST_CACHED_CHARACTERS = 256 * 1024


class ColumnClash(Exception):
    """The error raised when two columns match the same field, or one column matches two fields."""


@dataclass(frozen=True)
class WantedField:
    """A field or key to look for in a file, with the names that its column may have."""

    name: str
    # The model reads the field under these names, in order of preference.
    inputs: tuple[str, ...]
    # This is true if a column called `name` is accepted too, although the model only knows aliases.
    by_name: bool = False

    @property
    def spellings(self) -> tuple[str, ...]:
        return (*self.inputs, self.name) if self.by_name else self.inputs

    def input_for(self, spelling: str) -> str:
        return spelling if spelling in self.inputs else self.inputs[0]


@dataclass(frozen=True)
class MatchedColumns:
    """The result of matching a file's columns to a feed's fields."""

    # For each field that was found, these are the columns that hold it.
    columns: dict[str, list[str]]
    # This is the new name of each column that needs one.
    renames: dict[str, str]


def match_columns(wanted: Sequence[WantedField], columns: Iterable[str]) -> MatchedColumns:
    present = dict.fromkeys(columns)
    inputs = {name for one in wanted for name in one.inputs}
    found: dict[str, list[str]] = {}
    renames: dict[str, str] = {}
    for one in wanted:
        if exact := [name for name in one.inputs if name in present]:
            found[one.name] = exact
        elif one.by_name and one.name in present and one.name not in inputs:
            found[one.name] = [one.name]
            renames[one.name] = one.inputs[0]

    free: dict[str, list[str]] = {}
    folded = {fold_with_signs(name) for one in wanted for name in one.spellings}
    for column in present:
        if column not in inputs and column not in renames and fold_with_signs(column) in folded:
            free.setdefault(fold_with_signs(column), []).append(column)
    for one in wanted:
        spelling = next((name for name in one.spellings if fold_with_signs(name) in free), None)
        if one.name in found or spelling is None:
            continue
        column, *others = free[fold_with_signs(spelling)]
        if others:
            raise ColumnClash(
                f"{column!r} and {others[0]!r} both match {one.name!r}. Name the right one exactly {one.inputs[0]!r}"
            )
        target = one.input_for(spelling)
        if renames.setdefault(column, target) != target:
            raise ColumnClash(f"{column!r} matches both {renames[column]!r} and {target!r}. Name it exactly as one")
        found[one.name] = [column]
    return MatchedColumns(found, renames)


class Renamer:
    """Gives a record's values the names that the feed uses. Other names stay as they are."""

    def __init__(self, wanted: Sequence[WantedField], header: Sequence[str] = ()) -> None:
        self._wanted = wanted
        # A record leaves out its blank cells. Names are matched against the whole header, so that a column with a
        # similar name cannot stand in for a blank one.
        self._header = header
        self._exact = {one.inputs[0] for one in wanted}
        # All records whose names are among these get the same renames, whichever of the names they lack.
        self._known = frozenset(header or (name for one in wanted for name in one.inputs))
        self._cache: dict[tuple[object, ...], dict[str, str]] = {}
        self._cached_characters = 0

    def __call__(self, record: dict[str, Any]) -> dict[str, Any]:
        if self._known.issuperset(record):
            renames = self._usual
        else:
            renames = {} if record.keys() >= self._exact else self._renames(tuple(record))
        return {renames.get(name, name): value for name, value in record.items()} if renames else record

    @cached_property
    def _usual(self) -> dict[str, str]:
        return self._find_renames(())

    def _renames(self, names: tuple[object, ...]) -> dict[str, str]:
        if (renames := self._cache.get(names)) is None:
            renames = self._find_renames(names)
            if self._cached_characters > _MOST_CACHED_CHARACTERS:
                self._cache, self._cached_characters = {}, 0
            self._cache[names] = renames
            self._cached_characters += sum(len(str(name)) for name in names)
        return renames

    def _find_renames(self, names: tuple[object, ...]) -> dict[str, str]:
        columns = [*self._header, *(name for name in names if isinstance(name, str))]
        try:
            return match_columns(self._wanted, columns).renames
        except ColumnClash as clash:
            raise Reject(str(clash)) from None
