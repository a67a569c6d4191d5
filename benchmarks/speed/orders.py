"""Seeded orders, about as varied as a shop's."""

import random
from collections.abc import Callable, Iterator
from datetime import date, datetime, timedelta
from decimal import Decimal
from itertools import product
from typing import Any

from benchmarks.speed.feeds import MODELS, Order

FIRST_NAMES = "Ann Bo Carlos Dana Emma Farid Grace Hiro Ivan José Kofi Lena Maya Noah Olga Priya Sam Tom Wei Zoë"
SYLLABLES = "an ber cal dor el fen gar hol is jen kow lin mar nor os per ros sten tan ver wick"
STREETS = ["Street", "Road", "Avenue", "Lane", "Drive", "Way", "Court", "Place", "Square", "Straße"]
NOTES = ["Leave at door {}", "Call first, extension {}", 'Mark the box "fragile {}"', "Gift card {}", "請求書 {}"]
STATUSES = ["shipped"] * 14 + ["paid"] * 3 + ["open"] * 2 + ["returned"]
FIRST_DAY, DAYS = date(2022, 1, 1), 3 * 365


def orders(width: str, records: int) -> Iterator[list[Any]]:
    """Each one's values, in the order of its model's fields. Files of different sizes have different values."""
    order = _order_maker(random.Random(records))
    copies = len(MODELS[width].model_fields) // len(Order.model_fields)
    for number in range(records):
        yield [value for copy in range(copies) for value in order(number * copies + copy)]


def _order_maker(chance: random.Random) -> Callable[[int], tuple[Any, ...]]:
    first_names = FIRST_NAMES.split()
    names = ["".join(parts).title() for length in (2, 3) for parts in product(SYLLABLES.split(), repeat=length)]
    days = [FIRST_DAY + timedelta(days) for days in range(DAYS)]
    pick, share = chance.choice, chance.random

    def order(number: int) -> tuple[Any, ...]:
        placed, flat = pick(days), f", Apt {int(share() * 90) + 1}" if share() < 0.2 else ""
        return (
            # Unique, and not in order.
            f"A-{number * 7_654_321 % 10**8:08}",
            f"{pick(first_names)} {pick(names)}",
            f"{int(share() * 2000) + 1} {pick(names)} {pick(STREETS)}{flat}",
            int(chance.paretovariate(1.2)),
            Decimal(int(chance.lognormvariate(9.5, 1.5)) + 99).scaleb(-2),
            placed,
            datetime(placed.year, placed.month, placed.day) + timedelta(seconds=int(share() * 14 * 86_400)),
            share() < 0.1,
            pick(STATUSES),
            pick(NOTES).format(int(share() * 1000)) if share() < 0.3 else None,
        )

    return order
