import re
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Enum, IntEnum
from typing import Annotated, Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Field, StrictInt, create_model
from pydantic.dataclasses import dataclass
from typing_extensions import TypeAliasType, TypedDict

from bucketload import Feed, Reject
from bucketload.feeds.shaper import Shaper
from bucketload.feeds.values import dates, numbers
from bucketload.feeds.values.conventions import Conventions
from bucketload.reading import Layout


class Colour(Enum):
    RED = "red"


class Level(IntEnum):
    LOW = 1


class Stop(BaseModel):
    due_on: date


class Tree(BaseModel):
    size: int
    parts: list["Tree"] = []


class Box(TypedDict):
    width: Decimal


@dataclass
class Point:
    x: int


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int


class Dog(BaseModel):
    kind: Literal["dog"]


Money = TypeAliasType("Money", Decimal)
quick = settings(derandomize=True, database=None, deadline=None, max_examples=200)


def read(kind, value, delimiter=",", **feed):
    model = create_model("Row", v=(kind, ...))
    layout = Layout("csv", ("v",), delimiter)
    return Shaper(Feed(prefix="a/", model=model, **feed), layout, Conventions()).parse({"v": value}).v


@pytest.mark.parametrize(
    ("text", "number"),
    [
        *[(text, "1234.50") for text in ("1,234.50", "1.234,50", "1 234,50", "1'234.50", "1\u00a0234,50")],
        *[(text, "-12.50") for text in ("\u221212.50", "(12.50)", "-$12.50", "$-12.50", "($12.50)", "12,50-")],
        *[(text, "12.5") for text in ("12,5", " 12.5 ", "+12.5", "12,5 €", "R$ 12,5", "1.25e1")],
        *[(text, "1234567") for text in ("1,234,567", "1.234.567", "12,34,567")],
        ("0,125", "0.125"),
        (".5", "0.5"),
        ("１２．５", "12.5"),
        ("1234,567", "1234.567"),
        ("1234567890123456789012345678901234.5678", "1234567890123456789012345678901234.5678"),
    ],
)
@pytest.mark.parametrize("delimiter", ",;")
def test_a_number_is_read_as_people_write_it(text, number, delimiter):
    assert str(read(Decimal, text, delimiter)) == number


@pytest.mark.parametrize("kind", [Decimal, int, float])
@pytest.mark.parametrize(
    "text",
    ["n/a", "#DIV/0!", "NaN", "inf", "1_000", "1,23,4", "1 2", "12%", "5¢", "--1", "(-1)", ".", "1.2.3"],
)
def test_what_is_no_number_is_rejected_with_field_and_value(kind, text):
    with pytest.raises(Reject) as raised:
        read(kind, text)
    assert raised.value.reason == f"v: not a number: {text!r}"


@pytest.mark.parametrize(
    ("kind", "value", "expected"),
    [
        (Decimal, "1.234", Decimal("1.234")),
        (Money, "1,234.5", Decimal("1234.5")),
        (int, "12.0", 12),
        (int, "9007199254740993.0", 9007199254740993),
        (StrictInt, " 12 ", 12),
        (float, "0,5", 0.5),
        (int | None, "  ", None),
        (str, "  ", "  "),
        (str, Decimal("30.40"), "30.40"),
        (str, Decimal("0.0000001"), "0.0000001"),
        (str, 501, "501"),
        (int | str, "00501", "00501"),
        (int | str, 501, 501),
        (bool, " TRUE ", True),
        (Colour, "red ", Colour.RED),
        (Level, "1", Level.LOW),
        (Literal[1, 2], "2", 2),
        (Literal["1"], 1, "1"),
        (list[Decimal], '[30.40, "1,000.5"]', [Decimal("30.40"), Decimal("1000.5")]),
        (Sequence[int], "[1]", [1]),
        (set[str], '["a", 1]', {"a", "1"}),
        (dict[str, int], '{"a": "1.0"}', {"a": 1}),
        (Stop, '{"Due On": "31 Jan 2024"}', Stop(due_on=date(2024, 1, 31))),
        (Tree, {"size": 1, "parts": [{"SIZE": "1 000"}]}, Tree(size=1, parts=[Tree(size=1000)])),
        (Box, {"Width": "1,5"}, {"width": Decimal("1.5")}),
        (Point, '{"X": "1 000"}', Point(1000)),
        (
            Annotated[Cat | Dog, Field(discriminator="kind")],
            '{"kind": "cat", "lives": "9.0"}',
            Cat(kind="cat", lives=9),
        ),
        (date, datetime(2024, 1, 31), date(2024, 1, 31)),
        (time, "2:30 pm", time(14, 30)),
        (datetime, "1/31/2024 12:05 AM", datetime(2024, 1, 31, 0, 5)),
        (datetime, "Jan 31, 2024 at 3 PM", datetime(2024, 1, 31, 15)),
        (datetime, "2024-01-31T10:00:00.25Z", datetime(2024, 1, 31, 10, 0, 0, 250_000, UTC)),
        (
            datetime,
            "Wed, 31 Jan 2024 10:00:00 -0500",
            datetime(2024, 1, 31, 10, tzinfo=timezone(-timedelta(hours=5))),
        ),
    ],
)
def test_a_value_gets_the_type_of_its_field(kind, value, expected):
    assert repr(read(kind, value)) == repr(expected)


