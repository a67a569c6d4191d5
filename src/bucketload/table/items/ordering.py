"""Makes stamps. A stamp is a text of a fixed width that sorts in the order in which rows win.

    second   rank of the object key   version within   record's   amendment
             within that second       that second      ordinal
    6        12                       2                5          2          base-62 digits

The first three parts are the same for a whole job: its `place`. A feed that orders its files by their dates puts `~d`
and the date in front. A feed with `order_by` puts `~o`, a digest of those fields, the record's values and the
date in front.
"""

import string
from dataclasses import dataclass
from functools import cached_property, reduce

# The digits are in ASCII order, which is how DynamoDB compares text.
_DIGITS = string.digits + string.ascii_uppercase + string.ascii_lowercase
_BASE = len(_DIGITS)
_SECOND, _RANK, _VERSION, _ORDINAL, _AMENDMENT = 6, 12, 2, 5, 2
# A stamp's scheme is the rule that orders it: upload order, the file's date, or `order_by`. The last two start with
# this character. It sorts after every digit, so a condition for a plain stamp never holds against one of those.
_SCHEME = "~"
_DATED, _DATE = _SCHEME + "d", 7
BY_VALUE, SCHEME_DIGITS = _SCHEME + "o", 3
_PAIRS = [high + low for high in _DIGITS for low in _DIGITS]
_PAIR = len(_PAIRS)

RANKS = _BASE**_RANK
AMENDMENTS = _BASE**_AMENDMENT
PLACE_WIDTH = _SECOND + _RANK + _VERSION
WIDTH = PLACE_WIDTH + _ORDINAL + _AMENDMENT


def place(second: int, rank: int, version: int) -> str:
    return base62(second, _SECOND) + base62(rank, _RANK) + base62(version, _VERSION)


@dataclass(frozen=True)
class Ordering:
    """Makes the stamps of one job. `Precedence` compares them."""

    place: str
    # This is 0 for a file's own rows. Its amendments are numbered from 1.
    amendment: int = 0
    # The file's date, in seconds from the year 1, if that orders it before its place does.
    dated: int | None = None

    def stamp(self, ordinal: int, order: str = "") -> str:
        """Returns the stamp of one record. `order` is the record's `order_text`, if its feed has `order_by`."""
        # The digits are looked up two at a time, since this runs for every record.
        rest = ordinal // _PAIR
        front = order + self._date if order else "" if self.dated is None else _DATED + self._date
        return (
            f"{front}{self.place}{_DIGITS[rest // _PAIR]}{_PAIRS[rest % _PAIR]}{_PAIRS[ordinal % _PAIR]}"
            f"{_PAIRS[self.amendment]}"
        )

    @cached_property
    def _date(self) -> str:
        return base62(self.dated or 0, _DATE)


def scheme_of(stamp: str) -> str:
    """Returns the start that a stamp shares with all stamps that can be compared with it as text."""
    if not stamp.startswith(_SCHEME):
        return ""
    return stamp[: len(BY_VALUE) + SCHEME_DIGITS] if stamp.startswith(BY_VALUE) else _DATED


def place_of(stamp: str) -> str:
    """Returns the place in upload order of the file that a stamp comes from."""
    return stamp[-WIDTH:][:PLACE_WIDTH]


def date_of(stamp: str) -> int | None:
    """Returns the file's date, as `Ordering.dated` holds it, if that is what orders the stamp."""
    if not stamp.startswith(_DATED):
        return None
    return _number(stamp[len(_DATED) :][:_DATE])


def second_of(stamp: str) -> int:
    """Returns when the file that a stamp comes from was uploaded, in epoch seconds."""
    return _number(place_of(stamp)[:_SECOND])


def ordinal_of(stamp: str) -> int:
    return _number(stamp[-_ORDINAL - _AMENDMENT : -_AMENDMENT])


def is_stamp(text: str) -> bool:
    """Returns whether a text ends as a stamp does. An application can put anything into a stamp's attribute."""
    return len(text) >= WIDTH and text[-WIDTH:].isascii() and text[-WIDTH:].isalnum()


def _number(digits: str) -> int:
    return reduce(lambda number, digit: number * _BASE + _DIGITS.index(digit), digits, 0)


def upload_of(stamp: str) -> str:
    """Returns the part that all stamps of one job have in common: its file's place and its amendment's number."""
    return place_of(stamp) + stamp[-_AMENDMENT:]


def base62(number: int, width: int) -> str:
    text = ""
    rest = number
    for _ in range(width // 2):
        text, rest = _PAIRS[rest % _PAIR] + text, rest // _PAIR
    if width % 2:
        text, rest = _DIGITS[rest % _BASE] + text, rest // _BASE
    if rest:
        raise OverflowError(f"{number} does not fit {width} digits of a stamp")
    return text
