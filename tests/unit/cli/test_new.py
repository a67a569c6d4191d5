import csv
from decimal import Decimal

import pytest
from arro3.core import Array, DataType, Table
from arro3.io import write_parquet

from bucketload.jobs.check import columns
from bucketload.jobs.check.feed_draft import draft_feed
from bucketload.testing import load, load_feeds
from tests.support.stacks import bucketload, json_lines


def drafted(tmp_path, rows):
    """The feeds file for the rows, and what `check` makes of them under it."""
    with (tmp_path / "a.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=";").writerows(rows)
    code = bucketload("new", "a.csv", "--prefix", "p", cwd=tmp_path).stdout
    (tmp_path / "feeds.py").write_text(code)
    done = bucketload("check", "a.csv", "--prefix", "p", "--feeds", "feeds.py", "--json", cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    return code, json_lines(done.stdout)[0]["sample"]


def test_a_new_feed_types_what_the_file_proves_and_keeps_the_rest_as_text(tmp_path):
    code, items = drafted(
        tmp_path,
        [
            ["zip", "card", "price", "day", "unsure", "count"],
            ["01234", "4111111111111111", "1,5", "31/01/2024", "01/02/2024", "NULL"],
            ["98765", "4111111111111111", "2,25", "01/02/2024", "03/04/2024", "7"],
        ],
    )
    first = {"zip": "01234", "card": "4111111111111111", "price": 1.5, "day": "2024-01-31", "unsure": "01/02/2024"}
    assert ({name: items[0][name] for name in first}, items[1]["count"]) == (first, 7)
    assert ('# key="zip"' in code, "1/2/2024 can be read in two ways" in code) == (True, True)


def test_any_column_name_stays_text_in_the_code(tmp_path):
    names = ["id", 'a"b', "c\nd", "class", "model_dump", "copy", "str", "1st", "名前", "x\\"]
    values = [f"v{letter}" for letter in "abcdefghij"]
    _, items = drafted(tmp_path, [names, values, [f"{value}z" for value in values]])
    assert sorted(value for name, value in items[0].items() if name[0] != "_") == values


@pytest.mark.slow
def test_check_shows_the_columns_first_and_keys_that_look_alike_but_no_polling(tmp_path):
    (tmp_path / "a.csv").write_text("id,n\nab,1\nA B,\n")
    (tmp_path / "feeds.py").write_text("from bucketload import Feed\nFEEDS = [Feed(prefix='p/', key='id')]")
    shown = bucketload("check", "a.csv", "--prefix", "p", "--feeds", "feeds.py", cwd=tmp_path).stdout
    assert shown.splitlines()[2].split() == ["n", "whole", "number", "1", "1"]
    assert ("A B' and '" in shown, "polling" in shown) == (True, False)


@pytest.mark.slow
def test_a_file_that_is_not_utf_8_needs_its_encoding_and_the_feed_keeps_it(tmp_path):
    (tmp_path / "a.csv").write_bytes("id,name\n1,Zoë\n".encode("cp1252"))
    command = ["new", tmp_path / "a.csv", "--prefix", "p"]
    assert "--encoding" in bucketload(*command).stderr
    assert 'encoding="cp1252"' in bucketload(*command, "--encoding", "cp1252").stdout


@pytest.mark.slow
def test_digits_that_json_writes_as_text_stay_text(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"n": 1, "s": "12"}\n')
    code = bucketload("new", tmp_path / "a.jsonl", "--prefix", "p").stdout
    assert ("n: Decimal\n" in code, "s: str\n" in code) == (True, True)


def stored(file):
    """The items that the file gives under the feed that `new` prints for it."""
    feeds = file.with_name("feeds.py")
    feeds.write_text(bucketload("new", file, "--prefix", "p").stdout)
    loaded = load(load_feeds(feeds)[0], file)
    assert not loaded.rejects
    return sorted(loaded.items, key=lambda item: item["id"])


def test_versions_and_lists_of_numbers_stay_text_but_prices_do_not(tmp_path):
    (tmp_path / "a.csv").write_text('id,version,units,price\n1,1.10,"2,4",1.10\n2,1.9,2,2.25\n')
    assert stored(tmp_path / "a.csv")[0] == {"id": 1, "version": "1.10", "units": "2,4", "price": Decimal("1.1")}


@pytest.mark.parametrize("versions", [["1.1", "1.10"], ["1.1", "1.100"], ["1.10", "1.100"]])
def test_two_versions_that_are_one_number_stay_apart(tmp_path, versions):
    (tmp_path / "a.csv").write_text("id,version\n" + "".join(f"{n},{one}\n" for n, one in enumerate(versions)))
    assert draft_feed(tmp_path / "a.csv", {}).fields[1].type == "str"


@pytest.mark.parametrize(
    ("usual", "last", "types"),
    [
        ("17", "017", ["Decimal", "str"]),
        ("2024-02-28", "2024-02-30", ["date", "str"]),
        ("25", "2.5x", ["Decimal", "str"]),
    ],
)
def test_a_value_at_the_end_of_a_long_file_counts_for_the_type_and_the_key(tmp_path, monkeypatch, usual, last, types):
    monkeypatch.setattr(columns, "BLOCK_BYTES", 100)
    content, drafts = "id,value\n" + "".join(f"{n},{usual}\n" for n in range(200)), []
    for ending in ("", f"0,{last}\n"):
        (tmp_path / "a.csv").write_text(content + ending)
        drafts.append(draft_feed(tmp_path / "a.csv", {}))
    assert [(draft.fields[1].type, draft.key.columns == ("id",)) for draft in drafts] == [
        (types[0], True),
        (types[1], False),
    ]


def test_in_parquet_text_stays_text_and_nan_is_a_blank(tmp_path):
    typed = {
        "id": Array([1, 2], DataType.int64()),
        "code": Array(["12", "13"], DataType.string()),
        "size": Array([float("nan"), 0.5], DataType.float64()),
    }
    write_parquet(Table.from_pydict(typed), tmp_path / "a.parquet")
    assert stored(tmp_path / "a.parquet") == [{"id": 1, "code": "12"}, {"id": 2, "code": "13", "size": Decimal("0.5")}]


def test_json_numbers_stay_numbers_beside_a_marker_that_may_be_meant(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"id": 1, "land": "NA", "n": 5}\n{"id": 2, "land": "DE", "n": "NA"}\n')
    assert [item["n"] for item in stored(tmp_path / "a.jsonl")] == [5, "NA"]


def test_a_point_may_mark_thousands_where_another_column_may_have_decimal_commas(tmp_path):
    (tmp_path / "a.csv").write_text('id,mix,count\n1,"1,5",1.234\n2,"2,5",2.345\n')
    assert stored(tmp_path / "a.csv")[0] == {"id": 1, "mix": "1,5", "count": "1.234"}


def test_a_column_called_date_keeps_its_name_and_can_be_the_key(tmp_path):
    code, items = drafted(tmp_path, [["date", "rain"], ["2024-01-01", "0"], ["2024-01-02", "0"]])
    assert ('# key="date"' in code, items[0]["date"]) == (True, "2024-01-01")
