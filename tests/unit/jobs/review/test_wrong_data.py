"""Sequences of files and deploys that could lose an item, keep an orphan or let a bad file through."""

from dataclasses import replace
from datetime import date
from decimal import Decimal
from uuid import UUID

import pytest
from pydantic import create_model

from bucketload import Feed
from tests.support.catalogue import Catalogue, Product, as_file, changed, products, without
from tests.support.memory.stack import MemoryStack, existing_table
from tests.support.stacks import books

pytestmark = pytest.mark.slow

ROWS = products(200)
A_UUID = "0a1b2c3d-0000-4000-8000-00000000abcd"


def test_a_row_that_moves_unchanged_to_another_snapshot_feed_is_not_deleted_by_the_first():
    stack = Catalogue(Feed(prefix="b/", model=Product, table="shop", mode="replace", snapshot=True), mode="replace")
    stack.night(ROWS)
    assert stack.approve(stack.load("b/1.csv", as_file(products(1))))["status"] == "succeeded"
    assert (stack.night(without(ROWS, ["p0"]))["deleted"], stack.stored()) == (0, ROWS)


@pytest.mark.parametrize("mode", ["replace", "merge"])
def test_a_feed_that_is_a_snapshot_again_does_not_trust_its_old_index(mode):
    stack = Catalogue(mode=mode, verify=0)
    (snapshot,) = stack.feeds
    stack.night(ROWS)
    stack.feeds = [replace(snapshot, snapshot=False)]
    stack.night(changed(ROWS, ["p1"], price=999))
    stack.feeds = [snapshot]
    stack.night(ROWS)
    assert stack.stored() == ROWS
    assert stack.night(without(ROWS, ["p2"]))["deleted"] == 1


def test_an_item_outlasts_a_change_of_id_for_as_long_as_its_record_is_rejected():
    stack = Catalogue()
    stack.night(ROWS)
    stack.feeds = [replace(stack.feeds[0], id="name")]
    for _ in range(3):
        assert (stack.night(changed(ROWS, ["p1"], price="TBD"))["rejected"], stack.stored()) == (1, ROWS)


@pytest.mark.parametrize(
    ("kind", "good", "rejected", "others"),
    [
        (int, "7", "007", ("70", "8")),
        (Decimal, "1.5", "1.50", ("15", "8")),
        (date, "2024-01-31", "31 Jan 2024", ("2024-01-30", "2024-01-29")),
        (date, "2024-01-31", "20240131", ("2024-01-30", "2024-01-29")),
        (date, "2024-01-31", "31.01.2024", ("2024-01-30", "2024-01-29")),
        (UUID, A_UUID, A_UUID.replace("-", ""), (A_UUID[:-1] + "e", A_UUID[:-1] + "f")),
        (str, "A1", '"=""A1"""', ("A2", "A3")),
    ],
)
def test_a_rejected_record_keeps_its_item_however_its_id_is_spelled(kind, good, rejected, others):
    model = create_model("Row", id=kind, price=int)
    stack = MemoryStack(Feed(prefix="c/", key="id", model=model, snapshot=True))
    stack.load("c/1.csv", f"id,price\n{good},1\n{others[0]},2\n{others[1]},3\n")
    stack.load("c/2.csv", f"id,price\n{rejected},TBD\n{others[1]},3\n")
    assert {1, 3} == set(stack.fields(by="price"))


def test_a_file_that_is_cut_off_within_a_row_is_held():
    stack = Catalogue()
    stack.night(ROWS)
    report = stack.load("c/cut.csv", as_file(changed(products(100), ["p1"], price=9)) + "p100,na")
    assert (report["status"], stack.stored()) == ("held", ROWS)
    assert "lacks 100 of 200 items" in report["error"]


def test_deletes_that_are_put_off_night_after_night_do_not_add_up_to_a_hold():
    stack = Catalogue()
    stack.night(ROWS)
    for size in range(190, 140, -10):
        assert stack.load(f"c/{size}.csv", as_file(products(size)) + ",no id,1\r\n")["status"] == "partial"


@pytest.mark.parametrize(
    ("kind", "keys"),
    [
        ("S", ["a\tb", "a\nb", "a\rb", "a\u2028b", "a\x85b", '"\\']),
        ("N", [Decimal("1.50"), Decimal("1E+3"), Decimal("-0.001"), 0]),
        ("B", [b"\n\t\xff", b"\0", b"abc"]),
    ],
)
def test_any_key_is_found_again_and_deleted(kind, keys):
    feed = Feed(
        prefix="c/", table="shop", mode="replace", snapshot=True, handler=lambda row: row | {"id": keys[int(row["n"])]}
    )
    stack = MemoryStack(feed, tables=[existing_table(key=("id", kind))])
    content = "n,name\n" + "".join(f"{n},x\n" for n in range(len(keys)))
    stack.load("c/1.csv", content)
    assert books(stack.load("c/2.csv", content)) == {"read": len(keys), "unchanged": len(keys)}
    assert stack.load("c/3.csv", "n,name\n0,x\n")["deleted"] == len(keys) - 1
    assert len(stack.account.dynamodb.tables["shop"].items) == 1


def test_an_older_dated_file_loses_although_the_newer_one_wrote_nothing():
    stack = Catalogue(dated="%Y-%m-%d")
    stack.night(ROWS, "2026-01-01")
    assert stack.night(ROWS, "2026-01-03")["written"] == 0
    report = stack.night(changed(ROWS, ["p1"], price=9), "2026-01-02")
    assert (books(report), stack.stored()) == ({"read": 200, "superseded": 200}, ROWS)


@pytest.mark.parametrize("old_id", ["p1", "007", "1" * 39, "NaN"])
def test_a_table_that_is_made_anew_with_another_type_of_key_is_not_asked_for_the_old_keys(old_id):
    stack, asked = Catalogue(mode="replace"), []
    old, new = ({key: ROWS["p1"] | {"id": key} for key in keys} for keys in ([old_id, "2"], ["2", "3"]))
    stack.night(old)
    stack.account.dynamodb.create_table(**existing_table(key=("id", "N")))

    def note_keys(operation, request, apply):
        asked.extend(key["id"]["N"] for key in request.get("RequestItems", {}).get("shop", {}).get("Keys", ()))
        return apply()

    stack.account.rule = note_keys
    report = stack.night(new)
    assert (report["status"], set(stack.stored()), set(asked)) == ("succeeded", {2, 3}, {"2", "3"})


def test_a_table_that_is_made_anew_with_another_key_is_loaded_afresh():
    stack = Catalogue(mode="replace")
    stack.night(ROWS)
    table = existing_table()
    table["AttributeDefinitions"].append({"AttributeName": "name", "AttributeType": "S"})
    table["KeySchema"].append({"AttributeName": "name", "KeyType": "RANGE"})
    stack.account.dynamodb.create_table(**table)
    report = stack.night(ROWS)
    assert (report["status"], "key has changed" in report["error"]) == ("held", True)
    assert (stack.approve(report)["written"], stack.stored()) == (200, ROWS)
