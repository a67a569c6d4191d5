from datetime import date
from decimal import Decimal
from enum import Enum
from uuid import UUID

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import SecretStr

from bucketload.table.items import ordering
from bucketload.table.items.attributes import Unstorable, decode_fields, encode_fields
from bucketload.table.items.changes import MAX_ITEM_BYTES, ChangeMaker, OwnTable

KEYED = ChangeMaker(OwnTable("job", "feed/", ("id",)), ordering.Ordering(ordering.place(1, 2, 3)))


class Colour(Enum):
    RED = "red"


def nested(levels):
    value = 1
    for _ in range(levels):
        value = {"a": value}
    return value


@pytest.mark.parametrize(
    ("value", "attribute", "size"),
    [
        ("größe", {"S": "größe"}, 7),
        (0.1, {"N": "0.1"}, 2),
        (Decimal("30.40"), {"N": "30.4"}, 3),
        (Decimal("-0.00"), {"N": "0"}, 1),
        (10**40, {"N": "1" + "0" * 40}, 2),
        (True, {"BOOL": True}, 1),
        (None, {"NULL": True}, 1),
        (date(2024, 1, 31), {"S": "2024-01-31"}, 10),
        (Colour.RED, {"S": "red"}, 3),
        (UUID(int=0), {"S": str(UUID(int=0))}, 36),
        (b"\x00\xff", {"B": b"\x00\xff"}, 2),
        ({"b", "a"}, {"SS": ["a", "b"]}, 2),
        (["a", 1], {"L": [{"S": "a"}, {"N": "1"}]}, 8),
        ({"k": "v", "none": set()}, {"M": {"k": {"S": "v"}}}, 6),
    ],
)
def test_a_value_is_stored_exactly_and_sized_as_dynamodb_counts(value, attribute, size):
    assert encode_fields({"x": value}) == ({"x": attribute}, 1 + size)


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"x": 10**38 + 1}, "x: a number with 39 significant digits"),
        ({"x": Decimal("1e126")}, "outside DynamoDB's range"),
        ({"x": Decimal("1e-131")}, "outside DynamoDB's range"),
        ({"x": float("nan")}, "x: NaN is not a number"),
        ({"x": "\ud800"}, "surrogate"),
        ({"": 1}, "empty name"),
        ({"x": {"": 1}}, "empty name"),
        (nested(33), "more than 32 levels"),
        ({"x": {1, "a"}}, "cannot mix"),
        ({"_src": "z"}, "reserved"),
        ({"x": "x" * MAX_ITEM_BYTES}, "400 KB"),
        ({"id": " "}, "id: missing"),
        ({"id": None}, "id: missing"),
        ({"id": [1]}, "text or a number"),
        ({"id": "x" * 2048}, "too long for a key"),
    ],
)
def test_what_dynamodb_cannot_hold_is_named(fields, reason):
    with pytest.raises(Unstorable, match=reason):
        KEYED.make([{"id": "1", **fields}], 0)


def test_32_levels_are_stored():
    assert decode_fields(encode_fields(nested(32))[0]) == nested(32)


@pytest.mark.parametrize("value", [object(), SecretStr("x")])
def test_a_type_that_cannot_be_stored_is_the_handlers_fault_and_not_the_records(value):
    with pytest.raises(TypeError):
        encode_fields({"x": value})


def test_a_number_is_the_same_key_however_it_is_spelled():
    keys = {KEYED.make([{"id": value}], 0)[0].key for value in ("10", 10, 10.0, Decimal("1E+1"), Decimal("10.00"))}
    assert keys == {("feed/#10", "0")}


parts = st.tuples(
    st.integers(0, 2**33),
    st.integers(0, ordering.RANKS - 1),
    st.integers(0, 3000),
    st.integers(0, 10**8),
    st.integers(0, 99),
)


@pytest.mark.slow
@given(parts, parts, st.integers(0, 5))
def test_stamps_have_one_width_and_sort_as_their_parts_do(one, other, shared):
    other = one[:shared] + other[shared:]
    first, second = (ordering.Ordering(ordering.place(*found[:3]), found[4]).stamp(found[3]) for found in (one, other))
    assert len(first) == len(second) == ordering.WIDTH
    assert (first < second) == (one < other)
