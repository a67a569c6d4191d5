"""Records what a job relies on its feed to keep doing: the keys, the owned fields, and how each column is read.

The terms are stored with the job. They leave out the user's functions, so that a job resumes once those are fixed.
"""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from enum import Enum
from typing import Any

from bucketload.feeds.feed import Feed
from bucketload.feeds.model.fields import CONTENTS, PARSERS, SAME_VALUE, SHAPES, Fields, Schema, named_fields
from bucketload.feeds.unread import NamesRead
from bucketload.frozen import Frozen
from bucketload.reading.names import fold

# Pydantic wraps a type in these schemas. They are left out of the terms, because they may differ between its versions.
_WRAPPERS = ("function-", "definition", "lax-or-strict", "json-or-python", "chain", "default", "is-instance")
_REWRITES = ("strip_whitespace", "to_lower", "to_upper")
# Messages call these terms by these words, and any other term by the name of its setting.
_WORDS = {"key": "its key", "table": "its table", "mode": "its mode", "owned": "the fields that it owns"}


class Terms(Frozen):
    """The settings and model fields that a feed had when a job was planned.

    Comparing them with those of the deployed feed shows whether the job can still go on.
    """

    key: tuple[str, ...]
    table: str | None
    mode: str | None
    owned: tuple[str, ...]
    has_handler: bool
    snapshot: bool = False
    dated: str | None = None
    order_by: tuple[str, ...] = ()
    id: tuple[str, ...] = ()
    volatile: tuple[str, ...] = ()
    decimal: str | None
    date_order: str | None
    years_ahead: int | None = None
    nulls: tuple[str, ...] = ()
    # For each `Model.field`, this has the names that it is read under, whether it is required, and its types.
    fields: dict[str, str]
    # These are the values of each field that is an enum or a Literal. A deploy may add to them.
    choices: dict[str, tuple[str, ...]]
    # These are the names that the feed reads, as described in unread.py, or None if it may read any name.
    names_read: dict[str, Any] | None

    @classmethod
    def of(cls, feed: Feed) -> "Terms":
        fields = Fields(feed.model) if feed.model else None
        names_read = None
        if fields:
            names_read = _names_read(fields, fields.schema, ())
            if names_read is not None:
                names_read |= dict.fromkeys(map(fold, feed.extra_columns or ()))
        elif feed.merges and not feed.handler:
            names_read = dict.fromkeys(map(fold, (*feed.key_names, *feed.merged_fields)))
        if names_read is not None and feed.id:
            names_read |= dict.fromkeys(map(fold, feed.id_names))
        return cls(
            key=feed.key_names,
            table=feed.table,
            mode=feed.mode,
            owned=tuple(sorted(feed.merged_fields)),
            snapshot=feed.snapshot,
            dated=feed.dated,
            order_by=feed.order_names,
            id=feed.id_names if feed.id else (),
            volatile=tuple(sorted(feed.volatile)),
            has_handler=feed.handler is not None,
            decimal=feed.decimal,
            date_order=feed.date_order,
            years_ahead=feed.years_ahead,
            nulls=tuple(sorted(set(feed.nulls))),
            fields=dict(_described(fields, fields.schema, feed.key_names, set())) if fields else {},
            choices=_choices(fields) if fields else {},
            names_read=names_read,
        )

    def change_in_storing(self, now: "Terms") -> str | None:
        """Describes a change in `now` that affects which items and attributes are written, or returns None."""
        return next(self._changes(now, "key", "table", "mode", "owned", "snapshot", "dated", "order_by"), None)

    def change(self, now: "Terms") -> str | None:
        """Describes the first way in which `now` differs from these terms, or returns None."""
        fields = (
            f"the field {name} was {_kind_of_change(name in self.fields, name in now.fields)}"
            for name in now.fields | self.fields
            if self.fields.get(name) != now.fields.get(name)
            or not set(self.choices.get(name, ())) <= set(now.choices.get(name, ()))
        )
        settings = self._changes(now, "id", "volatile", "decimal", "date_order", "years_ahead", "nulls")
        handler = f"its handler was {_kind_of_change(self.has_handler, now.has_handler)}"
        return (
            self.change_in_storing(now)
            or next(fields, None)
            or next(settings, None)
            or (handler if self.has_handler != now.has_handler else None)
        )

    def _changes(self, now: "Terms", *terms: str) -> Iterator[str]:
        for term in terms:
            if (old := getattr(self, term)) != (new := getattr(now, term)):
                yield f"{_WORDS.get(term, term + '=')} changed from {_listed(old)} to {_listed(new)}"


