"""Reads the details of a Parquet file's schema that DuckDB's types leave out."""

from collections import deque
from dataclasses import dataclass, field

from bucketload.reading.parquet.durations import duration_units
from bucketload.reading.parquet.engine import Engine
from bucketload.reading.source import Unreadable

# A list takes two levels of the schema, so this is well above DynamoDB's 32.
MAX_SCHEMA_DEPTH = 100
# The time that DuckDB takes to plan a query doubles with each list or map inside another.
MAX_LIST_DEPTH = 10


@dataclass
class Leaf:
    """A field of a Parquet schema that has no fields inside it, with its physical and logical type."""

    physical: str
    logical: str
    # This is the precision of a decimal, and 0 for other types.
    digits: int
    # This is the unit of a duration in nanoseconds, and None for other types.
    unit: int | None = None


@dataclass
class ColumnSchema:
    """The schema of one column.

    Both queues are in the order in which a walk through the column's type meets their entries.
    """

    name: str
    leaves: deque[Leaf] = field(default_factory=deque)
    # These are the field names of each map, and of each struct with several fields. They are kept because DuckDB
    # renames fields that differ only in case.
    siblings: deque[list[str]] = field(default_factory=deque)


def describe(engine: Engine) -> list[ColumnSchema]:
    elements = engine.query(
        "SELECT name, num_children, type, logical_type, precision, repetition_type FROM parquet_schema($path)"
    ).fetchall()
    columns: list[ColumnSchema] = []
    parents: list[tuple[int, list[str], bool]] = []
    for name, children, physical, logical, digits, repetition in elements[1:]:
        while parents and len(parents[-1][1]) == parents[-1][0]:
            parents.pop()
        if parents:
            parents[-1][1].append(name)
        else:
            columns.append(ColumnSchema(name))
        if not children:
            columns[-1].leaves.append(Leaf(physical, logical or "", digits or 0))
            continue
        parents.append((children, [], repetition == "REPEATED"))
        if children > 1:
            columns[-1].siblings.append(parents[-1][1])
        if len(parents) + 2 > MAX_SCHEMA_DEPTH:
            raise Unreadable(f"a column is nested more than {MAX_SCHEMA_DEPTH} levels deep. Flatten it.")
        if sum(repeated for _, _, repeated in parents) > MAX_LIST_DEPTH:
            raise Unreadable(
                f"the column {columns[-1].name!r} has lists or maps more than {MAX_LIST_DEPTH} deep. Flatten it."
            )
    _mark_durations(engine, [leaf for column in columns for leaf in column.leaves])
    return columns


def _mark_durations(engine: Engine, leaves: list[Leaf]) -> None:
    found = engine.query("SELECT value FROM parquet_kv_metadata($path) WHERE key = 'ARROW:schema'::BLOB").fetchall()
    if found and found[0][0]:
        for leaf, unit in zip(leaves, duration_units(found[0][0], len(leaves)), strict=True):
            leaf.unit = unit
