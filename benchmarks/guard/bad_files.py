"""Makes bad files out of a good one. Columns are picked at random, so that none is chosen for being easy to judge."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from random import Random

from benchmarks.guard.real_histories import Rows

_NUMBER = re.compile(r"(\$?)(-?\d+(?:\.\d+)?)(%?)")
_DATE = re.compile(r"(\d{4})-(\d\d)-(\d\d)")


@dataclass
class GoodNight:
    """A good file, with what is needed to spoil it. A method returns None if the file has nothing to spoil that way."""

    rows: Rows
    key: str
    last_week: Rows
    last_night: Rows
    random: Random

    def cut_off(self) -> Rows:
        return self.rows[: round(len(self.rows) * 0.92)]

    def blank_column(self) -> Rows | None:
        return self._edit(self._column(bool), 0.4, lambda _: "")

    def times_100(self) -> Rows | None:
        return self._edit(self._column(_is_amount), 0.05, _times("100"))

    def garbled(self) -> Rows | None:
        return self._in_all_fields(lambda value: value.encode().decode("cp1252", "replace"))

    def day_and_month(self) -> Rows | None:
        def swap(date: re.Match[str]) -> str:
            return f"{date[1]}-{date[3]}-{date[2]}" if int(date[3]) <= 12 else date[0]

        return self._edit(self._column(_DATE.match, 0.5), 1, lambda value: _DATE.sub(swap, value))

    def doubled(self) -> Rows:
        return self.rows * 2

    def last_weeks(self) -> Rows | None:
        # A file that has not changed since last week is no older than last night's.
        return self._with_one_change(self.last_week) if _as_set(self.last_week) != _as_set(self.last_night) else None

    def constant(self) -> Rows | None:
        column = self._column(bool)
        return self._edit(column, 1, lambda _: self.rows[0][str(column)] or "1")

    def columns_swapped(self) -> Rows | None:
        one = self._column(bool)
        other = self._column(bool, but=one)
        return [row | {one: row[other], other: row[one]} for row in self.rows] if one and other else None

    def shifted(self) -> Rows:
        return [
            other | {self.key: row[self.key]} for row, other in zip(self.rows, self.rows[1:] + self.rows, strict=False)
        ]

    def other_ids(self) -> Rows | None:
        return self._edit(self.key, 1, lambda value: f"ID-{value}")

    def sent_again(self) -> Rows:
        """A held file teaches nothing, so the second file meets the same history as the first did."""
        return self._with_one_change(self.rows[: round(len(self.rows) * 0.7)])

    def renamed_column(self) -> Rows:
        column = self._column(bool)
        return [{f"{name} 2" if name == column else name: value for name, value in row.items()} for row in self.rows]

    def zeros(self) -> Rows | None:
        return self._edit(self._column(_is_amount), 0.2, _times("0"))

    def other_unit(self) -> Rows | None:
        return self._edit(self._column(_is_amount), 1, _times("0.001"))

    def question_marks(self) -> Rows | None:
        return self._in_all_fields(lambda value: value.encode("ascii", "replace").decode())

    def foreign_rows(self) -> Rows:
        return self.rows + [row | {self.key: f"x{row[self.key]}"} for row in self.rows[: len(self.rows) // 2]]

    def _column(self, fits: Callable[[str], object], share: float = 0.8, but: str | None = None) -> str | None:
        """Picks a column in which most values fit, and no one value fills most rows."""
        found = []
        for name in self.rows[0].keys() - {self.key, but, None}:
            values = [row[name] or "" for row in self.rows]
            is_varied = 2 * Counter(values).most_common(1)[0][1] < len(values)
            if is_varied and sum(bool(fits(value)) for value in values) >= share * len(values):
                found.append(name)
        return self.random.choice(sorted(found)) if found else None

    def _edit(self, column: str | None, share: float, change: Callable[[str], str]) -> Rows | None:
        if column is None:
            return None
        chosen = set(self.random.sample(range(len(self.rows)), round(share * len(self.rows))))
        return [row | {column: change(row[column] or "")} if n in chosen else row for n, row in enumerate(self.rows)]

    def _in_all_fields(self, change: Callable[[str], str]) -> Rows | None:
        rows = [{name: change(value or "") for name, value in row.items() if name} for row in self.rows]
        return rows if any(not value.isascii() for row in self.rows for value in map(str, row.values())) else None

    def _with_one_change(self, rows: Rows) -> Rows:
        column = next(name for name in reversed(rows[0]) if name not in (self.key, None))
        return [rows[0] | {column: "7"}, *rows[1:]]


def _as_set(rows: Rows) -> set[str]:
    return set(map(repr, rows))


def _is_amount(value: str) -> bool:
    return bool((found := _NUMBER.fullmatch(value)) and Decimal(found[2]))


def _times(factor: str) -> Callable[[str], str]:
    def change(value: str) -> str:
        found = _NUMBER.fullmatch(value)
        return f"{found[1]}{Decimal(found[2]) * Decimal(factor):f}{found[3]}" if found else value

    return change


KINDS: dict[str, Callable[[GoodNight], Rows | None]] = {
    "Cut off by 8%": GoodNight.cut_off,
    "A column blank in 40% of the rows": GoodNight.blank_column,
    "A number times 100 in 5% of the rows": GoodNight.times_100,
    "Garbled accents": GoodNight.garbled,
    "Day and month swapped": GoodNight.day_and_month,
    "Every row twice": GoodNight.doubled,
    "Last week's file with one row changed": GoodNight.last_weeks,
    "A column set to a constant": GoodNight.constant,
    "Two columns swapped": GoodNight.columns_swapped,
    "Rows shifted against their keys": GoodNight.shifted,
    "Ids in another form": GoodNight.other_ids,
    "A held file again, with one row changed": GoodNight.sent_again,
    "A column renamed": GoodNight.renamed_column,
    "A number zero in 20% of the rows": GoodNight.zeros,
    "A number in thousands": GoodNight.other_unit,
    "Accents as question marks": GoodNight.question_marks,
    "Half as many rows again, of another partner": GoodNight.foreign_rows,
}
