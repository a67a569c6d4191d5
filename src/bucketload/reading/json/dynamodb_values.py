"""Converts DynamoDB's typed attributes to plain JSON for staging, and that JSON to Python values.

A typed feed settles its date order and decimal mark from the staged text, so the values must stand
there under their own names. A set or binary value is a list that starts with a tag: `[{"": "SS"}, "a"]`.
No item has an empty name, so nothing else looks like that.
"""

import re
from base64 import b64decode
from decimal import Decimal
from typing import Any

import orjson

from bucketload.reading.json.values import parse_object
from bucketload.reading.source import BadRecord

FORMAT = "dynamodb-json"

_NUMBER = re.compile(r"[-+]?(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]{1,9})?+")
# Decimal spells such a number just as it is written.
_AS_WRITTEN = re.compile(r"-?[1-9][0-9]*+(?:\.[0-9]++)?+")
_KEY_TAGS = frozenset("SNBsnb")
_TO_RESTORE = frozenset({int, dict, list})
_SETS = {"SS": "S", "NS": "N", "BS": "B"}
# Exports made with Data Pipeline or Hive spell the types as Java's field names.
_OLD_TAGS = {tag[0].lower() + tag[1:]: tag for tag in ("S", "N", "B", "M", "L", "BOOL", "NULL", *_SETS)}
_OLD_TAGS["nULLValue"] = "NULL"


def to_plain(text: str) -> str:
    line = parse_object(text)
    if not line:
        raise BadRecord("an item with no attributes")
    try:
        return orjson.dumps(_change(line) if _is_change(line) else _map(_item(line)), default=_number_text).decode()
    except orjson.JSONEncodeError:
        raise BadRecord("text with half of a surrogate pair, which is not valid Unicode") from None


def is_typed(line: dict[str, Any]) -> bool:
    """Returns whether the parsed line is DynamoDB JSON, in any of its forms."""
    items = line.get("Items")
    item = items[0] if isinstance(items, list) and items else line["Keys"] if _is_change(line) else _item(line)
    try:
        return isinstance(item, dict) and bool(_map(item))
    except BadRecord:
        return False


def _is_change(line: dict[str, Any]) -> bool:
    return "Keys" in line and isinstance(about := line.get("Metadata"), dict) and "WriteTimestampMicros" in about


def _change(line: dict[str, Any]) -> dict[str, Any]:
    """Converts one line of an incremental export to plain values. A delete has no new image."""
    keys, image, time = line["Keys"], line.get("NewImage"), line["Metadata"]["WriteTimestampMicros"]
    if not all(type(part) is dict and part for part in ([keys, image] if "NewImage" in line else [keys])):
        raise BadRecord("a change whose Keys or NewImage holds no attributes")
    return _map(
        {
            "keys": {"M": keys},
            "new_image": {"M": image} if image else {"NULL": True},
            "write_time_micros": time if type(time) is dict else {"N": time},
        }
    )


def _item(line: dict[str, Any]) -> dict[str, Any]:
    """Returns the item without the `{"Item": ...}` that an export wraps it in.

    `{"Item": {"S": "a"}}` is no wrapper, but a bare item whose key is named Item.
    """
    inner = line.get("Item")
    if len(line) != 1 or not isinstance(inner, dict):
        return line
    is_key = not _KEY_TAGS.isdisjoint(inner) and any(type(inner.get(tag)) is str for tag in _KEY_TAGS)
    return line if is_key else inner


def from_plain(text: str) -> dict[str, Any]:
    record = parse_object(text)
    for name, value in record.items():
        if type(value) in _TO_RESTORE:
            record[name] = _restore(value)
    return record


def _map(attributes: dict[str, Any]) -> dict[str, Any]:
    if "" in attributes:
        raise BadRecord("a field has an empty name")
    plain = {}
    for name, attribute in attributes.items():
        # Text is most of what an item holds, so it is taken here, without the cost of a call.
        if type(attribute) is dict and type(text := attribute.get("S")) is str and len(attribute) == 1:
            plain[name] = text
            continue
        try:
            plain[name] = _attribute(attribute)
        except BadRecord as error:
            raise BadRecord(f"{name[:80]!r}: {error}") from None
    return plain


def _attribute(attribute: Any) -> Any:
    if type(attribute) is not dict or len(attribute) != 1:
        raise BadRecord('not a DynamoDB value, which has one type, as in {"S": "text"}')
    [(tag, value)] = attribute.items()
    tag, kind = _OLD_TAGS.get(tag) or tag, type(value)
    if tag == "S" and kind is str:
        return value
    if tag == "N":
        return orjson.Fragment(value) if kind is str and _AS_WRITTEN.fullmatch(value) else _number_text(_number(value))
    if tag == "BOOL" and kind is bool:
        return value
    if tag == "NULL" and value is True:
        return None
    if tag == "M" and kind is dict:
        return _map(value)
    if tag == "L" and kind is list:
        return [_attribute(each) for each in value]
    if tag == "B":
        _scalar(tag, value)
        return [{"": tag}, value]
    if tag in _SETS and kind is list:
        members = [_scalar(_SETS[tag], each) for each in value]
        if not members or len(set(members)) < len(members):
            raise BadRecord(f"a set of type {tag} is empty or has a member twice")
        return [{"": tag}, *(value if tag == "BS" else members)]
    raise _malformed(tag)


def _scalar(tag: str, value: Any) -> str | Decimal | bytes:
    if tag == "N":
        return _number(value)
    if type(value) is not str:
        raise _malformed(tag)
    try:
        return b64decode(value, validate=True) if tag == "B" else value
    except ValueError:
        raise _malformed(tag) from None


def _number(value: Any) -> Decimal:
    if type(value) is not str or not _NUMBER.fullmatch(value):
        raise _malformed("N")
    return Decimal(value)


def _malformed(tag: str) -> BadRecord:
    return BadRecord(f"not a DynamoDB value of type {tag[:20]!r}")


def _number_text(number: Decimal) -> orjson.Fragment:
    return orjson.Fragment(str(number))


def _restore(value: Any) -> Any:
    kind = type(value)
    if kind is int:
        return Decimal(value)
    if kind is dict:
        return {name: _restore(inner) for name, inner in value.items()}
    if kind is not list:
        return value
    tag = value[0].get("") if value and type(value[0]) is dict else None
    if tag is None:
        return [_restore(inner) for inner in value]
    if tag == "B":
        return b64decode(value[1])
    return set(map(b64decode if tag == "BS" else _restore, value[1:]))
