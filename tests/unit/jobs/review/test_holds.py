"""A bad file is held before its first write, and a good one is not."""

from dataclasses import replace

import pytest

from bucketload import Delete, Feed, Hold, Review
from bucketload.cost.prices import Sizing
from tests.support.catalogue import Catalogue, Product, as_file, changed, products, without
from tests.support.stacks import books

LAST_WEEK = products(200)
ROWS = changed(LAST_WEEK, ["p1"], name="this week")
BAD_FILES = {
    "cut off": (products(120), "would delete 80 of 200 items"),
    "header only": ({}, "would delete 200 of 200 items"),
    "prices times 100": (
        changed(ROWS, list(ROWS)[1:], price=lambda price: price * 100),
        "price changes in 199 of 200 items, typically times 100",
    ),
    "some prices in cents": (
        changed(ROWS, list(ROWS)[:30], price=lambda price: price / 100),
        "price shrinks tenfold or more in 30 of 200 items, typically divided by 100",
    ),
    "every price TBD but one": (changed(ROWS, list(ROWS)[1:], price="TBD"), "199 of 200 records are rejected"),
    "last week's file": (LAST_WEEK, "the file is a copy of an earlier one, and 1 newer file was loaded since"),
}


@pytest.fixture
def stack():
    stack = Catalogue()
    stack.night(LAST_WEEK)
    assert stack.night(ROWS)["status"] == "succeeded"
    return stack


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_file_is_held_and_the_next_good_one_loads_and_voids_it(stack, name):
    rows, reason = BAD_FILES[name]
    for _ in range(2):
        held = stack.night(rows)
        assert (held["status"], held["error"].partition(": ")[2], stack.writes) == ("held", reason, 0)
    assert (stack.account.published[-1]["error"], books(held).get("written")) == (held["error"], None)
    good = changed(ROWS, ["p2"], price=1)
    assert (stack.night(good)["status"], stack.stored(), stack.writes) == ("succeeded", good, 1)
    assert (stack.approve(held), "void" in stack.ledger.job(held["job"]).error) == (None, True)
    assert (books(stack.retry(held)).get("superseded", 0), stack.stored()) == (len(rows), good)


@pytest.mark.parametrize("name", BAD_FILES)
def test_an_approved_file_is_applied_without_running_the_handler_again(name):
    calls = []
    stack = Catalogue(handler=lambda product: calls.append(product) or product)
    stack.night(LAST_WEEK)
    stack.night(ROWS)
    rows, _ = BAD_FILES[name]
    held = stack.night(rows)
    calls.clear()
    assert stack.retry(held) is None
    assert (stack.approve(held)["error"], calls) == (None, [])
    assert {key: float(row["price"]) for key, row in stack.stored().items()} == {
        key: ROWS[key]["price"] if row["price"] == "TBD" else row["price"] for key, row in rows.items()
    }


def test_an_approval_does_not_cover_changes_that_have_grown_since(stack):
    older = stack.put("c/older.csv", "id,name,price\n" + "".join(f"p{n},name {n},{n + 1}\n" for n in range(230)))
    held = stack.night(products(120))
    stack.run(older)
    again = stack.approve(held)
    assert (again["status"], len(stack.stored())) == ("held", 230)
    assert again["error"].endswith("the changes have grown since they were approved; would delete 110 of 230 items")
    assert (stack.approve(held)["deleted"], stack.stored()) == (110, products(120))


def test_a_cancelled_file_is_discarded(stack):
    held = stack.night(products(120))
    stack.cancel(held["job"])
    assert (stack.approve(held), stack.stored()) == (None, ROWS)


def test_a_field_that_changes_every_night_is_held_until_it_has_been_approved_once(stack):
    statuses = []
    for night in (1, 2, 3, 3, 4):
        report = stack.night(changed(ROWS, ROWS, name=f"exported on day {night}"))
        statuses.append(report["status"])
        if night == 2:
            stack.approve(report)
    assert statuses == ["held"] * 2 + ["succeeded"] * 3


def test_a_file_that_is_still_held_excuses_no_other(stack):
    for factor in (7.45, 7.46):
        report = stack.night(changed(ROWS, ROWS, price=lambda price, factor=factor: price * factor))
        assert (report["status"], stack.stored()) == ("held", ROWS)


@pytest.mark.parametrize("model", [Product, None], ids=["numbers", "text"])
@pytest.mark.parametrize("zeros", [90, 200])
def test_a_fall_to_zero_is_held_even_after_a_general_change_was_approved(model, zeros):
    stack, dearer = Catalogue(model=model), changed(ROWS, ROWS, price=lambda price: price + 1)
    stack.night(ROWS)
    assert stack.approve(stack.night(dearer))["status"] == "succeeded"
    report = stack.night(changed(ROWS, list(ROWS)[:zeros], price=0))
    assert report["error"].endswith(f"price falls to zero in {zeros} of 200 items")


