"""Parses one JSON object without losing a digit or a value."""

import json
import re
from collections import Counter
from decimal import Decimal
from typing import Any, NoReturn

import jiter

from bucketload.reading.limits import MAX_JSON_DEPTH, MAX_JSON_VALUES
from bucketload.reading.source import BadRecord

TOO_DEEP = f"nested more than {MAX_JSON_DEPTH} levels deep"
TOO_MANY_VALUES = f"more than {MAX_JSON_VALUES:,} values in one record. Split it into several"
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')
_KINDS = {list: "an array", str: "a string", bool: "a boolean", type(None): "null"}


def parse_object(text: str) -> dict[str, Any]:
    if has_too_many_values(text):
        raise BadRecord(TOO_MANY_VALUES)
    try:
        value = jiter.from_json(
            text.encode(), allow_inf_nan=False, cache_mode="keys", catch_duplicate_keys=True, float_mode="decimal"
        )
    except (ValueError, ArithmeticError):
        value = _parse_or_explain(text)
    if not isinstance(value, dict):
        raise BadRecord(f"not a JSON object but {_KINDS.get(type(value), 'a number')}")
    nests = "[" in text or text.rfind("{") > 0
    if nests and text.count("{") + text.count("[") > MAX_JSON_DEPTH and _is_too_deep(value):
        raise BadRecord(TOO_DEEP)
    return value


def _parse_or_explain(text: str) -> Any:
    """Parses text that the fast parser has refused, or raises `BadRecord` with the reason.

    Python's own parser is slower, but it explains faults better, and it accepts half of a surrogate pair.
    """
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at")
        raise BadRecord(f"not valid JSON: {cause} at character {error.pos + 1}") from None
    except RecursionError:
        raise BadRecord(TOO_DEEP) from None
    except (ValueError, ArithmeticError):
        # Python bounds the digits of an int and the exponent of a Decimal.
        raise BadRecord("a number has too many digits") from None


def has_too_many_values(text: str) -> bool:
    """Returns whether the text has more than MAX_JSON_VALUES values, without parsing it.

    Outside strings, a comma or an opening bracket comes before each value, so those are counted.
    """
    return len(text) > MAX_JSON_VALUES and sum(map(_STRING.sub("", text).count, ",[{")) > MAX_JSON_VALUES


def _is_too_deep(record: dict[str, Any]) -> bool:
    level: list[Any] = [record]
    for _ in range(MAX_JSON_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
    return bool(level)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        [(name, _)] = Counter(name for name, _ in pairs).most_common(1)
        raise BadRecord(f"the name {name[:80]!r} is repeated in one object")
    return result


def _constant(name: str) -> NoReturn:
    raise BadRecord(f"{name} is not a number that JSON allows")


# orjson is not used, because it reads decimals as floats and keeps only the last value of a repeated name.
_DECODER = json.JSONDecoder(parse_float=Decimal, parse_constant=_constant, object_pairs_hook=_object)
