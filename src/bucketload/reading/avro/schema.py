"""Checks an Avro schema, and turns it into a plain one for fastavro, with a converter for each column.

The plain schema describes the same bytes. It has no logical types, and every named type is written out in its place.
"""

import json
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from fastavro import parse_schema
from fastavro.schema import SchemaParseException

from bucketload.reading.avro.container import damaged
from bucketload.reading.avro.logical_types import converter_of
from bucketload.reading.source import Unreadable
from bucketload.reading.tabular import values
from bucketload.reading.tabular.values import Convert

# fastavro recurses in C without a limit of its own. A union is a level too, so this is twice DynamoDB's 32.
MAX_DEPTH = 64
# A named type counts each time that it is used, since a few names can stand for any number of types.
MAX_TYPES = 50_000

_PRIMITIVES = ("null", "boolean", "int", "long", "float", "double", "bytes", "string")
# A name takes no bytes in the data, but it does in a record. This many of its characters weigh as much as one value.
_CHARACTERS = 16


@dataclass(frozen=True)
class _PlainType:
    """One type of the plain schema, with its converter and what it costs to read."""

    schema: Any
    convert: Convert | None = None
    # This is the number of cells in a value, without the elements of its arrays and maps.
    cells: int = 1
    # This is the number of values that fastavro makes without reading a byte, such as nulls and records.
    free: int = 0
    takes_bytes: bool = True
    fields: dict[str, Convert | None] = field(default_factory=dict)


class Schema:
    """The schema of a file's records. `columns` has the converter of each field, or None where it needs none."""

    def __init__(self, text: bytes) -> None:
        # This is the most values that one byte of data can stand for.
        self.values_per_byte = 1
        # The converters add the cells of each array and map to this count.
        self.cells_in_lists = 0
        self._named: dict[str, tuple[dict[str, Any], str]] = {}
        self._types = 0
        try:
            top = self._plain(json.loads(text), "", 0)
            if not top.fields:
                raise Unreadable("the Avro file does not hold records with fields. Write each value as a record.")
            self.plain = parse_schema(top.schema)
        except (SchemaParseException, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise damaged(f"its schema is not valid: {error}") from error
        self.columns, self.cells = top.fields, top.cells

    def _plain(self, schema: Any, namespace: str, depth: int) -> _PlainType:
        self._types += 1
        if depth > MAX_DEPTH:
            raise Unreadable(f"the schema is nested more than {MAX_DEPTH} levels deep, or contains itself. Flatten it.")
        if self._types > MAX_TYPES:
            raise Unreadable(f"the schema has over {MAX_TYPES:,} types. Leave some fields out.")
        if isinstance(schema, list):
            return self._union([self._plain(branch, namespace, depth + 1) for branch in schema])
        schema = {"type": schema} if isinstance(schema, str) else schema
        kind = schema["type"]
        if kind in _PRIMITIVES:
            return _PlainType(kind, converter_of(kind, schema), free=kind == "null", takes_bytes=kind != "null")
        if kind == "array":
            return self._array(self._plain(schema["items"], namespace, depth + 1))
        if kind == "map":
            return self._map(self._plain(schema["values"], namespace, depth + 1))
        if kind in ("record", "error", "enum", "fixed"):
            return self._define(schema, namespace, depth)
        if not isinstance(kind, str):
            return self._plain(kind, namespace, depth + 1)
        return self._plain(*(self._named.get(f"{namespace}.{kind}") or self._named[kind]), depth)

    def _define(self, schema: dict[str, Any], outer: str, depth: int) -> _PlainType:
        namespace, _, name = schema["name"].rpartition(".")
        namespace = namespace or schema.get("namespace", outer) or ""
        self._named[f"{namespace}.{name}" if namespace else name] = schema, outer
        if schema["type"] == "enum":
            self._types += len(schema["symbols"]) // 100
            self._weigh(max(map(len, schema["symbols"]), default=0) // _CHARACTERS)
            return _PlainType(self._with_name(type="enum", symbols=schema["symbols"]))
        if schema["type"] == "fixed":
            if type(size := schema["size"]) is not int or not 0 < size < 2**31:
                raise ValueError(f"{name} has the size {size!r}")
            return _PlainType(self._with_name(type="fixed", size=size), converter_of("fixed", schema))
        fields = {one["name"]: self._plain(one["type"], namespace, depth + 1) for one in schema["fields"]}
        if len(fields) < len(schema["fields"]):
            raise ValueError(f"{name} has two fields of one name")
        return self._record(fields)

    def _record(self, fields: dict[str, _PlainType]) -> _PlainType:
        converted = {name: one.convert for name, one in fields.items() if one.convert}
        return _PlainType(
            self._with_name(type="record", fields=[{"name": name, "type": one.schema} for name, one in fields.items()]),
            partial(_convert_fields, converted) if converted else None,
            1 + sum(one.cells for one in fields.values()),
            1 + sum(one.free + len(name.encode()) // _CHARACTERS for name, one in fields.items()),
            any(one.takes_bytes for one in fields.values()),
            {name: one.convert for name, one in fields.items()},
        )

    def _union(self, branches: list[_PlainType]) -> _PlainType:
        self._weigh(max(branch.free for branch in branches))
        cells = max(branch.cells for branch in branches)
        others = [branch for branch in branches if branch.schema != "null"]
        if len(others) == 1 or not any(branch.convert for branch in others):
            return _PlainType([branch.schema for branch in branches], others[0].convert if others else None, cells)
        # A value does not show which branch it came from. A record of one field has the same bytes, and does show it.
        tagged = {f"b{place}": branch for place, branch in enumerate(branches)}
        schemas = [self._record({tag: branch}).schema for tag, branch in tagged.items()]
        return _PlainType(schemas, partial(_convert_branch, {tag: one.convert for tag, one in tagged.items()}), cells)

    def _array(self, item: _PlainType) -> _PlainType:
        if not item.takes_bytes:
            # A few bytes could stand for an array of any length.
            raise Unreadable("the schema has an array that can hold only nulls or empty records. Leave it out.")
        self._weigh(item.free)

        def convert(items: list[Any]) -> list[Any]:
            self.cells_in_lists += len(items) * item.cells
            return values.to_list(item.convert, items) if item.convert else items

        return _PlainType({"type": "array", "items": item.schema}, convert)

    def _map(self, value: _PlainType) -> _PlainType:
        """Returns a map as an array of pairs, which has the same bytes and shows a repeated key."""
        pair = self._record({"key": _PlainType("string"), "value": value})
        self._weigh(pair.free)

        def convert(pairs: list[dict[str, Any]]) -> dict[str, Any]:
            self.cells_in_lists += len(pairs) * value.cells
            return values.to_map(None, value.convert, [(one["key"], one["value"]) for one in pairs])

        return _PlainType({"type": "array", "items": pair.schema}, convert)

    def _weigh(self, free: int) -> None:
        self.values_per_byte = max(self.values_per_byte, 1 + free)

    def _with_name(self, **schema: Any) -> dict[str, Any]:
        self._types += 1
        return {"name": f"t{self._types}", **schema}


def _convert_fields(converters: dict[str, Convert], record: dict[str, Any]) -> dict[str, Any]:
    return record | {name: convert(record[name]) for name, convert in converters.items() if record[name] is not None}


def _convert_branch(converters: dict[str, Convert | None], tagged: dict[str, Any]) -> Any:
    ((tag, value),) = tagged.items()
    return convert(value) if (convert := converters[tag]) else value
