import csv
import json
import time
from decimal import Decimal

import pytest

from tests.support.account import account
from tests.support.stacks import books


@pytest.fixture(scope="module")
def stack():
    with account(MaxAttempts=1) as stack:
        yield stack


def numbers(stack):
    items = stack.items(table="numbers")
    return {item["item_no"]: {name: value for name, value in item.items() if name[0] != "_"} for item in items}


def exported(stack, report, path):
    done = stack.cli("rejects", report["job"], "--out", path)
    assert done.returncode == 0, done.stderr
    return path.read_text(encoding="utf-8-sig")


def test_key_types_come_from_the_table_and_its_indexes(stack):
    report = stack.load("numbers/a.csv", "Item No,rank,zip\n1,5,007\n2, ,008\n3,high,009\nfour,1,010\n,1,011\n")
    assert numbers(stack) == {1: {"item_no": 1, "rank": 5, "zip": "007"}, 2: {"item_no": 2, "zip": "008"}}
    assert [reject["reason"].partition(",")[0] for reject in stack.rejects("numbers/a.csv")] == [
        "rank: not a plain number",
        "item_no: not a plain number",
        "item_no: missing",
    ]
    assert books(report) == {"read": 5, "written": 2, "rejected": 3}
    merged = stack.load("tags/a.csv", "item_no,Tag,rank,other\n1,first,2,x\n1,last,,x\n")
    assert books(merged) == {"read": 2, "written": 1, "superseded": 1}
    assert numbers(stack)[1] == {"item_no": 1, "tag": "last", "zip": "007"}


@pytest.mark.parametrize(
    ("prefix", "way_out"),
    [
        ("unlisted/", "ExistingTableArns"),
        ("missing/", "Create it"),
        ("wrong-key/", "are item_no"),
        ("numbers/", "'name'"),
    ],
)
def test_a_table_that_cannot_be_written_refuses_the_job(stack, prefix, way_out):
    report = stack.load(f"{prefix}refused.csv", "name\nx\n")
    assert (report["status"], way_out in report["error"]) == ("refused", True), report["error"]
    assert stack.items(table="unlisted") == []


def test_a_pause_is_as_long_as_asked_and_uses_no_attempt(stack):
    asked = []

    def answer(company, times):
        asked.append(time.monotonic())
        return (429, {"Retry-After": ["1", "1", "11"][times - 1]}) if times <= 3 else (200, {})

    stack.registry.answer = answer
    assert books(stack.load("companies/a.csv", "company\nC-1\n")) == {"read": 1, "written": 1}
    assert [later - earlier >= least for earlier, later, least in zip(asked, asked[1:], [1, 1, 11], strict=False)] == [
        True
    ] * 3
    assert "stays in its queue" not in stack.logs()


def test_pauses_are_bounded_in_total(stack):
    report = stack.load("impatient/a.csv", "a\n1\n")
    assert (report["status"], "max_wait" in report["error"]) == ("failed", True)
    assert stack.stack.ledger.checkpoints(stack.job("impatient/a.csv"))[0].waited == 4


def test_mondays_fixes_sent_on_wednesday_leave_tuesdays_values(stack, tmp_path):
    rows = ["a;1,5;31/01/2024", "b;?;02/03/2024", "c;?;04/05/2024", "d;?;", "d;7;", "e;2;;x;surplus"]
    monday = stack.load("payments/monday.csv", "\n".join(["id;amount;paid;memo", *(f"{row};" for row in rows)]))
    stack.load("payments/tuesday.csv", "id,amount\nb,200\n")
    text = exported(stack, monday, tmp_path / "rejects.csv")
    assert "--amends" in stack.load("payments/rejects.csv", text)["error"]
    fixed = stack.amend(monday["job"], "fixed.csv", text.replace('"?"', '"1.234"').replace(';"surplus"', ""))
    assert books(fixed) == {"read": 4, "written": 2, "superseded": 2}
    assert {name: item for name, item in stack.fields("payments/#", by="id").items() if name in "abcde"} == {
        "a": {"id": "a", "amount": Decimal("1.5"), "paid": "2024-01-31"},
        "b": {"id": "b", "amount": 200},
        # Monday's file had settled the decimal comma, and that the day comes first.
        "c": {"id": "c", "amount": 1234, "paid": "2024-05-04"},
        # A later row of Monday's own file still wins.
        "d": {"id": "d", "amount": 7},
        "e": {"id": "e", "amount": 2, "memo": "x"},
    }
    again = stack.amend(fixed["job"], "again.csv", text.replace('"?"', '"5"'))
    assert (again["rejected"], stack.fields("payments/#c", by="id")["c"]["amount"]) == (1, 5)
    assert stack.cli("results", again["job"]).stdout.count("\n") == 1


