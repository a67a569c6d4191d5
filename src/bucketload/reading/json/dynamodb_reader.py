"""Reads dynamoDB JSON: a table's export to S3, the output of `aws dynamodb scan`, or bare items."""

import re
from dataclasses import replace
from typing import BinaryIO

from bucketload.reading.json.dynamodb_values import FORMAT, to_plain
from bucketload.reading.json.reader import cut_records, open_text
from bucketload.reading.source import BadRecord, Broken, Layout, ReadOptions, Row, Source

# This matches the start of the output of `aws dynamodb scan`. No item starts like that, since each of an item's
# attributes is an object.
_SCAN = re.compile(r'\s*\{\s*("\w+"\s*:\s*\w+\s*,\s*)*"Items"\s*:\s*\[')


def read(stream: BinaryIO, extension: str, options: ReadOptions) -> Source:
    text = open_text(stream, options)
    if options.records is None and _SCAN.match(text.head):
        options = replace(options, records="Items")
    notes: list[str] = []
    _, rows = cut_records(text, options, notes)
    return Source(Layout(FORMAT), map(_plain_row, rows), notes)


def _plain_row(row: Row) -> Row:
    line, text = row[0], str(row[1])
    try:
        return line, to_plain(text)
    except BadRecord as error:
        return line, Broken(str(error), text)
