import io
import json
import re
from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel

from bucketload import Feed, Reject
from bucketload.feeds.shaper import Shaper
from bucketload.feeds.survey.file_survey import Survey
from bucketload.feeds.values import dates, numbers
from bucketload.feeds.values.conventions import Conventions
from bucketload.jobs.check.dry_run import StackStandIn, dry_run
from bucketload.reading import Layout, Unreadable, open_source, to_record


class Stop(BaseModel):
    due: date


class Row(BaseModel):
    id: str
    a: Decimal | None = None
    b: Decimal | None = None
    on: date | None = None
    stops: list[Stop] = []


def load(text, name="x.csv"):
    """Each record's model or the reason for its reject, and the notes."""
    feed = Feed(prefix="a/", model=Row)
    source = open_source(io.BytesIO(text.encode()), name, feed.read_options())
    survey = Survey(feed, source.layout)
    rows = list(survey.watch(source.rows))
    shaper = Shaper(feed, source.layout, Conventions.model_validate_json(survey.conventions().model_dump_json()))
    results = []
    for _, payload in rows:
        try:
            results.append(shaper.parse(to_record(payload, source.layout)))
        except Reject as reject:
            results.append(reject.reason)
    return results, survey.notes()


@pytest.mark.parametrize(("proof", "first"), [("31/01/2024", date(2024, 2, 1)), ("1/31/24", date(2024, 1, 2))])
def test_the_last_line_of_a_file_can_settle_its_first_date(proof, first):
    rows, notes = load("id,on\n" + "1,01/02/2024\n" * 300 + f"2,{proof}\n")
    assert (len(rows), rows[0].on) == (301, first)
    assert f"(line 302: {proof!r})" in notes[0]


def test_a_column_with_both_orders_loads_only_the_dates_that_are_certain():
    rows, notes = load("id,on\n1,31/01/2024\n2,01/02/2024\n3,05/05/2024\n4,01/30/2024\n")
    assert "date_order=" in rows.pop(1)
    assert [row.on for row in rows] == [date(2024, 1, 31), date(2024, 5, 5), date(2024, 1, 30)]
    assert "has both" in notes[0]


def test_a_column_with_both_marks_loads_only_the_numbers_that_are_certain():
    rows, _ = load('id,a\n1,1.5\n2,1.234\n3,"1,234"\n4,"2,5"\n')
    assert (rows[0].a, rows[3].a) == (Decimal("1.5"), Decimal("2.5"))
    assert all("ambiguous number" in reason for reason in rows[1:3])


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("id;a\n1;1.234\n2;12,5\n", "1234"),
        ("id;a\n1;1.234\n2;12.5\n", "1.234"),
        ('id,a\n1,"1,234"\n2,12.5\n', "1234"),
        ("id;a;b\n1;1,234;12,5\n", "1.234"),
        ("id;a;b\n1;1.234;12,5\n2;0.5;1\n", "1.234"),
    ],
)
def test_a_column_goes_by_its_own_numbers_or_else_by_those_of_the_file(text, number):
    assert load(text)[0][0].a == Decimal(number)


def test_a_stray_comma_in_a_comma_separated_file_does_not_multiply_another_column():
    assert "a: ambiguous number" in load('id,a,b\n1,1.234,"12,5"\n')[0][0]


def test_json_is_settled_too_also_inside_nested_models():
    records = [
        {"id": 1, "a": "1.234", "b": 1.234, "stops": [{"due": "01/02/2024"}]},
        {"id": 2, "A": "€ 12,5", "Stops": [{"DUE": "31/01/2024"}]},
    ]
    first = load("\n".join(map(json.dumps, records)).replace("/", "\\/"), "x.jsonl")[0][0]
    assert (first.a, first.b, first.stops[0].due) == (1234, Decimal("1.234"), date(2024, 2, 1))


def test_json_in_a_cell_is_settled_too():
    rows, _ = load('id,stops\n1,"[{""due"": ""01/02/2024""}, {""due"": ""01/31/2024""}]"\n')
    assert rows[0].stops[0].due == date(2024, 1, 2)


def test_columns_that_the_model_ignores_are_noted():
    notes = load("id,a,b,on,stops,colour\n1,,,,,red\n")[1]
    assert notes == ["Columns that the model has no field for are not stored: 'colour'."]


@pytest.mark.parametrize(
    ("feed", "columns", "words"),
    [
        ({"model": Row}, ("x", "a"), "no column for 'id'.*found are 'x', 'a'"),
        ({"model": Row}, ("x", "y"), "no column for 'id'.*none of the feed's names"),
        ({"key": "id"}, ("x",), "no column for 'id'"),
        ({"model": Row, "key": "a"}, ("id",), "no column for 'a'"),
        ({"model": Row}, ("ID", "Id"), "'ID' and 'Id' both match 'id'"),
    ],
)
def test_a_header_that_cannot_work_is_refused(feed, columns, words):
    with pytest.raises(Unreadable, match=words):
        Survey(Feed(prefix="a/", **feed), Layout("csv", columns, ","))


@pytest.mark.parametrize("feed", [{"key": "computed", "handler": dict}, {"model": Stop, "date_order": "dmy"}])
def test_rows_are_not_watched_when_there_is_nothing_to_settle(feed):
    rows = iter([])
    assert Survey(Feed(prefix="a/", **feed), Layout("csv", ("id", "a", "due"), ",")).watch(rows) is rows


@pytest.mark.slow
@settings(derandomize=True, database=None, max_examples=300)
@given(st.lists(st.sampled_from(["0", "1", "23", "456", ".", ",", " ", "e1"]), max_size=7).map("".join))
def test_the_quick_search_misses_no_proof_of_a_decimal_mark(text):
    mark = numbers.proven_mark(text)
    assert mark is None or re.search(numbers.HINTS[mark], text)


def test_of_many_notes_those_on_dates_and_decimals_come_first_and_the_rest_are_counted(tmp_path):
    (tmp_path / "a.csv").write_text("id;a;b;on;stops" + ";x" * 31 + "\n1;1,5;;31/01/2024;" + ";y" * 31 + "\n")
    notes = dry_run(
        tmp_path / "a.csv", "a.csv", Feed(prefix="", model=Row), StackStandIn(), run_handler=False
    ).report.notes
    assert ("day first" in notes[0], "decimal comma" in notes[1]) == (True, True)
    assert (len(notes), notes[-1]) == (20, "14 more notes are left out.")


@pytest.mark.parametrize("proof", ["12,5", "1.234.567", "0,123", "1234,567"])
def test_one_number_is_noticed_after_many_that_prove_nothing(proof):
    doubtful = "".join(f"1;{number // 100 + 1},{number:03}\n" for number in range(900))
    _, notes = load(f"id;a\n{doubtful}2;{proof}\n")
    assert f"a decimal comma (line 902: {proof!r})" in notes[0]


def test_a_doubtful_day_is_read_once_whatever_its_times(monkeypatch):
    read, prove = [], dates.proven_order
    monkeypatch.setattr(dates, "proven_order", lambda text: read.append(text) or prove(text))
    times = "".join(f"1,03/04/2024 {minute // 60}:{minute % 60:02}\n" for minute in range(300))
    _, notes = load(f"id,on\n{times}2,13/04/2024 0:00\n")
    assert read == ["03/04/2024 0:00", "13/04/2024 0:00"]
    assert "is read with day first" in notes[0]


def test_a_date_with_an_order_is_noticed_among_iso_dates():
    _, notes = load("id,on\n" + "1,2024-01-31\n" * 300 + "2,31.01.2024\n")
    assert "day first (line 302" in notes[0]
