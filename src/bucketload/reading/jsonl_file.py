"""JSON Lines. Lines are only cut here; the workers parse them, in parallel."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import BinaryIO

from bucketload.reading.source import Layout, ReadOptions, Row, Source, Unreadable
from bucketload.reading.text import BOM, Text, split_lines

# Files that were joined end to end have a byte order mark at each seam.
_PADDING = " \t\r\n" + BOM
_ARRAY_START = re.compile(r'\[\s*([-\d{\["\]]|$)')
_OBJECT_START = re.compile(r"""\{\s*["'}]""")


def read(stream: BinaryIO, extension: str, options: ReadOptions) -> Source:
    text = Text(stream, options.encoding)
    _check_shape(text.head)
    notes: list[str] = []
    return Source(Layout("jsonl"), _rows(text, notes), notes)


def _rows(text: Text, notes: list[str]) -> Iterator[Row]:
    found = False
    for number, line in enumerate(chain.from_iterable(text.blocks()), 1):
        value = line.strip(_PADDING)
        if value and not value.isspace():
            found = True
            yield number, value
    if not found:
        raise Unreadable("the file has only blank lines. Check the export that made it, and upload it again.")


def _check_shape(head: str) -> None:
    """Refuse a file of another kind once, instead of rejecting each of its lines."""
    numbered = [(number, line.strip(_PADDING)) for number, line in enumerate(split_lines(head), 1)]
    lines = [line for _, line in numbered if line]
    if not lines:
        return
    number = next(number for number, line in numbered if line)
    first, rest = lines[0], lines[1:]
    has_objects = any(_OBJECT_START.match(line) for line in lines)
    # A first line that is only cut off is followed by whole objects.
    continues = first.endswith((",", "[", "{")) and any(
        not (line.startswith("{") and line.endswith("}")) for line in rest[:2]
    )
    if _ARRAY_START.match(first) and not (first.endswith("]") and has_objects):
        raise Unreadable(
            f"line {number}: the file is a JSON array, and only JSON Lines can be loaded. "
            "Write one object on each line, as `jq -c '.[]'` does."
        )
    if first.startswith("{") and continues:
        raise Unreadable(
            f"line {number}: a JSON object is spread over several lines. "
            "Write one object on each line, as `jq -c .` does."
        )
    if not has_objects and not first.startswith("{"):
        raise Unreadable(
            f"line {number}: expected a JSON object on each line, but found {first[:40]!r}. "
            'If this is CSV, name the file .csv or set format="csv" on the feed.'
        )
