"""Which columns are durations.

Parquet has no such type. Arrow writes plain integers, and keeps their unit in a schema of its own,
a FlatBuffer that DuckDB does not look at. The field numbers are those of Arrow's Schema.fbs.
"""

import struct
from base64 import b64decode

_MESSAGE_HEADER, _SCHEMA_FIELDS, _FIELD_KIND, _FIELD_TYPE, _FIELD_CHILDREN, _DURATION_UNIT = 2, 1, 2, 3, 5, 0
_DURATION, _MILLISECONDS = 18, 1
_NANOSECONDS = (10**9, 10**6, 10**3, 1)


def duration_units(encoded: bytes, leaves: int) -> list[int | None]:
    """For each leaf of the schema, the nanoseconds in its unit, or None if it is no duration."""
    data = b64decode(encoded)
    data = data[8:] if data.startswith(b"\xff" * 4) else data[4:]
    units: list[int | None] = []
    try:
        schema = _follow(data, _slot(data, _follow(data, 0), _MESSAGE_HEADER))
        waiting = _tables(data, schema, _SCHEMA_FIELDS)[::-1]
        # Damaged offsets can lead to the same field again and again.
        for _ in range(len(data)):
            if not waiting or len(waiting) > len(data):
                break
            field = waiting.pop()
            if children := _tables(data, field, _FIELD_CHILDREN):
                waiting += reversed(children)
            else:
                units.append(_unit(data, field))
    except (struct.error, IndexError):
        raise ValueError("its Arrow schema is broken") from None
    if not any(units):
        return [None] * leaves
    if len(units) != leaves:
        raise ValueError("its Arrow schema does not match its columns")
    return units


def _unit(data: bytes, field: int) -> int | None:
    kind = _slot(data, field, _FIELD_KIND)
    if not kind or data[kind] != _DURATION:
        return None
    unit = _slot(data, _follow(data, _slot(data, field, _FIELD_TYPE)), _DURATION_UNIT)
    return _NANOSECONDS[data[unit] if unit else _MILLISECONDS]


def _number(data: bytes, form: str, at: int) -> int:
    return int(struct.unpack_from(form, data, at)[0])


def _follow(data: bytes, at: int) -> int:
    return at + _number(data, "<I", at)


def _slot(data: bytes, table: int, field: int) -> int:
    """Where a field of a table is, or 0 if it is left out."""
    index, entry = table - _number(data, "<i", table), 4 + 2 * field
    offset = _number(data, "<H", index + entry) if entry < _number(data, "<H", index) else 0
    return offset and table + offset


def _tables(data: bytes, table: int, field: int) -> list[int]:
    if not (slot := _slot(data, table, field)):
        return []
    start = _follow(data, slot)
    return [_follow(data, start + 4 + 4 * place) for place in range(_number(data, "<I", start))]
