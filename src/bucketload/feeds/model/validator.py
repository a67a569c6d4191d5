"""Builds a copy of a model's validator that reads names and values as files write them.

Our readers go into a copy of the model's core schema, directly in front of each type. So the model's
own validators still come first and see the raw text, and text that they pass on is still read with care.
"""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from functools import lru_cache, partial
from typing import Any

from pydantic import BaseModel
from pydantic_core import SchemaValidator, ValidationError, core_schema

from bucketload.feeds.errors import ModelReject
from bucketload.feeds.feed import Feed
from bucketload.feeds.model import clean_values
from bucketload.feeds.model.fields import (
    CONTAINERS,
    CONTENTS,
    DATES,
    NUMBERS,
    PARSERS,
    SAME_VALUE,
    SHAPES,
    TEXTS,
    Field,
    Fields,
    Schema,
    Shape,
    named_fields,
)
from bucketload.feeds.model.reasons import CHOICE, faulty_fields, reason_for
from bucketload.feeds.names import Renamer
from bucketload.feeds.values import conversions
from bucketload.feeds.values.blanks import without_nulls
from bucketload.feeds.values.conventions import Conventions
from bucketload.feeds.values.dates import DAYS_CACHED, read_datetime
from bucketload.feeds.values.numbers import Style, currency_of, is_plain, read_number
from bucketload.reading.source import Layout

_TO_NUMBER = {"int": conversions.to_int, "float": conversions.to_float, "decimal": conversions.to_decimal}
_TO_DATE = {"date": conversions.to_date, "datetime": conversions.to_datetime}
_COLLECTIONS = ("list", "set", "frozenset", "tuple", "dict")
_TO_OTHER = {"str": conversions.to_text, "bool": conversions.to_bool, "time": conversions.to_time}


def default_style(layout: Layout) -> Style:
    """Returns the style of numbers to assume when a file's values show none.

    Where the comma is the decimal mark, files are written with another delimiter, so such a delimiter leaves the style
    unknown.
    """
    return "point" if layout.delimiter in (None, ",") else "unknown"


class _Originals(threading.local):
    """Each field's value in the record at hand, from before the model's own validators."""

    def __init__(self) -> None:
        self.by_field: dict[str, object] = {}


