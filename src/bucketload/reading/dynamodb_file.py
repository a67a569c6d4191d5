"""DynamoDB JSON, as a table's export to S3 writes it: one `{"Item": {...}}` a line."""

from typing import BinaryIO

from bucketload.reading import json_file
from bucketload.reading.dynamodb_values import FORMAT, to_plain
from bucketload.reading.source import BadRecord, Broken, Layout, ReadOptions, Row, Source


def read(stream: BinaryIO, extension: str, options: ReadOptions) -> Source:
    # Expecting "Item" keeps an export of one item from being taken for a wrapper.
    source = json_file.read(stream, extension, ReadOptions(encoding=options.encoding, expected=("Item",)))
    return Source(Layout(FORMAT), map(_plain_row, source.rows), source.notes)


def _plain_row(row: Row) -> Row:
    line, text = row[0], str(row[1])
    try:
        return line, to_plain(text)
    except BadRecord as error:
        return line, Broken(str(error), text)
