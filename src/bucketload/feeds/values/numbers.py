"""Reads numbers as people write them."""

import re
import unicodedata
from decimal import Decimal, InvalidOperation
from functools import lru_cache
from typing import Literal, TypeAlias

# A style is the decimal mark that a file shows for a column. "point" is for a comma-separated or JSON file that shows
# none: there 1.234 is plainly a fraction, while 1,234 is still in doubt. "unknown" leaves both in doubt.
Style: TypeAlias = Literal[".", ",", "point", "unknown"]

# Any text that proves a mark matches its hint, so text that does not match need not be read.
# A number that could have either mark matches one of the two.
HINTS: dict[str, str] = {
    ".": r"\.(?!\d{3}[.,])\d|,\d{3}[.,]",
    ",": r",(?!\d{3}[.,])\d|\.\d{3}[.,]",
}

# These match numbers as Python writes them. A whole number has the same value in every style.
PLAIN_WHOLE = r"-?[0-9]+"
PLAIN = rf"{PLAIN_WHOLE}(?:\.[0-9]+)?"
_PLAIN = re.compile(PLAIN)
_KEY = re.compile(r"[-+]?(?:[0-9]*[.,])?[0-9]+")
# This is far longer than any number that DynamoDB stores. Matching longer text takes a hundred times its size in
# memory.
_LONGEST = 1000
_PARTS = re.compile(r"([^0-9.,]*)([0-9.,](?:[0-9.,' ]*[0-9.,])?)([eE][-+]?[0-9]+)?([^0-9]*)")
# This table is used instead of Unicode's NFKC form, which would also turn 10² into 102.
_LOOK_ALIKES = str.maketrans(
    "\u2212\u2013\u00a0\u202f\u2009\u2019\u02bc０１２３４５６７８９．，－＋", "--   ''0123456789.,-+"
)
# Each key is what may stand around the digits (the #) once a currency sign is taken out. Its value is the number's
# sign.
_SIGNS = {"#": "", "+#": "", "-#": "-", "#-": "-", "(#)": "-"}
_DOLLAR = re.compile(r"(?:US|AU|CA|NZ|HK|MX|[ACRS])\$")
# This matches Unicode's currency symbols, with the letters that tell one dollar from another.
CURRENCY = re.compile(
    rf"{_DOLLAR.pattern}|[$\xa2-\xa5\u058f\u060b\u07fe\u07ff\u09f2\u09f3\u09fb\u0af1\u0bf9\u0e3f\u17db"
    r"\u20a0-\u20c0\ua838\ufdfc\ufe69\uff04\uffe0\uffe1\uffe5\uffe6]"
)
_SCIENTIFIC = re.compile(r"-?[1-9](?:[.,]([0-9]+))?[eE]\+([0-9]{1,3})")
CUT = "a spreadsheet has cut the digits of this number (export the column as text, from the original data)"


def _grammar(mark: str, group: str) -> re.Pattern[str]:
    # In India, all groups but the last have two digits.
    grouped = rf"[1-9]\d{{0,2}}(?P<by>[{group}' ])(?:(?:\d{{3}}(?P=by))*|(?:\d\d(?P=by))+)\d{{3}}"
    return re.compile(rf"(?=.*\d)(?P<whole>\d*|{grouped})(?:[{mark}](?P<fraction>\d*))?")


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}


def is_plain(text: str) -> bool:
    """Returns whether the text is a number as Python writes it."""
    return _PLAIN.fullmatch(text) is not None


def is_cut(text: str) -> bool:
    """Returns whether the text is a long number whose last digits a spreadsheet has cut, such as 1.23457E+11."""
    found = _SCIENTIFIC.fullmatch(text.strip()) if "+" in text else None
    if found is None:
        return False
    decimals, exponent = len(found[1] or ""), int(found[2])
    # Excel does so from 12 digits on. In a narrow column it starts earlier, as in 1.23E+08.
    return decimals < exponent and exponent >= (7 if decimals >= 2 else 11)


