"""Writes values that JSON has no type for as tags, such as `{"_src_date": "2024-01-31"}`, and reads them back.

`tag` is for JSON that people read and edit, where objects stay objects. A number is tagged only if it would come back
as another type.
`tag_exactly` is for staged rows. It uses the same tags, and also tags all decimals, long integers and dicts.
"""

import math
from base64 import b64decode, b64encode
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Context, Decimal
from typing import Any

from bucketload import older_formats

# Durations are computed in this context, because the user's code may have lowered the thread's decimal precision.
_EXACT = Context(prec=40)

# The name of every tag starts with this.
TAG_PREFIX = "_src_"

_READERS: dict[str, Callable[[Any], Any]] = {
    "_src_date": date.fromisoformat,
    "_src_datetime": datetime.fromisoformat,
    "_src_time": time.fromisoformat,
    "_src_seconds": lambda seconds: timedelta(microseconds=int(Decimal(seconds).scaleb(6, _EXACT))),
    "_src_bytes": lambda text: b64decode(text, validate=True),
    "_src_float": float,
    "_src_decimal": Decimal,
    "_src_set": lambda members: set(map(untag, members)),
}


_EXACT_READERS: dict[str, Callable[[Any], Any]] = {
    **_READERS,
    "_src_int": lambda text: int(Decimal(text)),
    "_src_map": lambda parts: dict(zip(untag_exactly(parts[::2]), untag_exactly(parts[1::2]), strict=True)),
}
_EXACT_READERS |= older_formats.tag_readers(_EXACT_READERS)

_WRITERS: dict[type, Callable[[Any], Any]] = {
    date: lambda value: {"_src_date": value.isoformat()},
    datetime: lambda value: {"_src_datetime": value.isoformat()},
    time: lambda value: {"_src_time": value.isoformat()},
    timedelta: lambda value: {"_src_seconds": _seconds(value)},
    bytes: lambda value: {"_src_bytes": b64encode(value).decode()},
    float: lambda value: {"_src_float": value if math.isfinite(value) else repr(value)},
    Decimal: lambda value: {"_src_decimal": value} if value.as_tuple().exponent == 0 else value,
    set: lambda value: {"_src_set": tag(sorted(value))},
    list: lambda value: [tag(inner) for inner in value],
    dict: lambda value: {str(name): tag(inner) for name, inner in value.items()},
}
_EXACT_WRITERS: dict[type, Callable[[Any], Any]] = {
    **_WRITERS,
    float: lambda value: value if math.isfinite(value) else {"_src_float": repr(value)},
    Decimal: lambda value: {"_src_decimal": str(value)},
    timedelta: lambda value: {"_src_seconds": str(_seconds(value))},
    # orjson holds 64 bits, and Decimal is free of Python's limit on the digits of an int as text.
    int: lambda value: value if value.bit_length() < 64 else {"_src_int": str(Decimal(value))},
    list: lambda value: [tag_exactly(inner) for inner in value],
    # Names and values alternate, since a name need not be text.
    dict: lambda value: {"_src_map": [tag_exactly(part) for pair in value.items() for part in pair]},
}
_NEVER_TAGGED = frozenset({str, bool, type(None)})


def tag(value: Any) -> Any:
    for kind in type(value).__mro__:
        if kind in _WRITERS:
            return _WRITERS[kind](value)
    return value


def untag(value: Any) -> Any:
    """Reverses `tag`. Raises ValueError for a tag whose content does not fit it."""
    if isinstance(value, list):
        return [untag(inner) for inner in value]
    if not isinstance(value, dict):
        return value
    if len(value) == 1 and (name := next(iter(value))) in _READERS:
        try:
            return _READERS[name](value[name])
        except (ValueError, TypeError, ArithmeticError):
            raise ValueError(f"{name} cannot be {str(value[name])[:60]!r}") from None
    return {name: untag(inner) for name, inner in value.items()}


def tag_exactly(value: Any) -> Any:
    return value if type(value) in _NEVER_TAGGED else _EXACT_WRITERS[type(value)](value)


def untag_exactly(value: Any) -> Any:
    """Reverses `tag_exactly`. Every object there is a tag, so no data can be mistaken for one."""
    if isinstance(value, dict):
        ((name, content),) = value.items()
        return _EXACT_READERS[name](content)
    return list(map(untag_exactly, value)) if isinstance(value, list) else value


def _seconds(duration: timedelta) -> Decimal:
    return Decimal(duration // timedelta(microseconds=1)).scaleb(-6, _EXACT)
