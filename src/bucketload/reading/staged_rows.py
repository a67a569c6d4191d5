r"""Encodes and decodes rows as the planner stores them for the workers, with one line of JSON for each.

[2, ["7", "30.40"]]                          cells of text
[3, "{\"id\": 7}"]                           the text of a JSON value
[4, {"reason": "...", "content": ["7"]}]     a broken row
[5, [7, "30.40", "2024-01-31"], ".nd"]       typed cells, and a letter for the kind of each
"""

from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from functools import lru_cache
from typing import Any

import orjson

from bucketload.reading.source import Broken, Row
from bucketload.reading.tags import tag_exactly, untag_exactly


class TypedCells(list[Any]):
    """Cells that may hold more than text.

    orjson would silently write NaN as null. The class tells `encode_row` to look at each cell, so
    that rows of text do not pay for it.
    """

    __slots__ = ()


_ONLY_PLAIN = orjson.OPT_PASSTHROUGH_SUBCLASS | orjson.OPT_PASSTHROUGH_DATETIME

# orjson writes the usual types without a call to Python. A cell of any other type is tagged as in tags.py.
_NULL, _FLOAT, _TAGGED = "-", "f", "*"
_KINDS = {str: ".", int: ".", bool: ".", type(None): _NULL, float: _FLOAT, Decimal: "n", date: "d", datetime: "t"}
_READERS: dict[str, Callable[[Any], Any]] = {
    "n": Decimal,
    "d": date.fromisoformat,
    "t": datetime.fromisoformat,
    _TAGGED: untag_exactly,
}


def encode_row(row: Row) -> bytes:
    """Returns the row as one line of JSON, without a line end."""
    number, payload = row
    if type(payload) is not TypedCells:
        try:
            return orjson.dumps(row, None, _ONLY_PLAIN)
        except TypeError:
            if not isinstance(payload, list):
                raise
    return _encode_typed(number, payload)


def _encode_typed(number: int, cells: list[Any]) -> bytes:
    kinds = "".join([_KINDS.get(type(cell), _TAGGED) for cell in cells])
    written = cells
    if _TAGGED in kinds:
        written = [tag_exactly(cell) if kind == _TAGGED else cell for cell, kind in zip(cells, kinds, strict=True)]
    try:
        line = orjson.dumps((number, written, kinds), str)
        # orjson writes NaN and infinity as null, so the line is used only if it has no more nulls than the cells do.
        if _FLOAT not in kinds or line.count(b"null") == kinds.count(_NULL):
            return line
    except TypeError:
        # An integer has more than 64 bits.
        pass
    return orjson.dumps((number, list(map(tag_exactly, cells)), _TAGGED * len(cells)))


# This is cached, because most rows have the same kinds of cell as a row shortly before.
@lru_cache(maxsize=64)
def _readers_for(kinds: str) -> list[tuple[int, Callable[[Any], Any]]]:
    """Returns the place of each cell that JSON cannot hold as it is, with the function that reads it back."""
    return [(place, _READERS[kind]) for place, kind in enumerate(kinds) if kind in _READERS]


def decode_row(line: bytes) -> Row:
    row = orjson.loads(line)
    if len(row) == 3:
        number, cells, kinds = row
        for place, read in _readers_for(kinds):
            cells[place] = read(cells[place])
        return number, TypedCells(cells)
    number, payload = row
    if isinstance(payload, dict):
        # Jobs that were staged earlier have typed cells in this form, all tagged.
        if "cells" in payload:
            return number, TypedCells(map(untag_exactly, payload["cells"]))
        return number, Broken(payload["reason"], payload["content"], payload.get("skipped", False))
    return number, payload
