"""prices.xls was written with xlwt. It has a hidden sheet, a table under a title, and a sheet of notes."""

import io
import random
import struct
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path

import pytest

from bucketload.reading import ReadOptions, Unreadable, open_source
from bucketload.reading.xls import book
from tests.support.binary_files import xls, xls_record

PRICES = (Path(__file__).parents[1] / "files/prices.xls").read_bytes()


def load(data, name="a.xls", **options):
    source = open_source(io.BytesIO(data), name, ReadOptions(**options))
    return dict(source.rows), " ".join(source.notes)


def test_a_sheet_is_chosen_and_read_as_in_xlsx():
    rows, notes = load(PRICES)
    seen = datetime(2024, 1, 31, 9, 30)
    assert rows[4] == ["a", "tools", "00501", 2.5, date(2024, 1, 31), seen, True]
    assert rows[5] == ["b", "tools", "00501", "#DIV/0!", date(2024, 2, 1), seen, True]
    assert "cell E6: 0 is formatted as a date" in rows[6].reason
    for note in ("left out 'Old' (hidden), 'Notes'", "first B4:B5", "first #DIV/0! on line 5"):
        assert note in notes
    assert load(PRICES, sheet="notes")[0] == {2: ["Zoë"]}


def test_a_whole_number_is_an_integer_in_its_shortest_form():
    assert str(load(xls([["a", "b"], [12.0, 1e23]]))[0][2]) == str([12, 10**23])


def test_a_formula_in_a_sheet_that_is_not_calculated_rejects_its_row():
    formula = xls_record(0x06, struct.pack("<HHH16x", 1, 1, 0))
    rows = [["id", "total"], ["a"]]
    assert load(xls(rows, more=formula))[0][2] == ["a", 0]
    assert "not calculated" in load(xls(rows, more=xls_record(0x5E, bytes(2)) + formula))[0][2].reason


def with_directory_loop():
    entry = PRICES.index("Workbook".encode("utf-16-le"))
    return PRICES[: entry + 68] + struct.pack("<ii", 1, 1) + PRICES[entry + 76 :]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"id\tname\n1\ta\n", 'format="csv"'),
        ("id\tname\n1\ta\n".encode("utf-16"), 'format="csv"'),
        (b"<table><tr><td>1</td></tr></table>", "HTML or XML.*Open it in Excel"),
        (b"<!DOCTYPE html>\n<html>", "HTML or XML.*Open it in Excel"),
        (b"PK\x03\x04" + bytes(26) + b"[Content_Types].xml", r"Name it \.xlsx"),
        (PRICES[:3000], "cut off"),
        (xls([["a"], [1]])[:-4], "the sheet 'Data': the file is cut off"),
        (xls([["a"]]).replace(b"\xe0\0\x14\0", b"\x2f\0\x14\0"), "password-protected"),
        (xls([["a"], [1]], first_row=65_534), "later rows may be missing"),
        (with_directory_loop(), "lists an entry twice"),
    ],
    ids=range(10),
)
def test_a_refusal_names_its_cause(data, cause):
    with pytest.raises(Unreadable, match=cause):
        load(data)


def test_a_workbook_under_the_name_xlsx_is_refused_with_its_right_name():
    with pytest.raises(Unreadable, match='format="xls"'):
        load(PRICES, "a.xlsx")


def test_the_cells_of_all_sheets_are_limited(monkeypatch):
    monkeypatch.setattr(book, "MAX_CELLS", 200)
    with pytest.raises(Unreadable, match="the workbook has over 200 cells"):
        load(PRICES)


@pytest.mark.slow
def test_random_damage_ends_in_rows_or_a_refusal():
    chance, loaded = random.Random(1), 0
    places = [place for place, byte in enumerate(PRICES) if byte not in (0, 32, 255)]
    for _ in range(300):
        changed = bytearray(PRICES)
        changed[chance.choice(places)] = chance.randrange(256)
        with suppress(Unreadable):
            loaded += bool(load(changed))
    assert 0 < loaded < 300
