"""Finds out what a model's fields are called and what they can hold.

This reads the model's core schema, in which Pydantic has already resolved aliases, generics,
`Annotated` and forward references.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeAlias

from pydantic import BaseModel

from bucketload.feeds.names import WantedField

Schema: TypeAlias = dict[str, Any]

NUMBERS = frozenset({"int", "float", "decimal"})
DATES = frozenset({"date", "datetime"})
TEXTS = frozenset({"str", "any", "bytes"})
# These types of schema list named fields.
SHAPES = frozenset({"model-fields", "typed-dict", "dataclass-args"})
CONTAINERS = frozenset({"list", "set", "frozenset", "tuple", "dict", "model", "dataclass", "typed-dict"})
# These validators see a value before it is converted to its type.
PARSERS = frozenset({"function-before", "function-wrap", "function-plain"})
# These entries of a schema hold further schemas: SAME_VALUE for the value itself, and CONTENTS for what it contains.
SAME_VALUE = ("schema", "choices", "steps", "lax_schema", "strict_schema", "json_schema", "python_schema")
CONTENTS = ("items_schema", "keys_schema", "values_schema", "extras_schema")


@dataclass(frozen=True)
class Field:
    """One field of a model: the names that it is read under, and the types that it can hold."""

    # The id is `Model.field`, which tells apart fields of the same name in different models.
    id: str
    name: str
    wanted: WantedField
    required: bool
    # `types` has the types of schema that apply to the value itself. `deep_types` adds those that apply to its
    # contents.
    types: frozenset[str]
    deep_types: frozenset[str]
    # These are the schemas of the models inside the field.
    nested: tuple[Schema, ...]
    # Each path is a place where the value may stand in a record: under a name, or at the end of an alias's path.
    paths: tuple[tuple[str | int, ...], ...]
    # These are the values of the enums and Literals in the field's type.
    choices: tuple[Any, ...]

    @property
    def may_be_absent(self) -> bool:
        """Whether a record without this field is valid. The field then gets its default, or None."""
        return not self.required or "nullable" in self.types


@dataclass(frozen=True)
class Shape:
    """The fields of one model, typed dict or dataclass."""

    fields: tuple[Field, ...]

    @property
    def wanted(self) -> list[WantedField]:
        return [field.wanted for field in self.fields]


class Fields:
    """The fields of a model and of all the models inside it."""

    def __init__(self, model: type[BaseModel]) -> None:
        self._model = model
        schema: Schema = dict(model.__pydantic_core_schema__)
        self.definitions: dict[str, Schema] = {one["ref"]: one for one in schema.get("definitions", ())}
        self.schema: Schema = schema["schema"] if schema["type"] == "definitions" else schema
        self._shapes: dict[int, Shape] = {}
        outer = list(self.reach(self.schema))
        self.root = next((self.shape(one) for one in outer if one["type"] in SHAPES), Shape(()))
        # This is true if code of the model's own runs before its fields are read. Such code can make any field out of
        # any column.
        self.reshapes = any(one["type"] in PARSERS or one.get("custom_init") for one in outer)

    def shape(self, schema: Schema) -> Shape:
        if id(schema) not in self._shapes:
            owner = schema.get("model_name") or schema.get("dataclass_name") or schema["cls"].__name__
            fields = (self._field(owner, name, one) for name, one in named_fields(schema).items())
            self._shapes[id(schema)] = Shape(tuple(fields))
        return self._shapes[id(schema)]

    def wanted_with(self, keys: tuple[str, ...]) -> list[WantedField]:
        """Returns the names to look for in a record: the fields, and keys that the model takes as extras."""
        wanted = self.root.wanted
        known = {
            *self._model.model_computed_fields,
            *(name for one in wanted for name in (one.name, *one.inputs)),
        }
        if self._model.model_config.get("extra") == "allow":
            wanted += [WantedField(key, (key,)) for key in keys if key not in known]
        return wanted

    def at_any_depth(self) -> list[Field]:
        """Returns the model's own fields and all the fields inside them."""
        return [inner for field in self.root.fields for inner in self.within(field)]

    def within(self, field: Field) -> list[Field]:
        """Returns the field and all the fields inside it, at any depth."""
        found = [field]
        for outer in found:
            for schema in outer.nested:
                known = {one.id for one in found}
                found.extend(one for one in self.shape(schema).fields if one.id not in known)
        return found

    def at(self, path: str, shape: Shape) -> list[Field]:
        """Returns the fields that a path such as `address.postcode` names. Its last part may be an alias."""
        found = [field for field in shape.fields if path in (field.name, *field.wanted.inputs)]
        first, _, rest = path.partition(".")
        for field in shape.fields:
            if field.name == first:
                found += [inner for schema in field.nested for inner in self.at(rest, self.shape(schema))]
        return found

    def reach(self, schema: Schema, through: tuple[str, ...] = SAME_VALUE) -> Iterator[Schema]:
        """Yields the schema and those under it, but does not go into the fields of a model."""
        seen: set[int] = set()
        pending = [schema]
        while pending:
            one = pending.pop()
            if id(one) in seen:
                continue
            seen.add(id(one))
            yield one
            if one["type"] == "definition-ref":
                pending.append(self.definitions[one["schema_ref"]])
            elif one["type"] not in SHAPES:
                pending.extend(child for entry in through for child in _children(one.get(entry)))

    def types_in(self, schema: Schema, through: tuple[str, ...] = SAME_VALUE) -> frozenset[str]:
        """Returns the types of all the schemas that `reach` yields."""
        return frozenset(one["type"] for one in self.reach(schema, through))

    def _field(self, owner: str, name: str, field: Schema) -> Field:
        deep = list(self.reach(field["schema"], SAME_VALUE + CONTENTS))
        paths = _paths(field.get("validation_alias", name))
        return Field(
            id=f"{owner}.{name}",
            name=name,
            wanted=_wanted(name, paths),
            required=field["schema"]["type"] != "default" and field.get("required", True),
            types=self.types_in(field["schema"]),
            deep_types=frozenset(one["type"] for one in deep),
            nested=tuple(one for one in deep if one["type"] in SHAPES),
            paths=paths,
            choices=tuple(choice for one in deep for choice in one.get("members") or one.get("expected") or ()),
        )


