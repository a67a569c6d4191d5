import io
import zipfile
from datetime import date, datetime, time, timedelta

import pytest
from openpyxl import Workbook
from openpyxl.utils.datetime import MAC_EPOCH
from pydantic import BaseModel

from bucketload.feeds import Feed, Reject
from bucketload.feeds.shaper import Shaper
from bucketload.feeds.survey.file_survey import Survey
from bucketload.reading import Broken, ReadOptions, Unreadable, decode_row, encode_row, open_source, to_record


def book(*rows, merge=()):
    workbook = Workbook()
    for row in rows:
        workbook.active.append(row)
    for cells in merge:
        workbook.active.merge_cells(cells)
    return workbook


def saved(workbook):
    file = io.BytesIO()
    workbook.save(file)
    return file.getvalue()


def load(workbook, **options):
    data = workbook if isinstance(workbook, bytes) else saved(workbook)
    source = open_source(io.BytesIO(data), "a.xlsx", ReadOptions(**options))
    rows = (decode_row(encode_row(row)) for row in source.rows)
    records = {line: row.reason if isinstance(row, Broken) else to_record(row, source.layout) for line, row in rows}
    return records, " ".join(source.notes)


def edited(workbook, old, new):
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(saved(workbook))) as given, zipfile.ZipFile(file, "w", 8) as made:
        for name in given.namelist():
            made.writestr(name, given.read(name).replace(old, new))
    return file.getvalue()


@pytest.mark.parametrize("mac", [False, True])
@pytest.mark.parametrize(
    "value",
    [12, 0.1, -3, True, "00501", date(2024, 1, 31), datetime(2024, 1, 31), time(1, 2, 3), timedelta(hours=30)],
    ids=repr,
)
def test_a_cell_keeps_its_type_under_either_date_system(value, mac):
    workbook = book(["id", "v"], ["a", value])
    if mac:
        workbook.epoch = MAC_EPOCH
    assert repr(load(workbook)[0][2]["v"]) == repr(value)


@pytest.mark.parametrize(("code", "value"), [("00000", "00501"), ("000\\-00", "005-01"), ("0.00", 501)])
def test_zeros_that_a_format_puts_in_front_are_kept(code, value):
    workbook = book(["zip"], [501])
    workbook.active["A2"].number_format = code
    assert load(workbook)[0] == {2: {"zip": value}}


def test_titles_margins_blank_rows_and_repeated_headers_are_not_records():
    header = [None, "id", "n"]
    records, notes = load(book([None, "Sales in 2024"], [], header, [None, "a", 1], [" "], header, [None, "b", 2]))
    assert records == {4: {"id": "a", "n": 1}, 7: {"id": "b", "n": 2}}
    assert "Took line 3 as the header" in notes


def test_unnamed_and_repeated_columns_keep_their_values():
    assert load(book([None, "a", "a"], [0, "x", "y"]))[0] == {2: {"column_1": 0, "a": "x", "a_2": "y"}}


def test_given_columns_start_where_the_data_does():
    assert load(book([], [None, "a", 1]), columns=("id", "n"))[0] == {2: {"id": "a", "n": 1}}


def test_a_header_alone_gives_a_note():
    assert load(book(["id", "n"])) == ({}, "The file has a header but no records.")


def test_the_first_visible_sheet_with_data_is_loaded_and_the_others_are_named():
    workbook = book()
    for name in ("Old", "New", "More"):
        workbook.create_sheet(name).append(["sheet"])
        workbook[name].append([name])
    workbook["Old"].sheet_state = "hidden"
    records, notes = load(workbook)
    assert records == {2: {"sheet": "New"}}
    assert "left out 'Old' (hidden), 'More'" in notes
    assert load(workbook, sheet="More")[0] == {2: {"sheet": "More"}}


def with_orders(*rows):
    workbook = book(*rows)
    workbook.create_sheet("Orders").append(["id", "n", "day"])
    workbook["Orders"].append(["a", 1, "today"])
    return workbook


