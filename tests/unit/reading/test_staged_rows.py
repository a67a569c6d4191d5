import random
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal

import pytest

from bucketload.reading import decode_row, encode_row
from bucketload.reading.staged_rows import TypedCells

VALUES = [
    *(Decimal("30.40"), 2**64, -(2**63) - 1, 7, 0.1, 12.0, -0.0, float("nan"), float("-inf"), True, None, "", b"\xff"),
    *(date(2024, 1, 31), datetime(2024, 1, 31), datetime(2024, 1, 31, 1, 2, 3, 4, UTC), time(1, 2), timedelta(-1, 5)),
    *([1, [Decimal(2)]], {"decimal": "1", 2: {date(2024, 1, 31): None}}, {}, []),
    *(timedelta.max, timedelta.min, timedelta(microseconds=1), {"_src_date": "2024-01-31"}),
    *("null", [None], [float("nan")], 2**64 - 1, Decimal("1E+3"), Decimal("NaN"), datetime.min, datetime.max, date.min),
    datetime(2024, 1, 31, tzinfo=timezone(timedelta(minutes=-30))),
]


@pytest.mark.parametrize("value", VALUES, ids=repr)
def test_a_typed_cell_comes_back_with_its_type_and_value(value):
    assert repr(decode_row(encode_row((2, TypedCells([value]))))) == repr((2, [value]))


def test_a_date_in_a_plain_list_does_not_turn_into_text():
    assert decode_row(encode_row((2, [date(2024, 1, 31)]))) == (2, [date(2024, 1, 31)])


def test_cells_of_text_are_stored_as_they_are():
    assert encode_row((2, ["7", "30.40"])) == b'[2,["7","30.40"]]'


@pytest.mark.parametrize(
    ("stored", "value"),
    [
        ('{"int":"18446744073709551616"}', 2**64),
        ('{"float":"nan"}', float("nan")),
        ('{"decimal":"30.40"}', Decimal("30.40")),
        ('{"date":"2024-01-31"}', date(2024, 1, 31)),
        ('{"datetime":"2024-01-31T01:02:03.000004+00:00"}', datetime(2024, 1, 31, 1, 2, 3, 4, UTC)),
        ('{"time":"01:02:00"}', time(1, 2)),
        ('{"duration":[-1,5,6]}', timedelta(-1, 5, 6)),
        ('{"bytes":"/w=="}', b"\xff"),
        ('{"map":["date","x",2,[{"decimal":"1"}]]}', {"date": "x", 2: [Decimal(1)]}),
    ],
)
def test_a_cell_staged_in_format_1_still_opens(stored, value):
    assert repr(decode_row(f'[2,{{"cells":[{stored}]}}]'.encode())) == repr((2, [value]))


def test_a_cell_staged_with_a_tag_in_format_2_still_opens():
    assert decode_row(b'[2,{"cells":[7,{"_src_date":"2024-01-31"}]}]') == (2, [7, date(2024, 1, 31)])


def test_the_usual_types_are_stored_without_tags():
    cells = TypedCells(["a", 7, None, 0.5, Decimal("30.40"), date(2024, 1, 31), datetime(2024, 1, 31, 1), b"\xff"])
    assert encode_row((2, cells)) == (
        b'[2,["a",7,null,0.5,"30.40","2024-01-31","2024-01-31T01:00:00",{"_src_bytes":"/w=="}],"..-fndt*"]'
    )


@pytest.mark.slow
def test_cells_come_back_whatever_their_neighbours_are():
    chance = random.Random(1)
    for _ in range(500):
        cells = chance.choices(VALUES, k=chance.randrange(6))
        assert repr(decode_row(encode_row((2, TypedCells(cells))))) == repr((2, cells))
