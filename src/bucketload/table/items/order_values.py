"""Writes a record's `order_by` values as text that sorts as they do. No such text is the start of another."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from functools import lru_cache
from hashlib import sha256

from bucketload.table.items.attributes import Unstorable, as_moment
from bucketload.table.items.ordering import BY_VALUE, SCHEME_DIGITS, base62

LONGEST_TEXT, MOST_DIGITS, LARGEST_EXPONENT = 200, 200, 100_000
# A time that is further ahead than this is refused, since it would win over every row that is sent until then.
DAYS_AHEAD = 31
_DAY, _AHEAD = timedelta(days=1), timedelta(days=DAYS_AHEAD)
_YEAR_ONE = datetime.min.replace(tzinfo=UTC)
# `!` ends a text and `"` starts an escape, so these two and all characters before them are written as two characters.
_ESCAPES = {code: '"' + chr(code + 0x40) for code in range(ord("#"))}
_COMPLEMENT = str.maketrans("0123456789", "9876543210")


def order_text(names: tuple[str, ...], values: Sequence[object], uploaded_at: datetime) -> str:
    """Returns the text that goes in front of a record's stamp.

    The text starts with its scheme, so that other fields, or values of another kind, are never compared with these.
    """
    kinds, texts = "", ""
    for name, value in zip(names, values, strict=True):
        kind, text = _encoded(name, value.value if isinstance(value, Enum) else value, uploaded_at)
        kinds, texts = kinds + kind, texts + text
    return _scheme(names, kinds) + texts


@lru_cache(maxsize=64)
def _scheme(names: tuple[str, ...], kinds: str) -> str:
    digest = int.from_bytes(sha256(repr((names, kinds)).encode()).digest())
    return BY_VALUE + base62(digest % 62**SCHEME_DIGITS, SCHEME_DIGITS)


def _encoded(name: str, value: object, uploaded_at: datetime) -> tuple[str, str]:
    if value is None or (isinstance(value, str) and not value.strip()):
        raise Unstorable(f"{name}: missing, and it orders the records")
    if isinstance(value, date):
        return "d", _moment(name, value, uploaded_at)
    if isinstance(value, int | float | Decimal):
        return "n", _number(name, Decimal(repr(value) if isinstance(value, float) else value))
    if not isinstance(value, str):
        raise Unstorable(f"{name}: it orders the records, so it must be a time, a date, a number or text")
    if len(value) > LONGEST_TEXT or not _is_unicode(value):
        raise Unstorable(f"{name}: text that orders the records must be valid, and at most {LONGEST_TEXT} characters")
    return "t", value.translate(_ESCAPES) + "!"


def _moment(name: str, value: date, uploaded_at: datetime) -> str:
    """Returns the text for a time. It refuses one that is far in the future."""
    moment = as_moment(value)
    if moment - uploaded_at > _AHEAD:
        raise Unstorable(
            f"{name}: {value.isoformat()} is over {DAYS_AHEAD} days after the upload. It orders the records, so no "
            "row could change the item until then"
        )
    # The extra day is for the first hours of the year 1, east of Greenwich.
    return base62((moment - _YEAR_ONE + _DAY) // timedelta.resolution, 10)


def _number(name: str, value: Decimal) -> str:
    """Returns the sign, the exponent and the digits. For a negative number, the last two are made to sort backwards."""
    if value.is_finite() and not value:
        return "1"
    digits = "".join(map(str, value.as_tuple().digits)).rstrip("0")
    if not value.is_finite() or abs(value.adjusted()) > LARGEST_EXPONENT or len(digits) > MOST_DIGITS:
        raise Unstorable(f"{name}: a number that orders the records must be finite, with at most {MOST_DIGITS} digits")
    if value > 0:
        return f"2{base62(LARGEST_EXPONENT + value.adjusted(), 3)}{digits}!"
    return f"0{base62(LARGEST_EXPONENT - value.adjusted(), 3)}{digits.translate(_COMPLEMENT)}~"


def _is_unicode(text: str) -> bool:
    return text.isascii() or not any("\ud800" <= character <= "\udfff" for character in text)
