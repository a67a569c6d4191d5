"""Reads dates and times as people write them. Nothing is guessed, and no missing part is filled in."""

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta, timezone
from functools import lru_cache
from typing import Literal, TypeAlias

Order: TypeAlias = Literal["dmy", "mdy"]

_NO_MONTH = r"(?:1[3-9]|2\d|3[01])"
# Any text that proves an order matches its hint, so text that does not match need not be read.
# Starting at the separator, and looking back from there, makes the search several times faster.
HINTS: dict[str, str] = {
    "dmy": rf"[-/.](?<=\b{_NO_MONTH}.) ?\d\d?[-/.] ?\d\d",
    "mdy": rf"[-/.](?<=\d.)(?<!\d\d\d.) ?{_NO_MONTH}[-/.] ?\d\d",
}
# This pattern matches every date whose day and month are numbers in front of the year, whether or not it proves an
# order.
ANY_ORDER_HINT = r"[-/.](?<=\d.)(?<!\d\d\d.) ?\d\d?[-/.] ?\d\d"

# The names are not taken from the calendar module, whose names follow the machine's locale.
_NAMES = "january february march april may june july august september october november december"
_MONTHS = {"sept": 9} | {
    spelling: number for number, name in enumerate(_NAMES.split(), 1) for spelling in (name, name[:3])
}
# Where the century does not matter, as in a survey, a year of two digits lies in 1969 to 2068, as in POSIX.
_PIVOT = 69
# Unless the feed sets `years_ahead`, a year of two digits has to lie this near its upload. Any other may well be a
# birth in the century before, or an expiry in the century after.
_YEARS_BEFORE, _YEARS_AFTER = 20, 1

_CLOCK = (
    r"(?P<hour>\d\d?)(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?|(?= ?[ap]))"
    r" ?(?:(?P<half>[ap])\.?m\.?)?"
    r" ?(?P<zone>z|utc|gmt|(?:utc|gmt)?(?P<sign>[-+])(?P<hours>\d\d)(?::?(?P<minutes>[0-5]\d))?)?"
)
_TIME = re.compile(_CLOCK)
_WEEKDAY = r"(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?\.?,? )?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_FORMS = [
    re.compile(rf"(?P<date>{_WEEKDAY}{form})(?:(?:t|,? | at ){_CLOCK})?")
    for form in (
        r"(?P<year>\d{4})(?P<by>[-/.]) ?(?P<month>\d\d?|[a-z]+)(?P=by) ?(?P<day>\d\d?)\.?",
        rf"(?P<first>\d\d?)(?P<by>[-/.]) ?(?P<next>\d\d?)(?P=by) ?{_YEAR}",
        rf"{_DAY}\.?[-/ ]?(?P<month>[a-z]+)\.?,?[-/ ]?{_YEAR}",
        rf"(?P<month>[a-z]+)\.?[-/ ]{_DAY}(?:, ?|[-/ ]){_YEAR}",
    )
]
ISO_DATE = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
_ISO_CLOCK = r"[0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)?(?:Z|[-+][0-9]{2}:[0-5][0-9])?"
# Texts that match this are given to `datetime.fromisoformat`. The form without dashes is limited to two centuries, so
# that other numbers do not pass for dates.
ISO_MOMENT = rf"{ISO_DATE}(?:[T ]{_ISO_CLOCK})?|(?:19|20)[0-9]{{6}}(?:T[0-9]{{6}}Z?)?"
_ISO = re.compile(ISO_MOMENT)
_MIDNIGHT = time()
# A file has few different days, so they are cached. This many are over twenty years of days.
DAYS_CACHED = 8192


def read_datetime(
    text: str,
    order: Order | None,
    *,
    fixed: bool = False,
    upload_year: int | None = None,
    years_ahead: int | None = None,
) -> datetime:
    """Returns the moment that the text states, or raises ValueError with the reason.

    If `fixed` is true, a date that only fits the other order of day and month is an error.
    """
    text = text.strip()
    if _ISO.fullmatch(text):
        with suppress(ValueError):
            return datetime.fromisoformat(text)
    if (found := _match(text)) is None:
        raise ValueError("not a date")
    day = _read_day(found["date"], order, fixed, upload_year, years_ahead)
    return datetime.combine(day, _time(found) if found["hour"] else _MIDNIGHT)


