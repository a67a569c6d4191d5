r"""Rows as the planner stores them, one line of JSON each.

[2, ["7", "30.40"]]                          cells
[3, "{\"id\": 7}"]                           the text of a JSON value
[4, {"reason": "...", "content": ["7"]}]     a broken row
"""

import orjson

from bucketload.reading.source import Broken, Row


def encode_row(row: Row) -> bytes:
    """One line of JSON, without a line end."""
    return orjson.dumps(row)


def decode_row(line: bytes) -> Row:
    number, payload = orjson.loads(line)
    if isinstance(payload, dict):
        return number, Broken(payload["reason"], payload["content"])
    return number, payload
