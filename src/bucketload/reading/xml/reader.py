"""Reads the elements at a feed's `records` path as records."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import BinaryIO

import orjson

from bucketload.reading import limits
from bucketload.reading.source import Layout, ReadOptions, Row, Source, Unreadable
from bucketload.reading.xml.document import text_pieces
from bucketload.reading.xml.elements import Elements, too_long
from bucketload.reading.xml.fitting import Fitter
from bucketload.reading.xml.outline import Outline, without_prefixes

# A path is suggested from this many pieces of text, which is 16 MiB.
_PIECES_TO_SUGGEST = 64
_MOST_NAMED = 12


class NoRecordsPath(Unreadable):
    """The `records` setting is missing or matches nothing. `suggested` is the likely path, if there is one."""

    def __init__(self, cause: str, suggested: str | None) -> None:
        advice = f'The records seem to be at records="{suggested}".' if suggested else "The root element is empty."
        super().__init__(f"{cause} {advice}")
        self.suggested = suggested


def read(stream: BinaryIO, extension: str, options: ReadOptions) -> Source:
    if not options.records:
        raise NoRecordsPath(
            "an XML file needs the setting records=, the path from below the root element to each record.",
            suggest_records(stream, options.encoding, options.expected),
        )
    notes: list[str] = []
    rows = _rows(stream, options.records, options, notes)
    # The first record is read at once, so that a file of another kind is refused when it is opened.
    return Source(Layout("xml", null_is_blank=True), chain([next(rows)], rows), notes)


def suggest_records(stream: BinaryIO, encoding: str | None = None, expected: Sequence[str] = ()) -> str | None:
    """Returns the likely value for `records`, going by the start of a decompressed file and by the feed's names."""
    elements = Elements(None)
    for piece in islice(text_pieces(stream, encoding), _PIECES_TO_SUGGEST):
        elements.feed(piece)
    return elements.outline.likely_records(expected)


def _rows(stream: BinaryIO, path: str, options: ReadOptions, notes: list[str]) -> Iterator[Row]:
    elements, fitter, line = Elements(path), Fitter(options.record_shape() if options.record_shape else None), 0
    for line, value in elements.read(text_pieces(stream, options.encoding)):
        text = orjson.dumps(fitter.record(value)).decode()
        if len(text) > limits.MAX_RECORD_SIZE:
            raise too_long(line)
        yield line, text
    # A file without records looks the same as a wrong path, for which a snapshot would delete every item.
    if not line:
        raise NoRecordsPath(
            f"the file has no element at records={path!r}, a path that starts below the root element. "
            "Correct the setting, or the file.",
            elements.outline.likely_records(options.expected),
        )
    _check_none_elsewhere(elements, path, options.skip_rows, records_are_text=type(value) is not dict)
    if left_out := _left_out(elements.outline, path):
        notes.append(f"Only the elements at {path!r} are loaded. Left out: {left_out}.")


def _check_none_elsewhere(elements: Elements, path: str, skip_rows: str | None, *, records_are_text: bool) -> None:
    """Refuses a file that may have records at another path too, since a snapshot would delete their items."""
    for other, line in elements.namesakes.items():
        if other is None:
            raise Unreadable(
                f"line {line}: an element has the name of the records, but is not at records={path!r}, so it would "
                "not be loaded. Move it there or rename it, or set reader= on the feed."
            )
        # An element without attributes or elements, such as a count in a header, is not like records that have them.
        if (records_are_text or other.names()) and not (skip_rows and re.fullmatch(skip_rows, other.path)):
            raise Unreadable(
                f"line {line}: the elements at {other.path!r} have the name of the records, but only those at "
                f"{path!r} would be loaded. If they are records, move them there. If not, set "
                f'skip_rows=r"{re.escape(other.path)}" on the feed.'
            )


def _left_out(outline: Outline, path: str) -> str:
    beside = sorted(outline.beside(without_prefixes(path)), key=lambda one: -one.count)
    named = [f"{one.path!r}" + f" ({one.count:,} times)" * (one.count > 1) for one in beside[:_MOST_NAMED]]
    return ", ".join(named) + " and more" * (len(beside) > _MOST_NAMED)
