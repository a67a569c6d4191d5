"""Converts the values of Avro's logical types, such as dates and decimals, as those of Parquet are converted.

fastavro's own conversion rounds a decimal, takes a month for 30 days, and ends the whole file at one far date.
"""

import struct
from datetime import timedelta
from decimal import Decimal
from functools import partial
from typing import Any
from uuid import UUID

from bucketload.reading.tabular import values
from bucketload.reading.tabular.values import Convert

_MAX_SCALE = 1000


def converter_of(kind: str, schema: dict[str, Any]) -> Convert | None:
    """Returns the converter for a type without types inside it. Avro says to ignore an unknown logical type."""
    logical = schema.get("logicalType")
    if logical == "decimal" and kind in ("bytes", "fixed"):
        scale = schema.get("scale", 0)
        if type(scale) is not int or not 0 <= scale <= _MAX_SCALE:
            raise ValueError(f"a decimal has the scale {scale!r}")
        return partial(_decimal, f"E-{scale}")
    if kind == "float":
        return values.to_single
    return _CONVERTERS.get((f"fixed {schema['size']}" if kind == "fixed" else kind, logical))


def _decimal(exponent: str, digits: bytes) -> Decimal:
    return Decimal(f"{int.from_bytes(digits, signed=True)}{exponent}")


def _duration(parts: bytes) -> timedelta:
    months, days, milliseconds = struct.unpack("<III", parts)
    if months:
        raise ValueError("a duration in months has no fixed length")
    return timedelta(days, milliseconds=milliseconds)


_CONVERTERS: dict[tuple[str, str | None], Convert] = {
    ("int", "date"): values.to_date,
    ("int", "time-millis"): lambda count: values.to_time(count * 10**6),
    ("long", "time-micros"): lambda count: values.to_time(count * 1000),
    ("long", "timestamp-millis"): lambda count: values.after_microseconds(values.EPOCH_IN_UTC, count * 1000),
    ("long", "timestamp-micros"): partial(values.after_microseconds, values.EPOCH_IN_UTC),
    ("long", "timestamp-nanos"): partial(values.after_nanoseconds, values.EPOCH_IN_UTC),
    ("long", "local-timestamp-millis"): lambda count: values.after_microseconds(values.EPOCH, count * 1000),
    ("long", "local-timestamp-micros"): partial(values.after_microseconds, values.EPOCH),
    ("long", "local-timestamp-nanos"): partial(values.after_nanoseconds, values.EPOCH),
    ("fixed 12", "duration"): _duration,
    ("fixed 16", "uuid"): lambda digits: str(UUID(bytes=digits)),
}
