"""Turns Python values into DynamoDB attributes and back. It counts their size, and checks DynamoDB's limits."""

from base64 import b64encode
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import UTC, date, datetime, time
from decimal import Decimal
from enum import Enum
from functools import lru_cache
from typing import Any, TypeAlias

import orjson
from pydantic import BaseModel, Secret, SecretBytes, SecretStr
from pydantic_core import PydanticSerializationError, to_jsonable_python

Attribute: TypeAlias = dict[str, Any]
Attributes: TypeAlias = dict[str, Attribute]

MAX_ITEM_BYTES = 400 * 1024
MAX_LEVELS = 32
MAX_DIGITS = 38
MIN_EXPONENT, MAX_EXPONENT = -130, 125
MAX_NAME_BYTES = 65_535


class Unstorable(Exception):
    """DynamoDB cannot hold this item. The message is the reason on the reject list."""


def encode_fields(fields: Mapping[str, Any]) -> tuple[Attributes, int]:
    """Returns the attributes of an item, and their size in bytes as DynamoDB counts it."""
    attributes, size = encode_values(fields)
    return attributes, size + names_size(attributes)


def encode_values(fields: Mapping[str, Any]) -> tuple[Attributes, int]:
    """Returns the attributes of an item, and the size of their values without their names.

    Items may share an attribute, so none may be changed in place.
    """
    attributes: Attributes = {}
    size = 0
    try:
        for name, value in fields.items():
            # Text is most of what a file holds, so it is encoded here, without the cost of a call.
            if type(value) is str and value.isascii():
                attributes[name] = {"S": value}
                size += len(value)
            elif scalar := _SCALARS.get(type(value)):
                attributes[name], value_size = scalar(value)
                size += value_size
            elif not _is_empty_set(value):
                attributes[name], value_size = _encode(value, 1)
                size += value_size
    except Unstorable as error:
        raise _in_field(name, error) from None
    return attributes, size


def to_json(value: Any, options: int = 0) -> bytes:
    """Returns the value as the JSON of DynamoDB's protocol, with binary values in base64."""
    return orjson.dumps(value, _base64, options)


def _base64(binary: bytes) -> str:
    return b64encode(binary).decode()


def text_size(text: str) -> int:
    if text.isascii():
        return len(text)
    try:
        return len(text.encode())
    except UnicodeEncodeError:
        raise Unstorable("text with half of a surrogate pair, which is not valid Unicode") from None


def as_moment(value: date) -> datetime:
    """Returns a time with its zone. A date counts as its midnight, and a time without a zone is in UTC."""
    moment = value if isinstance(value, datetime) else datetime.combine(value, time())
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def plain_number(number: Decimal) -> str:
    """Returns the one spelling that is used for a number: 1.50, 1.5 and 15e-1 are all 1.5."""
    return _without_last_zeros(format(number, "f")) if number else "0"


def _without_last_zeros(text: str) -> str:
    return text.rstrip("0").rstrip(".") if "." in text else text


def names_size(names: Collection[str]) -> int:
    """Returns the size of an item's names. They are checked one by one only if something may be wrong with one."""
    try:
        size = len("".join(names).encode())
        if size <= MAX_NAME_BYTES and "" not in names:
            return size
    except (TypeError, UnicodeEncodeError):
        pass
    size = 0
    for name in names:
        try:
            size += _name_size(name)
        except Unstorable as error:
            raise _in_field(name, error) from None
    return size


def _in_field(name: str, error: Unstorable) -> Unstorable:
    return Unstorable(f"{name[:80]}: {error}" if name else str(error))


def _name_size(name: object) -> int:
    if not isinstance(name, str):
        raise TypeError(f"a field's name must be text, not {type(name).__name__}")
    size = text_size(name)
    if not 0 < size <= MAX_NAME_BYTES:
        raise Unstorable("a field's name is longer than 64 KB" if name else "a field has an empty name")
    return size


def _is_empty_set(value: object) -> bool:
    """Returns whether the value is an empty set. DynamoDB cannot store one, so its attribute is left out."""
    return isinstance(value, set | frozenset) and not value


def _encode(value: Any, level: int) -> tuple[Attribute, int]:
    if level > MAX_LEVELS:
        raise Unstorable(f"nested more than {MAX_LEVELS} levels deep")
    if scalar := _SCALARS.get(type(value)):
        return scalar(value)
    match value:
        case Enum():
            return _encode(value.value, level)
        case Decimal():
            return _number(Decimal(value))
        case str() | int() | float() | date() | time():
            return next(_SCALARS[kind] for kind in type(value).__mro__ if kind in _SCALARS)(value)
        case bytes() | bytearray():
            return {"B": bytes(value)}, len(value)
        case Mapping():
            return _map(value, level)
        case set() | frozenset() if value:
            return _set(value, level)
        case list() | tuple() | set() | frozenset():
            return _list(value, level)
        case BaseModel():
            return _encode(value.model_dump(exclude_none=True, warnings=False), level)
        case Secret() | SecretStr() | SecretBytes():
            raise TypeError("a secret would be stored as asterisks; return its get_secret_value() instead")
    try:
        return _encode(to_jsonable_python(value), level)
    except PydanticSerializationError:
        raise TypeError(f"a value of type {type(value).__name__} cannot be stored") from None


