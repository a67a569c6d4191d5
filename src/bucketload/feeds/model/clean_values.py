"""Lets pydantic-core take the values that need none of our readers, without a call into Python.

A value is clean if Pydantic makes the same of it as our reader would. Any other value goes to the reader, and so does
a clean one that the field refuses. So all reasons on the reject list come from the readers' side.
"""

from datetime import datetime
from enum import Enum
from typing import Any

from pydantic_core import core_schema

from bucketload.feeds.model.fields import PARSERS, Field, Schema
from bucketload.feeds.model.reasons import CHOICE, CLEAN
from bucketload.feeds.values.dates import ISO_DATE, ISO_MOMENT
from bucketload.feeds.values.numbers import PLAIN, PLAIN_WHOLE

# No number of this length is too large for a float.
_LONGEST = 100


def hinders_model(field: Field) -> bool:
    """Returns whether this field rules out the fast path for its whole model.

    A wrap validator would see the errors of both paths, and a union would choose its model by how exactly the values
    fit.
    """
    return "function-wrap" in field.deep_types or ("union" in field.deep_types and bool(field.nested))


def hinders_field(field: Field) -> bool:
    return bool(field.deep_types & (PARSERS | {"union"}))


def clean_first(leaf: Schema, with_reader: Schema, *, only_text: bool, point_is_mark: bool, is_key: bool) -> Schema:
    """Returns a schema that tries `leaf` alone on a clean value, and otherwise uses `with_reader`.

    `only_text` says that the file's cells have no types, and `point_is_mark` that 1.234 is a fraction in this file.
    """
    kind = leaf["type"]
    if kind in ("str", "bool"):
        clean: Any = leaf | {"strict": True} if kind == "str" else leaf
    else:
        tests = [None if only_text else _typed(kind, is_key), _written(leaf, point_is_mark and not is_key)]
        if not (found := [test for test in tests if test]):
            return with_reader
        test = core_schema.union_schema(found, mode="left_to_right") if found[1:] else found[0]
        clean = core_schema.chain_schema([test, leaf])
    choices: Any = [(clean, CLEAN), (with_reader, CHOICE)]
    return dict(core_schema.union_schema(choices, mode="left_to_right"))


def _typed(kind: str, is_key: bool) -> Any:
    """Returns a schema for the values that already have the type."""
    if kind in ("float", "decimal"):
        # A key always goes to the reader, which checks that a spreadsheet has not cut its digits.
        return None if is_key else {"type": kind, "strict": True, "allow_inf_nan": False}
    return {"type": kind, "strict": True} if kind in ("int", "date", "datetime") else None


def _written(leaf: Schema, with_fraction: bool) -> Any:
    """Returns a schema for the texts that are clean for this type, or None if there are none."""
    match leaf["type"]:
        case "int":
            return _text(PLAIN_WHOLE)
        case "float" | "decimal":
            return _text(PLAIN if with_fraction else PLAIN_WHOLE)
        case "date":
            return _text(ISO_DATE)
        case "datetime":
            # Pydantic's own parser would give the moment a time zone of Pydantic's own class.
            parse = core_schema.no_info_plain_validator_function(datetime.fromisoformat)
            return core_schema.chain_schema([_text(ISO_MOMENT), parse])
        case "enum" | "literal":
            choices = leaf.get("members") or leaf["expected"]
            texts = [choice.value if isinstance(choice, Enum) and "members" in leaf else choice for choice in choices]
            return core_schema.literal_schema(texts) if all(type(text) is str for text in texts) else None
    return None


def _text(pattern: str) -> Any:
    # Each option is stated, since the model's config would fill in the others.
    return core_schema.str_schema(
        pattern=f"^(?:{pattern})$",
        regex_engine="rust-regex",
        strict=True,
        max_length=_LONGEST,
        strip_whitespace=False,
        to_lower=False,
        to_upper=False,
    )
