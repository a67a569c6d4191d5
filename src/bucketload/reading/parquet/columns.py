"""Builds the SQL that selects a column of each type, and the function that converts what it fetches.

DuckDB's own conversion drops nanoseconds, clamps infinity, gives text for a far date and loses a
map's repeated key. So moments are fetched as integers, and maps as lists of pairs.

Columns and fields are taken by position: no name from the file is ever part of a query.
"""

from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from typing import Any

from duckdb.sqltypes import DuckDBPyType

from bucketload.reading.parquet.schema import ColumnSchema, Leaf
from bucketload.reading.tabular import values
from bucketload.reading.tabular.values import Convert

_INTEGERS = {sign + size for sign in ("", "u") for size in ("tinyint", "smallint", "integer", "bigint")}
_READY = {*_INTEGERS, "boolean", "double", "null", '"null"'}
# Each type of timestamp has an SQL function that counts from 1970, and a function that turns the count into a moment.
_TIMESTAMPS: dict[str, tuple[str, Convert]] = {
    "TIMESTAMP": ("epoch_us", partial(values.after_microseconds, values.EPOCH)),
    "TIMESTAMP WITH TIME ZONE": ("epoch_us", partial(values.after_microseconds, values.EPOCH_IN_UTC)),
    "TIMESTAMP_NS": ("epoch_ns", partial(values.after_nanoseconds, values.EPOCH)),
    "TIMESTAMPTZ_NS": ("epoch_ns", partial(values.after_nanoseconds, values.EPOCH_IN_UTC)),
}
# A struct whose first field has no name is a tuple to DuckDB.
_STRUCTS = ("struct", "tuple")
_MAX_DIGITS = 38


@dataclass(frozen=True)
class SqlSelection:
    """The SQL that fetches one value, and the function that turns the result into a Python value."""

    sql: str
    # This is None where the fetched value needs no conversion.
    convert: Convert | None = None
    # This SQL gives the bytes of the text, binary data and list elements in the value. It is None for a fixed size.
    size: str | None = None


def select(sql: str, kind: DuckDBPyType, column: ColumnSchema) -> SqlSelection:
    """Returns how to fetch the value of the expression `sql`, whose type is `kind`.

    It takes entries off the queues of `column`, and raises ValueError for a type that cannot be read.
    """
    if kind.id == "list":
        return _list(sql, select("item", _inside(kind)[0], column))
    if kind.id == "map":
        return _map(sql, kind, column)
    if kind.id in _STRUCTS and not _is_int96(kind, column):
        return _struct(sql, kind, column)
    if not column.leaves:
        raise ValueError(f"the type {kind} is not supported")
    return _leaf(sql, kind, column.leaves.popleft())


def total_size(parts: list[SqlSelection]) -> str | None:
    sizes = [part.size for part in parts if part.size]
    # A chain of additions would be too deep an expression for a wide file.
    return f"list_sum([{', '.join(sizes)}])" if len(sizes) > 1 else next(iter(sizes), None)


def _inside(kind: DuckDBPyType) -> list[Any]:
    return [inner for _, inner in kind.children]


def _is_int96(kind: DuckDBPyType, column: ColumnSchema) -> bool:
    """Returns whether this struct is really an INT96 timestamp.

    Such a timestamp is fetched as a struct of a date and a time, because no other form keeps its whole range and
    precision.
    """
    return bool(column.leaves) and column.leaves[0].physical == "INT96" and _inside(kind)[0].id == "date"


def _list(sql: str, item: SqlSelection) -> SqlSelection:
    size = f"4 * len({sql})"
    if item.size:
        size += f" + coalesce(list_sum(list_transform({sql}, lambda item: {item.size})), 0)"
    fetched = sql if item.sql == "item" else f"list_transform({sql}, lambda item: {item.sql})"
    return SqlSelection(fetched, item.convert and partial(values.to_list, item.convert), size)


