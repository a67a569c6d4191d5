"""Finds the columns of a Parquet file that hold durations.

Parquet has no such type. Arrow writes plain integers, and keeps their unit in a schema of its own,
a FlatBuffer that DuckDB does not look at. Arrow's own libraries do not fit: pyarrow is too large for Lambda
beside DuckDB, and nanoarrow 0.10 refuses list views and hangs on a deeply nested schema.
"""

import struct
from base64 import b64decode

from flatbuffers.number_types import Uint8Flags, Uint16Flags  # type: ignore[import-untyped]
from flatbuffers.table import Table  # type: ignore[import-untyped]

# These are the slots of fields in Arrow's Message.fbs and Schema.fbs. A table's first field has slot 4, and its next 6.
_MESSAGE_HEADER, _SCHEMA_FIELDS, _FIELD_KIND, _FIELD_TYPE, _FIELD_CHILDREN, _DURATION_UNIT = 8, 6, 8, 10, 14, 4
_DURATION, _MILLISECONDS = 18, 1
_NANOSECONDS = (10**9, 10**6, 10**3, 1)


def duration_units(encoded: bytes, leaves: int) -> list[int | None]:
    """Returns for each leaf of the schema the nanoseconds in its unit, or None if it is not a duration."""
    data = b64decode(encoded)
    data = data[8:] if data.startswith(b"\xff" * 4) else data[4:]
    units: list[int | None] = []
    try:
        schema = _table(Table(data, Table(data, 0).Indirect(0)), _MESSAGE_HEADER)
        waiting = _tables(schema, _SCHEMA_FIELDS)[::-1]
        # Damaged offsets can lead to the same field again and again.
        for _ in range(len(data)):
            if not waiting or len(waiting) > len(data):
                break
            field = waiting.pop()
            if children := _tables(field, _FIELD_CHILDREN):
                waiting += reversed(children)
            else:
                units.append(_unit(field))
    except (struct.error, IndexError, TypeError):
        raise ValueError("its Arrow schema is broken") from None
    if not any(units):
        return [None] * leaves
    if len(units) != leaves:
        raise ValueError("its Arrow schema does not match its columns")
    return units


def _unit(field: Table) -> int | None:
    if field.GetSlot(_FIELD_KIND, 0, Uint8Flags) != _DURATION:
        return None
    return _NANOSECONDS[int(_table(field, _FIELD_TYPE).GetSlot(_DURATION_UNIT, _MILLISECONDS, Uint16Flags))]


def _table(parent: Table, slot: int) -> Table:
    return Table(parent.Bytes, parent.Indirect(parent.Pos + parent.Offset(slot)))


def _tables(parent: Table, slot: int) -> list[Table]:
    if not (offset := parent.Offset(slot)):
        return []
    start = parent.Vector(offset)
    return [Table(parent.Bytes, parent.Indirect(start + 4 * place)) for place in range(parent.VectorLen(offset))]
