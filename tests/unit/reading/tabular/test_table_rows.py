"""Which rows of a CSV file or a sheet are the header, records, or neither."""

import csv
import io
import random
import re

import pytest
from openpyxl import Workbook

from bucketload.reading import Broken, ReadOptions, Unreadable, open_source, to_record

SKIPPED = "skipped"
POSTGRES = {"delimiter": "\t", "quote": None, "escape": "\\"}


def load(data, name="a.csv", **options):
    """Each line's record, or SKIPPED, or the reason for its reject, and the notes."""
    source = open_source(io.BytesIO(data.encode() if isinstance(data, str) else data), name, ReadOptions(**options))
    found = {
        line: (SKIPPED if row.skipped else row.reason) if isinstance(row, Broken) else to_record(row, source.layout)
        for line, row in source.rows
    }
    return found, " ".join(source.notes)


def workbook(*sheets):
    book, file = Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize("expected", [(), ("id", "total", "note")])
@pytest.mark.parametrize("gap", ["", "\n"])
@pytest.mark.parametrize(("first", "second"), [(60, 5), (5, 60), (1, 5), (200, 5)])
def test_two_exports_with_different_columns_are_refused(first, second, gap, expected):
    text = "id,total\n" + "a,1\n" * first + gap + "id,total,note\n" + "b,2,x\n" * second
    with pytest.raises(Unreadable, match="a file of its own"):
        load(text, expected=expected)


@pytest.mark.parametrize("seam", ["id,amount,day", "\nsku,price,sold"])
def test_a_header_with_other_names_further_down_is_refused(seam):
    with pytest.raises(Unreadable, match="named again differently"):
        load(f"id,total,placed\na,1,2024-01-01\nb,2,2024-01-02\n{seam}\nc,3,2024-01-03\n")


@pytest.mark.parametrize(
    "text", ["ann@example.com,Ann Lee\nbo@example.com,Bo Ray", "1,tea,2.50\n2,jam,3.10", "tea,2019\njam,2020", "1,tea"]
)
def test_a_first_row_that_looks_like_a_record_is_refused_without_quoting_it(text):
    with pytest.raises(Unreadable, match=r"^line 1: .*columns=.*header_line=1") as refusal:
        load(text)
    assert not re.search("tea|ann@", str(refusal.value))
    assert len(load(text, header_line=1)[0]) == text.count("\n")


@pytest.mark.parametrize("names", ["2019,2020", "2024-01,2024-02", "0-17,18-64", "25%,50%"])
def test_years_and_dates_can_name_columns_of_numbers(names):
    assert list(load(f"country,{names}\nIT,1,2\nFR,3,5\n")[0]) == [2, 3]


@pytest.mark.parametrize("text", ["2001,tea\n3002,jam\n", "tea,5%\njam,7.5%\n"])
def test_a_first_record_with_a_key_like_a_year_or_with_a_percentage_is_no_header(text):
    with pytest.raises(Unreadable, match="columns="):
        load(text)


def test_a_second_table_of_two_columns_is_refused():
    with pytest.raises(Unreadable, match=r"^line 5: .*named again differently"):
        load("id,total\na,1\nb,2\n\nsku,price\nc,3\nd,4\n")


def test_one_equal_number_above_does_not_skip_a_company_named_total():
    text = "name,city,n\na,x,1\nd,x,8\nSubtotal,,9\nb,x,5\nTotal Wine,,5\nc,x,2\n"
    assert "skip_rows" in load(text)[0][6]


def test_header_line_passes_over_anything_above_it():
    found, notes = load('"open\n' + "1,2,3\n" * 200 + "id;n\na;1\n", header_line=202)
    assert found == {203: {"id": "a", "n": "1"}}
    assert "lines 1 to 201" in notes


