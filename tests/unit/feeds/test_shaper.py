from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from pydantic import (
    AliasChoices,
    AliasPath,
    BaseModel,
    Field,
    computed_field,
    field_validator,
    model_validator,
)

from bucketload import Context, Feed, Reject
from bucketload.feeds.shaper import Shaper, plain
from bucketload.feeds.values.conventions import Conventions
from bucketload.reading import Layout

CONTEXT = Context(job="j", key="a/x.csv", line=7, uploaded_at=datetime(2024, 1, 31, tzinfo=UTC))


class Order(BaseModel):
    order_id: str
    total: Decimal = Decimal(0)
    placed: date | None


def items(record, columns=None, **feed):
    shaper = Shaper(Feed(prefix="a/", **feed), Layout("csv", columns), Conventions())
    return shaper.handle(shaper.parse(record), CONTEXT)


@pytest.mark.parametrize("name", ["order_id", "Order ID ", "ORDER_ID", "orderId"])
@pytest.mark.parametrize("has_header", [True, False])
def test_names_match_whatever_their_case_and_punctuation(name, has_header):
    columns = (name, "X") if has_header else None
    assert items({name: "1", "X": "2"}, columns, key="order_id") == [{"order_id": "1", "X": "2"}]
    assert items({name: "1", "X": "2"}, columns, model=Order) == [{"order_id": "1", "total": 0}]


def test_a_look_alike_column_never_stands_in_for_a_blank_cell():
    assert items({"order_id": "1", "Total": "9"}, ("order_id", "total", "Total"), model=Order)[0]["total"] == 0


def test_a_record_with_two_names_for_one_field_is_rejected():
    with pytest.raises(Reject, match="both match 'order_id'"):
        items({"Order ID": "1", "ORDER_ID": "2"}, model=Order)


def test_every_fault_of_a_record_is_named():
    with pytest.raises(Reject) as raised:
        items({"total": "n/a"}, model=Order)
    assert raised.value.reason.startswith("order_id: missing; total: not a number: 'n/a'")


def test_items_have_field_names_computed_fields_and_allowed_extras():
    class Aliased(BaseModel, extra="allow", serialize_by_alias=True):
        a: int = Field(alias="First One")
        b: int = Field(validation_alias=AliasChoices("x", "y"))
        c: int = Field(validation_alias=AliasPath("deep", 0))
        d: int = Field(alias="unused")

        @computed_field
        def both(self) -> int:
            return self.a + self.b

    record = {"first_one": "1", "Y": "2", "Deep": ["3"], "D": "4", "More": "m"}
    assert items(record, model=Aliased) == [{"a": 1, "b": 2, "c": 3, "d": 4, "More": "m", "both": 3}]


@pytest.mark.parametrize("mode", ["before", "plain"])
def test_a_fields_own_validator_gets_the_raw_text(mode):
    class Own(BaseModel):
        at: datetime

        @field_validator("at", mode=mode)
        @classmethod
        def epoch(cls, text):
            return datetime.fromtimestamp(int(text.removeprefix(" @")), UTC)

    assert items({"AT": " @0"}, model=Own) == [{"at": datetime(1970, 1, 1, tzinfo=UTC)}]


def test_text_that_a_validator_passes_on_is_still_read_with_care():
    class Stripped(Order):
        @field_validator("*", mode="wrap")
        @classmethod
        def strip(cls, value, then):
            return then(value.strip())

    with pytest.raises(Reject, match="placed: not a date"):
        items({"order_id": "1", "placed": "1706659200"}, model=Stripped)


def test_a_number_that_a_validator_respells_is_not_read_by_the_files_mark_again():
    class Own(BaseModel):
        mine: Decimal
        theirs: Decimal

        @model_validator(mode="before")
        @classmethod
        def respell(cls, record):
            record["mine"] = record["mine"].replace(",", ".")
            return record

    record = {"mine": "1,234", "theirs": "1.234"}
    assert items(record, model=Own, decimal=",") == [{"mine": Decimal("1.234"), "theirs": 1234}]
    assert record["mine"] == "1,234"


@pytest.mark.parametrize("error", [KeyError("bug"), Reject("no")])
def test_what_a_validator_or_a_handler_raises_passes_through(error):
    def fail(value):
        raise error

    class Failing(BaseModel):
        a: str
        check = field_validator("a")(fail)

    for feed in ({"model": Failing}, {"handler": fail}):
        with pytest.raises(type(error)) as raised:
            items({"a": "1"}, **feed)
        assert raised.value is error


@pytest.mark.parametrize(
    ("handler", "expected"),
    [
        (lambda record: None, []),
        (lambda record: [], []),
        (lambda record, where: {"line": where.line}, [{"line": 7}]),
        (lambda record, context=None: {"line": context.line}, [{"line": 7}]),
        (lambda record, rate=2: {"rate": rate}, [{"rate": 2}]),
        (
            lambda record: [record, {"in": [record]}],
            [{"order_id": "1", "total": 0}, {"in": [{"order_id": "1", "total": 0}]}],
        ),
    ],
)
def test_what_a_handler_returns_becomes_plain_dicts(handler, expected):
    assert items({"order_id": "1"}, model=Order, handler=handler) == expected


@pytest.mark.parametrize("result", [True, "x", ({},), [None], [[{}]]])
def test_any_other_result_is_the_handlers_mistake(result):
    with pytest.raises(TypeError, match="must return a model, a dict"):
        plain(result, Feed(prefix=""))
