"""Converts the plain values of a Parquet or Avro file into Python's types."""

import math
import struct
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache, partial
from typing import Any, TypeAlias

from bucketload import exact_json
from bucketload.reading.limits import MAX_RECORD_SIZE
from bucketload.reading.source import Broken
from bucketload.reading.tags import tag

# A converter raises ValueError or OverflowError for a value that Python cannot hold. It is never given None.
Convert: TypeAlias = Callable[[Any], Any]
# In a reject, this stands in the place of a value that Python cannot hold, such as a date after the year 9999.
UNREADABLE_VALUE = "<unreadable value>"

_DAY = 86_400 * 10**9
_MICROSECOND = timedelta(microseconds=1)
EPOCH = datetime(1970, 1, 1)
EPOCH_IN_UTC = EPOCH.replace(tzinfo=UTC)


def conversion_fault(column: str, cell: Any, error: Exception) -> str:
    """Returns the reason to reject a record for whose cell a converter has raised `error`."""
    cause = "a date or duration out of range" if isinstance(error, OverflowError) else error
    return f"{column}: {cause}: {str(cell)[:60]}"


def with_unreadable_value(reason: str, cells: list[Any]) -> Broken:
    """Returns the broken row for typed cells that include `UNREADABLE_VALUE`.

    Its content is the cells as tagged JSON, so that `as_found` can make a record in which only that value needs a fix.
    """
    text = exact_json.dumps(tag(cells))
    return Broken(reason, text) if len(text) <= MAX_RECORD_SIZE else with_cells_as_text(reason, cells)


def with_cells_as_text(reason: str, cells: list[Any]) -> Broken:
    """Returns a broken row that has the start of each typed cell, for a record that cannot be kept as it is."""
    return Broken(reason, ["" if cell is None else str(cell)[:1000] for cell in cells])


def _shortest(form: struct.Struct, fewest_digits: int, value: float) -> float:
    """Returns the float with the fewest digits that equals `value` once it is packed into the narrower `form`."""
    if math.isfinite(value):
        for digits in range(fewest_digits, 10):
            short = float(f"{value:.{digits}g}")
            try:
                if form.unpack(form.pack(short))[0] == value:
                    return short
            except OverflowError:
                continue
    return value


to_single = partial(_shortest, struct.Struct("f"), 6)
to_half = partial(_shortest, struct.Struct("e"), 1)


# The cache holds eleven years of days.
@lru_cache(maxsize=4096)
def to_date(days: int) -> date:
    return EPOCH.date() + timedelta(days)


def after_microseconds(epoch: datetime, count: int) -> datetime:
    return epoch + _MICROSECOND * count


def after_nanoseconds(epoch: datetime, count: int) -> datetime | str:
    micros, nanos = divmod(count, 1000)
    moment = after_microseconds(epoch, micros)
    return _with_nanoseconds(moment, nanos) if nanos else moment


def to_int96(value: list[int]) -> datetime | str:
    days, within = value
    return after_nanoseconds(EPOCH, days * _DAY + within)


def to_time(value: int) -> time | str:
    if not 0 <= value < _DAY:
        raise ValueError("not a time of day")
    micros, nanos = divmod(value, 1000)
    clock = after_microseconds(EPOCH, micros).time()
    return _with_nanoseconds(clock, nanos) if nanos else clock


def _with_nanoseconds(moment: datetime | time, nanos: int) -> str:
    """Returns the moment as ISO text with nanoseconds.

    Python's types end at microseconds, but a moment is stored as ISO text, which can hold more.
    """
    whole, _, rest = moment.isoformat(timespec="microseconds").partition(".")
    return f"{whole}.{rest[:6]}{nanos:03}{rest[6:]}"


def to_duration(unit: int, value: int) -> timedelta | str:
    micros, nanos = divmod(value * unit, 1000)
    if not nanos:
        return timedelta(0, 0, micros)
    seconds, fraction = divmod(abs(value), 10**9)
    return f"{'-' if value < 0 else ''}PT{seconds}.{fraction:09}S"


def to_list(convert: Convert, items: list[Any]) -> list[Any]:
    return [None if item is None else convert(item) for item in items]


def to_struct(fields: dict[str, Convert | None], parts: tuple[Any, ...]) -> dict[str, Any]:
    return {name: _optional(convert, part) for (name, convert), part in zip(fields.items(), parts, strict=True)}


def to_map(to_key: Convert | None, to_value: Convert | None, pairs: list[tuple[Any, Any]]) -> dict[Any, Any]:
    mapping = {_optional(to_key, key): _optional(to_value, value) for key, value in pairs}
    if len(mapping) < len(pairs):
        raise ValueError("a map has the same key twice")
    return mapping


def _optional(convert: Convert | None, value: Any) -> Any:
    return value if value is None or convert is None else convert(value)
