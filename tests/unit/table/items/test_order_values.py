import random
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import pytest

from bucketload.table.items.attributes import Unstorable
from bucketload.table.items.order_values import order_text
from bucketload.table.items.ordering import Ordering, place
from bucketload.table.items.precedence import Precedence

NOW = datetime(2027, 1, 1, tzinfo=UTC)


def stamp(*values, upload=1):
    names = tuple(f"field{number}" for number in range(len(values)))
    return Ordering(place(upload, 0, 0)).stamp(0, order_text(names, values, NOW))


def number(chance):
    digits = chance.choice([0, 1, 10, 11, 101, chance.randrange(10**40)])
    return Decimal(f"{chance.choice('+-')}{digits}e{chance.choice([0, 0, -1, 1, 300, -300])}")


def text(chance):
    return "x" + "".join(chance.choices('\0\t\n !"#a~é\uffff😀', k=chance.randrange(4)))


def moment(chance):
    zone = timezone(timedelta(hours=chance.randint(-12, 14)))
    return (NOW - timedelta(microseconds=chance.randrange(10 ** chance.randint(0, 16)))).astimezone(zone)


@pytest.mark.slow
@pytest.mark.parametrize("kinds", [[number], [text], [moment], [text, number], [number, text, moment]])
def test_stamps_sort_as_their_values_do_and_a_tie_goes_to_the_later_upload(kinds):
    chance = random.Random(0)
    for _ in range(2000):
        one, other = ([kind(chance) for kind in kinds] for _ in range(2))
        later, earlier = stamp(*one, upload=2), stamp(*other)
        assert Precedence.is_later(later, earlier) == (later.encode() > earlier.encode()) == (one >= other)
        assert not set(later) & set("\t\r\n")


def test_kinds_of_number_and_of_time_compare_with_each_other():
    assert stamp(1) == stamp(1.0) == stamp(Decimal("1.00"))
    assert stamp(date(2026, 1, 1)) == stamp(datetime(2026, 1, 1)) == stamp(datetime(2026, 1, 1, tzinfo=UTC))
    assert stamp(datetime.min.replace(tzinfo=timezone(timedelta(hours=9)))) < stamp(date.min)


@pytest.mark.parametrize("value", [None, " ", float("nan"), Decimal("1e999999"), "x" * 201, date(2027, 3, 1), [1]])
def test_a_value_that_cannot_order_is_refused(value):
    with pytest.raises(Unstorable, match="orders the records"):
        stamp(value)