@pytest.mark.parametrize("line", [2, 9])
def test_a_header_line_without_text_is_refused(line):
    for data, name in (("T\n\nid,n\n", "a.csv"), (workbook([["T"], [], ["id", "n"]]), "a.xlsx")):
        with pytest.raises(Unreadable, match=f"header_line={line}, but"):
            load(data, name, header_line=line)


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("name,day,amount\ntea,Mon,$10.00\njam,Tue,$5.00\nTransactions Total,,$15.00\n", 4),
        ("id,n\n1,5\nTotal,5\n\n", 3),
        ("id,n\n1,120.5\n2,33\n3,7\nSumme,160.5\n", 5),
        ("name,weight\n,(kg)\ntea,1\njam,2\n", 2),
        ("name,weight\n----,------\ntea,1\njam,2\n", 2),
        ("name,weight\ntea,1\njam,2\n\n(2 rows affected)\n", 5),
        ("name,weight\ntea,1\njam,2\n\n* Weighed in the shop,\n", 5),
        ("id\n1\n2\n\n(2 rows affected)\n", 5),
    ],
)
def test_a_row_that_is_plainly_not_data_is_skipped_and_its_line_is_noted(text, line):
    found, notes = load(text)
    assert {number: row for number, row in found.items() if not isinstance(row, dict)} == {line: SKIPPED}
    assert f"line {line}:" in notes


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("name,n\ntea,10\njam,5\nTotal,15\n", 4),
        ("name,weight,price\ntext,kg,EUR\ntea,1,2\njam,2,4\n", 2),
        ("name,n\ntea,1\njam,2\n(2 rows)\n", 4),
        ("name,n\n" + "tea,2\n" * 3000 + "Total,6000\n", 3002),
    ],
    ids=range(4),
)
def test_a_row_in_doubt_is_rejected_with_advice_that_would_not_store_it(text, line):
    [(number, reason)] = [each for each in load(text)[0].items() if not isinstance(each[1], dict)]
    assert number == line
    assert "skip_rows" in reason
    assert "short_rows" not in reason


@pytest.mark.parametrize(
    "text",
    [
        "company,city,staff\nShell,London,90\nBP,London,70\nTotal,Paris,100\n",
        "company,city,staff\nShell,London,90\nBP,London,70\nTotal,,100\n",
        "name,n\na,1\nb,2\nc,3\n",
        "id,name,n\n1,a,1\n2,b,2\n3,,3\n",
        "name,a,b\nAnn,NA,NA\nBo,1,2\nCy,3,4\n",
        "name,city\nAnn,Rome\nBo,\n",
        "a,b\n-,-\n",
        "id,n\n1,1\n2,5\nA3,\n",
        "name,n\nShell,1\nTotal,1\n",
        "id,name,n\n1,a,1\n2,b,2\nX3,c,3\n",
        "name,a,b\nAnn,1,2\nBo,3,4\nMary Jane Watson,,\n",
    ],
)
def test_a_record_that_resembles_an_added_row_is_loaded(text):
    assert [type(row) for row in load(text)[0].values()] == [dict] * (text.count("\n") - 1)


@pytest.mark.parametrize("label", ["Subtotal,", "East Total,", "Total,", ",Subtotal"])
def test_subtotals_are_skipped_wherever_they_are(label):
    found, _ = load("id,name,n\n" + f"a,x,10\nb,y,5\n{label},15\n" * 10 + "Grand total,,150\n")
    assert [line for line, row in found.items() if row == SKIPPED] == [*range(4, 32, 3), 32]
    assert sum(isinstance(row, dict) for row in found.values()) == 20


def test_a_subtotal_too_far_down_to_add_up_is_rejected():
    assert "totals" in load("id,name,n\n" + "a,x,1\n" * 3000 + "Subtotal,,7\n" + "a,x,1\n" * 30)[0][3002]