def _map(sql: str, kind: DuckDBPyType, column: ColumnSchema) -> SqlSelection:
    if not column.siblings:
        raise ValueError("a map has no values")
    column.siblings.popleft()
    key, entry = _inside(kind)
    if key.id in ("list", "map") or (key.id in _STRUCTS and not _is_int96(key, column)):
        raise ValueError("a map has lists or structs as its keys")
    parts = _fields("item", [key, entry], column)
    pairs = _list(f"map_entries({sql})", SqlSelection(_row(parts), size=total_size(parts)))
    return SqlSelection(pairs.sql, partial(values.to_map, parts[0].convert, parts[1].convert), pairs.size)


def _struct(sql: str, kind: DuckDBPyType, column: ColumnSchema) -> SqlSelection:
    names = [name for name, _ in kind.children]
    if len(names) > 1 and column.siblings:
        names = column.siblings.popleft()
    if len(set(names)) < len(names):
        raise ValueError("a struct has two fields of one name")
    parts = _fields(sql, _inside(kind), column)
    convert = partial(values.to_struct, {name: part.convert for name, part in zip(names, parts, strict=True)})
    return SqlSelection(f"CASE WHEN {sql} IS NOT NULL THEN {_row(parts)} END", convert, total_size(parts))


def _fields(sql: str, kinds: list[DuckDBPyType], column: ColumnSchema) -> list[SqlSelection]:
    return [select(f"struct_extract_at({sql}, {place})", kind, column) for place, kind in enumerate(kinds, 1)]


def _row(parts: list[SqlSelection]) -> str:
    return f"row({', '.join(part.sql for part in parts)})"


def _leaf(sql: str, kind: DuckDBPyType, leaf: Leaf) -> SqlSelection:
    name = str(kind)
    if leaf.digits > _MAX_DIGITS:
        # DuckDB would round it to a double.
        raise ValueError(f"its decimals have {leaf.digits} digits, and the limit is {_MAX_DIGITS}")
    if leaf.physical == "INT96":
        day, clock = (f"struct_extract_at({sql}, {place})" for place in (1, 2))
        return SqlSelection(f"CASE WHEN {sql} IS NOT NULL THEN [{_days(day)}, epoch_ns({clock})] END", values.to_int96)
    if leaf.unit and name == "BIGINT":
        return SqlSelection(sql, partial(values.to_duration, leaf.unit))
    if kind.id in _READY:
        return SqlSelection(sql)
    if kind.id == "decimal":
        # Fetching the text is several times quicker than letting DuckDB make the Decimal.
        return SqlSelection(f"{sql}::VARCHAR", Decimal)
    if kind.id == "varchar":
        return SqlSelection(sql, size=f"strlen({sql})")
    if name == "BLOB":
        return SqlSelection(sql, size=f"octet_length({sql})")
    if name == "UUID":
        return SqlSelection(f"{sql}::VARCHAR")
    if name == "FLOAT":
        return SqlSelection(sql, values.to_half if leaf.logical.startswith("Float16") else values.to_single)
    if name == "DATE":
        return SqlSelection(_days(sql), values.to_date)
    if name in _TIMESTAMPS:
        count, convert = _TIMESTAMPS[name]
        return SqlSelection(_counted(sql, f"{count}({sql})", 2**63 - 1), convert)
    if name in ("TIME", "TIME_NS"):
        return SqlSelection(f"epoch_ns({sql})", values.to_time)
    if name == "TIME WITH TIME ZONE":
        if "NanoSeconds" in leaf.logical:
            raise ValueError("times of day in UTC cannot be read to the nanosecond")
        return SqlSelection(f"epoch_ns({sql}::TIME)", values.to_time)
    raise ValueError(f"the type {name} is not supported")


def _days(sql: str) -> str:
    return _counted(sql, f"{sql} - DATE '1970-01-01'", 2**31 - 1)


def _counted(sql: str, count: str, largest: int) -> str:
    """Returns SQL for `count` that also works for the largest and the smallest integer.

    DuckDB takes those for infinity and has no count for them, so the SQL gives the integer back.
    """
    return f"CASE WHEN {sql} = 'infinity' THEN {largest} WHEN {sql} = '-infinity' THEN -{largest} ELSE {count} END"
