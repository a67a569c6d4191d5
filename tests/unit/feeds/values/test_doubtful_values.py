"""Values that a file does not settle, and texts that exports put in the place of a value."""

import io
import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from pydantic import BaseModel, create_model

from bucketload import Feed
from bucketload.feeds.survey.file_survey import Survey
from bucketload.feeds.values.conventions import Conventions
from bucketload.reading import encode_row, open_source
from bucketload.records.destination import Destination
from bucketload.records.preparer import Preparer
from bucketload.table.items.attributes import decode_fields
from bucketload.table.items.table_shape import KeyAttribute, TableShape

DOUBTFUL_DATES = [f"{day}/{month}/{year}" for year in (2023, 2024) for day in range(1, 13) for month in range(1, 13)]
FORMATS = pytest.mark.parametrize("form", ["csv", "jsonl"])


def load(text, form="csv", year=2026, shape=None, **settings):
    """Each record's item or its reject, and the notes."""
    feed = Feed(prefix="a/", **settings)
    source = open_source(io.BytesIO(text.encode()), f"x.{form}", feed.read_options())
    survey = Survey(feed, source.layout)
    rows = list(survey.watch(source.rows))
    uploaded_at, conventions = datetime(year, 6, 1, tzinfo=UTC), survey.conventions().model_dump_json()
    stamp_name = "_src_a/" if feed.merges else "_src"
    destination = Destination("job", "a/x", uploaded_at, conventions, "job", None, stamp_name, shape)
    preparer = Preparer(destination, feed, source.layout)
    results = [preparer.prepare(0, encode_row(row)) for row in rows]
    return [decode_fields(one[0].attributes) if isinstance(one, list) else one for one in results], survey.notes()


def column(kind, values, form="csv", **settings):
    """Each stored value or the reason for its reject, and the notes as one text."""
    text = "".join(json.dumps({"id": "a", "v": value}) + "\n" for value in values)
    if form == "csv":
        text = "id,v\n" + "".join('a,"{}"\n'.format(value.replace('"', '""')) for value in values)
    model = kind and create_model("Row", id=(str, ...), v=(kind | None, None))
    results, notes = load(text, form, model=model, **settings)
    return [one.get("v") if isinstance(one, dict) else one.reason for one in results], " ".join(notes)


@FORMATS
def test_one_decimal_comma_does_not_divide_the_other_numbers_by_a_thousand(form):
    values, notes = column(Decimal, ["1,234", "5,000", "12,50", "7,250"], form)
    assert values.pop(2) == Decimal("12.5")
    assert all("ambiguous number" in str(value) for value in values)
    assert "too few" in notes


def test_one_number_does_not_settle_hundreds_in_another_column():
    model = create_model("Row", a=(Decimal, ...), b=(Decimal, ...))
    text = "a;b\n" + "".join(f"1,{n};1\n" for n in range(100, 400)) + "1;2,5\n"
    assert "ambiguous number" in load(text, model=model)[0][0].reason


@FORMATS
def test_one_date_does_not_settle_hundreds(form):
    values, notes = column(date, [*DOUBTFUL_DATES, "13/04/2024"], form)
    assert "ambiguous date" in values[1]
    assert "too few" in notes


@pytest.mark.parametrize(("doubts", "proofs", "settled"), [(20, 1, True), (21, 1, False), (264, 20, True)])
def test_each_proof_answers_for_twenty_different_dates(doubts, proofs, settled):
    doubtful = [text for text in DOUBTFUL_DATES if len(set(text.split("/"))) == 3][:doubts]
    values, notes = column(date, doubtful * 2 + ["31/01/2024"] * proofs)
    assert (values[0] == "2023-02-01", 'Set date_order="dmy"' in notes) == (settled, settled)


@pytest.mark.parametrize(("kind", "key"), [(int, None), (int, "v"), (Decimal, "v"), (str, "v"), (None, "v")])
def test_a_number_that_a_spreadsheet_has_cut_is_no_integer_and_no_key(kind, key):
    values, _ = column(kind, ["1.23457E+11", "1,23457E+11", "4E+12", "1.23E+08"], key=key)
    model = kind and create_model("Row", v=(kind, ...))
    values += [one.reason for one in load('{"v": 1.23457E+11}\n', "jsonl", model=model, key=key)[0]]
    assert ["spreadsheet has cut" in str(value) for value in values] == [True] * 5


def test_a_cut_number_is_no_key_of_an_existing_table():
    shape = TableShape(name="things", keys=(KeyAttribute(name="v", type="N", max_bytes=2048),))
    values, _ = column(None, ["1.23457E+11", '="0012"'], shape=shape, key="v", table="things", mode="replace")
    assert ("spreadsheet has cut" in values[0], values[1]) == (True, 12)


