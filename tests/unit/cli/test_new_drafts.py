"""The choices that `new` makes, tried in this process: options, keys, numbers, names and the file that it writes."""

import ast
import inspect
import io
import random
import sys
import zipfile
from dataclasses import fields
from decimal import Decimal

import fastavro
import pytest
import typer
from typer.testing import CliRunner

from bucketload import Feed
from bucketload.cli.commands.new import new
from bucketload.cli.exits import Problem
from bucketload.cli.output.python_text import field_name, literal
from bucketload.reading import ReadOptions
from bucketload.testing import load, load_feeds


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs `new` on a file with the given content, and returns what it prints."""
    monkeypatch.chdir(tmp_path)
    app = typer.Typer()
    app.command()(new)

    def run(name, content, *options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        done = CliRunner().invoke(app, [name, "--prefix", "p", *options], catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.stdout

    return run


@pytest.fixture
def drafted(run, tmp_path):
    """Returns the drafted code, its feed, and the items of the file under that feed, which must reject nothing."""

    def drafted(name, content, *options):
        run(name, content, "--out", "feeds.py", "--overwrite", *options)
        (feed,) = load_feeds(tmp_path / "feeds.py")
        loaded = load(feed, tmp_path / name)
        assert not loaded.rejects
        return (tmp_path / "feeds.py").read_text(encoding="utf-8"), feed, loaded.items

    return drafted


def test_every_reading_setting_is_an_option():
    settings = {one.name for one in fields(ReadOptions)} & {one.name for one in fields(Feed)}
    # A feed's `expected` is its deadline.
    assert settings - set(inspect.signature(new).parameters) == {"expected"}


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("stops.txt", "id,name\n1,Al\n", ["--format", "csv"]),
        ("a.csv", "1\tAl\n", ["--columns", "id, name", "--delimiter", "\\t"]),
        ("a.json", '{"data": {"rows": [{"id": 1, "name": "Al"}]}}', ["--records", "data.rows"]),
        ("a.csv", "x,y\nid,name\n1,Al\nEND,1\n", ["--header-line", "2", "--trailer", r"END,(\d+)"]),
        ("a.csv", "id,name,x\n1,Al\nSum,1,2\n", ["--short-rows", "true", "--skip-rows", "Sum.*", "--quote", "none"]),
        ("a.csv", "id,name,x\n1,Al,?\n", ["--nulls", "?,-"]),
    ],
)
def test_the_draft_keeps_the_reading_options(drafted, name, content, options):
    assert drafted(name, content, *options)[2] == [{"id": 1, "name": "Al"}]


def test_a_draft_reads_fixed_widths_from_one_file_of_a_zip(drafted):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("banks.txt", "011Al  2.50\n012Bo 12.00\n")
        archive.writestr("other.txt", "x")
    options = ["--member", "b*", "--format", "fixed", "--positions", "id=1-3,name=4-6,fee=7-11"]
    assert {"id": "011", "name": "Al", "fee": Decimal("2.5")} in drafted("a.zip", packed.getvalue(), *options)[2]


def test_an_xml_draft_has_models_for_nested_elements_and_lists_for_repeated_ones(drafted):
    content = """<shop><item id="1"><price currency="EUR">2.50</price><tag>new</tag><tag>red</tag><tag/>
      <maker><name>Al</name><since>2024-01-31</since><part no="a"><size>NULL</size></part><part no="b"/></maker></item>
    <item id="2"><price>3</price><tag>old</tag><note/>
      <maker><name>Bo</name><part no="c"><size>4</size></part></maker></item></shop>"""
    _, feed, items = drafted("a.xml", content, "--records", "item")
    first, second = sorted(items, key=lambda item: item["id"])
    assert (feed.key, first["price"]) == ("id", {"currency": "EUR", "text": Decimal("2.5")})
    assert (first["tag"], second["tag"], second["price"]["text"]) == (["new", "red"], ["old"], 3)
    assert second["maker"]["part"] == [{"no": "c", "size": 4}]


def test_whole_numbers_that_an_avro_schema_declares_stay_whole(drafted):
    columns = [{"name": "size", "type": "long"}, {"name": "note", "type": ["null", "string"]}]
    fastavro.writer(file := io.BytesIO(), {"type": "record", "name": "a", "fields": columns}, [{"size": 5}])
    _, feed, items = drafted("a.avro", file.getvalue())
    assert (feed.model.model_fields["size"].annotation, items) == (int, [{"size": 5}])


def test_a_given_decimal_mark_and_date_order_settle_doubtful_values(drafted):
    *_, items = drafted("a.csv", "size;day\n1.234;01/02/2024\n", "--decimal", ",", "--date-order", "dmy")
    assert items == [{"size": 1234, "day": "2024-02-01"}]


@pytest.mark.parametrize(
    ("name", "content", "options", "advice"),
    [
        ("a.bin", "id,name\n1,Al\n", [], "--format csv"),
        ("a.csv", "1,2.5\n2,3.5\n", [], "--columns"),
        ("a.json", '{\n"n": 2,\n"rows": [{"id": 1}, {"id": 2}]\n}', [], "--records rows"),
        ("a.xml", "<shop><item><id>1</id></item><item><id>2</id></item></shop>", [], "--records item"),
        ("a.csv", "id\n1\n", ["--header-line", "0"], "--header-line must be"),
        ("a.csv", "id\n1\n", ["--format", "pdf"], "unknown --format"),
        ("a.txt", "1\n", ["--positions", "id:1"], "--positions names"),
    ],
)
def test_a_refusal_names_the_option(run, name, content, options, advice):
    with pytest.raises(Problem, match=advice) as refusal:
        run(name, content, *options)
    assert "on the feed" not in str(refusal.value)


def rows(header, row, count):
    return header + "\n" + "".join(row.format(n=n, minute=n % 60, hour=n // 60) + "\n" for n in range(1, count + 1))


@pytest.mark.parametrize(
    ("content", "key", "suggested"),
    [
        ("date,type,withdrawal\n2024-01-01,ATM,5\n2024-01-01,POS,6\n2024-01-02,FEE,7\n", None, '("date", "type")'),
        (rows("name,id", "a{n},{n}", 2), "id", None),
        (rows("customer_id,town", "{n},Rome", 3), None, '"customer_id"'),
        (rows("sku,town", "a{n},Rome", 20), "sku", None),
        (rows("name,order_no", "a{n},{n}", 100), "order_no", None),
        (rows("town,name", "Rome,a{n}", 200), None, '"name"'),
        (rows("amount,start,description,size", "{n},{hour}:{minute:02},a{n},{n}", 200), None, None),
        (rows(",".join("abcdefghijklm") + ",id", "x," * 13 + "{n}", 2), "id", None),
    ],
    ids=range(8),
)
def test_a_key_is_set_only_where_it_is_more_than_chance(drafted, content, key, suggested):
    code, feed, _ = drafted("a.csv", content)
    assert (feed.key, code.partition("# key=")[2].partition(",\n")[0] or None) == (key, suggested)


def test_the_offer_of_a_snapshot_works_once_it_is_no_comment(drafted, tmp_path):
    code, feed, _ = drafted("a.csv", "id,name\n1,Al\n2,Bo\n")
    (tmp_path / "whole.py").write_text(code.replace("# snapshot=", "snapshot="))
    assert (feed.snapshot, load_feeds(tmp_path / "whole.py")[0].snapshot) == (False, True)


def test_whole_numbers_are_decimals_unless_they_are_ids_years_or_counts(drafted):
    _, feed, _ = drafted("a.csv", "userId,year,item_count,price,size,cost_per_year,zip\n1,2024,3,50,4,5,12345\n")
    types = [field.annotation for field in feed.model.model_fields.values()]
    assert types == [int, int, int, Decimal, Decimal, Decimal, str]


@pytest.mark.parametrize(
    ("column", "values", "first"),
    [
        ("x", ["$1,036.47", "$5"], Decimal("1036.47")),
        ("x", ["+50,00", "-3,20"], 50),
        ("x", ["11'373.94", "2.50"], Decimal("11373.94")),
        ("Market Value", ["2913283000000", "1913283000000"], 2913283000000),
        ("x", ["2913283000000", "83000000"], 2913283000000),
        ("x", ["4006381333931", "4006381333932"], "4006381333931"),
        ("x", ["+4915112345", "+3361234567"], "+4915112345"),
        ("x", ["612 345 678", "712 345 678"], "612 345 678"),
        ("x", ["$5", "€6"], "$5"),
        ("x", ["12E3", "13E3"], "12E3"),
    ],
)
def test_formatted_amounts_are_numbers_but_codes_are_not(drafted, column, values, first):
    _, _, items = drafted("a.csv", f"id,{column}\n" + "".join(f'{n},"{one}"\n' for n, one in enumerate(values)))
    assert min(items, key=lambda item: item["id"])[field_name(column)] == first


def test_json_whose_numbers_are_all_in_quotes_gets_numbers(drafted):
    *_, items = drafted("a.jsonl", '{"id": "7", "open": "2.50", "volume": "12"}\n')
    assert items == [{"id": "7", "open": Decimal("2.5"), "volume": 12}]


def test_names_of_any_script_stay_readable(drafted):
    code, _, items = drafted("a.csv", "Код,Цена,名前,कीमत,Größe\nA1,5,x,y,z\n")
    assert items == [{"код": "A1", "цена": 5, "名前": "x", "कीमत": "y", "große": "z"}]
    assert ('validation_alias="Цена"' in code, "\\u" in code) == (True, False)


def test_a_value_that_a_comment_quotes_stays_in_the_comment(drafted):
    code, _, items = drafted("a.jsonl", '{"x": "$\\n1,000"}\n')
    assert ("# Kept as text: $\\n1,000 can be read in two ways" in code, items) == (True, [{"x": "$\n1,000"}])


def test_a_draft_imports_the_reader_that_it_was_made_with(drafted, run, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    (tmp_path / "id_lines.py").write_text(
        "def read(stream):\n    yield from ({'n': one.decode()} for one in stream.read().split())\n"
    )
    assert drafted("a.own", "5 5", "--reader", "id_lines.py:read")[2] == [{"n": 5}, {"n": 5}]
    with pytest.raises(Problem, match="has no function 'reed'"):
        run("a.own", "5", "--reader", "id_lines.py:reed")


@pytest.mark.slow
def test_any_text_gives_one_name_and_one_literal():
    chance = random.Random(1)
    for _ in range(1000):
        letters = [*"\"'\\\n\r\0 _1aİ²ﬁ\u202e\u0301\ud800", *(chr(chance.randrange(0x3400)) for _ in range(15))]
        text = "".join(chance.choices(letters, k=chance.randrange(6)))
        target, value = (
            (assignment := ast.parse(f"{field_name(text)} = {literal(text)}").body[0]).targets[0],
            assignment.value,
        )
        assert (target.id, value.value) == (field_name(text), text)


@pytest.mark.parametrize(
    ("content", "options", "reason"),
    [
        ("id\n1\n", ["--out", "feeds.py"], "Add --overwrite"),
        ("", ["--out", "feeds.py", "--overwrite"], "empty"),
        ("", ["--out", "other.py"], "empty"),
        ("id\n1\n", ["--out", "a.csv", "--overwrite"], "cannot be a feeds file"),
        ("id\n1\n", ["--overwrite"], "Give --out"),
    ],
)
def test_a_refusal_leaves_every_file_as_it_was(run, tmp_path, content, options, reason):
    (tmp_path / "feeds.py").write_text("mine")
    with pytest.raises(Problem, match=reason):
        run("a.csv", content, *options)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"feeds.py": "mine", "a.csv": content}
