"""Describes which of a record's values a feed reads as a list, as an object or as a plain value."""

from collections.abc import Sequence

from pydantic import BaseModel

from bucketload.feeds.model.fields import SHAPES, Fields, Schema, named_fields
from bucketload.reading.names import fold_with_signs
from bucketload.reading.source import ValueShape

_LISTS = frozenset({"list", "set", "frozenset", "tuple"})
# These types of schema only wrap another, and say nothing themselves about a value's shape.
_WRAPPERS = (
    *("function-", "definition", "default", "nullable", "none", "union", "tagged-union", "chain", "is-instance"),
    *("model", "dataclass", "lax-or-strict", "json-or-python", "custom-error"),
)


def record_shape(model: type[BaseModel] | None, keys_and_ids: Sequence[str]) -> ValueShape:
    """Returns the shape of a feed's records. A key or an id is a plain value, also without a model."""
    shape = ValueShape()
    if model:
        fields = Fields(model)
        _describe(shape, fields, fields.schema, {})
    for name in keys_and_ids:
        shape.members.setdefault(fold_with_signs(name), ValueShape(takes_text=True))
    return shape


def _describe(
    shape: ValueShape, fields: Fields, schema: Schema, outer: dict[int, ValueShape], *, in_list: bool = False
) -> None:
    """Adds what the schema takes to the shape. `outer` has the enclosing schemas, so that recursion ends."""
    for one in fields.reach(schema):
        kind = one["type"]
        if id(one) in outer:
            shape.takes_object, shape.members = True, outer[id(one)].members
        elif kind in _LISTS:
            shape.is_list = True
            items = one.get("items_schema") or {"type": "any"}
            for item in items if isinstance(items, list) else [items]:
                _describe(shape, fields, item, outer | {id(one): shape}, in_list=True)
        elif kind in SHAPES:
            shape.takes_object = True
            for field, entry in zip(fields.shape(one).fields, named_fields(one).values(), strict=True):
                for path in (*field.paths, *([(field.name,)] if field.wanted.by_name else [])):
                    _describe(_at(shape, path), fields, entry["schema"], outer | {id(one): shape})
        elif kind == "dict":
            shape.takes_object, shape.other_members = True, ValueShape()
            _describe(shape.other_members, fields, one.get("values_schema", {"type": "any"}), outer | {id(one): shape})
        elif kind == "any":
            shape.takes_text = shape.takes_object = True
        elif not kind.startswith(_WRAPPERS):
            shape.takes_text = True
        shape.lists_blanks |= in_list and kind in ("nullable", "any")


def _at(shape: ValueShape, path: Sequence[str | int]) -> ValueShape:
    """Returns the shape at the end of an alias's path, and marks the lists and objects on the way there."""
    for step in path:
        if isinstance(step, int):
            shape.is_list = shape.lists_blanks = True
        else:
            shape.takes_object = True
            shape = shape.members.setdefault(fold_with_signs(step), ValueShape())
    return shape
