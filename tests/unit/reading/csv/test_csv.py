import csv
import io
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bucketload.reading import BadRecord, ReadOptions, Unreadable, as_found, open_source, to_record
from bucketload.reading.limits import READ_SIZE

SAMPLES = Path(__file__).parents[5] / "shared" / "samples"
CLEAN = [{"id": "1", "name": "Ann"}, {"id": "2", "name": "Bob"}]


def load(text, name="a.csv", **options):
    """Each line's record, or the reason for its reject, and the notes."""
    data = text.encode() if isinstance(text, str) else text
    source = open_source(io.BytesIO(data), name, ReadOptions(**options))
    found = {}
    for line, payload in source.rows:
        try:
            found[line] = to_record(payload, source.layout)
        except BadRecord as error:
            found[line] = str(error)
    return found, source.notes


def records(text, name="a.csv", **options):
    return list(load(text, name, **options)[0].values())


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffid,name\n1,Ann\n2,Bob",
        "id,name\r1,Ann\r\n2,Bob\n",
        "id;name\n1;Ann\n2;Bob\n",
        "id\tname\n1\tAnn\n2\tBob\n",
        "id|name\n1|Ann\n2|Bob\n",
        "sep=;\nid;name\n1;Ann\n2;Bob\n",
        '"sep=^"\r\nid^name\n1^Ann\n2^Bob\n',
        "\n  \n,\nid,name\n\n1,Ann\n   \n,\n , ,,\n2,Bob\n\n",
        ";\nid;name\n1;Ann\n;\n2;Bob\n",
        " id , name \n1,Ann\n2,Bob\n",
        "id,name\n1,Ann,,\n2,Bob, \n",
        "id,name,\n1,Ann,\n2,Bob\n",
    ],
)
def test_other_spellings_of_a_file_give_the_same_records_and_no_note(text):
    found, notes = load(text)
    assert (list(found.values()), notes) == (CLEAN, [])


@pytest.mark.parametrize(
    "cell", ["00501", "NA", "1e5", " ", '5" disk', "a\u2028b\x0c\x85", "\\", "\0", "x" * 131_073], ids=len
)
def test_a_cell_is_kept_exactly(cell):
    assert load(f"id,v\n1,{cell}\n2,x\n")[0] == {2: {"id": "1", "v": cell}, 3: {"id": "2", "v": "x"}}


def test_a_space_after_every_separator_belongs_to_the_separator():
    found, [note] = load('id, name\n1, Ann\n2, "Bob, Jr"\n')
    assert found == {2: {"id": "1", "name": "Ann"}, 3: {"id": "2", "name": "Bob, Jr"}}
    assert "space" in note
    assert records("id,name\n1, Ann\n") == [{"id": "1", "name": " Ann"}]


def test_a_blank_cell_is_left_out():
    assert records("a,b\n1,\n,2") == [{"a": "1"}, {"b": "2"}]


@pytest.mark.parametrize("shift", range(12))
def test_quoted_line_breaks_keep_line_numbers_true_wherever_a_read_ends(shift):
    filler = "x" * (READ_SIZE - 8 - shift)
    found, _ = load(f'a,b\r\n1,{filler}\r\n2,"é\r\ny\rz"\r\n3,w\r\n')
    assert found == {2: {"a": "1", "b": filler}, 3: {"a": "2", "b": "é\r\ny\rz"}, 6: {"a": "3", "b": "w"}}


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ('a,b\n1,x\n2,"open\n3,y\n', 3),
        ('a,b\n1,"open\n2,y\n3,"z"\n', 2),
        ('a,b\n"two\nlines","open\n3,y\n', 3),
        ('a,b\n"x"y,"open\n3,y"\n', 2),
        ('a,b\n1,"said "hi" and\nleft"\n', 2),
        ('"a,b\n1,2\n', 1),
        ('"a"x,b\n1,2\n', 1),
    ],
)
def test_a_quote_that_leaves_a_rows_end_in_doubt_refuses_the_file_at_its_line(text, line):
    with pytest.raises(Unreadable, match=f"^line {line}: .*quote"):
        load(text)


@pytest.mark.parametrize("row", ['"a"b,1', '1,"5" disk"'])
def test_a_faulty_quote_within_one_line_rejects_only_that_row(row):
    found, _ = load(f"a,b\n{row}\n2,y\n")
    assert "quote" in found[2]
    assert found[3] == {"a": "2", "b": "y"}


