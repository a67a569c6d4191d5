"""Opens a file of fixed width, and cuts each of its lines at the feed's positions."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import BinaryIO

from bucketload.reading import lookalikes
from bucketload.reading.fixed.line_lengths import SAMPLE_LINES, ByteCells, LineLengths, may_count_bytes
from bucketload.reading.names import fold
from bucketload.reading.source import NO_ROWS, Broken, Layout, ReadOptions, Row, Source, Unreadable
from bucketload.reading.streams.text import BOM, Text
from bucketload.reading.tabular.trailer import Trailer

# A line is its number, counted from 1, and its text without the line end.
Line = tuple[int, str]
# The sample of first lines ends early at this many characters, so that long lines take little memory.
_SAMPLE_SIZE = 1024 * 1024


def read(stream: BinaryIO, extension: str, options: ReadOptions) -> Source:
    if not options.positions:
        raise Unreadable('format="fixed" needs positions=, such as positions={"id": (1, 9), "name": (10, 45)}.')
    text = Text(stream, options.encoding)
    # Any text can be cut at positions, so HTML and JSON have to be recognised first.
    if cause := lookalikes.other_text(text.head, "fixed", options):
        raise Unreadable(cause)
    file = _FixedFile(text, dict(options.positions), options)
    # The separator is empty and not None, since the cells are text whose decimal mark the file has yet to show.
    return Source(Layout("fixed", tuple(options.positions), ""), file.rows(), file.notes)


class _FixedFile:
    """Sorts the lines of one file into records, rejects and lines that are skipped."""

    def __init__(self, text: Text, positions: dict[str, tuple[int, int]], options: ReadOptions) -> None:
        self.notes: list[str] = []
        self._text, self._positions, self._options = text, positions, options
        self._slices = [slice(first - 1, last) for first, last in positions.values()]
        self._skip_rows = re.compile(options.skip_rows) if options.skip_rows else None
        # This is the number of the file's last line, once that is known to have no line end.
        self._unended = 0

    def rows(self) -> Iterator[Row]:
        lines = self._lines()
        if self._options.trailer is None:
            return self._rows(lines)
        trailer = Trailer(self._options.trailer)
        return trailer.check(self._rows(trailer.withhold(lines, str)))

    def _lines(self) -> Iterator[Line]:
        """Yields the lines below the header that are not blank."""
        header_line, number, is_empty = self._options.header_line or 0, 0, True
        for block in self._text.blocks():
            if not block[-1].endswith(("\n", "\r")):
                self._unended = number + len(block)
            for line in block:
                number += 1
                # Files that were joined end to end have a byte order mark in front of a later line. Some programs
                # pad with NUL characters.
                text = line.rstrip("\r\n").lstrip(BOM).replace("\0", " ")
                if text and not text.isspace():
                    is_empty = False
                    if number > header_line:
                        yield number, text
        if is_empty:
            raise Unreadable(NO_ROWS)
        if number < header_line:
            raise Unreadable(f"the file ends at line {number}, above header_line={header_line}. Upload all of it.")

    def _rows(self, lines: Iterator[Line]) -> Iterator[Row]:
        sample = _sample(lines)
        header = sample[0][0] if sample and self._names_the_fields(sample[0][1]) else 0
        records = [text for number, text in sample if number not in (header, self._unended) and not self._skips(text)]
        unit, encoding = self._options.position_unit, self._options.encoding
        lengths = LineLengths(self._positions, records, self._options)
        byte_cells = ByteCells(self._slices, records, encoding)
        by_bytes, in_doubt, length = unit == "bytes", unit is None and may_count_bytes(encoding), lengths.length
        slices, usual, skipped, has_records = self._slices, lengths.usual, 0, False
        if header:
            self.notes.append(f"Left out line {header}: the names of the fields.")
        for number, text in chain(sample[bool(header) :], lines):
            cells, fault = byte_cells.cut(text) if by_bytes else ([text[part].strip() for part in slices], None)
            if self._skip_rows and self._skips(text):
                skipped += 1
                yield number, Broken("a match for skip_rows", cells, skipped=True)
                continue
            if number == self._unended:
                lengths.check_unended(number, text)
            has_records = True
            if in_doubt and not text.isascii():
                fault = byte_cells.doubt(text, cells, usual)
            if usual and length(text) != usual:
                fault = fault or lengths.fault(text)
            if fault is None and not any(cells):
                fault = "the line has text, but none at the feed's positions. If it is no record, set skip_rows="
            yield number, cells if fault is None else Broken(fault, cells)
        if skipped:
            self.notes.append(f"Left out {skipped:,} line{'s' * (skipped > 1)}: a match for skip_rows.")
        if not has_records:
            self.notes.append("The file has no records.")

    def _skips(self, text: str) -> bool:
        return bool(self._skip_rows and (self._skip_rows.fullmatch(text) or self._skip_rows.fullmatch(text.strip())))

    def _names_the_fields(self, text: str) -> bool:
        cells = [text[part].strip() for part in self._slices]
        if self._options.position_unit == "bytes":
            cells, _ = ByteCells(self._slices, (), self._options.encoding).cut(text)
        return list(map(fold, cells)) == list(map(fold, self._positions))


def _sample(lines: Iterator[Line]) -> list[Line]:
    sample, size = [], 0
    for line in islice(lines, SAMPLE_LINES):
        sample.append(line)
        size += len(line[1])
        if size > _SAMPLE_SIZE:
            break
    return sample