def test_a_file_of_changes_that_deletes_its_feeds_items_is_held_however_large_the_table_is():
    def handle(row):
        return Delete(row) if row["name"] == "gone" else row

    settings = {"snapshot": False, "review": True, "deletes": True, "model": None, "handler": handle}
    stack = Catalogue(Feed(prefix="other/", key="id"), **settings)
    stack.load("other/1.csv", as_file(products(2000, 1000)))
    stack.night(products(40))
    assert stack.night(changed(products(40), products(40), name="gone"))["error"].endswith("delete 40 of 40 items")
    stack.night(products(900, 40))
    assert stack.night(changed(products(40), products(40), name="gone"))["deleted"] == 40


def test_a_held_job_that_a_newer_file_voids_is_announced(stack):
    held = stack.night(products(120))
    stack.night(changed(ROWS, ["p2"], price=1))
    assert [one["status"] for one in stack.account.published if one["job"] == held["job"]] == ["held", "cancelled"]


def test_a_few_items_hold_no_file_unless_they_are_all_that_there_is():
    stack = Catalogue()
    stack.night(products(12))
    assert stack.night(changed(products(9), products(9), price=1000))["status"] == "succeeded"
    assert stack.night(products(30, 20))["status"] == "held"


def test_a_first_load_is_judged_only_by_its_rejects_and_by_what_it_would_erase():
    stack = Catalogue(mode="replace")
    for product in ROWS:
        stack.edit(product, name={"S": "old"}, price={"N": "0.01"})
    for product in products(10):
        stack.edit(product, stock={"N": "1"})
    assert stack.night(ROWS)["error"].endswith(": would erase stock from 10 of 200 items")
    for product in products(10):
        stack.edit(product)
    assert stack.night(ROWS)["status"] == "succeeded"


def test_a_new_field_holds_nothing_and_one_that_vanishes_does():
    stack = Catalogue(model=None)
    stack.night(ROWS)
    assert stack.night(changed(ROWS, ROWS, colour="red"))["status"] == "succeeded"
    assert "would erase colour from 200 of 200 items" in stack.night(changed(ROWS, ROWS, colour=""))["error"]


def test_limits_can_be_changed_and_a_rule_can_hold(stack):
    def rule(summary):
        if summary.added > 2:
            raise Hold(f"{summary.added} new products beside {summary.items}")

    stack.feeds = [replace(stack.feeds[0], review=Review(max_deleted=0, max_changed=1, rule=rule))]
    assert stack.night(changed(ROWS, ROWS, price=0))["status"] == "succeeded"
    assert stack.night(without(ROWS, ["p1"]))["error"].endswith("would delete 1 of 200 items")
    assert stack.night(products(203))["error"].endswith("3 new products beside 200")


def test_a_rule_that_raises_fails_the_job_with_nothing_written(stack):
    feed = stack.feeds[0]
    stack.feeds = [replace(feed, review=Review(rule=lambda summary: 1 / 0))]
    failed = stack.night(products(201))
    assert (failed["status"], "ZeroDivisionError" in failed["error"], stack.writes) == ("failed", True, 0)
    stack.feeds = [feed]
    assert stack.retry(failed)["status"] == "succeeded"


def test_the_cost_guard_goes_by_what_would_be_written():
    stack, rows = Catalogue(review=Review(max_changed=1)), products(5000)
    stack.night(rows)
    stack._services = replace(stack._services, sizing=Sizing(max_cost_per_file=0.003))
    assert stack.night(changed(rows, ["p1"], price=9))["status"] == "succeeded"
    refused = stack.night(changed(rows, rows, price=9))
    assert (refused["status"], "MaxCostPerFile" in refused["error"], stack.writes) == ("refused", True, 0)


@pytest.mark.parametrize(
    ("before", "after", "reason", "left"),
    [
        ({}, {"key": "name"}, "key has changed from id to name", 3),
        ({"mode": "replace"}, {"table": "other"}, "its 3 items in the table 'shop' would stay there", 3),
        ({"mode": "replace"}, {"mode": "merge"}, "mode has changed from replace to merge", 3),
        ({"mode": "merge"}, {"fields": ["name"]}, "no longer owns price", 3),
    ],
)
def test_a_changed_key_table_or_mode_holds_the_next_file(before, after, reason, left):
    stack = Catalogue(**before)
    stack.night(products(3))
    stack.feeds = [replace(stack.feeds[0], **after)]
    held = stack.night(products(3))
    assert (held["status"], reason in held["error"], stack.writes) == ("held", True, 0)
    assert (stack.approve(held)["status"], len(stack.stored())) == ("succeeded", left)
    assert stack.night(products(2))["deleted"] == 1


def test_an_approved_fall_to_zero_in_some_items_does_not_excuse_one_in_all():
    stack = Catalogue()
    stack.night(ROWS)
    usual = changed(changed(ROWS, ROWS, price=lambda price: price + 1), products(30), price=0)
    assert stack.approve(stack.night(usual))["status"] == "succeeded"
    assert (stack.night(changed(ROWS, ROWS, price=0))["status"], stack.stored()) == ("held", usual)