@pytest.mark.parametrize(("one", "other", "total"), [("10.33", "5.33", "15.67"), ("10", "-10", "0")])
def test_a_total_that_is_rounded_or_zero_is_skipped(one, other, total):
    assert load(f"id,name,n\na,x,{one}\nb,y,{other}\nTotal,,{total}\n")[0][4] == SKIPPED


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("name,weight\nunit,kg\na,1\nb,2\n", 2),
        ("x,y\nm,m\n1,2\n3,4\n", 2),
        ("name,age\nAnn,(unknown)\nBo,3\nCy,4\n", 2),
        ("ref,name,n\nr1,a,100\nr2,b,125\nr3,c,150\n,d,375\n", 5),
        ("name,n\ntea,10\njam,5\nTotal,15\nham,1\n", 4),
    ],
)
def test_a_row_in_doubt_names_the_setting_that_loads_it(text, line):
    assert 'skip_rows=""' in load(text)[0][line]
    assert {type(row) for row in load(text, skip_rows="")[0].values()} == {dict}


def test_rows_that_the_feed_skips_do_not_count_for_the_trailer():
    found, notes = load("id,n\na,1\nPage 2\nb,2\nEND,2\n", skip_rows=r"Page \d+", trailer=r"END,(\d+)")
    assert found == {2: {"id": "a", "n": "1"}, 3: SKIPPED, 4: {"id": "b", "n": "2"}}
    assert "line 3" in notes


def test_a_header_repeated_in_another_case_is_not_a_record():
    assert list(load("code,name\na,x\nCode,Name\nb,y\n")[0]) == [2, 4]


def test_a_workbook_takes_header_line_and_skip_rows():
    data = workbook([[1, 2], ["id", "n"], ["a", 1], ["Subtotal", 1], ["b", 2]])
    found, _ = load(data, "a.xlsx", header_line=2, skip_rows="Subtotal,.*")
    assert found == {3: {"id": "a", "n": 1}, 4: SKIPPED, 5: {"id": "b", "n": 2}}


def test_the_sheet_with_the_feeds_columns_is_loaded():
    data = workbook([["About this export"], ["Ask Ann"]], [["id", "n"], ["a", 1]])
    assert load(data, "a.xlsx", expected=("id", "n"))[0] == {2: {"id": "a", "n": 1}}


def test_two_stray_quotes_do_not_join_rows():
    text = 'id\ttitle\tyear\nt1\t"Open quote\t1990\nt2\tSingle 12"\t1992\n'
    with pytest.raises(Unreadable, match=r"^line 2: .*quote=None"):
        load(text, "a.tsv")
    assert [row["title"] for row in load(text, "a.tsv", quote=None)[0].values()] == ['"Open quote', 'Single 12"']


@pytest.mark.parametrize(
    ("row", "cells"),
    [
        (r'1,"say \"hi\" now"', ["1", 'say "hi" now']),
        (r'1,"a\",b"', ["1", 'a",b']),
        (r"1,a\,b", ["1", "a,b"]),
        (r"1,a\,", ["1", "a,"]),
        ("1,a\\\nb", ["1", "a\nb"]),
        ("a\\\nb,c", ["a\nb", "c"]),
    ],
)
def test_backslash_escapes_load_with_the_setting_and_are_never_cut_without_it(row, cells):
    text = f"k,v\n0,x\n{row}\n2,y\n"
    assert list(load(text, escape="\\")[0][3].values()) == cells
    try:
        message = load(text)[0][3]
    except Unreadable as refusal:
        message = str(refusal)
    assert 'escape="\\\\"' in message


def test_an_escaped_backslash_is_one_and_a_lone_one_is_kept():
    assert load("a,b\nC:\\\\tmp,C:\\tmp\n", escape="\\")[0] == {2: {"a": "C:\\tmp", "b": "C:\\tmp"}}