def _kind_of_change(was_there: bool, is_there: bool) -> str:
    return "changed" if was_there and is_there else "removed" if was_there else "added"


def _listed(value: int | str | tuple[str, ...] | None) -> str:
    if isinstance(value, int):
        return str(value)
    return ", ".join(map(repr, [value] if isinstance(value, str) else value or ())) or "none"


def _described(fields: Fields, schema: Schema, key: Sequence[str], seen: set[int]) -> Iterator[tuple[str, str]]:
    """Yields the id of each field under the schema, at any depth, with a description of how it is read."""
    reached = list(fields.reach(schema, SAME_VALUE + CONTENTS))
    config = {name: value for one in reached for name, value in one.get("config", {}).items()}
    for shape in reached:
        if shape["type"] not in SHAPES or id(shape) in seen:
            continue
        seen.add(id(shape))
        for field, entry in zip(fields.shape(shape).fields, named_fields(shape).values(), strict=True):
            inner = list(fields.reach(entry["schema"], SAME_VALUE + CONTENTS))
            facts = {kind for kind in field.deep_types if not kind.startswith(_WRAPPERS)}
            facts |= {name for name in _REWRITES if config.get(f"str_{name}") or any(one.get(name) for one in inner)}
            facts |= {"required"} if field.required else set()
            facts |= {"excluded"} if entry.get("serialization_exclude") else set()
            facts |= {f"extra={extra}" for extra in ("allow", "forbid") if config.get("extra_fields_behavior") == extra}
            default = entry["schema"].get("default")
            # A default matters to a field of the key, because a constant can be part of a key.
            if field.name in key and isinstance(default, str | int | Decimal | Enum):
                facts.add(f"default={_plain(default)}")
            yield field.id, f"{entry.get('validation_alias', field.name)}: {' '.join(sorted(facts))}"
            yield from _described(fields, entry["schema"], (), seen)


def _choices(fields: Fields) -> dict[str, tuple[str, ...]]:
    return {field.id: tuple(map(_plain, field.choices)) for field in fields.at_any_depth() if field.choices}


def _plain(value: object) -> str:
    return str(value.value if isinstance(value, Enum) else value)


def _names_read(fields: Fields, schema: Schema, outer: tuple[int, ...]) -> NamesRead:
    reached = list(fields.reach(schema, SAME_VALUE + CONTENTS))
    shapes = [one for one in reached if one["type"] in SHAPES]
    # A field's own validator gets the field's whole value, so it may read any name in it. A validator of the whole
    # record is different: the feed lists what that reads in `extra_columns`.
    has_parser = outer and any(one["type"] in PARSERS or one.get("custom_init") for one in reached)
    if not shapes or has_parser or any(id(one) in outer or _takes_any_name(one) for one in reached):
        return None
    names: NamesRead = {}
    for shape in shapes:
        for field, entry in zip(fields.shape(shape).fields, named_fields(shape).values(), strict=True):
            inside = _names_read(fields, entry["schema"], (*outer, id(shape)))
            for path in (*field.paths, *([(field.name,)] if field.wanted.by_name else [])):
                names = _either(names, _along(path, inside))
    return names


def _along(path: Sequence[str | int], inside: NamesRead) -> NamesRead:
    """Returns `inside` nested under the names along the path. A step that is an index into a list has no name."""
    for step in reversed(path):
        inside = {fold(step): inside} if isinstance(step, str) else inside
    return inside


def _either(one: NamesRead, other: NamesRead) -> NamesRead:
    if one is None or other is None:
        return None
    return one | other | {name: _either(one[name], other[name]) for name in one.keys() & other.keys()}


def _takes_any_name(schema: Schema) -> bool:
    extra = schema.get("extra_behavior") or schema.get("config", {}).get("extra_fields_behavior")
    return schema["type"] in ("dict", "any") or extra == "allow"
