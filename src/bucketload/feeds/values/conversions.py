"""Turns what a file holds into the type that a field wants.

Each function takes a value on its way to Pydantic. What it does not know, it leaves for Pydantic to judge.
"""

import json
import math
from collections.abc import Callable, Iterable
from datetime import date, datetime, time
from decimal import Decimal, InvalidOperation
from enum import Enum
from typing import Any

from bucketload.feeds.values.dates import read_time
from bucketload.feeds.values.numbers import CUT, is_cut, is_cut_quantity
from bucketload.reading.json.values import TOO_MANY_VALUES, has_too_many_values

# This is far more digits than DynamoDB stores, and far too few to hang a worker, as int(1e999999999) would.
_MOST_DIGITS = 400
_NUMBERS = (int, float, Decimal)


def to_decimal(read: Callable[[str], Decimal], value: Any) -> Any:
    if isinstance(value, str):
        return read(value)
    if isinstance(value, bool):
        raise ValueError("not a number")
    if isinstance(value, float | Decimal):
        number = Decimal(str(value))
        if not number.is_finite():
            raise ValueError("not a number")
        return number
    return value


def within_range(value: Any) -> Any:
    """Returns the value, unless it has too many digits for Pydantic to turn it into an int safely."""
    if isinstance(value, Decimal) and abs(value.adjusted()) > _MOST_DIGITS:
        raise ValueError("too large or too small a number")
    return value


def to_int(read: Callable[[str], Decimal], value: Any) -> Any:
    number = to_decimal(read, value)
    if not isinstance(number, Decimal):
        return number
    if number.adjusted() > _MOST_DIGITS:
        raise ValueError("too large a number")
    # A JSON number comes from a program, whichever letter it has: Java writes 12500000.0 as 1.25E7.
    if isinstance(value, Decimal) and is_cut_quantity(str(value).lower()):
        raise ValueError(CUT)
    if (whole := int(number)) != number:
        raise ValueError("not a whole number")
    return whole


def refuse_cut(value: Any) -> Any:
    """Returns a key's value, unless a spreadsheet has cut its digits.

    A number from JSON still shows how it was written.
    """
    if isinstance(value, Decimal) and is_cut(str(value)):
        raise ValueError(CUT)
    return value


def to_float(read: Callable[[str], Decimal], value: Any) -> Any:
    number = to_decimal(read, value)
    if not isinstance(number, Decimal):
        return number
    if math.isinf(nearest := float(number)):
        raise ValueError("too large a number")
    return nearest


def to_datetime(read: Callable[[str], datetime], value: Any) -> Any:
    if isinstance(value, str):
        return read(value)
    # Pydantic would take a number, also one in bytes, for seconds since 1970.
    if not isinstance(value, date):
        raise ValueError("not a date")
    return value


def to_date(read: Callable[[str], datetime], value: Any) -> Any:
    moment = to_datetime(read, value)
    if not isinstance(moment, datetime):
        return moment
    if moment.time() != time():
        raise ValueError("has a time of day (make the field a datetime)")
    return moment.date()


def to_time(value: Any) -> Any:
    if isinstance(value, str):
        return read_time(value)
    if not isinstance(value, time):
        raise ValueError("not a time of day")
    return value


def to_text(value: Any) -> Any:
    if type(value) is float:
        if not math.isfinite(value):
            raise ValueError("not text")
        # A column of whole numbers with a gap in it is often stored as floats.
        return format(Decimal(repr(value)), "f").removesuffix(".0")
    if type(value) in _NUMBERS:
        number = Decimal(str(value))
        # str() would turn 0.0000001 into 1E-7.
        return format(number, "f") if -_MOST_DIGITS < number.adjusted() < 0 else str(value)
    return value.isoformat() if isinstance(value, date | time) else value


def to_bool(value: Any) -> Any:
    return value.strip() if isinstance(value, str) else value


def chooser(choices: Iterable[Any]) -> Callable[[Any], Any]:
    """Returns a function that finds the choice of an enum or a Literal that has the same text as a value."""
    by_text: dict[str, Any] = {}
    flags: dict[str, Any] = {}
    for choice in choices:
        plain = choice.value if isinstance(choice, Enum) else choice
        if isinstance(plain, bool):
            flags[str(plain).lower()] = choice
        elif isinstance(plain, str):
            by_text[plain] = choice
        elif isinstance(plain, _NUMBERS):
            by_text.setdefault(str(plain), choice)

    def choose(value: Any) -> Any:
        if type(value) in _NUMBERS:
            text = str(within_range(value))
            if type(value) is float and text not in by_text:
                text = text.removesuffix(".0")
        elif isinstance(value, str):
            text = value if value in by_text else value.strip()
        else:
            return value
        return by_text.get(text, flags.get(text.lower(), value))

    return choose


def from_json(value: Any) -> Any:
    """Parses the JSON in a cell whose field is a list, a set, a dict or a model."""
    if not isinstance(value, str):
        return value
    if has_too_many_values(value):
        raise ValueError(TOO_MANY_VALUES)
    try:
        return json.loads(value, parse_float=Decimal, parse_constant=Decimal)
    except (ValueError, RecursionError, InvalidOperation):
        raise ValueError('not JSON, such as ["a", "b"] or {"a": 1}') from None


def blank_to_none(value: Any) -> Any:
    return None if isinstance(value, str) and not value.strip() else value