@pytest.mark.parametrize("cover", [[["Export"], ["Made in August"]], [["Author", "Ann"], ["Rows", 1]]])
def test_a_cover_page_is_not_loaded_in_place_of_the_table_behind_it(cover):
    with pytest.raises(Unreadable, match=r"'Sheet' looks like a cover page, and 'Orders' has a wider table.*sheet="):
        load(with_orders(*cover))
    assert load(with_orders(*cover), expected=("id",))[0] == {2: {"id": "a", "n": 1, "day": "today"}}


@pytest.mark.parametrize(("count", "options"), [(2, {"sheet": "Sheet"}), (2, {"expected": ("code",)}), (100, {})])
def test_a_narrow_first_sheet_is_loaded_if_it_is_long_or_the_feed_points_to_it(count, options):
    records, _ = load(with_orders(["code"], *([n] for n in range(count))), **options)
    assert list(records.values()) == [{"code": n} for n in range(count)]


@pytest.mark.parametrize("options", [{}, {"expected": ("id", "n", "day")}])
def test_records_that_go_on_in_a_second_sheet_are_not_left_out(options):
    with pytest.raises(Unreadable, match=r"'Sheet' and 'Orders' have the same columns.*sheet="):
        load(with_orders(["id", "n", "day"], ["b", 2, "today"]), **options)


def test_a_formula_without_a_result_rejects_its_row():
    assert "cell B2: a formula with no saved result" in load(book(["id", "n"], ["a", "=1+1"]))[0][2]


def test_a_cell_merged_downwards_fills_its_rows():
    records, _ = load(book(["id", "n"], ["a", 1], [None, 2], merge=["A2:A3"]))
    assert records == {2: {"id": "a", "n": 1}, 3: {"id": "a", "n": 2}}


def test_a_stray_value_in_the_last_cell_costs_only_its_row():
    workbook = book(["id", "n"], ["a", 1])
    workbook.active["XFD1048576"] = "x"
    assert load(workbook)[0] == {
        2: {"id": "a", "n": 1},
        1048576: "the row has 16384 cells, but the table has 2 columns",
    }


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (b"", {}, "is empty"),
        (b"a,b\n1,2\n", {}, "not an Excel workbook"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), {}, "password-protected or an old .xls"),
        (saved(book(["a"]))[:-50], {}, "cut off"),
        (book(), {}, "no visible sheet has data"),
        (book(["a"]), {"sheet": "Nope"}, "The sheets are 'Sheet'"),
        (book(["a"]), {"trailer": r"END,(\d+)"}, "trailer"),
        (book(["id", "Q1", None], [None, "net", "tax"], ["a", 1, 2], merge=["A1:A2", "B1:C1"]), {}, "two rows"),
        (edited(book(["a"]), b"</row>", b" " * 9_000_000 + b"</row>"), {}, "over 8 MiB"),
        (edited(book(["a"]), b"<fonts", b" " * 6_000_000 + b"<fonts"), {}, "unpacks to over 5 MB"),
    ],
    ids=range(10),
)
def test_a_refusal_names_its_cause(data, options, cause):
    with pytest.raises(Unreadable, match=cause):
        load(data, **options)


class Order(BaseModel):
    id: str
    day: date
    total: float


def test_typed_and_text_cells_in_one_column_both_reach_the_model():
    rows = [[7, date(2024, 1, 5), 1.5], ["b", "01/02/2024", "12,5"], ["c", "31/01/2024", "#DIV/0!"], ["d", 45000, 1]]
    feed = Feed(prefix="orders/", model=Order)
    source = open_source(io.BytesIO(saved(book(["id", "day", "total"], *rows))), "a.xlsx", feed.read_options())
    survey = Survey(feed, source.layout)
    records = [to_record(cells, source.layout) for _, cells in survey.watch(source.rows)]
    parse = Shaper(feed, source.layout, survey.conventions()).parse
    assert parse(records[0]) == Order(id="7", day=date(2024, 1, 5), total=1.5)
    assert parse(records[1]) == Order(id="b", day=date(2024, 2, 1), total=12.5)
    with pytest.raises(Reject, match="total: not a number: '#DIV/0!'"):
        parse(records[2])
    with pytest.raises(Reject, match="day: not a date: 45000"):
        parse(records[3])