@lru_cache(DAYS_CACHED)
def _read_day(text: str, order: Order | None, fixed: bool, upload_year: int | None, years_ahead: int | None) -> date:
    parts = _parts(text)
    readings = _readings(parts) if parts else {}
    if not parts or not readings:
        raise ValueError("not a date")
    if "" in readings:
        day = readings[""]
    elif order is not None and order in readings:
        day = readings[order]
    elif fixed:
        raise ValueError(f'not a date with date_order="{order}"')
    elif len(set(readings.values())) == 1 and not _year_may_lead(parts):
        day = next(iter(readings.values()))
    else:
        raise ValueError('ambiguous date (set date_order="dmy" or date_order="mdy" on the feed)')
    if upload_year is not None and len(parts["year"]) == 2:
        return day.replace(year=_whole_year(int(parts["year"]), upload_year, years_ahead))
    return day


def _whole_year(digits: int, upload_year: int, years_ahead: int | None) -> int:
    """Returns the latest year that ends in the two digits and is not too far ahead, or raises ValueError."""
    latest = upload_year + (_YEARS_AFTER if years_ahead is None else years_ahead)
    year = latest - (latest - digits) % 100
    if years_ahead is None and year < upload_year - _YEARS_BEFORE:
        raise ValueError(
            f"ambiguous year, {year} or {year + 100} (write it with four digits, or set years_ahead= on the feed)"
        )
    return year


def read_time(text: str) -> time:
    clock = _TIME.fullmatch(_tidy(text))
    if clock is None:
        raise ValueError("not a time of day")
    return _time(clock)


def proven_order(text: str) -> str | None:
    """Returns the order of day and month, if the text is a date in only one of them."""
    parts = _parts(text)
    if not parts or "first" not in parts or _year_may_lead(parts):
        return None
    readings = _readings(parts)
    return next(iter(readings)) if len(readings) == 1 else None


def doubtful_date(text: str) -> str | None:
    """Returns the date without its time of day, if it depends on the order of day and month."""
    parts = _parts(text)
    if not parts or "first" not in parts or len(set(_readings(parts).values())) < 2:
        return None
    return "/".join(str(int(parts[part])) for part in ("first", "next", "year"))


def _tidy(text: str) -> str:
    return " ".join(text.lower().split())


def _match(text: str) -> re.Match[str] | None:
    text = _tidy(text)
    for form in _FORMS:
        if found := form.fullmatch(text):
            return found
    return None


def _parts(text: str) -> dict[str, str] | None:
    found = _match(text)
    return found.groupdict("") if found else None


def _readings(parts: dict[str, str]) -> dict[str, date]:
    """Returns the date under each order that it can be read in, or under "" if the order does not matter."""
    year = int(parts["year"])
    if len(parts["year"]) == 2:
        year += 1900 if year >= _PIVOT else 2000
    if "first" in parts:
        first, second = int(parts["first"]), int(parts["next"])
        candidates = {"dmy": (second, first), "mdy": (first, second)}
    else:
        month = int(parts["month"]) if parts["month"].isdigit() else _MONTHS.get(parts["month"], 0)
        candidates = {"": (month, int(parts["day"]))}
    readings = {}
    for order, (month, day) in candidates.items():
        try:
            readings[order] = date(year, month, day)
        except ValueError:
            continue
    return readings


def _year_may_lead(parts: dict[str, str]) -> bool:
    """Returns whether the first number could be the year.

    24/01/31 is 24 January 2031 in London and 31 January 2024 in Tokyo.
    """
    return (
        parts["by"] != "."
        and len(parts["year"]) == len(parts["first"]) == 2
        and int(parts["next"]) <= 12
        and 1 <= int(parts["year"]) <= 31
    )


def _time(clock: re.Match[str]) -> time:
    hours, minutes, seconds, fraction, half, zone = clock.group("hour", "minute", "second", "fraction", "half", "zone")
    hour = int(hours)
    if half:
        if hour > 12:
            raise ValueError("not a time of day")
        hour = hour % 12 + (12 if half == "p" else 0)
    microsecond = int(fraction[:6].ljust(6, "0")) if fraction else 0
    try:
        return time(hour, int(minutes or 0), int(seconds or 0), microsecond, _zone(clock) if zone else None)
    except ValueError:
        raise ValueError("not a time of day") from None


def _zone(clock: re.Match[str]) -> timezone:
    offset = timedelta(hours=int(clock["hours"] or 0), minutes=int(clock["minutes"] or 0))
    return timezone(-offset if clock["sign"] == "-" else offset)
