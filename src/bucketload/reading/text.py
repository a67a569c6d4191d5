"""Bytes to physical lines. Only CR, LF and CRLF end a line."""

import codecs
import io
from collections.abc import Iterator
from itertools import chain
from typing import BinaryIO

from bucketload.reading import limits
from bucketload.reading.limits import MAX_RECORD_LABEL, MAX_RECORD_SIZE, READ_SIZE
from bucketload.reading.source import Unreadable

BOM = "\ufeff"

# Files that are not text, by their first bytes. No setting of the encoding would help with these.
_NOT_TEXT = {
    b"\x1f\x8b\x08": "gzip data, not text. Add .gz to its name, or unpack it",
    b"PK\x03\x04": "an Excel workbook or a zip archive, not text. Name a workbook .xlsx, and unpack an archive",
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel workbook, not text. Save it as .xlsx or CSV",
    b"PAR1\x15": 'Parquet, not text. Name it .parquet, or set format="parquet" on the feed',
}


class Text:
    """A text file. `head` is its beginning, by which a reader can check the format before it cuts lines."""

    def __init__(self, stream: BinaryIO, encoding: str | None) -> None:
        self._pieces = _decode(stream, encoding or "utf-8-sig")
        self._line = 1
        self._unfinished = ""
        try:
            self.head = next(self._pieces, "").lstrip(BOM)
        except _Undecodable as error:
            raise self._refusal(error) from error
        if not self.head:
            raise Unreadable("the file is empty. Check the export that made it, and upload it again.")
        if encoding is not None and self.head.startswith(codecs.BOM_UTF8.decode("latin-1")):
            raise Unreadable(
                f"line 1: the file starts with UTF-8's byte order mark, but the feed sets encoding={encoding!r}. "
                "Save the file in that encoding, or take the setting off the feed."
            )
        # UTF-16 without a byte order mark can be valid UTF-8, with a NUL beside each letter.
        if encoding is None and "\0" in "".join(split_lines(self.head.lstrip())[:1]):
            raise Unreadable(
                "line 1: the text has NUL bytes, as UTF-16 does. Save the file as UTF-8, "
                'or set the feed\'s encoding, such as encoding="utf-16-le".'
            )

    def pass_blank_start(self) -> None:
        """Extends `head` to the first text, however many blank lines come before it."""
        try:
            while self.head.isspace() and (piece := next(self._pieces, "")):
                self.head += piece
        except _Undecodable as error:
            self._unfinished = self.head
            raise self._refusal(error) from error

    def pieces(self) -> Iterator[str]:
        """The text, cut anywhere, with LF for every line end. Use this or `blocks`, not both."""
        newlines = io.IncrementalNewlineDecoder(None, translate=True)
        try:
            for raw in chain([self.head], self._pieces):
                piece = newlines.decode(raw)
                self._line += piece.count("\n")
                self._unfinished = "\r" if raw.endswith("\r") else ""
                yield piece
        except _Undecodable as error:
            raise self._refusal(error) from error
        yield newlines.decode("", final=True)

    def blocks(self) -> Iterator[list[str]]:
        """Every line with its line end, in lists, which spares the readers a Python call a line."""
        try:
            for piece in chain([self.head], self._pieces):
                lines = split_lines(self._unfinished + piece)
                if len(lines[0].rstrip("\r\n")) > MAX_RECORD_SIZE:
                    raise Unreadable(
                        f"line {self._line} is longer than {MAX_RECORD_LABEL}, the limit for one record. "
                        "Put each record on a line of its own, with no wrapper around them, and leave out large values."
                    )
                # A last line that ends in CR waits too: its LF may come with the next piece.
                self._unfinished = "" if lines[-1].endswith("\n") else lines.pop()
                self._line += len(lines)
                if self._line - 1 > limits.MAX_LINES:
                    raise Unreadable(
                        f"the file has more than {limits.MAX_LINES:,} lines, the limit. "
                        "Remove its blank lines, or split it into several files."
                    )
                if lines:
                    yield lines
        except _Undecodable as error:
            raise self._refusal(error) from error
        if self._unfinished:
            yield [self._unfinished]

    def _refusal(self, error: "_Undecodable") -> Unreadable:
        line = self._line + count_line_ends(self._unfinished + error.before)
        return Unreadable(
            f"line {line}: the bytes are not valid {error.encoding.removesuffix('-sig').upper()}. "
            "Save the file as UTF-8, or set the feed's encoding to the one that the file has, "
            'such as encoding="cp1252" or encoding="utf-16".'
        )


def split_lines(text: str) -> list[str]:
    # str.splitlines would also cut at U+2028, form feeds and the like.
    return io.StringIO(text, newline="").readlines()


def count_line_ends(text: str) -> int:
    return text.count("\n") + text.count("\r") - text.count("\r\n")


class _Undecodable(Exception):
    def __init__(self, encoding: str, before: str) -> None:
        self.encoding = encoding
        # The good text between the last piece and the fault.
        self.before = before


def _decode(stream: BinaryIO, encoding: str) -> Iterator[str]:
    try:
        # Unlike a plain look-up, this also fails for codecs that are not for text, such as "hex".
        "a".encode(encoding)
    except LookupError:
        raise Unreadable(
            f'unknown encoding {encoding!r}. Use a name that Python knows, such as encoding="cp1252".'
        ) from None
    decoder = codecs.getincrementaldecoder(encoding)()
    blank = 0
    data = stream.read(READ_SIZE)
    for start, kind in _NOT_TEXT.items():
        if data.startswith(start):
            raise Unreadable(f"the file is {kind}.")
    while True:
        state = decoder.getstate()
        try:
            piece = decoder.decode(data, final=not data)
        except UnicodeError as error:
            decoder.setstate(state)
            raise _Undecodable(encoding, _text_before_fault(decoder, data)) from error
        if piece:
            blank = blank + len(piece) if piece.isspace() else 0
            if blank > limits.MAX_BLANK_RUN:
                raise Unreadable(
                    f"the file has more than {limits.MAX_BLANK_RUN // 1024**2} MiB of blank lines or spaces in a row, "
                    "the limit. Check the export that made it, and remove them."
                )
            yield piece
        if not data:
            return
        data = stream.read(READ_SIZE)


def _text_before_fault(decoder: codecs.IncrementalDecoder, data: bytes) -> str:
    """Lines are counted in text, since a line end is not the same bytes in every encoding."""
    good = []
    for index in range(len(data)):
        try:
            good.append(decoder.decode(data[index : index + 1]))
        except UnicodeError:
            break
    return "".join(good)