def test_of_two_fixes_in_the_feeds_own_form_the_later_wins(stack):
    job = stack.load("payments/own.csv", "id,amount\nk,?\n")["job"]
    stack.amend(job, "first.csv", "id,amount\nother,1\nk,10\n")
    stack.amend(job, "second.csv", "id,amount\nk,20\n")
    assert stack.fields("payments/#k", by="id")["k"]["amount"] == 20


def test_no_exported_cell_is_a_formula_and_every_value_comes_back(stack, tmp_path):
    values = ["=1+1", "+49 30", "-5", "@x", "\t=1", " =1", "'quoted", "''", "00501", 'a"b', "two\nlines", "x;=1", "é"]
    with (tmp_path / "a.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["id", "ok", "=value"], *([n, "no", value] for n, value in enumerate(values))])
    report = stack.load("picky/a.csv", (tmp_path / "a.csv").read_bytes())
    text = exported(stack, report, tmp_path / "rejects.csv")
    cells = [cell for row in csv.reader(text.splitlines(keepends=True)) for cell in row]
    assert [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))] == []
    assert stack.amend(report["job"], "fixed.csv", text.replace('"no"', "yes"))["written"] == len(values)
    items = stack.fields("picky/#", by="id")
    assert [items[str(n)]["=value"] for n in range(len(values))] == values
    assert (items["0"]["file"], items["0"]["stage"]) == ("picky/a.csv", "dev")
    assert stack.cli("rejects", report["job"], "--out", tmp_path / "rejects.csv").returncode == 2


def test_typed_values_and_broken_lines_survive_being_fixed(stack, tmp_path):
    item = {"id": {"S": "t"}, "ok": {"S": "no"}, "b": {"B": "AP8="}, "s": {"NS": ["1", "2"]}, "n": {"N": "1.10"}}
    typed = stack.load("export/a.json", json.dumps({"Item": item}))
    assert stack.cli("rejects", typed["job"], "--out", tmp_path / "typed.csv").returncode == 2
    text = exported(stack, typed, tmp_path / "typed.jsonl")
    assert stack.amend(typed["job"], "fixed.jsonl", text.replace('"no"', '"yes"'))["written"] == 1
    stored = stack.fields("export/#", by="id")["t"]
    assert (bytes(stored["b"]), stored["s"], stored["n"]) == (b"\x00\xff", {1, 2}, Decimal("1.1"))

    broken = stack.load("picky/b.jsonl", '{"id": "j1", "ok": "yes"}\n{"id": "j2", "ok": "yes",}\n')
    text = exported(stack, broken, tmp_path / "broken.jsonl")
    assert books(stack.amend(broken["job"], "same.jsonl", text)) == {"read": 1, "rejected": 1}
    assert books(stack.amend(broken["job"], "fixed.jsonl", text.replace(",}", "}"))) == {"read": 1, "written": 1}


def test_a_replace_and_a_merge_leave_an_item_as_if_they_had_been_applied_in_order(stack):
    """A fix has its file's place in upload order, so it is a way to apply an older upload later."""
    replaced = stack.load("numbers/monday.csv", "item_no,rank,zip\n70,1,a\n71,high,monday\n")
    merged = stack.load("tags/tuesday.csv", "item_no,tag,rank\n71,tuesday,\n72,x,high\n")
    stack.load("numbers/wednesday.csv", "item_no,zip\n72,wednesday\n")
    assert stack.amend(replaced["job"], "a.csv", "item_no,rank,zip\n71,1,monday\n")["written"] == 1
    assert books(stack.amend(merged["job"], "a.csv", "item_no,tag,rank\n72,tuesday,2\n")) == {
        "read": 1,
        "superseded": 1,
    }
    assert [numbers(stack)[key] for key in (71, 72)] == [
        {"item_no": 71, "zip": "monday", "tag": "tuesday"},
        {"item_no": 72, "zip": "wednesday"},
    ]
