"""Arrow's values as Python's.

arro3's own conversion drops nanoseconds and gives None for a date out of range. So moments are
fetched as the integers that they are stored as, and converted here.
"""

import ctypes
import math
import struct
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import partial
from typing import Any, TypeAlias
from uuid import UUID
from zoneinfo import ZoneInfo

from arro3.core import DataType, Field

# Raises ValueError or OverflowError for a value that Python has no equal of.
Convert: TypeAlias = Callable[[Any], Any]

_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_DAY = 86_400 * 10**9
_EPOCH = datetime(1970, 1, 1)
_UTC_EPOCH = _EPOCH.replace(tzinfo=UTC)
_JULIAN_EPOCH = 2_440_588
_READY = (
    DataType.is_null,
    DataType.is_boolean,
    DataType.is_integer,
    DataType.is_float64,
    DataType.is_string,
    DataType.is_large_string,
    DataType.is_string_view,
    DataType.is_binary,
    DataType.is_large_binary,
    DataType.is_binary_view,
    DataType.is_fixed_size_binary,
)


def fetched_type(field: Field) -> DataType:
    """The type to cast a column to, before its values are taken out."""
    kind = field.type
    if DataType.is_dictionary(kind):
        return fetched_type(_entries(field))
    if DataType.is_temporal(kind):
        return DataType.int32() if kind.bit_width == 32 else DataType.int64()
    if DataType.is_struct(kind):
        return DataType.struct([_fetched(inner) for inner in kind.fields])
    if DataType.is_map(kind):
        key, entry = map(_fetched, _element(kind).type.fields)
        return DataType.map(key, entry, False)  # type: ignore[call-arg, arg-type, unused-ignore]
    if DataType.is_nested(kind):
        return DataType.large_list(_fetched(_element(kind)))
    return kind


def converter(field: Field) -> Convert | None:
    """None where the fetched value is right as it is. Raises ValueError for a type that cannot be read."""
    kind = field.type
    if field.metadata.get(b"ARROW:extension:name") == b"arrow.uuid":
        return lambda value: str(UUID(bytes=value))
    if any(test(kind) for test in _READY) or _name(kind).startswith("Decimal"):
        return None
    if DataType.is_dictionary(kind):
        return converter(_entries(field))
    if DataType.is_floating(kind):
        return partial(_shortest, *((struct.Struct("f"), 6) if kind.bit_width == 32 else (struct.Struct("e"), 1)))
    if DataType.is_date(kind):
        return partial(_date, 1 if kind.bit_width == 32 else 86_400_000)
    if DataType.is_timestamp(kind):
        return partial(_timestamp, _NANOSECONDS[str(kind.time_unit)], _zone(kind.tz))
    if DataType.is_time(kind):
        return partial(_time, _NANOSECONDS[str(kind.time_unit)])
    if DataType.is_duration(kind):
        return partial(_duration, _NANOSECONDS[str(kind.time_unit)])
    if DataType.is_struct(kind):
        inside = {inner.name: _optional(inner) for inner in kind.fields}
        if len(inside) < len(kind.fields):
            raise ValueError("a struct has two fields of one name")
        return lambda value: {name: convert(value[name]) for name, convert in inside.items()}
    if DataType.is_map(kind):
        key, entry = _element(kind).type.fields
        if DataType.is_nested(key.type):
            raise ValueError("a map has lists or structs as its keys")
        return partial(_map, _optional(key), _optional(entry))
    if DataType.is_nested(kind):
        convert = _optional(_element(kind))
        return lambda value: list(map(convert, value))
    raise ValueError(f"the type {_name(kind)} is not supported")


def _name(kind: DataType) -> str:
    return str(kind).strip().removeprefix("arro3.core.DataType<").removesuffix(">")


def _fetched(field: Field) -> Field:
    return field.with_type(fetched_type(field))


def _entries(dictionary: Field) -> Field:
    assert dictionary.type.value_type is not None
    return dictionary.with_type(dictionary.type.value_type)


def _as_list(kind: DataType) -> DataType:
    """A map's type as a list of its entries, since arro3 shows the inside of a list but not of a map.

    In Arrow's C data interface the two differ only in the struct's first member, the text "+m" or "+l".
    """
    capsule = kind.__arrow_c_schema__()
    signature = ctypes.PYFUNCTYPE(ctypes.POINTER(ctypes.c_void_p), ctypes.py_object, ctypes.c_char_p)
    schema = signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"arrow_schema")
    ctypes.memmove(schema[0], b"+l", 2)
    return DataType.from_arrow_pycapsule(capsule)


def _element(kind: DataType) -> Field:
    if DataType.is_map(kind):
        kind = _as_list(kind)
    if kind.value_field is None:
        raise ValueError(f"the type {_name(kind)} is not supported")
    return kind.value_field


def _optional(field: Field) -> Convert:
    convert = converter(field)
    return lambda value: value if value is None or convert is None else convert(value)


def _zone(name: str | None) -> tzinfo | None:
    if name is None:
        return None
    try:
        if name.startswith(("+", "-")):
            return time.fromisoformat(f"00:00{name}").tzinfo
        return UTC if name == "UTC" else ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"the time zone {name!r} is unknown") from None


def _shortest(form: struct.Struct, fewest_digits: int, value: float) -> float:
    """The float with the fewest digits that is the same number in a narrower form."""
    if math.isfinite(value):
        for digits in range(fewest_digits, 10):
            short = float(f"{value:.{digits}g}")
            try:
                if form.unpack(form.pack(short))[0] == value:
                    return short
            except OverflowError:
                continue
    return value


def _date(per_day: int, value: int) -> date:
    return _EPOCH.date() + timedelta(value // per_day)


def _timestamp(unit: int, zone: tzinfo | None, value: int | bytes) -> datetime | str:
    if isinstance(value, bytes):
        within, day = struct.unpack("<qi", value)
        unit, value = 1, (day - _JULIAN_EPOCH) * _DAY + within
    micros, nanos = divmod(int(value) * unit, 1000)
    elapsed = timedelta(0, 0, micros)
    moment = _EPOCH + elapsed if zone is None else (_UTC_EPOCH + elapsed).astimezone(zone)
    return _with_nanoseconds(moment, nanos) if nanos else moment


def _time(unit: int, value: int) -> time | str:
    if not 0 <= value * unit < _DAY:
        raise ValueError("not a time of day")
    micros, nanos = divmod(value * unit, 1000)
    clock = (_EPOCH + timedelta(0, 0, micros)).time()
    return _with_nanoseconds(clock, nanos) if nanos else clock


def _with_nanoseconds(moment: datetime | time, nanos: int) -> str:
    """Python's types end at microseconds. Their ISO text, which is what gets stored, need not."""
    whole, _, rest = moment.isoformat(timespec="microseconds").partition(".")
    return f"{whole}.{rest[:6]}{nanos:03}{rest[6:]}"


def _duration(unit: int, value: int) -> timedelta | str:
    micros, nanos = divmod(value * unit, 1000)
    if not nanos:
        return timedelta(0, 0, micros)
    seconds, fraction = divmod(abs(value), 10**9)
    return f"{'-' if value < 0 else ''}PT{seconds}.{fraction:09}S"


def _map(to_key: Convert, to_value: Convert, pairs: list[tuple[Any, Any]]) -> dict[Any, Any]:
    mapping = {to_key(key): to_value(value) for key, value in pairs}
    if len(mapping) < len(pairs):
        raise ValueError("a map has the same key twice")
    return mapping