@pytest.mark.parametrize(
    ("text", "record"),
    [
        ("a;b\n1,5;2,5\n3,5;4,5\n", {"a": "1,5", "b": "2,5"}),
        ("name;price, net\nx;1,5\n", {"name": "x", "price, net": "1,5"}),
        ('"a,b";"c"\n"1,2";"3"\n', {"a,b": "1,2", "c": "3"}),
        ("id,tags\nx,a;b;c\ny,d;e;f\n", {"id": "x", "tags": "a;b;c"}),
        ("note\na;b\nc|d\nplain\n", {"note": "a;b"}),
        ("zip\n00501\n", {"zip": "00501"}),
    ],
)
def test_the_separator_is_the_one_that_fits_header_and_rows(text, record):
    assert records(text)[0] == record


def test_two_separators_that_fit_are_refused_unless_the_feed_or_the_name_settles_it():
    text = "a,b\tc\n1,2\t3\n"
    with pytest.raises(Unreadable, match=r"ambiguous separator.*delimiter="):
        load(text)
    assert records(text, delimiter=",") == [{"a": "1", "b\tc": "2\t3"}]
    assert records(text, "a.tsv") == records(text, expected=("c",)) == [{"a,b": "1,2", "c": "3"}]


def test_a_delimiter_of_several_characters_divides_only_where_it_is_whole():
    assert records("a||b\n1|2||3\n", delimiter="||") == [{"a": "1|2", "b": "3"}]


@pytest.mark.parametrize(
    "text",
    [
        "Report\nid,name\n1,Ann\n2,Bob\n",
        "Report,\nid,name\n1,Ann\n2,Bob\n",
        "Report,,,\n,,,\nid,name,,\n1,Ann,,\n2,Bob,,\n",
        "Sales, January\nid;name\n1;Ann\n2;Bob\n",
        "Report\nExported: 2024-01-31\nBy Eve\n\nid,name\n1,Ann\n2,Bob\n",
        "Report\nExported,2024-01-31\n\nid,name\n1,Ann\n2,Bob\n",
        "Exported:,2024-01-31\nid,name\n1,Ann\n2,Bob\n",
    ],
)
def test_titles_above_the_header_are_left_out_with_a_note(text):
    found, [note] = load(text)
    last = text.count("\n")
    assert found == {last - 1: CLEAN[0], last: CLEAN[1]}
    assert f"line {last - 2} as the header" in note


def test_a_line_that_may_be_title_or_header_is_refused_unless_the_feeds_names_settle_it():
    text = "People,\nFirst Name,city\nAnn,Rome\n"
    with pytest.raises(Unreadable, match=r"^line 1: ambiguous header"):
        load(text)
    assert records(text, expected=("first_name",)) == [{"First Name": "Ann", "city": "Rome"}]
    assert records(text, expected=("people",))[0] == {"People": "First Name", "column_2": "city"}


def test_a_value_that_equals_an_expected_name_is_not_taken_for_the_header():
    assert records("field,type\nid,int\n", expected=("id",)) == [{"field": "id", "type": "int"}]


@pytest.mark.parametrize(
    ("text", "record", "noted"),
    [
        (",a,b\n0,x,y\n", {"column_1": "0", "a": "x", "b": "y"}, "column_1"),
        (",a\nx,y\nz,1\n", {"column_1": "x", "a": "y"}, "column_1"),
        ("a,\n1,2\n3,4\n", {"a": "1", "column_2": "2"}, "column_2"),
        ("a,b,\nx,y,z\np,q,r\n", {"a": "x", "b": "y", "column_3": "z"}, "column_3"),
        ("a,a\n1,2\n", {"a": "1", "a_2": "2"}, "a_2"),
        ("a,a,a_2\n1,2,3\n", {"a": "1", "a_3": "2", "a_2": "3"}, "a_3"),
    ],
)
def test_unnamed_and_repeated_columns_keep_every_value(text, record, noted):
    found, [note] = load(text)
    assert found[2] == record
    assert noted in note


@pytest.mark.parametrize("seam", ["id,name", "\ufeffid,name", '\ufeff"id","name"', "ID,Name"])
def test_a_header_repeated_further_down_is_not_a_record(seam):
    found, [note] = load(f"id,name\n1,Ann\n{seam}\n2,Bob\n")
    assert found == {2: CLEAN[0], 4: CLEAN[1]}
    assert "line 3" in note


def test_a_header_repeated_in_another_order_refuses_the_file():
    with pytest.raises(Unreadable, match=r"^line 3: .*another order"):
        load("id,name\n1,Ann\nname,id\nBob,2\n")


