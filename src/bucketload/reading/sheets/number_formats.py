"""Converts a cell's number as its number format shows it. Only the format tells a date from a number."""

import math
import re
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from functools import cache, lru_cache, partial
from typing import Any

from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format, is_timedelta_format
from openpyxl.utils.datetime import WINDOWS_EPOCH, from_excel, from_ISO8601, to_excel

# This is not a real format. It stands for the built-in formats that are a time in Chinese, and a date in Japanese or
# Korean.
_DATE_OR_TIME = "date or time"
# A workbook gives only the number of a built-in format. openpyxl lacks the East Asian ones (27 to 58)
# and the Thai ones (71 to 81) of ECMA-376, so each has a Western format of the same kind here.
BUILT_IN: dict[int, str] = {
    **dict.fromkeys((*range(27, 32), 36, 50, 51, 54, 57, 58, *range(71, 75), 81), "yyyy-mm-dd"),
    **dict.fromkeys((32, 33, 75, 76, 78, 80), "h:mm:ss"),
    **dict.fromkeys((34, 35, 52, 53, 55, 56), _DATE_OR_TIME),
    77: "yyyy-mm-dd h:mm",
    79: "[h]:mm:ss",
    **BUILTIN_FORMATS,
}

_LITERALS = re.compile(r'"[^"]*"|\\.|\[[^\]]*\]')
_THAI_LETTERS = str.maketrans("วดปชนท", "dmyhms")
# This matches the codes for the year of an era, the Buddhist year, and the Japanese day of the week.
_REGIONAL_DAY = re.compile(r"\b(?:g*e+|bb+|aaa+)\b", re.ASCII)
# This matches a placeholder for a digit, other than in a fraction of a second.
_DIGIT = re.compile(r"[#?]|(?<![.0])0|(?i:general)")
# This matches formats that pad with zeros, such as 00000 or 000-00-0000 for postal codes and account numbers.
_PADDED = re.compile(r"00+(?:[- ]0+)*")
# Excel counts a 29 February 1900 that never was.
_NO_SUCH_DAY = 60


@cache
def shown_as(code: str, epoch: datetime) -> Callable[[float], Any] | None:
    """Returns the function that turns a number with this format into its value, or None if it stays a number."""
    if code == _DATE_OR_TIME:
        return partial(_date_or_time, epoch)
    code = code.split(";")[0]
    if not _DIGIT.search(_LITERALS.sub("", code)):
        code = _REGIONAL_DAY.sub("yy", code.lower().translate(_THAI_LETTERS))
    if is_timedelta_format(code):
        return _duration
    if is_date_format(code):
        letters = _LITERALS.sub("", code).lower()
        has_clock = "h" in letters or "s" in letters
        if not has_clock:
            return partial(_day, epoch)
        return partial(_moment, epoch, has_clock, "d" in letters or "y" in letters)
    pattern = code.replace("\\", "").replace('"', "")
    return partial(_padded, pattern) if _PADDED.fullmatch(pattern) else None


def from_iso_text(text: str, shown: Callable[[float], Any] | None, epoch: datetime) -> Any:
    """Converts a date that is written as ISO text, as in Strict Open XML, to the value that its serial number has."""
    value: datetime | time | timedelta
    if text.startswith("P"):
        value = from_ISO8601(text)
    else:
        value = time.fromisoformat(text) if text.startswith("T") or text[2:3] == ":" else datetime.fromisoformat(text)
        # Excel has no time zones, and libraries add a Z to the time that is shown on screen, so a Z is dropped.
        if offset := value.utcoffset():
            if offset % timedelta(minutes=1):
                raise ValueError(f"{text} has a time zone with seconds. Correct the cell, or clear it")
            return value
        value = value.replace(tzinfo=None)
    # A date before the epoch has no serial number.
    if shown and not (isinstance(value, datetime) and value < epoch):
        return shown(to_excel(value, epoch))
    return value.date() if isinstance(value, datetime) and ":" not in text else value


def _duration(days: float) -> timedelta:
    if not abs(days) < timedelta.max.days:
        raise ValueError(f"{days} is formatted as a duration, and is too large for one")
    return timedelta(milliseconds=round(days * 86_400_000))


def _date_or_time(epoch: datetime, serial: float) -> date | time | timedelta:
    is_time = 0 < serial < 1
    return _moment(epoch, is_time, not is_time, serial)


# Days are cached because they repeat, as times seldom do. The cache holds 22 years of them.
@lru_cache(maxsize=8192, typed=True)
def _day(epoch: datetime, serial: float) -> date | time | timedelta:
    return _moment(epoch, False, True, serial)


def _moment(epoch: datetime, has_clock: bool, has_day: bool, serial: float) -> date | time | timedelta:
    # 25:00 under a plain clock format is more likely a duration than a day in 1900.
    if not has_day and 1 <= serial < _NO_SUCH_DAY:
        return _duration(serial)
    try:
        # Excel shows day 0 as 0 January 1900. It is what a formula gives for an empty cell.
        if serial < 0 or (epoch == WINDOWS_EPOCH and has_day and math.floor(serial) in (0, _NO_SUCH_DAY)):
            raise ValueError
        moment: datetime | time = from_excel(serial, epoch)
    except (ValueError, OverflowError):
        raise ValueError(f"{serial} is formatted as a date, and is not one. Correct the cell, or clear it") from None
    if isinstance(moment, time) and has_day:
        moment = datetime.combine(epoch, moment)
    return moment.date() if isinstance(moment, datetime) and not has_clock and moment.time() == time() else moment


def _padded(pattern: str, number: float) -> Any:
    if not isinstance(number, int) or number < 0:
        return number
    places = pattern.count("0")
    digits = str(number).zfill(places)
    return digits[:-places] + pattern.replace("0", "{}").format(*digits[-places:])
