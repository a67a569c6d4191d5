"""Finds the column, or the pair, that tells a file's records apart. It counts on disk, so memory stays flat."""

import re
import sqlite3
from collections.abc import Collection, Iterable, Sequence
from contextlib import closing
from itertools import chain, combinations, islice

from bucketload.feeds.values.numbers import is_cut
from bucketload.jobs.check.columns import Block, FileProfile
from bucketload.jobs.check.spool import Spool

# Keys stand near the front, and the number of pairs grows with the square.
COLUMNS_TRIED = 12
# Longer text is prose, and may not fit in a key.
_LONGEST = 200
_ISO_DATE = re.compile("....-..-..", re.DOTALL)


class UniqueColumns:
    """Keeps the first columns' texts on disk, to find a key. Ask it only about columns that have no blank."""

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
            for name in islice(self._profile.columns, COLUMNS_TRIED):
                if name in self._unfit:
                    continue
                texts = list(map(str.strip, map(str, block.get(name, ()))))
                if texts and _fit_in_a_key(texts):
                    self._texts[name] = self._texts.get(name) or Spool()
                    self._texts[name].add(texts)
                elif texts:
                    self._unfit.add(name)

    def first(self, allowed: Collection[str]) -> tuple[str, ...]:
        """Returns the first unique column among the allowed ones, or else the first unique pair."""
        usable = [name for name in self._texts if name in allowed and name not in self._unfit]
        candidates = chain(combinations(usable, 1), combinations(usable, 2))
        return next(filter(self._is_unique, candidates), ())

    def has_iso_dates(self, name: str) -> bool:
        """Returns whether all of a column's values are ISO dates. Otherwise two different texts might be one date."""
        return name in self._texts and all(map(_ISO_DATE.fullmatch, chain.from_iterable(self._texts[name])))

    def _is_unique(self, names: Sequence[str]) -> bool:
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
    # Only text with a plus sign can be a number that was cut.
    return max(map(len, texts)) <= _LONGEST and not ("+" in "".join(texts) and any(map(is_cut, texts)))
