"""Tells a line whose padding was trimmed from one that has lost or gained characters."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from bucketload.reading.source import Unreadable

SAMPLE_LINES = 100
# A length is the file's usual one if this share of the first records have it.
_USUAL_SHARE = 0.9


class LineLengths:
    """Judges a line's length by the feed's positions and by the file's first records, which are in `sample`."""

    def __init__(self, positions: Mapping[str, tuple[int, int]], sample: Sequence[str], short_rows: bool | str) -> None:
        self._last_start, self._width = max(positions.values(), key=lambda span: span[1])
        self._has_sample = bool(sample)
        self._short_rows = short_rows
        length, times = max(Counter(map(len, sample)).items(), key=lambda entry: entry[1], default=(0, 0))
        # This is the length that nearly all records have. It is 0 if their lengths vary, or end before the last field.
        self.usual = length if length >= self._width and times >= _USUAL_SHARE * len(sample) else 0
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
