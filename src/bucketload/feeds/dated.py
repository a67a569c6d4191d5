"""Finds a file's date in its object key."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from bucketload.feeds.errors import FeedError

_DIRECTIVES = {"Y": r"\d{4}", "j": r"\d{3}", "b": "[A-Za-z]{3}", "B": "[A-Za-z]{3,9}", "%": "%"}
_DIRECTIVES |= dict.fromkeys("ymdHMS", r"\d\d")
# A date that was mistyped far into the future would shut out every later file.
FURTHEST_AHEAD = timedelta(days=31)


def date_pattern(form: object) -> re.Pattern[str]:
    """Returns a regular expression for dates in a `dated` form.

    Raises `FeedError` for a form that cannot order files.
    """
    directives = re.findall("%(.?)", form) if isinstance(form, str) else []
    if not isinstance(form, str) or not {"Y", "y"} & set(directives) or not set(directives) <= _DIRECTIVES.keys():
        known = " ".join(f"%{letter}" for letter in _DIRECTIVES if letter != "%")
        raise FeedError(f'dated must be a form with a year, such as "%Y-%m-%d", out of {known}. It is {form!r}')
    parts = re.sub("%(.)|(.)", lambda found: _DIRECTIVES[found[1]] if found[1] else re.escape(found[2]), form)
    before, after = (r"(?<!\d)" if parts.startswith(r"\d") else ""), (r"(?!\d)" if form[-2] == "%" else "")
    return re.compile(f"{before}{parts}{after}")


def date_in(key: str, form: str, uploaded_at: datetime) -> datetime:
    """Returns the date in an object's key.

    Raises `FeedError` unless the key has exactly one date in that form, or if the date is too far ahead.
    """
    found = {}
    for text in date_pattern(form).findall(key):
        with suppress(ValueError):
            found[datetime.strptime(text, form).replace(tzinfo=UTC)] = text
    if len(found) != 1:
        problem = f"the dates {' and '.join(map(repr, found.values()))}" if found else "no date"
        example = uploaded_at.strftime(form)
        raise FeedError(f"its key has {problem}, and its feed orders files by one such as {example!r}. Rename the file")
    ((moment, text),) = found.items()
    if moment > uploaded_at + FURTHEST_AHEAD:
        raise FeedError(
            f"its date {text!r} is over {FURTHEST_AHEAD.days} days ahead, so no later file could replace it until "
            "then. Rename the file"
        )
    return moment
