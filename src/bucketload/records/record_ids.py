"""Gives each record an id, so that a snapshot can tell a rejected record from an absent one."""

import hashlib
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import date
from decimal import Decimal
from functools import lru_cache
from typing import Any

from bucketload.feeds import Feed
from bucketload.feeds.model.fields import DATES, Fields
from bucketload.feeds.values.blanks import unwrapped
from bucketload.feeds.values.dates import read_datetime
from bucketload.reading.names import fold
from bucketload.reading.rejected import RejectedRecord

_NUMBER = re.compile(r"\+?(\d+)(?:[.,](\d*))?")
_DIGITS = re.compile(r"[\d.,]+")
# This starts the stand-in for the id of a rejected record that has none.
NO_ID = "?"
_SEPARATORS = re.compile(r"[\s_-]+")


class RecordIds:
    """Computes the ids of one feed's records.

    An id is taken from the file's own values, since a rejected record has no others. Spellings that a model might read
    alike give the same id. If two records get the same id by mistake, that only delays a delete.
    """

    def __init__(self, feed: Feed) -> None:
        fields = {field.name: field for field in Fields(feed.model).root.fields} if feed.model else {}
        # A constant that is half of a key has no column.
        wanted = [name for name in feed.id_names if feed.id or name not in fields or fields[name].required]
        self._spellings = [
            {fold(spelling) for spelling in (fields[name].wanted.spellings if name in fields else [name])}
            for name in wanted
        ]
        # A file has few dates, each of them many times.
        dates = lru_cache(maxsize=4096)(_date)
        self._spellers = [dates if name in fields and fields[name].types & DATES else _spelling for name in wanted]
        self._columns = lru_cache(maxsize=64)(self._find_columns)
        self._nulls = set(feed.nulls)

    def of_record(self, record: Mapping[str, Any]) -> str:
        """Returns the record's id, or "" if the record lacks one of the values that make it up."""
        texts = []
        for name, spell in self._columns(tuple(record)):
            value = record[name]
            if isinstance(value, str):
                text = "" if value in self._nulls else spell(unwrapped(value.strip()))
            else:
                text = "" if value is None else spell(_text(value))
            if not text:
                return ""
            texts.append(text)
        return _digest(repr(texts)) if texts else ""

    def of_reject(self, reject: RejectedRecord) -> list[str]:
        """Returns the reject's id or, if that is missing or at fault, stand-ins that match no item.

        One stand-in is a digest of the row without its digits. So it stays the same from night to night for a trailer
        with a count, or for a broken row whose price moves. A faulty id is a second stand-in, which tells apart rows
        that differ only in their digits, and stays the same when the rest of the row changes.
        """
        at_fault = set(map(fold, reject.faulty_fields))
        record_id = self.of_record(reject.record) if isinstance(reject.record, dict) else ""
        if record_id and not any(at_fault & spellings for spellings in self._spellings):
            return [record_id]
        row = _digest(_DIGITS.sub("", repr(reject.record or reject.reason)))
        return [NO_ID + stand_in for stand_in in (row, record_id) if stand_in]

    def _find_columns(self, names: tuple[str, ...]) -> list[tuple[str, Callable[[str], str]]]:
        """Returns the columns that make up the id, each with the function that gives its values one spelling."""
        found = [next((name for name in names if fold(name) in one), None) for one in self._spellings]
        return [(name, spell) for name, spell in zip(found, self._spellers, strict=True) if name] if all(found) else []


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=8).hexdigest()


def _text(value: object) -> str:
    if isinstance(value, date):
        return value.isoformat()
    return format(value, "f") if isinstance(value, Decimal) and abs(value.adjusted()) < 200 else str(value)


def _spelling(text: str) -> str:
    # Most ids have no separator but a dash, and the patterns take several times as long as these tests.
    if not (text := text.replace("-", "")).isalnum():
        text = _SEPARATORS.sub("", text)
    number = None if text[:1].isalpha() else _NUMBER.fullmatch(text)
    return f"{number[1].lstrip('0')}.{(number[2] or '').rstrip('0')}" if number else text.casefold()


def _date(text: str) -> str:
    """Returns one spelling for all ways to write a date.

    Day and month count in either order, since each file settles that for itself.
    """
    for order in ("dmy", "mdy"):
        with suppress(ValueError):
            moment = read_datetime(text, order, fixed=True)
            return f"{moment.year} {sorted((moment.month, moment.day))} {moment.time()}"
    return _spelling(text)
