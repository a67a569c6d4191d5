"""Checks a trailer, which is a last row that states the number of records and so shows that none is missing."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from bucketload.reading.source import Broken, Row, Unreadable

T = TypeVar("T")


class Trailer:
    """The check of one file's trailer.

    `withhold` takes the trailer off the file's rows, and `check` compares its count with the records that the other
    rows become.
    """

    def __init__(self, pattern: str) -> None:
        self._pattern = re.compile(pattern)
        self._line = 0
        self._stated = ""

    def withhold(self, rows: Iterable[tuple[int, T]], text_of: Callable[[T], str]) -> Iterator[tuple[int, T]]:
        """Yields all rows but the last, which it reads as the trailer. None of the rows may be blank."""
        held = None
        for row in rows:
            if held:
                yield held
            held = row
        if held:
            self._read(held[0], text_of(held[1]))

    def check(self, rows: Iterator[Row]) -> Iterator[Row]:
        count = 0
        for row in rows:
            count += not (isinstance(row[1], Broken) and row[1].skipped)
            yield row
        # The counts are compared as text, since Python limits the digits of an int.
        if self._stated != str(count):
            raise Unreadable(
                f"line {self._line}: the trailer counts {self._stated[:40]} records, but the file has {count}. "
                "Export the file again, and upload all of it."
            )

    def _read(self, line: int, text: str) -> None:
        # Exports with a fixed width pad with spaces.
        match = self._pattern.fullmatch(text) or self._pattern.fullmatch(text.strip())
        if match is None:
            raise Unreadable(
                f"line {line}: the trailer is missing: the last row does not match "
                f"{self._pattern.pattern}. The file may be cut off. Upload all of it, or correct trailer= on the feed."
            )
        stated = (match[1] or "").strip()
        if not (stated.isascii() and stated.isdigit()):
            raise Unreadable(
                f"line {line}: the trailer's count is {stated[:40]!r}, which is not a whole number. "
                "Put the group of trailer= around the digits."
            )
        self._line, self._stated = line, stated.lstrip("0") or "0"


def no_trailer(kind: str) -> Unreadable:
    return Unreadable(
        f"the feed sets trailer=, but {kind} has no trailer row. "
        "Upload CSV or JSON Lines, or use a feed without that setting."
    )