def test_the_text_form_of_postgresql_comes_back_cell_for_cell():
    text = '\\N\ta\\tb\\nc\\r\t\\N\n"x\t\\\\N\tC:\\\\new\\\\\nN\t\\N\tend\\nof file'
    assert load(text, columns=("a", "b", "c"), **POSTGRES)[0] == {
        1: {"b": "a\tb\nc\r"},
        2: {"a": '"x', "b": "\\N", "c": "C:\\new\\"},
        3: {"a": "N", "c": "end\nof file"},
    }


def untidy_table(chance):
    """The rows of a table with what people and tools add, each with its record or else None."""
    words = ["tea", "Total", "Rome, Italy", 'a 5" disk', "two\nlines", "Ünï", "x;y"]
    makers = {
        "name": lambda: chance.choice(words),
        "count": lambda: str(chance.randint(1, 999)),
        "day": lambda: f"2024-01-{chance.randint(1, 28):02}",
    }
    header = ["id", *chance.sample(sorted(makers), chance.randint(0, 2)), "price"]
    prefix = chance.choice(["", "A-"])
    table = [
        [f"{prefix}{number}", *(makers[name]() for name in header[1:-1]), f"{chance.randint(100, 9999) / 100:.2f}"]
        for number in range(1, chance.choice([3, 5, 20, 130]))
    ]
    rows = [(row, dict(zip(header, row, strict=True))) for row in table]
    gap = [""] * (len(header) - 2)
    padding = chance.choice([[], [*gap, ""]])

    def some(*choices):
        return [(row, None) for row in chance.choice([[], *choices])]

    seam = chance.randrange(1, len(rows))
    rows[seam:seam] = some(
        [], [], [header], [[], [name.title() for name in header]], [[*header, "note"]], [header[::-1]]
    )
    return header, [
        *some([["Sales", *padding]], [["Umsatz im Mai", *padding], []], [["Report"], ["Exported:", "2024-01-31"], []]),
        (header, None),
        *some([["", *gap, "(EUR)"]], [["", *gap, "EUR"]], [["---"] * len(header)]),
        *rows,
        *some([["====="] * len(header)]),
        *some([[chance.choice(["Total", "Grand total", ""]), *gap, f"{sum(float(row[-1]) for row in table):.2f}"]]),
        *some(
            [[], ["(2 rows affected)"]], [[], ["* Preise ohne Steuer", *padding], ["Source: our own shop", *padding]]
        ),
    ]


@pytest.mark.slow
def test_what_people_add_to_a_table_never_costs_a_record_or_becomes_one():
    loaded = 0
    for seed in range(500):
        chance = random.Random(seed)
        header, rows = untidy_table(chance)
        style = chance.choice([{}, {"quoting": csv.QUOTE_ALL}, {"doublequote": False, "escapechar": "\\"}])
        file = io.StringIO()
        writer = csv.writer(file, delimiter=chance.choice(",;\t|"), lineterminator="\n", **style)
        clean, added = {}, set()
        for row, record in rows:
            line = file.getvalue().count("\n") + 1
            writer.writerow(row)
            if record:
                clean[line] = record
            elif row:
                added.add(line)
        try:
            found, notes = load(
                file.getvalue(), escape=style.get("escapechar"), expected=chance.choice([(), tuple(header)])
            )
        except Unreadable:
            continue
        loaded += 1
        assert {line: row for line, row in found.items() if isinstance(row, dict)} == clean, seed
        noted = {int(number) for number in re.findall(r"\d+", notes)}
        for first, last in re.findall(r"(\d+) to (\d+)", notes):
            noted.update(range(int(first), int(last)))
        # A header on the first line needs no note.
        assert added <= {1, *found, *noted}, seed
    # Two in seven have a changed header. Refusing many more would also pass the checks above.
    assert loaded > 325


@pytest.mark.parametrize("space", ["\u2003", "\u2028", "\x85"])
def test_a_line_of_any_kind_of_space_is_not_a_record(space):
    assert list(load(f"id\n1\n{space}\n2\n")[0]) == [2, 4]
