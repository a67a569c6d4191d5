"""A reviewed load takes nothing from the application or from another feed unless somebody approves it."""

from dataclasses import replace

import pytest
from pydantic import create_model

from bucketload import Feed
from tests.support.catalogue import Catalogue, Product, as_file, changed, products, without
from tests.support.memory.stack import Execution

ROWS = products(200)
OTHER_SNAPSHOT = Feed(prefix="b/", model=Product, table="shop", mode="replace", snapshot=True)


@pytest.mark.parametrize("settings", [{}, {"snapshot": False, "review": True}])
@pytest.mark.parametrize("edited", [1, 90])
def test_erasing_an_attribute_that_the_feed_never_wrote_is_held_until_it_is_approved_once(settings, edited):
    stack = Catalogue(mode="replace", **settings)
    stack.night(ROWS)
    for product in products(edited):
        stack.edit(product, stock={"N": "1"})
    held = stack.night(ROWS)
    assert (held["status"], stack.writes) == ("held", 0)
    assert held["error"].endswith(f"would erase stock from {edited} of 200 items")
    stack.approve(held)
    stack.edit("p100", stock={"N": "1"})
    assert (stack.night(ROWS)["status"], stack.stored()) == ("succeeded", ROWS)


def test_erasing_a_merge_feeds_field_is_held():
    stack = Catalogue(Feed(prefix="stock/", table="shop", mode="merge", fields=["stock"]), mode="replace")
    stack.night(ROWS)
    stack.load("stock/1.csv", "id,stock\np1,5\n")
    assert (stack.night(ROWS)["status"], stack.stored()["p1"]["stock"]) == ("held", "5")


def test_erasing_an_expiry_that_the_application_set_is_held():
    stack = Catalogue(mode="replace", ttl="expires")
    stack.night(ROWS)
    stack.edit("p1", expires={"N": "1900000000"})
    assert "would erase expires from 1 of" in stack.night(ROWS)["error"]


@pytest.mark.parametrize("settings", [{}, {"snapshot": False, "review": True}])
def test_a_field_that_the_feed_has_written_may_become_blank(settings):
    stack = Catalogue(model=create_model("Noted", __base__=Product, note=(str | None, None)), **settings)
    plain = changed(ROWS, ROWS, note="")
    stack.night(plain)
    stack.night(changed(plain, ["p1"], note="on sale"))
    plain = changed(plain, ["p2"], price=9)
    assert (stack.night(plain)["status"], "note" in stack.stored()["p1"]) == ("succeeded", False)


@pytest.mark.parametrize("price", [1, 99], ids=["equal", "different"])
def test_taking_over_another_snapshots_item_is_held_and_names_that_feed(price):
    stack = Catalogue(OTHER_SNAPSHOT, mode="replace")
    stack.night(ROWS)
    held = stack.load("b/1.csv", as_file(changed(products(1), ["p0"], price=price) | products(310, 300)))
    assert (held["status"], stack.stored()) == ("held", ROWS)
    assert "would take over or delete 1 item of the feed 'c/'" in held["error"]
    assert (stack.approve(held)["status"], stack.stored()["p0"]["price"]) == ("succeeded", price)


def test_taking_over_what_a_plain_feed_wrote_is_not_held():
    stack = Catalogue(
        OTHER_SNAPSHOT, Feed(prefix="plain/", model=Product, table="shop", mode="replace"), mode="replace"
    )
    stack.load("b/1.csv", as_file(products(310, 300)))
    stack.load("plain/1.csv", as_file(ROWS))
    assert stack.night(ROWS)["status"] == "succeeded"


def test_an_item_is_still_the_snapshots_after_another_feeds_equal_write_is_undone():
    stack = Catalogue(replace(OTHER_SNAPSHOT, snapshot=False, review=True), mode="replace")
    stack.night(ROWS)
    assert stack.undo(stack.load("b/1.csv", as_file(products(1))))["status"] == "succeeded"
    assert (stack.night(without(ROWS, ["p0"]))["deleted"], "p0" in stack.stored()) == (1, False)


def test_deleting_an_item_that_two_snapshots_first_loaded_at_the_same_time_is_held():
    stack, own = Catalogue(OTHER_SNAPSHOT, mode="replace"), products(330, 300)
    first = Execution(stack, stack.put("c/1.csv", as_file(ROWS)))
    while first.advance():
        if first.tasks[0].chunk.kind == "apply":
            assert stack.load("b/1.csv", as_file(products(1) | own))["status"] == "succeeded"
        while first.tasks:
            stack.serve(first.tasks.pop(0))
    held = stack.load("b/2.csv", as_file(own))
    assert (held["status"], "1 item of the feed 'c/'" in held["error"], stack.stored()) == ("held", True, ROWS | own)
