"""Turns a file's bytes into records as a stream, with a package for each format.

Nothing here knows of AWS or of feeds.
"""

from bucketload.reading.formats import check_size, open_source
from bucketload.reading.records import as_found, to_record
from bucketload.reading.source import BadRecord, Broken, Layout, ReadOptions, Row, Source, Unreadable
from bucketload.reading.staged_rows import decode_row, encode_row

__all__ = [
    "BadRecord",
    "Broken",
    "Layout",
    "ReadOptions",
    "Row",
    "Source",
    "Unreadable",
    "as_found",
    "check_size",
    "decode_row",
    "encode_row",
    "open_source",
    "to_record",
]