def _number(number: Decimal) -> tuple[Attribute, int]:
    text = str(number)
    digits = text.replace(".", "").strip("-0")
    # A short number that is written without an exponent is within all limits.
    if len(text) > MAX_DIGITS or not digits.isdigit():
        text = _within_limits(number)
        digits = text.replace(".", "").strip("-0")
        if len(digits) > MAX_DIGITS:
            raise Unstorable(f"a number with {len(digits)} significant digits; DynamoDB holds {MAX_DIGITS}")
    return {"N": _without_last_zeros(text) if text[-1] == "0" else text}, (len(digits) + 3) // 2


def _within_limits(number: Decimal) -> str:
    if not number.is_finite():
        raise Unstorable(f"{number} is not a number that can be stored")
    if number and not MIN_EXPONENT <= number.adjusted() <= MAX_EXPONENT:
        raise Unstorable(f"{number:.3E} is outside DynamoDB's range, 1E{MIN_EXPONENT} to 1E+{MAX_EXPONENT + 1}")
    return plain_number(number)


def _moment(moment: date | time) -> tuple[Attribute, int]:
    text = moment.isoformat()
    return {"S": text}, len(text)


def _whole(number: int) -> tuple[Attribute, int]:
    return _number(Decimal(number))


# Dates and whole numbers are cached, because the same few come again and again.
_cached = lru_cache(maxsize=4096)
_SCALARS: dict[type, Callable[[Any], tuple[Attribute, int]]] = {
    str: lambda text: ({"S": str(text)}, text_size(text)),
    type(None): lambda _: ({"NULL": True}, 1),
    bool: _cached(lambda flag: ({"BOOL": flag}, 1)),
    int: _cached(_whole),
    Decimal: _number,
    # repr is the shortest decimal form that reads back as the same float.
    float: lambda number: _number(Decimal(float.__repr__(number))),
    date: _cached(_moment),
    datetime: _moment,
    time: _moment,
}


def _list(values: Iterable[Any], level: int) -> tuple[Attribute, int]:
    elements, size = [], 3
    for value in values:
        element, element_size = _encode(value, level + 1)
        elements.append(element)
        size += element_size + 1
        _check_size(size)
    return {"L": elements}, size


def _check_size(size: int) -> None:
    """Refuses a list or a map as soon as it is too large: small values take a hundred times their size in memory."""
    if size > MAX_ITEM_BYTES:
        raise Unstorable(f"takes more than the {MAX_ITEM_BYTES:,} bytes (400 KB) that DynamoDB holds in an item")


def _map(mapping: Mapping[Any, Any], level: int) -> tuple[Attribute, int]:
    attributes: Attributes = {}
    size = 3
    for key, value in mapping.items():
        if _is_empty_set(value):
            continue
        name = key if type(key) is str else str(to_jsonable_python(key))
        if name in attributes:
            raise Unstorable(f"two names in one map are both stored as {name[:80]!r}")
        attributes[name], value_size = _encode(value, level + 1)
        size += _name_size(name) + value_size + 1
        _check_size(size)
    return {"M": attributes}, size


def _set(values: set[Any] | frozenset[Any], level: int) -> tuple[Attribute, int]:
    members = {}
    for value in values:
        attribute, size = _encode(value, level)
        ((kind, content),) = attribute.items()
        if kind not in ("S", "N", "B"):
            raise Unstorable("a set can only hold text, numbers or bytes")
        members[kind, content] = size
    kinds = {kind for kind, _ in members}
    if len(kinds) > 1:
        raise Unstorable("a set cannot mix text, numbers and bytes")
    return {f"{kinds.pop()}S": sorted(content for _, content in members)}, sum(members.values())


def decode_fields(attributes: Mapping[str, Any], binary: Callable[[Any], bytes] = bytes) -> dict[str, Any]:
    """Returns an item as plain values, with numbers as Decimal."""
    return {name: value["S"] if "S" in value else _decode(value, binary) for name, value in attributes.items()}


def _decode(attribute: Attribute, binary: Callable[[Any], bytes]) -> Any:
    ((kind, content),) = attribute.items()
    match kind:
        case "N":
            return Decimal(content)
        case "NS":
            return set(map(Decimal, content))
        case "SS":
            return set(content)
        case "B":
            return binary(content)
        case "BS":
            return set(map(binary, content))
        case "L":
            return [_decode(element, binary) for element in content]
        case "M":
            return decode_fields(content, binary)
        case "NULL":
            return None
    return content
