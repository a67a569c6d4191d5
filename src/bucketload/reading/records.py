"""Turns a row's payload into a record. This is the same for every format."""

from typing import Any

from bucketload import exact_json
from bucketload.reading.json import dynamodb_values
from bucketload.reading.json.values import parse_object
from bucketload.reading.source import READER_FORMAT, BadRecord, Broken, Layout, Payload, cell_count_reason
from bucketload.reading.tabular.values import UNREADABLE_VALUE
from bucketload.reading.tags import TAG_PREFIX, untag

# This is the format of rejects that were written out as JSON Lines, and came back as an amendment. Jobs store this
# value in their layout, so it cannot change.
AMENDMENT_FORMAT = "corrections"


def to_record(payload: Payload, layout: Layout) -> dict[str, Any]:
    """Returns the record without its blank cells. Raises `BadRecord` if the row is not a record."""
    if not isinstance(payload, list):
        return _parsed(payload, layout)
    columns = layout.columns or ()
    if len(payload) != len(columns):
        raise BadRecord(cell_count_reason(len(payload), len(columns)))
    record = {}
    for name, cell in zip(columns, payload):  # noqa: B905 (the lengths are equal, and a keyword makes zip slower)
        if cell or (cell != "" and cell is not None):
            record[name] = cell
    return record


def _parsed(payload: str | Broken, layout: Layout) -> dict[str, Any]:
    if isinstance(payload, Broken):
        raise BadRecord(payload.reason)
    if layout.format == AMENDMENT_FORMAT or (layout.format == READER_FORMAT and TAG_PREFIX in payload):
        return _with_tags(payload, layout)
    return dynamodb_values.from_plain(payload) if layout.format == dynamodb_values.FORMAT else parse_object(payload)


def as_found(payload: Payload, layout: Layout) -> Any:
    """Returns a row as the reject list shows it: a dict where one can be made, or else the cells or the text."""
    try:
        return to_record(payload, layout)
    except BadRecord:
        content = payload.content if isinstance(payload, Broken) else payload
    if isinstance(content, str) and layout.format in ("avro", "parquet"):
        return to_record(untag(exact_json.loads(content)), layout)
    return content


def _with_tags(text: str, layout: Layout) -> dict[str, Any]:
    if layout.columns and text.startswith("["):
        raise BadRecord(f"the record is still a list of cells. Make it an object with {', '.join(layout.columns)}")
    try:
        record = {name: untag(value) for name, value in parse_object(text).items()}
    except ValueError as error:
        raise BadRecord(str(error)) from None
    if missing := [name for name in layout.columns or () if name not in record]:
        raise BadRecord(f"{missing[0]}: missing. Keep each of the file's columns, with null for a blank")
    if unfixed := [name for name in layout.columns or () if record[name] == UNREADABLE_VALUE]:
        raise BadRecord(f"{unfixed[0]}: put the right value in the place of {UNREADABLE_VALUE}")
    return {name: value for name, value in record.items() if not layout.columns or value not in ("", None)}
