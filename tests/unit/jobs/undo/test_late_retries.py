"""The retry of a reviewed load destroys no value that its review has not seen, since no undo could bring that back."""

import pytest

from bucketload import Feed
from tests.support.catalogue import Catalogue, as_file, changed, products, stopped_part_way, without
from tests.unit.jobs.erasure.test_erasure import erase

MONDAY = products(40)
TUESDAY = changed(without(MONDAY, ["p9"]), ["p0", "p1", "p2"], name="new")
NOTE = {"note": {"S": "ours"}}


def stopped_on_tuesday(*others, **settings):
    """Returns the stack, the report of a load that has written one item, and an item that it has yet to change."""
    stack = Catalogue(*others, **{"mode": "replace"} | settings)
    stack.night(MONDAY)
    failed = stopped_part_way(stack, lambda: stack.night(TUESDAY))
    stack.account.sleep(5 * 86_400)
    return stack, failed, next(key for key in ("p0", "p1") if stack.stored()[key]["name"] != "new")


@pytest.mark.parametrize("settings", [{}, {"snapshot": False, "review": True}], ids=str)
def test_an_attribute_that_was_added_since_stops_the_retry_and_holds_the_next_upload(settings):
    stack, failed, left = stopped_on_tuesday(**settings)
    stack.edit(left, **NOTE)
    report = stack.retry(failed)
    assert (report["status"], stack.stored()[left].get("note")) == ("failed", "ours")
    assert all(words in report["error"] for words in ("'note'", "Upload the file again"))
    held = stack.night(TUESDAY)
    assert (held["status"], "note" in held["error"]) == ("held", True)
    assert stack.undo(stack.approve(held))["status"] == "succeeded"
    assert stack.stored()[left]["note"] == "ours"


def test_so_does_an_edit_of_an_item_that_is_to_be_deleted():
    stack, failed, _ = stopped_on_tuesday()
    stack.edit("p9", name={"S": "ours"})
    assert (stack.retry(failed)["status"], stack.stored()["p9"]["name"]) == ("failed", "ours")


def test_a_merge_goes_on_unless_one_of_its_own_fields_was_edited():
    stack, failed, left = stopped_on_tuesday(mode="merge")
    stack.edit(left, name={"S": "ours"}, **NOTE)
    assert "'name'" in stack.retry(failed)["error"]
    stack.edit(left, name={"S": "new"})
    assert (stack.retry(failed)["status"], stack.stored()[left]["note"]) == ("succeeded", "ours")


@pytest.mark.parametrize(("edits", "status"), [({}, "succeeded"), (NOTE, "failed")])
def test_what_another_feed_has_merged_since_is_no_reason_to_stop_and_hides_none(edits, status):
    stack, failed, left = stopped_on_tuesday(Feed(prefix="stock/", table="shop", mode="update", fields=["stock"]))
    stack.load("stock/1.csv", as_file({left: {"id": left, "stock": 5}}))
    stack.edit(left, id={"S": left}, **edits)
    assert (stack.retry(failed)["status"], stack.stored()[left]["stock"]) == (status, "5")


def test_a_set_that_comes_in_another_order_has_not_changed():
    stack = Catalogue(mode="replace")
    stack.night(MONDAY)
    stack.edit("p9", tags={"SS": ["a", "b"]})
    failed = stopped_part_way(stack, lambda: stack.night(without(MONDAY, ["p9"])), writes=0)
    stack.edit("p9", tags={"SS": ["b", "a"]})
    assert (stack.retry(failed)["status"], "p9" in stack.stored()) == ("succeeded", False)


def test_an_item_that_was_erased_since_does_not_stop_the_retry():
    stack, failed, left = stopped_on_tuesday()
    erase(stack, left)
    assert (stack.retry(failed)["status"], stack.stored()) == ("succeeded", without(TUESDAY, [left]))


def test_a_reviewed_load_without_a_key_is_finished_by_its_retry():
    stack = Catalogue(key=None, snapshot=False, review=True)
    failed = stopped_part_way(stack, lambda: stack.night(MONDAY))
    assert (stack.retry(failed)["status"], stack.stored()) == ("succeeded", MONDAY)
