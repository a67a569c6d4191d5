"""Handles texts that stand for a blank, and the wrapper that keeps a spreadsheet from changing a cell."""

import re
from collections.abc import Collection
from decimal import Decimal
from typing import Any

# This is how MySQL, PostgreSQL and Hive write a null. Under a model it is always blank.
DATABASE_NULL = "\\N"
# These may be real text, such as Namibia's code, so they are blank only if the feed's `nulls` say so.
LIKELY_NULLS = frozenset({"NULL", "null", "NA", "N/A", "n/a", "#N/A"})

_WRAPPED = re.compile(r'="((?:[^"]|"")*+)"')


def unwrapped(text: str) -> str:
    """Returns the text inside a wrapper such as ="0012", which exports write so that a spreadsheet keeps the zeros."""
    found = _WRAPPED.fullmatch(text) if "=" in text else None
    return found[1].replace('""', '"') if found else text


def without_export_marks(record: dict[str, Any]) -> dict[str, Any]:
    """Returns the record without database nulls and spreadsheet wrappers, as a model gets it.

    The given record is not changed, since a reject has to show it.
    """
    for value in record.values():
        if type(value) is str and (value == DATABASE_NULL or '="' in value):
            break
    else:
        return record
    return {
        name: unwrapped(value) if type(value) is str else value
        for name, value in record.items()
        if value not in (DATABASE_NULL, '=""')
    }


def without_nulls(value: Any, nulls: Collection[str]) -> Any:
    """Returns a copy without the fields that hold one of the `nulls`, at any depth. In a list they become None."""
    if isinstance(value, dict):
        return {name: without_nulls(inner, nulls) for name, inner in value.items() if not is_null(inner, nulls)}
    if isinstance(value, list):
        return [None if is_null(inner, nulls) else without_nulls(inner, nulls) for inner in value]
    return value


def without_blanks(value: Any) -> Any:
    """Returns a copy without the fields that hold None, at any depth."""
    if type(value) is dict:
        return {
            name: inner if type(inner) is str else without_blanks(inner)
            for name, inner in value.items()
            if inner is not None
        }
    if type(value) is list:
        return [inner if type(inner) is str else without_blanks(inner) for inner in value]
    return value


def is_null(value: object, nulls: Collection[str]) -> bool:
    if isinstance(value, str):
        return value in nulls or unwrapped(value.strip()) in nulls
    # A marker such as -999 is a number in JSON, Parquet and Excel.
    if type(value) not in (int, float, Decimal):
        return False
    whole, _, fraction = (text := str(value)).partition(".")
    return text in nulls or (whole in nulls and not fraction.strip("0"))


def nulls_advice(text: str) -> str:
    return f'if that stands for a blank, set nulls=["{text}"] on the feed'