def test_a_row_with_the_wrong_number_of_cells_is_rejected_with_both_counts():
    long, short, good = records("a,b\n1,2,3\n4\n5,6\n")
    assert "3 cells, but the file has 2 columns" in long
    assert "1 cell, but the file has 2 columns" in short
    assert good == {"a": "5", "b": "6"}


def test_a_header_is_not_lost_when_every_row_is_too_long():
    assert records("a,b\n1,2,3\n4,5,6\n") == ["the row has 3 cells, but the file has 2 columns"] * 2


def test_a_feed_can_allow_short_rows():
    assert records("a;b;c\n1\n2;3\n", short_rows=True) == [{"a": "1"}, {"a": "2", "b": "3"}]


def test_the_reject_list_shows_a_dict_or_else_the_cells():
    source = open_source(io.BytesIO(b"a,b\n1,\n1,2,3\n"), "a.csv", ReadOptions())
    assert [as_found(payload, source.layout) for _, payload in source.rows] == [{"a": "1"}, ["1", "2", "3"]]


def test_a_feed_can_name_the_columns_of_a_file_without_a_header():
    assert load("1;Ann\n2;Bob\n", columns=("id", "name")) == ({1: CLEAN[0], 2: CLEAN[1]}, [])
    assert records("id,name\n1,Ann\n2,Bob\n", columns=("id", "name")) == CLEAN


def test_a_title_above_a_single_column_needs_the_feeds_name_for_it():
    text = "Orders of 2024\nid\n1\n2\n"
    with pytest.raises(Unreadable, match="ambiguous header"):
        load(text)
    assert records(text, expected=("id",)) == [{"id": "1"}, {"id": "2"}]


def test_a_header_alone_gives_no_records_and_a_note():
    assert load("a,b\n") == ({}, ["The file has a header but no records."])


@pytest.mark.parametrize("text", ['{"a": 1, "b": 2}\n', '[\n  {"a": 1}\n]', "[]"])
def test_json_named_csv_is_refused(text):
    with pytest.raises(Unreadable, match="holds JSON"):
        load(text)


@pytest.mark.slow
@settings(derandomize=True, database=None, max_examples=200, deadline=None)
@given(
    data=st.data(),
    width=st.integers(1, 5),
    delimiter=st.sampled_from(",;\t|"),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_any_table_from_csv_writer_comes_back_equal(data, width, delimiter, ending, quoting):
    cell = st.text(' ab1,;|\t"\r\n\\\0é\u2028', max_size=6)
    table = data.draw(st.lists(st.lists(cell, min_size=width, max_size=width), max_size=6))
    header = [f"c{index}" for index in range(width)]
    text = ""
    for row in [header, *table]:
        # Before Python 3.13 the writer quotes only the line breaks that its own line end has.
        line = io.StringIO()
        csv.writer(line, delimiter=delimiter, quoting=quoting, lineterminator="\r\n").writerow(row)
        text += line.getvalue().removesuffix("\r\n") + ending
    # A file with one column does not show its separator, and a random row may look like a footnote.
    assert records(text, delimiter=delimiter if width == 1 else None, skip_rows="") == [
        {name: cell for name, cell in zip(header, row, strict=True) if cell} for row in table if "".join(row).strip()
    ]


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="the public sample files are not here")
class TestRealFiles:
    def read(self, name, **options):
        found = records((SAMPLES / name).read_bytes(), **options)
        assert all(isinstance(record, dict) for record in found)
        return found

    def test_zip_codes_keep_their_leading_zeros(self):
        codes = [record["zip_code"] for record in self.read("zipcodes.csv")]
        assert len(codes) == len(set(codes)) == 42_049
        assert sum(code.startswith("0") for code in codes) == 3_256

    def test_quoted_line_breaks_stay_in_their_records(self):
        found = self.read("castle-solutions.csv")
        assert len(found) == 1_349
        assert sum("\n" in "".join(record.values()) for record in found) == 127

    def test_a_header_with_unnamed_columns_is_the_header(self):
        found = self.read("cabinet-turnover.csv")
        assert len(found) == 379
        assert "president" in found[0]

    def test_a_windows_file_needs_its_encoding(self):
        with pytest.raises(Unreadable, match=r"^line 335: .*encoding"):
            self.read("tenth-circuit.csv")
        assert len(self.read("tenth-circuit.csv", encoding="cp1252")) == 954

    def test_namibia_keeps_its_code(self):
        codes = [record["ISO3166-1-Alpha-2"] for record in self.read("country-codes.csv")]
        assert len(codes) == 249
        assert "NA" in codes
