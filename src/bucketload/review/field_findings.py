"""Counts how the values of one field change, without keeping any of them."""

import math
import re
from collections import Counter
from dataclasses import dataclass, field, fields
from zlib import crc32

from bucketload.table.items.attributes import Attribute

# New values are counted by a digest with this many outcomes, which is enough to notice one that takes over.
VALUE_BUCKETS = 64
# This is a number as text, with any sign of a currency or a unit, as in `-$1,204.50` or `0.2%`.
_NUMBER = re.compile(r"([-+]?)[^\w\s-]{0,2} ?(-?\d[\d,]{0,40}(?:\.\d{0,40})?) ?[^\w\s]?")
_EXPONENT = re.compile(r"-?\d{1,40}(\.\d{1,40})?[eE][-+]?\d{1,3}")
_DATE = re.compile(r"(\d{1,4})[-/.](\d{1,2})[-/.](\d{1,4})")
# This is what UTF-8 looks like when it has been read as Windows-1252 or Latin-1, and the mark for unreadable bytes.
_LATER_BYTE = "[\x80-\xbf" + bytes(range(0x80, 0xA0)).decode("cp1252", "ignore") + "]"
_GARBLED = re.compile(f"[\xc2-\xdf]{_LATER_BYTE}|[\xe0-\xf4]{_LATER_BYTE}{{2}}|\ufffd")


@dataclass
class FieldFindings:
    """Counts the items in which one field changes, and how it changes."""

    changes: int = 0
    appears: int = 0
    vanishes: int = 0
    # How often a number in the field is multiplied by each factor. A factor is given to two digits.
    factors: Counter[str] = field(default_factory=Counter)
    # How often the field changes to a value in each bucket. A change to zero is counted among the factors instead.
    values: Counter[int] = field(default_factory=Counter)
    # These count the changes of a number that was zero, of text that becomes garbled, and of a date whose parts swap.
    from_zero: int = 0
    garbled: int = 0
    swapped: int = 0
    # The items that would lose the attribute altogether, and those of them that are exactly as the feed left them.
    erased: int = 0
    erased_from_own: int = 0

    @property
    def items(self) -> int:
        return self.changes + self.appears + self.vanishes

    def see(self, old: Attribute | None, new: Attribute | None) -> None:
        before, after = _text(old), _text(new)
        if bool(before) != bool(after):
            self.appears += not before
            self.vanishes += not after
            return
        self.changes += 1
        if (was := _number(before)) is None or (becomes := _number(after)) is None:
            self._see_text(before, after)
        elif not was:
            self.from_zero += 1
        else:
            factor = becomes / was
            self.factors[f"{factor + 0.0:.2g}" if math.isfinite(factor) else "1e308"] += 1
            if not becomes:
                return
        self.values[crc32(after.encode()) % VALUE_BUCKETS] += 1

    def add(self, other: "FieldFindings") -> None:
        for one in fields(self):
            setattr(self, one.name, getattr(self, one.name) + getattr(other, one.name))

    def _see_text(self, before: str, after: str) -> None:
        if not (before.isascii() and after.isascii()):
            # An encoding that lacks a letter writes a question mark for it.
            lost_letters = not before.isascii() and after.count("?") > before.count("?")
            self.garbled += lost_letters or bool(_GARBLED.search(after) and not _GARBLED.search(before))
        elif (old := _DATE.match(before)) and (new := _DATE.match(after)):
            old_parts, new_parts = list(map(int, old.groups())), list(map(int, new.groups()))
            self.swapped += old_parts != new_parts and sorted(old_parts) == sorted(new_parts)


def _text(value: Attribute | None) -> str:
    """Returns a number or a text as it is stored, any other value in a form of its own, and "" for a blank."""
    if value is None or "NULL" in value:
        return ""
    return value["S"] if "S" in value else value.get("N") or repr(value)


def _number(text: str) -> float | None:
    """Returns the value as a number, also where it is stored as text, as it is in a feed without a model."""
    if text.replace(".", "", 1).isdecimal():
        return float(text)
    found = _NUMBER.fullmatch(text)
    if found is None:
        return float(text) if _EXPONENT.fullmatch(text) else None
    # A comma that is not followed by exactly three digits is a decimal comma.
    whole, comma, rest = found[2].rpartition(",")
    digits = f"{whole}.{rest}" if comma and len(rest) != 3 and "." not in rest else found[2]
    return float(digits.replace(",", "")) * (-1 if found[1] == "-" else 1)
