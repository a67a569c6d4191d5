import gzip
import io
import json
from datetime import date
from decimal import Decimal

import pytest
from pydantic import BaseModel

from bucketload import Feed
from bucketload.feeds.shaper import Shaper
from bucketload.feeds.survey.file_survey import Survey
from bucketload.reading import (
    BadRecord,
    ReadOptions,
    Unreadable,
    as_found,
    decode_row,
    encode_row,
    open_source,
    to_record,
)
from bucketload.reading.json.dynamodb_values import to_plain


def export(*lines):
    data = gzip.compress("".join(json.dumps(line) + "\n" for line in lines).encode())
    return open_source(io.BytesIO(data), "a.json.gz", ReadOptions(format="dynamodb-json"))


@pytest.mark.parametrize(
    ("attribute", "value"),
    [
        ({"S": ""}, ""),
        ({"N": "7"}, Decimal(7)),
        ({"N": "1234567890123456789012345678901234.5670"}, Decimal("1234567890123456789012345678901234.5670")),
        ({"B": "AP8="}, b"\0\xff"),
        ({"BOOL": False}, False),
        ({"NULL": True}, None),
        ({"SS": ["a", "b"]}, {"a", "b"}),
        ({"NS": ["1"]}, {Decimal(1)}),
        ({"BS": ["AP8="]}, {b"\0\xff"}),
        ({"L": [{"M": {}}, {"L": []}, {"N": "1e3"}]}, [{}, [], Decimal("1e3")]),
        ({"M": {"S": {"B": ""}}}, {"S": b""}),
    ],
)
def test_every_type_comes_back_from_staging_as_its_python_value(attribute, value):
    source = export({"Item": {"a": attribute}})
    [(_, payload)] = map(decode_row, map(encode_row, source.rows))
    found = to_record(payload, source.layout)["a"]
    assert (found, type(found)) == (value, type(value))
    assert source.notes == []


MALFORMED = [
    *("x", {}, {"S": "x", "N": "1"}, {"X": "1"}, {"S": 1}, {"S": "\ud800"}, {"N": 1}, {"N": "NaN"}, {"N": "1_0"}),
    *({"B": "!"}, {"B": "é"}, {"BOOL": "true"}, {"NULL": False}, {"SS": []}, {"SS": "a"}, {"NS": ["1", "1.0"]}),
    *({"L": [1]}, {"M": []}, {"M": {"": {"S": "SS"}}}),
]


@pytest.mark.parametrize("line", [{"a": "x"}, {}, {"Item": 1}, *({"Item": {"a": each}} for each in MALFORMED)])
def test_a_malformed_line_is_rejected_alone_and_shown_as_it_was(line):
    source = export(line, {"Item": {"a": {"S": "x"}}})
    (_, bad), (_, good) = source.rows
    with pytest.raises(BadRecord):
        to_record(bad, source.layout)
    assert as_found(bad, source.layout) == json.dumps(line)
    assert to_record(good, source.layout) == {"a": "x"}


def test_a_typed_feed_settles_dates_and_decimals_from_text_values_only():
    class Sale(BaseModel):
        day: date
        total: Decimal

    feed = Feed(prefix="", model=Sale, format="dynamodb-json")
    sales = [("01/02/2024", {"S": "1.234"}), ("31/01/2024", {"S": "12,5"}), ("01/02/2024", {"N": "1.25"})]
    source = export(*({"Item": {"day": {"S": day}, "total": total}} for day, total in sales))
    survey = Survey(feed, source.layout)
    rows = list(survey.watch(source.rows))
    shaper = Shaper(feed, source.layout, survey.conventions())
    assert [shaper.parse(to_record(payload, source.layout)) for _, payload in rows] == [
        Sale(day=date(2024, 2, 1), total=Decimal(1234)),
        Sale(day=date(2024, 1, 31), total=Decimal("12.5")),
        Sale(day=date(2024, 2, 1), total=Decimal("1.25")),
    ]


ITEM = {"id": {"S": "a"}, "n": {"N": "1"}}
FORMS = [
    json.dumps({"Item": ITEM}),
    json.dumps(ITEM),
    json.dumps([ITEM]),
    json.dumps({"Items": [ITEM], "Count": 1, "ScannedCount": 1, "ConsumedCapacity": None}, indent=4),
    json.dumps({"Count": 1, "Items": [ITEM]}),
]


def load(text, **options):
    source = open_source(io.BytesIO(text.encode()), "a.json", ReadOptions(**options))
    return [to_record(payload, source.layout) for _, payload in source.rows]


@pytest.mark.parametrize("text", FORMS)
def test_each_form_is_refused_naming_the_format_and_loads_with_it(text):
    with pytest.raises(Unreadable, match='format="dynamodb-json"'):
        load(text)
    assert load(text, format="dynamodb-json") == [{"id": "a", "n": 1}]


def test_typed_values_stay_maps_where_the_feed_says_that_they_are_plain_json():
    assert load(json.dumps(ITEM), format="json") == [ITEM]


@pytest.mark.parametrize(
    "text", ["7", "-1.50", "100", "0", "-0", "007", "+1", "1.", ".5", "0.00000001", "1e3", "9" * 50]
)
def test_a_number_is_staged_as_decimal_spells_it(text):
    assert to_plain(json.dumps({"n": {"N": text}})) == f'{{"n":{Decimal(text)}}}'


def test_a_bare_item_may_have_a_key_named_item():
    assert load('{"Item": {"S": "a"}}', format="dynamodb-json") == [{"Item": "a"}]


@pytest.mark.parametrize("time", [{"N": "17"}, "17"])
def test_a_line_of_an_incremental_export_gives_its_keys_its_new_image_and_its_time(time):
    delete = {"Metadata": {"WriteTimestampMicros": time}, "Keys": {"id": {"S": "a"}}, "OldImage": ITEM}
    record = {"keys": {"id": "a"}, "new_image": None, "write_time_micros": 17}
    assert load(json.dumps(delete), format="dynamodb-json") == [record]
    put = json.dumps(delete | {"NewImage": ITEM})
    assert load(put, format="dynamodb-json") == [record | {"new_image": {"id": "a", "n": 1}}]


@pytest.mark.parametrize("image", [{}, None, "a"])
def test_a_damaged_new_image_is_not_taken_for_a_delete(image):
    change = {"Metadata": {"WriteTimestampMicros": "1"}, "Keys": ITEM, "NewImage": image}
    with pytest.raises(BadRecord, match="holds no attributes"):
        load(json.dumps(change), format="dynamodb-json")
