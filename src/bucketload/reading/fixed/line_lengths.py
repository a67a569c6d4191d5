"""Tells a line whose padding was trimmed from one that has lost or gained characters."""

import codecs
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from bucketload.reading.source import ReadOptions, Unreadable

SAMPLE_LINES = 100
# A length is the file's usual one if this share of the first records have it.
_USUAL_SHARE = 0.9


def _usual(lengths: Sequence[int], least: int) -> int:
    length, times = max(Counter(lengths).items(), key=lambda entry: entry[1], default=(0, 0))
    return length if length >= least and times >= _USUAL_SHARE * len(lengths) else 0


class ByteCells:
    """Cuts lines at positions that count bytes, and finds the lines whose fields depend on what the positions count."""

    def __init__(self, slices: Sequence[slice], sample: Sequence[str], encoding: str | None) -> None:
        self._slices, self._encoding = slices, _codec(encoding)
        self._usual = _usual([len(self._bytes(text)) for text in sample], max(part.stop for part in slices))

    def cut(self, text: str) -> tuple[list[str], str | None]:
        """Returns the line's cells, and the reason to reject it if there is one."""
        data = self._bytes(text)
        try:
            return [data[part].decode(self._encoding).strip() for part in self._slices], None
        except UnicodeDecodeError:
            cells = [data[part].decode(self._encoding, "replace").strip() for part in self._slices]
            return cells, "a field starts or ends inside a character, so the line is not padded by bytes"

    def doubt(self, text: str, cells: list[str], usual_characters: int) -> str | None:
        """Returns why a line is rejected, if it may be padded by bytes and would then have other cells than `cells`."""
        size = len(self._bytes(text))
        is_padded_by_characters = len(text) == usual_characters and size != self._usual
        if size == len(text) or is_padded_by_characters or cells == self.cut(text)[0]:
            return None
        return (
            f"the line has {len(text):,} characters in {size:,} bytes, and if it is padded by bytes, its fields have "
            'moved. Set position_unit="bytes" or position_unit="characters" on the feed'
        )

    def _bytes(self, text: str) -> bytes:
        return text.encode(self._encoding, "replace")


def _codec(encoding: str | None) -> str:
    """Returns the name of the codec that encodes a line as the file has it, without a byte order mark."""
    name = codecs.lookup(encoding or "utf-8").name.removesuffix("-sig")
    return f"{name}-le" if name in ("utf-16", "utf-32") else name


def may_count_bytes(encoding: str | None) -> bool:
    """Returns whether a writer might count bytes. In UTF-16, where no character is one byte, none does."""
    return len("a".encode(_codec(encoding))) == 1


def _length_in_bytes(encoding: str | None) -> Callable[[str], int]:
    codec = _codec(encoding)
    return lambda text: len(text.encode(codec, "replace"))


class LineLengths:
    """Judges a line's length by the feed's positions and by the file's first records, which are in `sample`."""

    def __init__(self, positions: Mapping[str, tuple[int, int]], sample: Sequence[str], options: ReadOptions) -> None:
        self._unit = options.position_unit or "characters"
        self.length = _length_in_bytes(options.encoding) if self._unit == "bytes" else len
        self._last_start, self._width = max(positions.values(), key=lambda span: span[1])
        self._has_sample = bool(sample)
        self._short_rows = options.short_rows
        # This is the length that nearly all records have. It is 0 if their lengths vary, or end before the last field.
        self.usual = _usual(list(map(self.length, sample)), self._width)
        self._keeps_padding = any(self.length(text) == self.usual and text.endswith(" ") for text in sample)

    def fault(self, text: str) -> str | None:
        """Returns why a line that does not have the usual length is rejected, or None if it was only trimmed."""
        length = self.length(text)
        reason = f"the line has {length:,} {self._unit}, but the file's lines have {self.usual:,}"
        if length > self.usual:
            return f"{reason}, so its fields may have moved. If not, add the field at its end to positions="
        # A writer that trims its lines leaves out a blank last field altogether.
        is_trimmed = not self._keeps_padding and length < self._last_start and not text.endswith(" ")
        if is_trimmed or self._may_be_short(text):
            return None
        return f"{reason}. If only padding is missing, short_rows=True on the feed allows that"

    def check_unended(self, number: int, text: str) -> None:
        """Refuses the file if its last line, which has no line end, may be part of a record or several records."""
        length, whole = self.length(text), self.usual or self._width
        if length < whole and not self._may_be_short(text):
            raise Unreadable(
                f"line {number}: the file ends after {length:,} of a record's {whole:,} {self._unit}, without a line "
                "end, so it may be cut off. Upload all of it. If only padding is missing, end the last line with a "
                "line end, or set short_rows=True on the feed."
            )
        if not self._has_sample and self.length(text.rstrip()) > self._width and length >= 2 * self._last_start:
            raise Unreadable(
                f"line {number}: the file's only record has no line end, and goes on after position {self._width:,}, "
                "so it may be several records. End each record with a line end, or set reader= on the feed."
            )

    def _may_be_short(self, text: str) -> bool:
        if isinstance(self._short_rows, bool):
            return self._short_rows
        return re.fullmatch(self._short_rows, text) is not None
