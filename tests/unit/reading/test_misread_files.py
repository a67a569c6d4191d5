"""Files that could be loaded wrongly without a word are read rightly, or refused with the cause."""

import io
from decimal import Decimal

import pytest
from pydantic import BaseModel, Field, create_model

from bucketload import Feed
from bucketload.reading import ReadOptions, Unreadable, open_source, to_record
from bucketload.reading.amendment_files import AmendmentFile, write_csv
from bucketload.reading.limits import READ_SIZE
from bucketload.reading.source import Layout
from bucketload.testing import load


@pytest.fixture
def items(tmp_path):
    """Loads a text with a feed of the given settings, and returns the items. No record may be left out."""

    def loaded(text, name="a.csv", **settings):
        (tmp_path / name).write_bytes(text.encode())
        result = load(Feed(prefix="in/", **settings), tmp_path / name)
        assert (result.rejects, result.report.skipped) == ([], 0)
        return result.items

    return loaded


@pytest.mark.parametrize("default", [..., None])
@pytest.mark.parametrize(
    ("known", "sent"), [("Price €", "Price $"), ("price", "Price £"), ("Price €", "Price %"), ("Age <18", "Age >18")]
)
def test_a_column_with_another_sign_is_another_column(items, known, sent, default):
    model = create_model("Row", sku=(str, ...), amount=(Decimal | None, Field(default, alias=known)))
    with pytest.raises(Unreadable, match="no column"):
        items(f"sku,{sent}\nA,5.95\n", model=model)


def test_columns_that_differ_only_in_their_signs_each_find_their_field(items):
    class Row(BaseModel):
        euros: int = Field(alias="Price €")
        dollars: int = Field(alias="Price $")

    assert items("price ($),PRICE (€)\n1,2\n", model=Row) == [{"euros": 2, "dollars": 1}]


@pytest.mark.parametrize("delimiter", ["~|~", "|~|", "^|", "*,*", "::", "^", "~", "\x01", " "])
def test_an_unusual_separator_is_refused_until_the_feed_names_it(items, delimiter):
    text = "id/name/price\n1/tea/2.50\n".replace("/", delimiter)
    with pytest.raises(Unreadable, match=r"^line 1: ") as refusal:
        items(text)
    assert f"delimiter={delimiter!r}" in str(refusal.value)
    assert items(text, delimiter=delimiter) == [{"id": "1", "name": "tea", "price": "2.50"}]


def test_a_separator_of_several_characters_is_noticed_without_a_header(items):
    with pytest.raises(Unreadable, match=r"delimiter='~\|~'"):
        items("1~|~tea\n2~|~jam\n", columns=["id", "name"])


def test_the_rejects_of_a_file_with_such_a_separator_can_be_amended(tmp_path):
    (tmp_path / "a.csv").write_text("id~|~n\n1~|~x\n")
    feed = Feed(prefix="in/", delimiter="~|~", model=create_model("Row", id=(int, ...), n=(int, ...)))
    layout, file = Layout("csv", ("id", "n"), "~|~"), io.StringIO()
    write_csv(file, layout, load(feed, tmp_path / "a.csv").rejects)
    source = AmendmentFile(io.BytesIO(file.getvalue().encode()), "a.csv", layout).source
    assert [to_record(row, source.layout) for _, row in source.rows] == [{"id": "1", "n": "x"}]


def test_a_quoted_cell_keeps_a_separator_of_several_characters(items):
    assert items('id~|~note\n1~|~"a~|~b\nc"\n2~|~d|e\n', delimiter="~|~") == [
        {"id": "1", "note": "a~|~b\nc"},
        {"id": "2", "note": "d|e"},
    ]


@pytest.mark.parametrize(
    "text",
    [
        "A001TEA       00250\nA002JAM       00310\nA003OAT MILK  00120\n",
        "SKU  NAME      PRICE\nA001 TEA       00250\nA002 JAM       00310\n",
        "A001TEA00250\nA002JAM00310\n",
        "A-100,tea\nB-200,jam\n",
    ],
)
def test_fixed_widths_and_codes_without_a_header_are_refused(items, text):
    with pytest.raises(Unreadable, match=r"^line 1: .*(fixed width|header seems to be missing)"):
        items(text)


@pytest.mark.parametrize(
    "text",
    [
        "Full name\nAnn Lee\nBo Ray\n",
        "Start time\n2024-01-01 10:00\n2024-01-02 11:00\n",
        "Rate %,n\n5%,1\n6%,2\n",
        "a,,b\n1,,2\n3,,4\n",
        "Item #,ISO3166\n1,NA\n2,IT\n",
    ],
)
def test_a_file_that_only_resembles_those_is_loaded(items, text):
    assert len(items(text)) == 2


def test_dynamodb_json_with_small_letters_is_treated_as_dynamodb_json(items):
    text = '{"id":{"s":"a"},"qty":{"n":"5"},"x":{"m":{"t":{"sS":["b"]},"y":{"bOOL":true},"z":{"nULLValue":true}}}}'
    with pytest.raises(Unreadable, match='format="dynamodb-json"'):
        items(text, "a.json")
    assert items(text, format="dynamodb-json") == [{"id": "a", "qty": 5, "x": {"t": {"b"}, "y": True, "z": None}}]


@pytest.mark.parametrize("end", ["\x1a", "\r\n\x1a", "\n\x1a\r\n", "\x1a" * 100])
@pytest.mark.parametrize(("name", "text"), [("a.csv", "id,name\n2,jam"), ("a.json", '[{"id":"2","name":"jam"}]')])
def test_an_old_mark_for_the_end_of_the_file_is_not_data(items, name, text, end):
    assert items(text + end, name) == [{"id": "2", "name": "jam"}]


@pytest.mark.parametrize("shift", range(4))
def test_that_mark_is_kept_within_the_file_wherever_a_read_ends(shift):
    cell = "x" * (READ_SIZE - 7 - shift) + "\x1a"
    source = open_source(io.BytesIO(f"a,b\n1,{cell}\n2,y\x1a".encode()), "a.csv", ReadOptions())
    assert [to_record(row, source.layout)["b"] for _, row in source.rows] == [cell, "y"]


@pytest.mark.parametrize("text", ["name,city,n\na,x,1\nb,y,2\nc,,3\n", "name,n\na,101\nb,102\nc,104\nd,307\n"])
def test_a_last_row_with_a_key_and_no_label_is_a_record_whatever_it_adds_up_to(items, text):
    assert len(items(text)) == text.count("\n") - 1


def test_no_totals_are_looked_for_where_a_program_wrote_the_file(items):
    class Row(BaseModel):
        name: str
        city: str | None = None
        n: int

    rows = "Shell,x,1\nBP,y,2\nTotal,,3\n"
    assert len(items(rows, columns=["name", "city", "n"])) == 3
    assert len(items("name,city,n\n" + rows, model=Row, key="name", order_by="n")) == 3


def test_the_fields_of_a_schema_are_never_offered_as_the_records(items):
    with pytest.raises(Unreadable, match='records="data"'):
        items('{"schema": {"fields": [{"name": "a"}, {"name": "b"}]}, "data": [{"a": 1, "b": 2}]}', "a.json")


@pytest.mark.parametrize("row", ['1, Ann, Rome,"a, b"', "1, Ann, Rome,"])
def test_spaces_after_separators_are_left_out_although_a_quoted_or_blank_cell_has_none(items, row):
    loaded = items(f"id, name, city, note\n{row}\n2, Bo, Oslo, x\n")
    assert [item["name"] for item in loaded] == ["Ann", "Bo"]
