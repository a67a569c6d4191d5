"""Turns what a feed's reader yields into the text of a JSON object, with tags for the types that JSON lacks."""

import math
from collections.abc import Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

import orjson

from bucketload import exact_json
from bucketload.reading.json.values import TOO_DEEP, TOO_MANY_VALUES
from bucketload.reading.limits import MAX_JSON_DEPTH, MAX_JSON_VALUES, MAX_RECORD_LABEL, MAX_RECORD_SIZE
from bucketload.reading.source import BadRecord, Broken
from bucketload.reading.tags import TAG_PREFIX, tag

_FLAT = frozenset({str, int, bool, type(None)})
_TAGGED = (date, time, bytes)
_TOO_LONG = f"the record is longer than {MAX_RECORD_LABEL}. Split it into several"
_KINDS = "Yield text, numbers, booleans, None, dates, times, bytes, or lists, sets and dicts of those"
# orjson writes integers of up to 64 bits.
_WIDE = 2**63


def to_payload(record: object) -> str | Broken:
    """Returns the record's text, or a broken row if it is no dict or holds something that cannot be stored."""
    if type(record) is dict and _FLAT.issuperset(map(type, record.values())):
        try:
            text = orjson.dumps(record).decode()
            return text if len(text) <= MAX_RECORD_SIZE else Broken(_TOO_LONG, "")
        except TypeError:
            # The writer below either copes with the value or names it.
            pass
    if not isinstance(record, Mapping):
        # An object's own text is never shown. A receipt lists rejects, and the object may be an exception.
        content = exact_json.dumps(record[:1000]) if isinstance(record, str) else ""
        return Broken(f"the reader yielded {type(record).__name__}, not a dict", content)
    writer = _RecordWriter()
    try:
        text = orjson.dumps(writer.members(record, None, 1)).decode()
    except BadRecord as error:
        return Broken(str(error), "")
    except TypeError:
        return Broken("the record has text that is not valid Unicode. Check the encoding that the reader uses", "")
    if len(text) > MAX_RECORD_SIZE:
        return Broken(_TOO_LONG, "")
    return Broken(writer.fault, text) if writer.fault else text


class _RecordWriter:
    """Puts the values of one record into the form that orjson writes exactly. `fault` names the first that has none."""

    __slots__ = ("_values", "fault")

    def __init__(self) -> None:
        self._values, self.fault = 0, ""

    def members(self, mapping: Mapping[Any, Any], field: str | None, depth: int) -> dict[str, Any]:
        """Returns a dict's members. `field` is the field that holds the dict, or None for the record itself."""
        self._count(len(mapping), depth)
        members = {}
        for given, value in mapping.items():
            name = given if type(given) is str else self._name(given, field)
            if field is not None and name.startswith(TAG_PREFIX):
                self._note(field, f"the name {name[:80]!r} is reserved for bucketload. Rename it")
            members[name] = value if type(value) is str else self._value(value, field or name, depth)
        return members

    def _name(self, name: object, field: str | None) -> str:
        if isinstance(name, str):
            return str.__str__(name)
        self._note(field, f"a name must be text, not {type(name).__name__}")
        return f"<{type(name).__name__}>"

    def _value(self, value: Any, field: str, depth: int) -> Any:
        if isinstance(value, Decimal) and value.is_finite():
            # With an exponent, a whole number is read back as a Decimal too.
            text = str(value)
            return orjson.Fragment(text + "E0" if text.lstrip("-").isdigit() else text)
        if isinstance(value, int):
            return value if -_WIDE <= value < _WIDE else orjson.Fragment(str(Decimal(value)))
        if value is None or isinstance(value, str):
            return value
        if isinstance(value, _TAGGED):
            return tag(value)
        if isinstance(value, Mapping):
            return self.members(value, field, depth + 1)
        if isinstance(value, list | tuple | set | frozenset):
            self._count(len(value), depth + 1)
            inner = [self._value(one, field, depth + 1) for one in value]
            # A set is sorted, so that one file always gives the same rows.
            return inner if isinstance(value, list | tuple) else {"_src_set": sorted(inner, key=orjson.dumps)}
        return self._rare_value(value, field, depth)

    def _rare_value(self, value: Any, field: str, depth: int) -> Any:
        if isinstance(value, float):
            return float(value) if math.isfinite(value) else tag(float(value))
        if isinstance(value, timedelta):
            return orjson.Fragment(exact_json.dumps(tag(value)))
        if isinstance(value, bytearray | memoryview):
            return tag(bytes(value))
        if isinstance(value, UUID):
            return str(value)
        if isinstance(value, Enum):
            return self._value(value.value, field, depth)
        kind = str(value) if isinstance(value, Decimal) else type(value).__name__
        self._note(field, f"{kind} cannot be stored. {_KINDS}")
        # The stand-in is not JSON, so that an amendment cannot load it by mistake.
        return orjson.Fragment(f"<{kind}>")

    def _count(self, values: int, depth: int) -> None:
        self._values += values
        if depth > MAX_JSON_DEPTH:
            raise BadRecord(TOO_DEEP)
        if self._values > MAX_JSON_VALUES:
            raise BadRecord(TOO_MANY_VALUES)

    def _note(self, field: str | None, fault: str) -> None:
        name = (field or "")[:80].encode(errors="backslashreplace").decode()
        self.fault = self.fault or (f"{name}: {fault}" if name else fault)