@dataclass
class Validator:
    """Turns a record into an instance of the feed's model, or raises `Reject`. It is thread-safe."""

    model: type[BaseModel]
    feed: Feed
    layout: Layout
    conventions: Conventions
    upload_year: int | None

    def __post_init__(self) -> None:
        self._fields = Fields(self.model)
        self._key_ids = {field.id for field in self._fields.root.fields if field.name in self.feed.key_names}
        every = self._fields.at_any_depth()
        self._optional = {name for field in every if field.may_be_absent for name in field.wanted.inputs}
        self._originals = _Originals()
        self._has_parsers = self._fields.reshapes or any(field.deep_types & PARSERS for field in every)
        self._takes_clean = not self._fields.reshapes and not any(map(clean_values.hinders_model, every))
        definitions = [self._rewrite(one, None) | {"ref": ref} for ref, one in self._fields.definitions.items()]
        schema = core_schema.definitions_schema(self._rewrite(self._fields.schema, None), list(definitions))
        # Without `_use_prebuilt=False`, Pydantic would put each model's finished validator in the place of our copy.
        self._validator = SchemaValidator(schema, _use_prebuilt=False)

    def validate(self, record: dict[str, Any]) -> BaseModel:
        try:
            model: BaseModel = self._validator.validate_python(record, by_alias=True)
        except ValidationError as error:
            raise ModelReject(reason_for(error, self._optional), faulty_fields(error)) from None
        return model

    def _rewrite(self, schema: Schema, field: Field | None, *, entered: bool = False) -> Schema:
        """Returns a copy of the schema with our readers in it.

        `entered` says that an outer schema already renames the record's values for the model behind this one.
        """
        kind = schema["type"]
        if kind == "definition-ref":
            return self._rewrite_reference(schema, field)
        copy = {entry: value for entry, value in schema.items() if entry != "ref"}
        shape = self._shape_behind(schema) if self._has_parsers and not entered else None
        if kind in SHAPES:
            copy = self._rewrite_fields(schema, copy)
        elif kind == "union":
            copy["choices"] = self._rewrite_choices(schema, field)
        elif kind == "tagged-union":
            copy["choices"] = {tag: self._rewrite(one, field) for tag, one in schema["choices"].items()}
        elif kind == "chain":
            copy["steps"] = [self._rewrite(schema["steps"][0], field), *schema["steps"][1:]]
        else:
            for entry in (*SAME_VALUE, *CONTENTS):
                if isinstance(inner := schema.get(entry), list):
                    copy[entry] = [self._rewrite(one, field) for one in inner]
                elif inner is not None:
                    entered = entry == "schema" and (entered or shape is not None)
                    copy[entry] = self._rewrite(inner, field, entered=entered)
        if kind in _COLLECTIONS:
            # An error for each of many elements would take a thousand times the record's size in memory.
            copy["fail_fast"] = True
        if shape is not None:
            copy = _before(partial(self._enter, shape, self._renamer(shape)), copy)
        reader = self._reader(schema, field)
        if reader is None:
            return copy
        if field is None or not self._takes_clean or clean_values.hinders_field(field):
            return _before(reader, copy)
        return clean_values.clean_first(
            copy,
            _before(reader, copy),
            only_text=self.layout.delimiter is not None,
            point_is_mark=self._style(field.id) in (".", "point"),
            is_key=field.id in self._key_ids,
        )

    def _rewrite_reference(self, schema: Schema, field: Field | None) -> Schema:
        target = self._fields.definitions[schema["schema_ref"]]
        under = self._fields.types_in(target, SAME_VALUE + CONTENTS)
        if under & SHAPES or "definition-ref" in under:
            return schema
        # An alias such as `type Money = Decimal` gets a copy for each field, as columns can differ.
        return self._rewrite(target, field)

    def _rewrite_fields(self, schema: Schema, copy: Schema) -> Schema:
        shape = self._fields.shape(schema)
        fields = {
            name: one | {"schema": self._rewrite(one["schema"], field)}
            for (name, one), field in zip(named_fields(schema).items(), shape.fields, strict=True)
        }
        copy["fields"] = fields if isinstance(schema["fields"], dict) else list(fields.values())
        copy = _before(_preparer(shape, self._renamer(shape)), copy)
        if self.feed.nulls and shape is not self._fields.root:
            # A nested model may come as JSON in a cell, which was still text when the record lost its nulls.
            copy = _before(partial(without_nulls, nulls=self.feed.nulls), copy)
        return copy

    def _rewrite_choices(self, union: Schema, field: Field | None) -> list[tuple[Schema, str]]:
        choices = [one[0] if isinstance(one, tuple) else one for one in union["choices"]]
        takes_text = union.get("mode") != "left_to_right" and self._fields.types_in(union) & TEXTS
        rewritten = []
        for one in choices:
            # In `int | str`, "00501" stays text and 501 stays a number.
            if takes_text and one["type"] in {*NUMBERS, *TEXTS, "bool"}:
                rewritten.append(_before(conversions.within_range, one) if one["type"] == "int" else one)
            else:
                rewritten.append(self._rewrite(one, field))
        return [(one, CHOICE) for one in rewritten]

    def _shape_behind(self, schema: Schema) -> Shape | None:
        while schema["type"] not in SHAPES:
            if not schema["type"].startswith(("function-", "model", "dataclass")) or "schema" not in schema:
                return None
            schema = schema["schema"]
        return self._fields.shape(schema)

    def _renamer(self, shape: Shape) -> Renamer:
        if shape is not self._fields.root:
            return Renamer(shape.wanted)
        return Renamer(self._fields.wanted_with(self.feed.key_names), self.layout.columns or ())

    def _enter(self, shape: Shape, rename: Renamer, record: Any) -> Any:
        if not isinstance(record, dict):
            return record
        # A validator may change the dict, and a reject has to show the record as it was.
        record = dict(rename(record))
        for field in shape.fields:
            self._originals.by_field[field.id] = [record.get(name) for name in field.wanted.inputs]
        return record

    def _reader(self, schema: Schema, field: Field | None) -> Callable[[Any], Any] | None:
        kind = schema["type"]
        field_id = field.id if field else ""
        if kind in NUMBERS:
            convert = partial(_TO_NUMBER[kind], self._number_reader(field_id, whole=kind == "int"))
            return (lambda value: convert(conversions.refuse_cut(value))) if field_id in self._key_ids else convert
        if kind in DATES:
            read = self._date_reader(field_id)
            # Only dates are cached, because a column of dates repeats its texts and a column of moments seldom does.
            return partial(_TO_DATE[kind], lru_cache(DAYS_CACHED)(read) if kind == "date" else read)
        if kind in ("enum", "literal"):
            return conversions.chooser(schema["members" if kind == "enum" else "expected"])
        if kind == "nullable" and not self._fields.types_in(schema) & (TEXTS | PARSERS):
            return conversions.blank_to_none
        if schema.get("root_model"):
            return None
        if kind in CONTAINERS or kind == "tagged-union" or schema.get("json_schema", {}).get("type") == "list":
            return conversions.from_json
        return _TO_OTHER.get(kind)

    def _style(self, field_id: str) -> Style:
        return self.feed.decimal or self.conventions.decimals.get(field_id) or default_style(self.layout)

    def _number_reader(self, field_id: str, *, whole: bool) -> Callable[[str], Decimal]:
        style, key = self._style(field_id), field_id in self._key_ids
        read: Callable[[str], Decimal] = partial(
            read_number, style=style, fixed=self.feed.decimal is not None, whole=whole, key=key
        )
        if field_id in self.conventions.mixed_currencies:
            read = partial(_read_without_currency, read)
        if not self._has_parsers or (style in (".", "point") and not key):
            return read

        def read_unless_rewritten(text: str) -> Decimal:
            # Text that the user's validator made, such as "1.234" from "1,234", is in Python's notation.
            if is_plain(text) and text not in str(self._originals.by_field.get(field_id)):
                return Decimal(text)
            return read(text)

        return read_unless_rewritten

    def _date_reader(self, field_id: str) -> Callable[[str], datetime]:
        order = self.feed.date_order or self.conventions.date_orders.get(field_id)
        return partial(
            read_datetime,
            order=order,
            fixed=self.feed.date_order is not None,
            upload_year=self.upload_year,
            years_ahead=self.feed.years_ahead,
        )


def _read_without_currency(read: Callable[[str], Decimal], text: str) -> Decimal:
    if currency_of(text):
        raise ValueError("the column mixes currencies (give the currency a column of its own, or make the field text)")
    return read(text)


def _before(function: Callable[[Any], Any], schema: Schema) -> Schema:
    return dict(core_schema.no_info_before_validator_function(function, schema))


def _preparer(shape: Shape, rename: Renamer) -> Callable[[Any], Any]:
    """Returns a function that renames a record's values to the model's names, and decides what each blank becomes."""
    typed = [name for field in shape.fields if not field.types & (TEXTS | PARSERS) for name in field.wanted.inputs]
    # A blank cell is left out of its record, which for `int | None` without a default means None.
    nullable: Sequence[tuple[str, ...]] = [
        field.wanted.inputs for field in shape.fields if field.required and "nullable" in field.types
    ]

    def prepare(record: Any) -> Any:
        if not isinstance(record, dict):
            return record
        record = rename(record)
        for name in typed:
            if isinstance(value := record.get(name), str) and not value.strip():
                record = {other: kept for other, kept in record.items() if other != name}
        for inputs in nullable:
            if record.keys().isdisjoint(inputs):
                record = record | {inputs[0]: None}
        return record

    return prepare
