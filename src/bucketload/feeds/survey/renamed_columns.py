"""Finds a column that was renamed: the file lacks one of the model's fields, and has a name that the model lacks.

Where the field is optional no record would be rejected. Each would get the default in place of its value.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import orjson
import pydantic

from bucketload.feeds.feed import Feed
from bucketload.feeds.model.fields import Field, Fields, Shape
from bucketload.feeds.survey.header import columns_found, listed
from bucketload.frozen import Frozen
from bucketload.reading.names import fold_with_signs
from bucketload.reading.source import Unreadable
from bucketload.table.items.reserved_names import reserved

# JSON may have new names in every record, so only this many unknown ones are remembered, and only short ones.
_MOST_NAMES, _LONGEST_NAME = 1000, 200


class SeenNames(Frozen):
    """The names that some rows have at one level of nesting, in a form that can be added to those of other rows."""

    seen: tuple[str, ...] = ()
    # These are the names in nested objects, keyed by the id of the field that holds the objects.
    inner: dict[str, "SeenNames"] = pydantic.Field(default_factory=dict)
    # These two are set only at the top level. They have the fields whose alias is a path that led to no value, and the
    # unknown names that were found where such a path ended.
    lacking_deep: tuple[str, ...] = ()
    beside_deep: dict[str, str] = pydantic.Field(default_factory=dict)


class _Level:
    """The names that a file has at one level of nesting: in its records, or in the objects under one field."""

    def __init__(self, feed: Feed, fields: Fields, shapes: Sequence[Shape], path: str, outer: Sequence[Shape]) -> None:
        self._feed, self._fields, self._path = feed, fields, path
        # A level has more than one shape if its field is a union of models.
        self._shapes = shapes
        own_fields = [field for shape in shapes for field in shape.fields]
        self._outer = (*outer, *shapes)
        self._by_spelling: dict[str, set[str]] = {}
        for field in own_fields:
            for spelling in field.wanted.spellings:
                self._by_spelling.setdefault(fold_with_signs(spelling), set()).add(field.name)
        self._seen: set[str] = set()
        # For each field, these are the names under which the file has it.
        self.found: dict[str, set[str]] = {}
        self.unknown: list[str] = []
        self._awaited = [field for field in own_fields if self.is_awaited(field)]
        # These fields hold models with optional fields. The level of each is made when it first has a value.
        self.holders = [
            field
            for field in own_fields
            if self._inner_shapes(field) and any(inner.may_be_absent for inner in fields.within(field)[1:])
        ]
        self._inner: dict[str, _Level] = {}

    def gathered(self) -> SeenNames:
        inner = {field_id: level.gathered() for field_id, level in self._inner.items()}
        return SeenNames(seen=tuple(sorted(self._seen)), inner=inner)

    def add(self, other: SeenNames) -> None:
        self.read_names(other.seen)
        for field in self.holders:
            if field.id in other.inner:
                self.read_values(field, ())
                self._inner[field.id].add(other.inner[field.id])

    def is_settled(self) -> bool:
        """Returns whether every optional field has been seen, so that no later record can change the outcome."""
        return all(field.name in self.found for field in self._awaited) and self.is_settled_inside()

    def is_settled_inside(self) -> bool:
        return all(field.id in self._inner and self._inner[field.id].is_settled() for field in self.holders)

    def read_names(self, names: Iterable[object]) -> None:
        for name in names:
            if not isinstance(name, str) or name in self._seen:
                continue
            matching = self._by_spelling.get(fold_with_signs(name), ())
            for field in matching:
                self.found.setdefault(field, set()).add(name)
            if matching:
                self._seen.add(name)
            # An export of a table has the reserved names from an earlier load, so they do not count as unknown.
            elif len(self.unknown) < _MOST_NAMES and not reserved([name]):
                self._seen.add(name[:_LONGEST_NAME])
                self.unknown.append(name[:_LONGEST_NAME])

    def read_objects(self, objects: Sequence[dict[Any, Any]]) -> None:
        self.read_names(sorted(set().union(*objects) - self._seen, key=str))
        for field in self.holders:
            for name in self.found.get(field.name, ()):
                self.read_values(field, (one.get(name) for one in objects))

    def read_values(self, field: Field, values: Iterable[Any]) -> None:
        """Reads the names inside some values of a field that is one of the `holders`."""
        if field.id not in self._inner:
            path = f"{self._path}{field.name}."
            self._inner[field.id] = _Level(self._feed, self._fields, self._inner_shapes(field), path, self._outer)
        inner = self._inner[field.id]
        if not inner.is_settled():
            inner.read_objects(list(inner.objects_in(values, in_dict="dict" in field.deep_types)))

    def objects_in(self, values: Iterable[Any], *, in_dict: bool) -> Iterator[dict[Any, Any]]:
        """Yields the objects for this level's models, looking inside lists and, if `in_dict`, inside dicts' values."""
        pending = [quick_parse(value) if isinstance(value, str) else value for value in values]
        while pending:
            value = pending.pop()
            if isinstance(value, list):
                pending += value
            elif isinstance(value, dict):
                if in_dict and not any(fold_with_signs(str(name)) in self._by_spelling for name in value):
                    pending += value.values()
                else:
                    yield value

    def lacking(self) -> list[str]:
        """Returns the optional fields that were not seen, as `optional_columns` names them.

        Without a required field, records are rejected anyway, unless the model builds its fields in its own way.
        """
        fitting = {
            field.id
            for shape in self._shapes
            if self._fields.reshapes or all(one.may_be_absent or one.name in self.found for one in shape.fields)
            for field in shape.fields
        }
        absent = (field for field in self._awaited if field.id in fitting and field.name not in self.found)
        return list(dict.fromkeys(self._path + field.wanted.spellings[0] for field in absent))

    def suspects(self) -> Iterator[tuple[list[str], list[str]]]:
        """Yields the lacking and the unknown names of each level that has both."""
        if self.unknown and (lacking := self.lacking()):
            yield lacking, [self._path + name for name in self.unknown]
        for inner in self._inner.values():
            yield from inner.suspects()

    def _inner_shapes(self, field: Field) -> list[Shape]:
        """Returns the shapes of the models inside a field.

        A model that holds itself counts only at its outermost level.
        """
        return [shape for schema in field.nested if (shape := self._fields.shape(schema)) not in self._outer]

    def is_awaited(self, field: Field) -> bool:
        names = {self._path + name for name in (field.name, *field.wanted.inputs)}
        return field.may_be_absent and names.isdisjoint(self._feed.optional_columns)


class RenamedColumns:
    """A check of a file's header or rows that refuses the file if a column seems to have been renamed."""

    def __init__(self, feed: Feed, fields: Fields, columns: Sequence[str] | None) -> None:
        self._feed = feed
        self._columns = columns
        self._root = _Level(feed, fields, [fields.root], "", ())
        # This list fills with the names that the model has no field for.
        self.unknown_names = self._root.unknown
        computed = feed.model.model_computed_fields if feed.model else ()
        accounted_for = (*feed.key_names, *feed.id_names, *computed, *(feed.extra_columns or ()))
        self._no_rename = set(map(fold_with_signs, accounted_for))
        # A separator at the end of each line makes a column with no name. It counts only once it has a value.
        self._unnamed = {index: name for index, name in enumerate(columns or ()) if name == f"column_{index + 1}"}
        self._root.read_names(name for index, name in enumerate(columns or ()) if index not in self._unnamed)
        # These are the optional fields that an alias reads from inside a value. A field is dropped from the list once a
        # record has it.
        self._deep = [
            field
            for field in fields.root.fields
            if self._root.is_awaited(field) and all(len(path) > 1 for path in field.paths) and columns is None
        ]
        self._beside_deep: dict[str, str] = {}
        self._deep_paths = {path for field in fields.root.fields for path in field.paths}

    def gathered(self) -> SeenNames:
        lacking = tuple(field.id for field in self._deep)
        return self._root.gathered().but(lacking_deep=lacking, beside_deep=self._beside_deep)

    def add(self, other: SeenNames) -> None:
        self._root.add(other)
        self._deep = [field for field in self._deep if field.id in other.lacking_deep]
        self._beside_deep |= other.beside_deep

    def needs_rows(self) -> bool:
        if self._deep or (self._unnamed and not self._root.is_settled()):
            return True
        return not (self._root.is_settled() if self._columns is None else self._root.is_settled_inside())

    def names_of(self, field: Field) -> list[str]:
        """Returns the names under which the records read so far have one of the model's top-level fields."""
        return sorted(self._root.found.get(field.name, ()))

    def read_records(self, records: Sequence[dict[str, Any]]) -> None:
        """Reads the names in a batch of JSON records."""
        self._root.read_objects(records)
        self._deep = [field for field in self._deep if not any(self._has(record, field) for record in records)]

    def read_cells(self, payloads: Sequence[Any]) -> None:
        """Reads a batch of the rows under a header, for values in unnamed columns and for names in nested objects."""
        for index in list(self._unnamed):
            if any(index < len(cells) and cells[index] not in ("", None) for cells in payloads):
                self._root.read_names([self._unnamed.pop(index)])
        for field in self._root.holders:
            for index in map((self._columns or ()).index, self.names_of(field)):
                self._root.read_values(field, (cells[index] for cells in payloads if index < len(cells)))

    def _has(self, record: dict[str, Any], field: Field) -> bool:
        """Returns whether one of the field's paths leads to a value.

        An unknown name where a path ends is remembered.
        """
        for path in field.paths:
            value: Any = record
            for depth, step in enumerate(path):
                try:
                    value = value[step]
                except (LookupError, TypeError):
                    known = {other[: depth + 1] for other in self._deep_paths}
                    for name in value if depth and isinstance(value, dict) else ():
                        if (*path[:depth], name) not in known:
                            self._beside_deep[field.name] = ".".join(map(str, (*path[:depth], name)))
                    break
            else:
                return True
        return False

    def check(self) -> None:
        """Raises `Unreadable` if what has been read so far shows a renamed column."""
        has_header = self._columns is not None
        lacking_deep = (field.name for field in self._deep)
        deep = [([name], [self._beside_deep[name]]) for name in lacking_deep if name in self._beside_deep]
        for lacking, names in (*self._root.suspects(), *deep):
            unknown = [name for name in names if fold_with_signs(name) not in self._no_rename]
            # Names that the feed itself gives to the columns cannot have changed.
            if not unknown or (has_header and self._feed.columns and unknown[0] in self._feed.columns):
                continue
            others = f"It has {listed(unknown)}, which the model does not know"
            if has_header and not self._root.found:
                others = columns_found(unknown, any_known=False)
            raise Unreadable(
                f"the file has no {'column' if has_header else 'record with'} {listed(lacking)}, which feed "
                f"{self._feed.prefix!r} reads. {others}. If a column was renamed, rename it back or give the field "
                f"an alias. If it may be absent, add it to the feed's optional_columns=[{listed(lacking)}]"
            )


def quick_parse(text: str) -> Any:
    """Parses JSON, or returns None for a broken record, which is rejected later.

    Only names and texts matter to the survey, so the fastest parser will do.
    """
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        return None