def test_an_exponent_stays_where_no_digit_can_be_missed():
    assert column(int, ["1E+3", "1.23456789012E+11"])[0] == [1000, 123456789012]
    assert column(Decimal, ["6.022E+23"])[0] == [Decimal("6.022E+23")]
    assert column(str, ["1.23457E+11"])[0] == ["1.23457E+11"]
    assert column(None, ["1e234567", "5E12"], key="v")[0] == ["1e234567", "5E12"]


@FORMATS
@pytest.mark.parametrize("settings", [{}, {"decimal": "."}])
@pytest.mark.parametrize("other", ["€12", "12 ¥", "CA$12"])
def test_mixed_currencies_are_rejected_however_far_apart(form, settings, other):
    assert column(Decimal, [other, other, "12"], form, **settings) == ([12] * 3, "")
    values, notes = column(Decimal, ["$12"] * 300 + [other], form, **settings)
    assert all("mixes currencies" in str(value) for value in (values[0], values[-1], notes))


def test_mixed_currencies_are_found_in_nested_json():
    assert "mixes currencies" in column(list[int], [["£1"], ["€2"]], "jsonl")[0][0]


def test_conventions_without_currencies_still_open():
    assert Conventions.model_validate_json('{"decimals":{},"date_orders":{}}').mixed_currencies == ()


@pytest.mark.parametrize("year", [1928, 1945, 1965, 1970, 1999, 2005])
def test_a_two_digit_year_that_is_not_near_the_upload_is_ambiguous(year):
    (reason,), _ = column(date, [f"31.01.{year % 100:02}"])
    assert f"{year} or {year + 100}" in reason
    assert "years_ahead=" in reason


@pytest.mark.parametrize(
    ("settings", "years"),
    [
        ({}, [2006, 2027]),
        ({"year": 2070}, [2050, 2071]),
        ({"years_ahead": 0}, [1927, 1945, 2026]),
        ({"years_ahead": 80}, [2007, 2099, 2106]),
    ],
)
def test_the_upload_and_years_ahead_give_a_two_digit_year_its_century(settings, years):
    values, _ = column(date, [*(f"31.01.{year % 100:02}" for year in years), "31.01.1865"], **settings)
    assert values == [f"{year}-01-31" for year in (*years, 1865)]


def test_a_wrapper_is_taken_off_under_a_model_and_from_a_key():
    assert column(str, ['="0012"', '=""', '="a"&"b"'])[0] == ["0012", None, '="a"&"b"']
    assert column(int, ['="0012"'])[0] == [12]
    assert column(None, ['="0012"'], key="v")[0] == ["0012"]
    assert column(None, ['="0012"'])[0] == ['="0012"']


@pytest.mark.parametrize(("kind", "stored"), [(str, None), (int, None), (None, "\\N")])
def test_a_database_null_is_blank_under_a_model(kind, stored):
    assert column(kind, ["\\N"], "jsonl")[0] == [stored]


@FORMATS
@pytest.mark.parametrize("kind", [str, int, None])
@pytest.mark.parametrize("text", ["NULL", "NA", "#N/A"])
def test_nulls_makes_a_text_blank_and_a_model_names_the_setting(form, kind, text):
    assert column(kind, [text], form, nulls=[text]) == ([None], "")
    (value,), notes = column(kind, [text], form)
    assert (value == text) == (kind is not int)
    assert (f'nulls=["{text}"]' in (value if kind is int else notes)) == (kind is not None)


def test_a_null_proves_no_date_order():
    assert "ambiguous date" in column(date, ["01/02/2024", "31/12/9999"], nulls=["31/12/9999"])[0][0]


def test_a_null_in_json_counts_as_present_and_blank_for_a_merge():
    shape = TableShape(name="things", keys=(KeyAttribute(name="id", type="S", max_bytes=2048),))
    merge = {"key": "id", "table": "things", "mode": "merge", "fields": ["v"], "nulls": ["NA", "-999"]}
    assert column(None, ["NA", -999, "x"], "jsonl", shape=shape, **merge)[0] == [None, None, "x"]


class Part(BaseModel):
    id: str
    size: int


def test_a_reject_shows_the_record_as_it_was():
    (reject,), _ = load('{"id": "=\\"01\\"", "size": "NA"}\n', "jsonl", model=Part, nulls=["NA"])
    assert reject.record == {"id": '="01"', "size": "NA"}


def test_json_names_that_the_model_lacks_are_noted_without_their_values():
    text = '{"id": "a", "Size": 1}\n' * 500 + '{"id": "a", "size": 1, "pin": "NULL"}\n'
    assert load(text, "jsonl", model=Part)[1] == ["Columns that the model has no field for are not stored: 'pin'."]