def is_cut_quantity(text: str) -> bool:
    """Returns whether a number that is not a key has had its digits cut.

    This allows more than `is_cut`, because programs such as R write a round number exactly, as in 1.25e+08.
    """
    # Spreadsheets write a capital E. Programs that cut a number keep six digits, less any last zero.
    return is_cut(text) and ("E" in text or len(Decimal(text.replace(",", ".")).as_tuple().digits) >= 5)


def currency_of(text: str) -> str | None:
    """Returns the currency sign, if the text is a number with one."""
    found = CURRENCY.search(text)
    return found[0] if found and _readings(text) else None


def read_number(text: str, style: Style, *, fixed: bool = False, whole: bool = False, key: bool = False) -> Decimal:
    """Returns the exact number, or raises ValueError with the reason. A `fixed` style allows no other decimal mark."""
    if (key and is_cut(text)) or (whole and is_cut_quantity(text)):
        raise ValueError(CUT)
    if key:
        return _read_key(text.strip(), style if fixed else "unknown", fixed)
    # Where a `whole` number is wanted, 1.000 is no plain fraction: it may well be a thousand.
    if whole and style == "point" and "." in text:
        style = "unknown"
    if style in (".", "point") and _PLAIN.fullmatch(text):
        return Decimal(text)
    readings = _readings(text, style)
    if not readings:
        raise ValueError("not a number")
    if style in readings:
        return readings[style]
    if fixed:
        raise ValueError(f'not a number with decimal="{style}"')
    if len(set(readings.values())) == 1 or (style == "point" and "," not in text):
        return next(iter(readings.values()))
    raise ValueError('ambiguous number (set decimal="." or decimal="," on the feed)')


def _read_key(text: str, style: Style, fixed: bool) -> Decimal:
    """Reads a number that is part of a key.

    A misread key would replace another item, so only digits and a decimal mark are allowed, and nothing is guessed.
    """
    if text.isascii() and text.isdigit():
        return Decimal(text)
    if _KEY.fullmatch(text) and (number := read_number(text, style, fixed=fixed)) == Decimal(text.replace(",", ".")):
        return number
    raise ValueError("not a plain number, as a key must be (no currency sign, grouping or exponent)")


def proven_mark(text: str) -> str | None:
    """Returns the decimal mark, if the text is a number under only one of the two marks."""
    readings = _readings(text)
    # "12." is as likely an ordinal or a slip as a number with a mark.
    return next(iter(readings)) if len(readings) == 1 and text.strip()[-1] not in ".," else None


def doubtful_number(text: str) -> str | None:
    """Returns the text, if its value depends on the decimal mark."""
    return text.strip() if len(set(_readings(text).values())) > 1 else None


def _readings(text: str, style: Style = "unknown") -> dict[str, Decimal]:
    """Returns the number as read with each decimal mark that fits it. It stops at the style's own mark."""
    text = text.strip()
    if len(text) > _LONGEST or not (
        parts := _PARTS.fullmatch(text if text.isascii() else text.translate(_LOOK_ALIKES))
    ):
        return {}
    before, digits, exponent, after = parts.groups("")
    sign = _sign(f"{before}#{after}") if before or after else ""
    if sign is None:
        return {}
    readings = {}
    for mark in ",." if style == "," else ".,":
        if (number := _GRAMMARS[mark].fullmatch(digits)) is None:
            continue
        whole, by, fraction = number.groups("")
        # Nobody groups the digits in front of an exponent.
        if exponent and by:
            continue
        try:
            readings[mark] = Decimal(f"{sign}{whole.replace(by, '')}.{fraction}{exponent}")
        except InvalidOperation:
            return {}
        if mark == style:
            break
    return readings


# A column has few different frames around its digits, so they are cached.
@lru_cache(maxsize=256)
def _sign(frame: str) -> str | None:
    """Returns the sign that a frame such as `($#)` gives the digits at its #, or None if the frame is not valid."""
    frame = "".join(_DOLLAR.sub("$", frame).split())
    currency = next((sign for sign in frame if unicodedata.category(sign) == "Sc"), "")
    # A cent sign changes the unit, so dropping it would make the number a hundred times too large.
    return None if currency == "¢" else _SIGNS.get(frame.replace(currency, "", 1))
