"""Runs a feed's own reader, and tells its faults from those of the file and of the stream."""

import io
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePath
from traceback import walk_tb
from typing import Any, BinaryIO

from bucketload.error_text import for_report
from bucketload.reading.custom.values import to_payload
from bucketload.reading.limits import READ_SIZE
from bucketload.reading.source import (
    READER_FORMAT,
    Layout,
    Reader,
    ReaderFailed,
    ReadOptions,
    Row,
    Source,
    Unreadable,
)

_WAY_OUT = "Nothing was loaded. Correct the reader, deploy and retry"


def read(stream: BinaryIO, extension: str, options: ReadOptions) -> Source:
    assert options.reader
    return Source(Layout(READER_FORMAT), _rows(options.reader, _LentStream(stream)))


class _LentStream(io.RawIOBase):
    """The stream that a reader gets. It keeps its source's first error, and closing it leaves the source open."""

    def __init__(self, source: BinaryIO) -> None:
        self._source = source
        self.error: Exception | None = None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        # A source that has failed may afterwards look as if it had simply ended.
        if self.error is not None:
            raise self.error
        try:
            block = self._source.read(len(buffer))
        except Exception as error:
            self.error = error
            raise
        buffer[: len(block)] = block
        return len(block)

    def finish(self) -> None:
        """Reads what the reader has left, since a compressed file shows only at its end that it is whole."""
        while self._source.read(READ_SIZE):
            pass


def _rows(reader: Reader, stream: _LentStream) -> Iterator[Row]:
    number = 0
    failure: BaseException | None = None
    try:
        for number, record in enumerate(_records(reader, stream), 1):
            if stream.error is not None:
                break
            yield number, to_payload(record)
    except (Exception, SystemExit) as error:
        failure = error
    # The stream's error comes first, whatever the reader has made of it. Each error is raised outside the `except`, so
    # that it keeps its own context, from which `file_fault` tells who may read it.
    if stream.error is not None:
        raise stream.error
    if isinstance(failure, ReaderFailed):
        raise failure
    if isinstance(failure, Unreadable):
        raise Unreadable(str(failure) or "the feed's reader refused the file")
    if failure is not None:
        when = f"after record {number:,}" if number else "before its first record"
        raise ReaderFailed(f"the reader failed {when}: {for_report(failure)}{_place(failure)}. {_WAY_OUT}") from failure
    stream.finish()


def _records(reader: Reader, stream: _LentStream) -> Iterable[object]:
    records: object = reader(io.BufferedReader(stream, READ_SIZE))
    if isinstance(records, Mapping | str | bytes) or not isinstance(records, Iterable):
        kind = "None" if records is None else f"one {type(records).__name__}"
        raise ReaderFailed(f"the reader must yield a dict for each record, but it returned {kind}. {_WAY_OUT}")
    return records


def _place(error: BaseException) -> str:
    """Returns the last line that ran in the reader's own file, and where the error arose if that is another file."""
    places = [
        (frame.f_code.co_filename, line)
        for frame, line in walk_tb(error.__traceback__)
        if not frame.f_globals.get("__name__", "").startswith("bucketload.")
    ]
    if not places:
        return ""
    own = [place for place in places if place[0] == places[0][0]][-1]
    named = [f"{PurePath(file).name}, line {line}" for file, line in dict.fromkeys([own, places[-1]])]
    return f" ({'; raised in '.join(named)})"
