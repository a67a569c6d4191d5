"""An undo is exact, or is refused, also where another feed of the table has loaded since."""

import pytest

from bucketload import Delete, Feed
from tests.support import catalogue
from tests.support.change_files import Row, as_file, as_item
from tests.support.memory.stack import Execution, MemoryStack, existing_table


def as_note(row):
    return Delete({"id": row.id}) if row.value == "-" else {"id": row.id, "note": row.value}


def items_feed(prefix="items/", **settings):
    return Feed(**{"prefix": prefix, "model": Row, "handler": as_item, "table": "shop", "mode": "replace"} | settings)


def notes_feed(mode="merge", **settings):
    return items_feed("notes/", handler=as_note, mode=mode, fields=["note"], **settings)


class Shop(MemoryStack):
    def __init__(self, *feeds):
        super().__init__(*feeds, tables=[existing_table()])

    def send(self, feed, version=1, **values):
        content = as_file((key, version, value) for key, value in values.items())
        report = self.load(f"{feed}/{self.account.now()}.csv", content)
        return self.approve(report) if report["status"] == "held" else report

    def undo_all(self, *reports):
        assert [self.undo(report)["status"] for report in reports] == ["succeeded"] * len(reports)

    def refusal(self, report):
        before, undo = self.items("shop"), self.undo(report)
        assert (undo["status"], self.items("shop")) == ("refused", before)
        return undo["error"]


def test_only_a_later_merges_fields_stay_of_an_added_item_and_go_with_that_merge():
    shop = Shop(items_feed(review=True), notes_feed(review=True))
    bad, note = shop.send("items", k="bad"), shop.send("notes", k="y")
    undo = shop.undo(bad)
    assert (shop.fields("shop"), shop.spared(undo)) == ({"k": {"id": "k", "note": "y"}}, [])
    shop.undo_all(note)
    assert shop.items("shop") == []


@pytest.mark.parametrize("settings", [{}, {"mode": "merge", "fields": ["value"]}])
def test_an_added_item_goes_although_a_feed_that_creates_no_items_has_updated_it(settings):
    shop = Shop(items_feed(review=True, **settings), notes_feed("update"))
    bad = shop.send("items", k="bad", edited="bad")
    shop.send("notes", k="y", edited="y")
    shop.account.dynamodb.tables["shop"].items["edited",]["stars"] = {"N": "5"}
    shop.undo_all(bad)
    assert {key: item["stars"] for key, item in shop.fields("shop").items()} == {"edited": 5}


def test_an_update_that_was_skipped_because_the_load_had_deleted_its_item_is_undone_first():
    shop = Shop(items_feed(review=True, deletes=True), notes_feed("update", review=True))
    shop.send("items", k="x")
    bad, update = shop.send("items", k="-"), shop.send("notes", k="y")
    assert f"Undo job {update['job']} first" in shop.refusal(bad)
    shop.undo_all(update, bad)
    assert shop.fields("shop") == {"k": {"id": "k", "value": "x"}}


@pytest.mark.parametrize(("settings", "value"), [({"mode": "update"}, "z"), ({"deletes": True}, "-")])
def test_an_item_does_not_come_back_with_a_field_that_a_later_merge_meant_to_change(settings, value):
    shop = Shop(items_feed(review=True, deletes=True), notes_feed(**settings))
    shop.send("items", k="x")
    shop.send("notes", k="y")
    bad, later = shop.send("items", k="-"), shop.send("notes", k=value)
    assert f"job {later['job']} may have lost" in shop.refusal(bad)


def test_an_item_does_not_come_back_past_a_delete_that_lost_to_the_loads_tombstone():
    ordered = {"order_by": "version", "deletes": True}
    shop = Shop(items_feed(review=True, **ordered), items_feed("other/", **ordered))
    shop.send("items", 1, k="x")
    bad, later = shop.send("items", 5, k="-"), shop.send("other", 3, k="-")
    assert later["superseded"] == 1
    assert f"job {later['job']} may have lost" in shop.refusal(bad)


@pytest.mark.parametrize(("feed", "value"), [("other", "y"), ("other", "-"), ("notes", "y")])
def test_a_snapshot_that_dropped_a_key_of_the_load_is_undone_first_and_deletes_the_item_when_it_comes_again(
    feed, value
):
    shop = Shop(items_feed(snapshot=True), items_feed("other/", review=True, deletes=True), notes_feed(review=True))
    shop.send("items", a="x", b="x", k="x")
    unrelated = shop.send("other", j="x")
    bad, snapshot = shop.send(feed, k=value), shop.send("items", a="x", b="x")
    assert f"Undo job {snapshot['job']} first" in shop.refusal(bad)
    shop.undo_all(unrelated, snapshot, bad)
    assert shop.fields("shop")["k"] == {"id": "k", "value": "x"}
    assert (shop.send("items", a="x", b="x")["deleted"], shop.fields("shop").keys()) == (1, {"a", "b"})


@pytest.mark.parametrize("mode", ["replace", "merge"])
def test_an_item_that_the_application_created_between_compare_and_apply_is_spared(mode):
    stack = catalogue.Catalogue(mode=mode)
    stack.night(catalogue.products(3))
    load = Execution(stack, stack.put("c/more.csv", catalogue.as_file(catalogue.products(5))))
    while load.advance():
        if load.tasks and load.tasks[0].chunk.kind == "apply":
            stack.edit("p3", name={"S": "the application's"})
        while load.tasks:
            stack.serve(load.tasks.pop())
    assert load.report["changes"]["added"] == 2
    undone = stack.undo(load.report)
    assert (sorted(stack.stored()), undone["spared"]) == (["p0", "p1", "p2", "p3"], 1)
    assert "while the load ran" in stack.spared(undone)[0].why