def named_fields(schema: Schema) -> dict[str, Schema]:
    fields = schema["fields"]
    return fields if isinstance(fields, dict) else {field["name"]: field for field in fields}


def _children(entry: Any) -> list[Schema]:
    if entry is None:
        return []
    if isinstance(entry, list):
        # A union's choice may come with a label.
        return [one[0] if isinstance(one, tuple) else one for one in entry]
    return [entry] if isinstance(entry.get("type"), str) else _children(list(entry.values()))


def _paths(alias: Any) -> tuple[tuple[Any, ...], ...]:
    """Returns an alias as a tuple of paths. An alias is a name, a path into a value, or a list of such paths."""
    return tuple(map(tuple, [[alias]] if isinstance(alias, str) else alias if isinstance(alias[0], list) else [alias]))


def _wanted(name: str, paths: tuple[tuple[Any, ...], ...]) -> WantedField:
    inputs = tuple(dict.fromkeys(path[0] for path in paths))
    return WantedField(name, inputs, by_name=name not in inputs and len(paths[0]) == 1)


def has_model_hooks(model: type[BaseModel]) -> bool:
    """Returns whether the model has a model validator or a `model_post_init`, either of which can set any field."""
    return bool(model.__pydantic_decorators__.model_validators or model.__pydantic_post_init__)


@lru_cache(maxsize=256)
def dumper(model: type[BaseModel]) -> Callable[..., Any]:
    """Returns the fastest function that turns an instance of the model into a dict.

    `model_dump` spends a third of its time on passing its options on, so it is used only if the model overrides it.
    """
    return model.__pydantic_serializer__.to_python if model.model_dump is BaseModel.model_dump else model.model_dump
