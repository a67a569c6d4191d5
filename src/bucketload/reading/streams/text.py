"""Decodes bytes and splits them into lines. Only CR, LF and CRLF end a line."""

import codecs
import io
import re
from collections.abc import Iterator
from itertools import chain
from typing import BinaryIO, cast

from bucketload.reading import limits
from bucketload.reading.limits import MAX_RECORD_LABEL, MAX_RECORD_SIZE, READ_SIZE
from bucketload.reading.source import EMPTY, Unreadable
from bucketload.reading.streams.watched import WatchedStream

BOM = "\ufeff"
# str.splitlines is twice as fast as a text stream, but also splits at these characters.
_OTHER_LINE_ENDS = "\v\f\x1c\x1d\x1e\x85\u2028\u2029"
# DOS and CP/M ended a text file with this byte, and filled its last block of 128 bytes with more of them.
_END_MARK = re.compile(r"\x1a+[\r\n]*\Z")
_LONGEST_END_MARK = 256

# Bytes that do not decode are replaced by this half of a surrogate pair, which no valid text has. Its position then
# shows which line they were on.
_FAULT = "\udfff"
_MARK_FAULTS = "bucketload.mark_faults"
codecs.register_error(_MARK_FAULTS, lambda error: (_FAULT, cast(UnicodeDecodeError, error).end))


class Text:
    """A text file. `head` is its beginning, by which a reader can check the format before it cuts lines."""

    def __init__(self, stream: BinaryIO, encoding: str | None) -> None:
        self._encoding = encoding or "utf-8"
        self._line = 1
        self._pieces = _without_end_mark(self._decode(WatchedStream(stream)))
        self.head = self._checked(next(self._pieces, ""), "").lstrip(BOM)
        if not self.head:
            raise Unreadable(EMPTY)
        # This character is a byte order mark that was decoded in the wrong byte order.
        if self.head.startswith("\ufffe"):
            raise self._undecodable(1)
        if "\0" in io.StringIO(self.head.lstrip(), newline="").readline():
            raise Unreadable("line 1: the file has NUL bytes, so it is not text. Save it as UTF-8.")

    def read_first_line(self) -> None:
        """Extends `head` to the end of the first line that is not blank, or to more than a record may hold."""
        while len(body := self.head.lstrip()) <= MAX_RECORD_SIZE and "\n" not in body and "\r" not in body:
            if not (piece := next(self._pieces, "")):
                return
            self.head += self._checked(piece, self.head)

    def pieces(self) -> Iterator[str]:
        """Yields the text in pieces that may end anywhere, with LF for every line end. Use either this or `blocks`."""
        newlines = io.IncrementalNewlineDecoder(None, translate=True)
        for raw in chain([self.head], self._pieces):
            piece = self._checked(newlines.decode(raw), "")
            self._line += piece.count("\n")
            yield piece
        yield newlines.decode("", final=True)

    def blocks(self) -> Iterator[list[str]]:
        """Yields lists of lines, each line with its line end. Lists spare the readers a Python call for each line."""
        unfinished = ""
        for piece in chain([self.head], self._pieces):
            lines = split_lines(unfinished + self._checked(piece, unfinished))
            if len(lines[0].rstrip("\r\n")) > MAX_RECORD_SIZE:
                raise Unreadable(
                    f"line {self._line} is longer than {MAX_RECORD_LABEL}, the limit for one record. "
                    "Put each record on a line of its own, with no wrapper around them, and leave out large values."
                )
            # A last line that ends in CR waits too: its LF may come with the next piece.
            unfinished = "" if lines[-1].endswith("\n") else lines.pop()
            self._line += len(lines)
            if self._line - 1 > limits.MAX_LINES:
                raise Unreadable(
                    f"the file has more than {limits.MAX_LINES:,} lines, the limit. "
                    "Remove its blank lines, or split it into several files."
                )
            if lines:
                yield lines
        if unfinished:
            yield [unfinished]

    def _decode(self, stream: WatchedStream) -> Iterator[str]:
        text = io.TextIOWrapper(cast(BinaryIO, stream), self._encoding, _MARK_FAULTS, newline="\n")
        blank = 0
        try:
            while piece := text.read(READ_SIZE):
                blank = blank + len(piece) if piece.isspace() else 0
                if blank > limits.MAX_BLANK_RUN:
                    raise Unreadable(
                        f"the file has more than {limits.MAX_BLANK_RUN // 1024**2} MiB of blank lines or spaces "
                        "in a row, the limit. Check the export that made it, and remove them."
                    )
                yield piece
        except UnicodeError as error:
            if stream.failed:
                raise
            # "utf-16" and "utf-32" raise this themselves, for a file without a byte order mark.
            raise self._undecodable(self._line) from error

    def _checked(self, piece: str, before: str) -> str:
        """Returns the piece, or refuses the file if the piece has bytes that did not decode.

        `before` is the text between the start of the current line and the piece.
        """
        if (fault := piece.find(_FAULT)) >= 0:
            raise self._undecodable(self._line + count_line_ends(before + piece[:fault]))
        return piece

    def _undecodable(self, line: int) -> Unreadable:
        example = ', such as encoding="cp1252"' if self._encoding == "utf-8" else ""
        return Unreadable(
            f"line {line}: the bytes are not valid {self._encoding.removesuffix('-sig').upper()}. "
            f"Save the file as UTF-8, or set the feed's encoding to the one that the file has{example}."
        )


def _without_end_mark(pieces: Iterator[str]) -> Iterator[str]:
    """Yields the text without a DOS end-of-file mark.

    What may be such a mark is held back until more text follows it.
    """
    held = ""
    for piece in pieces:
        text = held + piece
        mark = _END_MARK.search(text, max(len(text) - _LONGEST_END_MARK, 0))
        text, held = (text[: mark.start()], mark[0]) if mark else (text, "")
        if text:
            yield text


def split_lines(text: str) -> list[str]:
    if any(map(text.__contains__, _OTHER_LINE_ENDS)):
        return io.StringIO(text, newline="").readlines()
    return text.splitlines(keepends=True)


def count_line_ends(text: str) -> int:
    return text.count("\n") + text.count("\r") - text.count("\r\n")
