"""Turns Pydantic's errors into reasons for the reject list."""

from collections.abc import Collection

from pydantic import BaseModel
from pydantic_core import ErrorDetails, ValidationError

from bucketload.feeds.errors import shown
from bucketload.feeds.values.blanks import LIKELY_NULLS, nulls_advice

# Every choice of a union gets this label, so that it can be told from a field in an error's location.
CHOICE = "<choice>"
# This labels the fast path for clean values (see clean_values.py). Its errors only say that a value was not clean.
CLEAN = "<clean>"

_MOST_FAULTS = 5
# Pydantic lists all of its errors or none, at a kilobyte each.
_MOST_ERRORS = 10_000
_LONGEST_MESSAGE = 200
_UNKNOWN_FIELD = ("extra_forbidden", "unexpected_keyword_argument")
_MESSAGES = {
    "bool_parsing": "not true or false",
    "bool_type": "not true or false",
    "decimal_type": "not a number",
    "float_type": "not a number",
    "int_type": "not a number",
    "string_type": "not text",
    "list_type": "not a list",
    "set_type": "not a list",
    "dict_type": "not an object",
    "model_type": "not an object",
    **dict.fromkeys(_UNKNOWN_FIELD, "not a field of the model"),
}


def reason_for(error: ValidationError, optional: Collection[str] = ()) -> str:
    """Returns a reject's reason, such as `total: not a number: 'n/a'; placed: missing`.

    `optional` names the fields that may be blank.
    """
    if error.error_count() > _MOST_ERRORS:
        return f"{error.error_count():,} of the record's fields do not fit the model"
    faults: dict[str, str] = {}
    for details in error.errors(include_url=False):
        if CLEAN in details["loc"]:
            continue
        steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in details["loc"] if step != CHOICE)
        place = "".join(steps).removeprefix(".")[:_LONGEST_MESSAGE]
        fault = f"{place}: {_fault(details)}" if place else _message(details)
        value = details["input"]
        if isinstance(value, str) and value.strip() in LIKELY_NULLS and place.rpartition(".")[2] in optional:
            fault += f" ({nulls_advice(value.strip())})"
        faults.setdefault(place, fault)
    listed = list(faults.values())[:_MOST_FAULTS]
    if len(faults) > len(listed):
        listed.append(f"and {len(faults) - len(listed)} more")
    return "; ".join(listed)


def faulty_fields(error: ValidationError) -> frozenset[str]:
    """Returns the names of the record's top-level fields that have errors. Too many errors give none."""
    if error.error_count() > _MOST_ERRORS:
        return frozenset()
    places = (details["loc"] for details in error.errors(include_url=False))
    return frozenset(str(place[0]) for place in places if place and CLEAN not in place)


def _fault(details: ErrorDetails) -> str:
    """Describes one error. The description never quotes a value that the model does not read."""
    message, value = _message(details), details["input"]
    if details["type"] in _UNKNOWN_FIELD:
        return message
    if details["type"].startswith("missing") or value is None:
        return "missing"
    return message if _may_hold_fields(value) else f"{message}: {shown(value)}"


def _may_hold_fields(value: object) -> bool:
    """Returns whether the value is or holds an object, even as JSON in a cell.

    Such a value is not quoted, because the model may not read all of its fields.
    """
    if isinstance(value, list | tuple):
        return any(map(_may_hold_fields, value))
    return "{" in value if isinstance(value, str) else isinstance(value, dict | BaseModel)


def _message(details: ErrorDetails) -> str:
    message = _MESSAGES.get(details["type"], details["msg"])
    for lead in ("Value error, ", "Assertion failed, ", "Input "):
        message = message.removeprefix(lead)
    return message if len(message) <= _LONGEST_MESSAGE else message[:_LONGEST_MESSAGE] + "…"
