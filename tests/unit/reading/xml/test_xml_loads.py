import gzip
import io
from datetime import date
from decimal import Decimal

import pytest
from pydantic import AliasPath, BaseModel, Field, create_model

from bucketload import Feed, Review, testing
from bucketload.reading import Layout
from bucketload.reading.amendment_files import write_json_lines
from tests.support.memory.stack import MemoryStack


class Product(BaseModel):
    id: str
    price: Decimal
    stock: int = 0


class Amount(BaseModel):
    text: Decimal
    currency: str = "EUR"


class Part(BaseModel):
    name: str
    part: list["Part"] = []


def file_of(*records):
    return ("<r><head>1</head>\n" + "".join(f"<i>{record}</i>\n" for record in records) + "</r>").encode()


def product(id, price):
    return f"<id type='own'>{id}</id><price currency='EUR'>{price}</price><stock/>"


@pytest.fixture
def load(tmp_path):
    def load(*records, **settings):
        (path := tmp_path / "a.xml").write_bytes(file_of(*records))
        return testing.load(Feed(prefix="p/", records="i", **settings), path)

    return load


@pytest.mark.parametrize(
    ("field", "record", "value"),
    [
        ((list[int], ...), "<v>1</v>", [1]),
        ((list[int], ...), "<v a='x'>1</v><v/><v>2</v>", [1, 2]),
        ((list[int | None], ...), "<v/><v>2</v>", [None, 2]),
        ((list[int], []), "<v/>", []),
        ((int, 7), "<v unit='kg'/>", 7),
        ((Amount, ...), "<v>2</v>", {"text": 2, "currency": "EUR"}),
        ((list[Amount], ...), "<v currency='USD'>2</v>", [{"text": 2, "currency": "USD"}]),
        ((dict[str, list[int]], ...), "<v><a>1</a></v>", {"a": [1]}),
        ((Part, ...), "<v name='a'><part name='b'/></v>", {"name": "a", "part": [{"name": "b", "part": []}]}),
        ((list[str], Field(validation_alias=AliasPath("tags", "tag"))), "<tags><tag>a</tag></tags>", ["a"]),
        ((Decimal, Field(validation_alias=AliasPath("p", "#text"))), "<p>2,50</p>", Decimal("2.5")),
        ((str, Field(alias="g:link")), "<g:link>a</g:link>", "a"),
    ],
)
def test_an_element_fills_its_field_whether_it_comes_once_or_has_attributes(load, field, record, value):
    assert load(record, model=create_model("Record", v=field)).items == [{"v": value}]


@pytest.mark.parametrize("record", ["<v>a</v><v>b</v>", "<v>a <b>bold</b> word</v>"])
def test_a_plain_field_rejects_what_it_cannot_hold_whole(load, record):
    loaded = load(record, "<v>c</v>", model=create_model("Record", v=(str, ...)))
    assert (loaded.items, [reject.line for reject in loaded.rejects]) == ([{"v": "c"}], [2])


def test_without_a_model_a_key_is_text_and_blanks_are_left_out(load):
    loaded = load(product("A", 1), key="id")
    assert loaded.items == [{"id": "A", "price": {"@currency": "EUR", "#text": "1"}}]
    assert "Left out: 'head'" in loaded.report.notes[0]


def test_the_survey_sees_the_text_of_elements_with_attributes(load):
    model = create_model("Record", price=(Decimal, ...), day=(list[date], ...))
    records = [
        f"<price c='EUR'>{one}</price><day a='b'>{day}/02/2024</day>" for one, day in [("2,5", 13), ("1.234", 1)]
    ]
    items = sorted(load(*records, model=model).items, key=lambda item: item["price"])
    assert items[1] == {"price": 1234, "day": ["2024-02-01"]}


@pytest.mark.parametrize(("name", "pack"), [("p/acme/a.xml", bytes), ("p/acme/a.xml.gz", gzip.compress)])
def test_a_snapshot_keeps_the_item_of_a_reject_which_an_amendment_then_fixes(name, pack):
    review = Review(max_deleted=1, max_changed=1, max_rejected=1)
    feed = Feed(
        prefix="p/{partner}/", records="i", key="id", model=Product, snapshot=True, review=review, receipts=True
    )
    stack = MemoryStack(feed)
    assert stack.preview(name, pack(file_of(product("A", 1))))["read"] == 1
    stack.load(name, pack(file_of(product("A", 1), product("B", 2), product("C", 3))))
    report = stack.load(name, pack(file_of(product("A", 1), product("B", "two"))))
    assert sorted(stack.fields()) == ["A", "B"]
    assert [reject.line for reject in stack.rejects(report)] == [3]

    write_json_lines(fixes := io.StringIO(), Layout("xml"), stack.rejects(report))
    stack.amend(report, fixes.getvalue().replace('"two"', '"5"').encode(), "fixes.jsonl")
    assert stack.fields()["B"] == {"id": "B", "price": 5, "stock": 0}

    for bad, cause in [(file_of(), "no element at"), (file_of(product("A", 9))[:-3], "cut off")]:
        assert cause in stack.load(name, pack(bad))["error"]
        assert {id: item["price"] for id, item in stack.fields().items()} == {"A": 1, "B": 5}


def test_a_folder_loads_parts_of_xml_but_not_beside_json():
    stack = MemoryStack(Feed(prefix="p/", records="i", key="id", model=Product, folder=True))
    for folder, name, second in [("a", "2.xml", file_of(product("B", 2))), ("b", "2.json", b'{"i": [{"id": "C"}]}')]:
        stack.put(f"p/{folder}/1.xml", file_of(product("A", 1)))
        stack.put(f"p/{folder}/{name}", second)
    assert stack.load("p/a/_SUCCESS", b"")["written"] == 2
    assert "must be alike" in stack.load("p/b/_SUCCESS", b"")["error"]


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ("Do <b>not</b> eat", "Do not eat"),
        ("<b><u>Not</u> <u>at all</u></b> safe", "Not at all safe"),
        ("<b>a</b> <b>b</b>", None),
        ("<b>a</b>", None),
    ],
)
def test_text_that_is_mixed_with_elements_keeps_their_words(load, content, text):
    (item,) = load(f"<id>A</id><v>{content}</v>", key="id").items
    assert (item["v"].get("#text"), set(item)) == (text, {"id", "v"})


def test_mixed_text_counts_towards_a_record_s_size_at_each_level():
    stack = MemoryStack(Feed(prefix="p/", records="i"))
    content = file_of("<b>a" * 50 + "x" * 1_000_000 + "</b>" * 50)
    assert "is longer than" in stack.load("p/a.xml", content)["error"]


def test_an_attribute_loses_the_spaces_around_it(load):
    assert load("<id>A</id><v a=' B ' b=' '/>", key="id").items[0]["v"].get("@a") == "B"


@pytest.mark.parametrize("wrapper", ["<sale>{}</sale>", "<a><g:b>{}</g:b></a>"])
def test_a_snapshot_does_not_delete_records_that_have_moved_under_another_element(wrapper):
    stack = MemoryStack(Feed(prefix="p/", records="i", key="id", model=Product, snapshot=True))
    whole, last = file_of(*(product(id, 1) for id in range(30))).decode(), f"<i>{product(29, 1)}</i>"
    stack.load("p/1.xml", whole)
    report = stack.load("p/2.xml", whole.replace(last, wrapper.format(last)))
    assert (report["status"], len(stack.items())) == ("refused", 30)
    assert "line 31: the elements at" in report["error"]
