"""Tells a line whose padding was trimmed from one that has lost or gained characters."""

import codecs
import re
from collections import Counter
from collections.abc import Mapping, Sequence

from bucketload.reading.source import Unreadable

SAMPLE_LINES = 100
# A length is the file's usual one if this share of the first records have it.
_USUAL_SHARE = 0.9


def _usual(lengths: Sequence[int], least: int) -> int:
    length, times = max(Counter(lengths).items(), key=lambda entry: entry[1], default=(0, 0))
    return length if length >= least and times >= _USUAL_SHARE * len(lengths) else 0


class ByteLengths:
    """Finds lines whose writer counted bytes, so that a character of several bytes has moved the fields after it."""

    def __init__(self, slices: Sequence[slice], sample: Sequence[str], encoding: str | None) -> None:
        self._slices = slices
        self._encoding = codecs.lookup(encoding or "utf-8").name.removesuffix("-sig")
        lengths = [len(self._bytes(text)) for text in sample] if len(self._bytes("a")) == 1 else []
        self._usual = _usual(lengths, max(part.stop for part in slices))

    def fault(self, text: str, cells: list[str]) -> str | None:
        """Returns why a line that lacks the usual number of characters is rejected, if its bytes are the cause."""
        if not self._usual or text.isascii() or len(data := self._bytes(text)) != self._usual:
            return None
        if cells == [data[part].decode(self._encoding, "replace").strip() for part in self._slices]:
            return None
        return (
            f"the line has {len(text):,} characters in {len(data):,} bytes, so it seems padded by bytes, and its "
            "fields have moved. Pad it by characters, or set reader= on the feed"
        )

    def _bytes(self, text: str) -> bytes:
        return text.encode(self._encoding, "replace")


class LineLengths:
    """Judges a line's length by the feed's positions and by the file's first records, which are in `sample`."""

    def __init__(self, positions: Mapping[str, tuple[int, int]], sample: Sequence[str], short_rows: bool | str) -> None:
        self._last_start, self._width = max(positions.values(), key=lambda span: span[1])
        self._has_sample = bool(sample)
        self._short_rows = short_rows
        # This is the length that nearly all records have. It is 0 if their lengths vary, or end before the last field.
        self.usual = _usual([len(text) for text in sample], self._width)
        self._keeps_padding = any(len(text) == self.usual and text.endswith(" ") for text in sample)

    def fault(self, text: str) -> str | None:
        """Returns why a line that does not have the usual length is rejected, or None if it was only trimmed."""
        reason = f"the line has {len(text):,} characters, but the file's lines have {self.usual:,}"
        if len(text) > self.usual:
            return f"{reason}, so its fields may have moved. If not, add the field at its end to positions="
        # A writer that trims its lines leaves out a blank last field altogether.
        is_trimmed = not self._keeps_padding and len(text) < self._last_start and not text.endswith(" ")
        if is_trimmed or self._may_be_short(text):
            return None
        return f"{reason}. If only padding is missing, short_rows=True on the feed allows that"

    def check_unended(self, number: int, text: str) -> None:
        """Refuses the file if its last line, which has no line end, may be part of a record or several records."""
        whole = self.usual or self._width
        if len(text) < whole and not self._may_be_short(text):
            raise Unreadable(
                f"line {number}: the file ends after {len(text):,} of a record's {whole:,} characters, without a line "
                "end, so it may be cut off. Upload all of it. If only padding is missing, end the last line with a "
                "line end, or set short_rows=True on the feed."
            )
        if not self._has_sample and len(text.rstrip()) > self._width and len(text) >= 2 * self._last_start:
            raise Unreadable(
                f"line {number}: the file's only record has no line end, and goes on after position {self._width:,}, "
                "so it may be several records. End each record with a line end, or set reader= on the feed."
            )

    def _may_be_short(self, text: str) -> bool:
        if isinstance(self._short_rows, bool):
            return self._short_rows
        return re.fullmatch(self._short_rows, text) is not None
