"""Reads JSON in any of its shapes: one record a line, an array, or objects in a row.

The file's contents show which shape it has.
"""

import re
from collections.abc import Iterator
from itertools import chain
from typing import BinaryIO

from bucketload.reading import limits
from bucketload.reading.json.path import records_at
from bucketload.reading.json.stream import array_elements, skim, spread_objects
from bucketload.reading.json.wrapper import check_envelope, refuse_dynamodb_json
from bucketload.reading.source import Broken, Layout, ReadOptions, Row, Source, Unreadable
from bucketload.reading.streams.bounds import limit_records, too_large
from bucketload.reading.streams.text import BOM, Text, count_line_ends, split_lines
from bucketload.reading.tabular.trailer import Trailer, no_trailer

# Files that were joined end to end have a byte order mark at each seam.
_PADDING = " \t\r\n" + BOM
_ARRAY_START = re.compile(r'\[\s*([-\d{\["\]]|(null|true|false|NaN|Infinity)\b|$)')
_OBJECT_START = re.compile(r"""\{\s*["'}]""")
_GAP = re.compile(f"[ \t{BOM}]*")
_SEAM = re.compile(rf"\}}{_GAP.pattern}\{{")
_SAMPLE_OBJECTS = 20
# Debezium writes a line with only `null` after each delete.
_NULL_LINE = Broken("a line that holds only null", "null", skipped=True)
_KINDS = {"array": "a JSON array", "spread": "JSON that does not have one record a line"}


def read(stream: BinaryIO, extension: str, options: ReadOptions) -> Source:
    notes: list[str] = []
    shape, rows = cut_records(open_text(stream, options), options, notes)
    named = options.format == "jsonl" or extension in (".jsonl", ".ndjson") or options.trailer is not None
    rows = refuse_dynamodb_json(rows) if options.format is None else rows
    if shape != "array":
        rows = check_envelope(rows, options.expected, notes, trusted=named and shape == "lines")
    if shape == "lines" and options.skip_rows != "":
        rows = ((row[0], _NULL_LINE) if row[1] == "null" else row for row in rows)
    # Every shape gets the same layout, because each record is staged as its JSON text.
    return Source(Layout("jsonl"), rows, notes)


def open_text(stream: BinaryIO, options: ReadOptions) -> Text:
    text = Text(stream, options.encoding)
    text.read_first_line()
    return text


def cut_records(text: Text, options: ReadOptions, notes: list[str]) -> tuple[str, Iterator[Row]]:
    """Returns the file's shape, and the text of each record."""
    trailer = None if options.trailer is None else Trailer(options.trailer)
    shape = "array" if options.records else _shape(text.head, options.trailer)
    if shape == "lines":
        return shape, trailer.check(trailer.withhold(_lines(text), str)) if trailer else _lines(text)
    kind = _KINDS[shape]
    if trailer:
        raise no_trailer(kind)
    pieces = _within_size(text.pieces(), kind)
    if options.records:
        rows = _noting_none(records_at(pieces, options.records, notes), notes)
    else:
        rows = _noting_none(array_elements(pieces), notes) if shape == "array" else spread_objects(pieces)
    return shape, limit_records(rows, limits.MAX_PARSED_RECORDS, kind)


def _lines(text: Text) -> Iterator[Row]:
    """Yields the text of each record in JSON Lines.

    The lines are not parsed here, because the workers parse them in parallel.
    """
    found = False
    for number, line in enumerate(chain.from_iterable(text.blocks()), 1):
        value = line.strip(_PADDING)
        if value and not value.isspace():
            found = True
            # Files that lack a last line end, joined end to end, have two objects on the line at each seam.
            if value.rfind("{") > 0 and _SEAM.search(value):
                objects = list(_leading_objects(value))
                if objects and objects[-1].stop == len(value):
                    yield from ((number, value[each]) for each in objects)
                    continue
            yield number, value
    if not found:
        raise Unreadable("the file has only blank lines. Check the export that made it, and upload it again.")


def _leading_objects(line: str) -> Iterator[slice]:
    """Yields the places of the whole objects with which a line starts."""
    start = 0
    while line.startswith("{", start):
        try:
            _, end = skim(line, start)
        except (ValueError, RecursionError):
            return
        yield slice(start, end)
        start = gap.end() if (gap := _GAP.match(line, end)) else end


def _within_size(pieces: Iterator[str], kind: str) -> Iterator[str]:
    """Yields the pieces, and refuses the file once they pass the lower size limit of JSON that the planner must parse.

    That limit applies whatever the file's extension is.
    """
    size = 0
    for piece in pieces:
        size += len(piece)
        if size > limits.MAX_PARSED_BYTES:
            raise too_large(limits.MAX_PARSED_BYTES, kind)
        yield piece


def _noting_none(rows: Iterator[Row], notes: list[str]) -> Iterator[Row]:
    def start() -> Iterator[Row]:
        if first := next(rows, None):
            yield first
        else:
            notes.append("The JSON array is empty, so the file has no records.")

    return chain(start(), rows)


def _shape(head: str, trailer: str | None) -> str:
    """Returns the file's shape, which is "lines", "array" or "spread".

    A file that is not JSON is refused here once, instead of having each of its lines rejected.
    """
    body = head.lstrip(_PADDING)
    lines = [text for line in split_lines(body) if (text := line.strip(_PADDING))]
    if all(line == "null" for line in lines) or (trailer and re.fullmatch(trailer, lines[0])):
        return "lines"
    first, rest = lines[0], lines[1:]
    has_objects = any(_OBJECT_START.match(line) for line in lines)
    if _ARRAY_START.match(first) and not (first.endswith("]") and has_objects and rest[0][0] not in ",]"):
        return "array"
    if first.startswith("{"):
        if not trailer and (len(first) > limits.MAX_RECORD_SIZE or _has_second_object(first)):
            return "spread"
        # A first line that is merely cut off is followed by whole objects. One that starts a longer object is not.
        continues = first.endswith((",", "[", "{")) and any(
            not (line.startswith("{") and line.endswith("}")) for line in rest[:2]
        )
        return "spread" if (continues and not trailer) or _spans_lines(body) else "lines"
    number = 1 + count_line_ends(head[: len(head) - len(body)])
    if any(line in ("[", "{") or line.startswith("[{") or line.endswith("[") for line in lines[:5]):
        raise Unreadable(f"line {number}: there is text before the JSON. Remove it.")
    if not has_objects:
        raise Unreadable(
            f"line {number}: expected a JSON object or array. "
            'If this is CSV, name the file .csv or set format="csv" on the feed.'
        )
    return "lines"


def _has_second_object(line: str) -> bool:
    first = next(_leading_objects(line), None)
    return first is not None and line[first.stop :].lstrip(_PADDING).startswith("{")


def _spans_lines(body: str) -> bool:
    """Returns whether one of the first objects is whole, and has a line end in it."""
    for _ in range(_SAMPLE_OBJECTS):
        try:
            _, end = skim(body)
        except (ValueError, RecursionError):
            break
        if count_line_ends(body[:end]):
            return True
        body = body[end:].lstrip(_PADDING)
    return False
