"""Finds whether a column, or a pair, tells a file's records apart. It counts on disk, so memory stays flat."""

import re
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing
from itertools import chain, islice

from bucketload.feeds.values.numbers import is_cut
from bucketload.jobs.check.column_names import is_named_like_an_id
from bucketload.jobs.check.columns import Block, FileProfile
from bucketload.jobs.check.spool import Spool

# Keys stand near the front or are named like ids, and this many columns of each sort are tried.
COLUMNS_TRIED = 12
# Longer text is prose, and may not fit in a key.
_LONGEST = 200
_TIME_OF_DAY = re.compile(r"(?<![\w:])\d\d?:\d\d(?::\d\d)?(?![\d:])|\dT\d\d:\d\d")
_ISO_DATE = re.compile("....-..-..", re.DOTALL)


class UniqueColumns:
    """Keeps some columns' texts on disk, to find a key. Ask it only about columns that have no blank."""

    def __init__(self, profile: FileProfile) -> None:
        self._profile = profile
        # Each column's texts are kept here, for as long as all of them can be in a key.
        self._texts: dict[str, Spool[list[str]]] = {}
        self._unfit: set[str] = set()

    def close(self) -> None:
        for spool in self._texts.values():
            spool.close()

    def add(self, blocks: Iterable[Block]) -> None:
        for block in blocks:
            names = self._profile.columns
            ids = islice(filter(is_named_like_an_id, names), COLUMNS_TRIED)
            for name in dict.fromkeys(chain(islice(names, COLUMNS_TRIED), ids)):
                if name in self._unfit:
                    continue
                texts = list(map(str.strip, map(str, block.get(name, ()))))
                if texts and _fit_in_a_key(texts):
                    self._texts[name] = self._texts.get(name) or Spool()
                    self._texts[name].add(texts)
                elif texts:
                    self._unfit.add(name)

    def fits_in_a_key(self, name: str) -> bool:
        return name in self._texts and name not in self._unfit

    def has_iso_dates(self, name: str) -> bool:
        """Returns whether all of a column's values are ISO dates. Otherwise two different texts might be one date."""
        return name in self._texts and all(map(_ISO_DATE.fullmatch, chain.from_iterable(self._texts[name])))

    def is_unique(self, names: Sequence[str]) -> bool:
        columns = ", ".join(f"c{number}" for number in range(len(names)))
        # With no name, SQLite makes a temporary file and removes it.
        rows = zip(*(chain.from_iterable(self._texts[name]) for name in names), strict=True)
        with closing(sqlite3.connect("")) as database:
            database.execute(f"CREATE TABLE seen ({columns}, PRIMARY KEY ({columns})) WITHOUT ROWID")
            try:
                database.executemany(f"INSERT INTO seen VALUES ({', '.join('?' * len(names))})", rows)
            except (sqlite3.IntegrityError, UnicodeEncodeError):
                # There is a repeated value, or half of a surrogate pair, which no key can hold.
                return False
        return True


def _fit_in_a_key(texts: list[str]) -> bool:
    # A time of day differs from row to row by chance. The first value is enough to tell a column of them.
    if _TIME_OF_DAY.search(texts[0]):
        return False
    # Only text with a plus sign can be a number that was cut.
    return max(map(len, texts)) <= _LONGEST and not ("+" in "".join(texts) and any(map(is_cut, texts)))
