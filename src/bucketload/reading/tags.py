"""Values that JSON has no type for, written so that they come back as they were: `{"_src_date": "2024-01-31"}`."""

import math
from base64 import b64decode, b64encode
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

_READERS: dict[str, Callable[[Any], Any]] = {
    "_src_date": date.fromisoformat,
    "_src_datetime": datetime.fromisoformat,
    "_src_time": time.fromisoformat,
    "_src_seconds": lambda seconds: timedelta(microseconds=int(Decimal(seconds).scaleb(6))),
    "_src_bytes": lambda text: b64decode(text, validate=True),
    "_src_float": float,
    "_src_set": lambda members: set(map(untag, members)),
}


def tag(value: Any) -> Any:
    match value:
        case dict():
            return {str(name): tag(inner) for name, inner in value.items()}
        case list():
            return [tag(inner) for inner in value]
        case set():
            return {"_src_set": [tag(member) for member in sorted(value)]}
        case date() | time():
            return {f"_src_{type(value).__name__}": value.isoformat()}
        case timedelta():
            return {"_src_seconds": Decimal(value // timedelta(microseconds=1)).scaleb(-6)}
        case bytes():
            return {"_src_bytes": b64encode(value).decode()}
        case float() if not math.isfinite(value):
            return {"_src_float": repr(value)}
    return value


def untag(value: Any) -> Any:
    """Raises ValueError for a tag whose content does not fit it."""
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
