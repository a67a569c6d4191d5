"""Pydantic takes the clean values by itself, and must make of them just what our readers would."""

from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from typing import Annotated, Literal
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model, field_validator

from bucketload import Feed, Reject
from bucketload.feeds.model import clean_values, validator
from bucketload.feeds.shaper import Shaper
from bucketload.feeds.values.conventions import Conventions
from bucketload.reading import Layout


class Size(Enum):
    SMALL = "s"
    ONE = "1"


NUMBER_TEXTS = st.from_regex(r"[-+ ]?[0-9٣_]{0,5}([.,][0-9]{0,4})?([eE]\+?[0-9]{1,2})?[ \n]?", fullmatch=True)
NUMBERS = st.one_of(
    NUMBER_TEXTS,
    st.from_regex(r"-?[0-9]{1,4}(\.[0-9]{1,3})?", fullmatch=True),
    st.sampled_from(["9" * 100, "9" * 500, "nan", "inf", "-0", "-0.0", Decimal("1.23457E+11"), True, None, b"1"]),
    st.integers(),
    st.floats(),
    st.decimals(),
)
MOMENTS = st.one_of(
    st.from_regex(
        r"(0000|19[0-9]{2})-[01][0-9]-[0-3][0-9]([Tt ][0-2][0-9]:[0-6]0(:[0-6]0(\.[0-9]{1,8})?)?(Z|[-+][0-2]4:30)?)?",
        fullmatch=True,
    ),
    st.dates().map(str),
    st.datetimes().map(str),
    st.dates(),
    st.datetimes(),
    st.sampled_from(["20240131", "1706659200", 1706659200, "2024-01-31\n", "2024-01-31T00:00:00"]),
)
WORDS = st.sampled_from(
    ["s", " s", "S", "1", "true", " yes ", "", 1, 1.0, True, None, b"s", date(2024, 1, 31), Size.ONE]
)
KINDS = {
    "int": (int, NUMBERS),
    "bounded int": (Annotated[int, Field(gt=0)] | None, NUMBERS),
    "float": (float, NUMBERS),
    "decimal": (Decimal, NUMBERS),
    "any decimal": (Annotated[Decimal, Field(allow_inf_nan=True)], NUMBERS),
    "list": (list[Decimal], st.lists(NUMBERS, max_size=2)),
    "date": (date, MOMENTS),
    "datetime": (datetime, MOMENTS),
    "text": (str, WORDS | NUMBERS),
    "bool": (bool, WORDS),
    "enum": (Size, WORDS),
    "literal": (Literal["s", "1"], WORDS),
}
CONFIGS = [{}, {"strict": True}, {"str_to_lower": True, "str_strip_whitespace": True, "regex_engine": "python-re"}]
LAYOUTS = [Layout("csv", ("v",), ","), Layout("csv", ("v",), ";"), Layout("jsonl")]
SETTINGS = [{}, {"decimal": ","}, {"key": "v"}]


def outcome(shaper, value):
    try:
        return repr(shaper.parse({"v": value}))
    except Reject as reject:
        return f"rejected: {reject}"


@pytest.mark.slow
@pytest.mark.parametrize("name", KINDS)
def test_a_value_comes_to_the_same_with_and_without_our_readers(name):
    kind, values = KINDS[name]
    pairs = []
    for config in CONFIGS:
        model = create_model("Row", v=(kind, ...), __config__=ConfigDict(**config))
        for feed in SETTINGS if name in ("int", "decimal", "text") else SETTINGS[:2]:
            for layout in LAYOUTS:
                arguments = Feed(prefix="a/", model=model, **feed), layout, Conventions()
                with patch.object(clean_values, "hinders_field", lambda _: True):
                    readers_only = Shaper(*arguments)
                pairs.append((Shaper(*arguments), readers_only))

    @settings(max_examples=100)
    @given(values)
    def compare(value):
        for usual, readers_only in pairs:
            assert outcome(usual, value) == outcome(readers_only, value)

    compare()


def test_only_values_that_are_not_clean_reach_our_readers():
    class Row(BaseModel):
        count: int
        total: Decimal
        day: date
        moment: datetime

    clean = {"count": "12", "total": "1.50", "day": "2024-01-31", "moment": "2024-01-31T10:00:00.5+01:00"}
    with (
        patch.object(validator, "read_number", wraps=validator.read_number) as numbers,
        patch.object(validator, "read_datetime", wraps=validator.read_datetime) as dates,
    ):
        shaper = Shaper(Feed(prefix="a/", model=Row), Layout("csv", tuple(clean), ","), Conventions())
        assert shaper.parse(clean) == shaper.parse(clean | {"total": "$1.50", "day": "31 Jan 2024"})
    assert [call.args[0] for call in (*numbers.mock_calls, *dates.mock_calls)] == ["$1.50", "31 Jan 2024"]


def test_a_wrap_validator_sees_one_error_for_a_bad_value():
    class Row(BaseModel):
        v: int

        @field_validator("v", mode="wrap")
        @classmethod
        def count_errors(cls, value, validate):
            try:
                return validate(value)
            except ValidationError as error:
                return error.error_count()

    assert Shaper(Feed(prefix="a/", model=Row), LAYOUTS[0], Conventions()).parse({"v": "x"}).v == 1


def test_a_union_takes_the_first_model_whose_values_can_be_read():
    class Counted(BaseModel):
        amount: int

    class Described(BaseModel):
        amount: str

    class Row(BaseModel):
        v: Counted | Described

    shaper = Shaper(Feed(prefix="a/", model=Row), LAYOUTS[2], Conventions())
    assert shaper.parse({"v": {"amount": "12"}}).v == Counted(amount=12)