@pytest.mark.parametrize(
    "text",
    [
        "2024-01-31",
        "20240131",
        "31.01.2024",
        "31.1.24",
        "2024/01/31",
        "31 Jan 2024",
        "Jan 31, 2024",
        "31-Jan-24",
        "31/01/2024",
        "1/31/24",
        "January 31st, 2024",
        "2024-01-31T00:00:00",
        "31/01/2024 12:00 AM",
    ],
)
def test_a_date_is_read_as_people_write_it(text):
    assert read(date, text) == date(2024, 1, 31)


@pytest.mark.parametrize(
    ("kind", "value", "reason"),
    [
        (Decimal, "1,234", 'v: ambiguous number (set decimal="."'),
        (Decimal, True, "v: not a number: True"),
        (float, float("nan"), "v: not a number"),
        (float, "1e400", "v: too large"),
        (int, "1e999999999", "v: too large"),
        (int, "12.5", "v: not a whole number: '12.5'"),
        (int, "  ", "v: missing"),
        (int, None, "v: missing"),
        (int, "x" * 999, f"v: not a number: '{'x' * 60}…'"),
        (int | float, "x", "v: not a number: 'x'"),
        (Annotated[int, Field(gt=0)], "(1)", "v: should be greater than 0"),
        (date, "01/02/2024", "v: ambiguous date (set date_order="),
        (date, "24/01/31", "v: ambiguous date"),
        (date, "30/02/2024", "v: not a date"),
        (date, "Jan 2024", "v: not a date"),
        (date, "2024-01-31 10:00", "v: has a time of day"),
        (date, "1706659200", "v: not a date"),
        (datetime, 1706659200, "v: not a date"),
        (datetime, "2024-01-31 10:00 EST", "v: not a date"),
        (time, 3600, "v: not a time of day"),
        (list[Stop], [{"due_on": 0}], "v[0].due_on: not a date: 0"),
        (list[str], "a,b", "v: not JSON"),
        (Colour, "blue", "v: should be 'red': 'blue'"),
    ],
)
def test_a_value_that_does_not_fit_is_rejected_with_the_cause(kind, value, reason):
    with pytest.raises(Reject) as raised:
        read(kind, value)
    assert raised.value.reason.startswith(reason)


def test_a_point_before_three_digits_is_ambiguous_in_a_semicolon_file():
    with pytest.raises(Reject, match="decimal="):
        read(Decimal, "1.234", ";")


def test_the_feed_settles_what_the_file_does_not():
    assert read(Decimal, "1.234", decimal=",") == read(Decimal, "1,234", decimal=".") == 1234
    assert read(date, "01/02/2024", date_order="mdy") == date(2024, 1, 2)


def test_a_value_that_contradicts_the_feed_is_rejected():
    with pytest.raises(Reject, match="not a number with decimal="):
        read(Decimal, "12,5", decimal=".")
    with pytest.raises(Reject, match="not a date with date_order="):
        read(date, "01/31/2024", date_order="dmy")


@pytest.mark.slow
@quick
@given(st.decimals(-(10**9), 10**9, places=3), st.sampled_from([".,", ",.", ", ", ".'"]), st.booleans())
def test_a_number_comes_back_exactly_and_never_proves_the_wrong_mark(number, marks, trim):
    number = number.normalize() if trim else number
    text = f"{number:,f}".translate(str.maketrans(".,", marks))
    assert numbers.read_number(text, marks[0]) == number
    assert numbers.proven_mark(text) in (None, marks[0])


@pytest.mark.slow
@quick
@given(st.dates(date(1969, 1, 1), date(2068, 12, 31)), st.sampled_from(["%d/%m/%Y", "%m/%d/%y", "%d.%m.%y"]))
def test_a_date_comes_back_exactly_and_never_proves_the_wrong_order(day, form):
    order = "dmy" if form.startswith("%d") else "mdy"
    assert dates.read_datetime(day.strftime(form), order).date() == day
    proven = dates.proven_order(day.strftime(form))
    assert proven is None or (proven == order and re.search(dates.HINTS[order], day.strftime(form)))


def test_a_point_before_three_digits_is_in_doubt_for_an_integer():
    with pytest.raises(ValueError, match="ambiguous number"):
        numbers.read_number("1.000", "point", whole=True)
    assert numbers.read_number("12.0", "point", whole=True) == 12
    assert numbers.read_number("1.000", ".", whole=True) == 1
    assert numbers.read_number("1.000", ",", whole=True) == 1000
