"""Retiring a feed or one partner, on a stack in memory."""

import json
from dataclasses import replace

import pytest

from bucketload import Feed
from bucketload.feeds.schedule import Schedule
from bucketload.ledger.scopes.deadlines import first_unmet
from bucketload.ledger.scopes.known_scopes import known_scopes
from bucketload.ledger.scopes.scope import Scope
from tests.support.catalogue import Catalogue, as_file, changed, products
from tests.support.memory.stack import START, Execution, MemoryStack, existing_table
from tests.support.partners import Marketplace

ROWS = products(30)
ACME, BOLT = {f"a{n}": n + 1 for n in range(30)}, {"b": 2}
LABEL = "suppliers/acme/"


def retire(stack, label="c/"):
    stack.account.sleep(1)
    return stack.run({"retire": label})


def market(**settings):
    stack = Marketplace(**{"snapshot": True} | settings)
    stack.definition = stack.feeds[0]
    stack.send("acme", ACME)
    stack.send("bolt", BOLT)
    return stack


def listed(stack):
    return [scope.label for scope in known_scopes(stack.ledger.table, stack.definition)]


def has_deadline(stack, label):
    return first_unmet(Scope(stack.ledger.table, label), Schedule("0 6 * * *", "UTC"), START) is not None


@pytest.mark.parametrize("is_removed", [False, True])
@pytest.mark.parametrize(
    "settings", [{}, {"mode": "replace"}, {"mode": "merge"}, {"snapshot": False}, {"snapshot": False, "review": True}]
)
def test_a_partner_loses_its_items_its_name_and_its_deadlines_until_the_undo(settings, is_removed):
    stack = market(**settings)
    stack.feeds = [] if is_removed else stack.feeds
    report = retire(stack, LABEL)
    assert (report["status"], report["deleted"], report["retires"]) == ("succeeded", 30, LABEL)
    assert (stack.prices("acme"), stack.prices("bolt")) == ({}, BOLT)
    assert (listed(stack), has_deadline(stack, LABEL)) == (["suppliers/bolt/"], False)
    assert json.loads(stack.account.sent_events[-1]["Detail"])["kind"] == "retirement"
    assert stack.undo(report)["status"] == "succeeded"
    assert (stack.prices("acme"), LABEL in listed(stack), has_deadline(stack, LABEL)) == (ACME, True, True)
    assert (retire(stack, LABEL)["deleted"], stack.prices("acme")) == (30, {})


def test_a_scope_with_a_named_feed_and_two_placeholders_is_freed():
    stack = Marketplace(prefix="suppliers/{zone}/{supplier}/", name="offers", snapshot=True)
    stack.definition = stack.feeds[0]
    stack.send("eu/a#b", ACME)
    stack.feeds = []
    assert (retire(stack, "offers/eu/a*23b/")["deleted"], listed(stack)) == (30, [])


def test_the_guard_forgets_a_retired_feed_and_an_undo_reminds_it():
    stack = Catalogue()
    stack.night(ROWS)
    stack.night(changed(ROWS, ["p1"], price=99))
    stack.undo(retire(stack))
    assert "copy" in stack.night(ROWS)["error"]
    retire(stack)
    assert (stack.night(ROWS)["status"], stack.stored()) == ("succeeded", ROWS)
    assert stack.night(changed(ROWS, ["p1"], price=99))["status"] == "succeeded"


def test_a_dated_feed_is_retired_and_loads_again():
    stack = Catalogue(dated="%Y-%m-%d")
    stack.night(ROWS, "2027-01-14")
    assert retire(stack)["deleted"] == 30
    assert (stack.night(ROWS, "2027-01-15")["status"], stack.stored()) == ("succeeded", ROWS)


def test_held_and_older_files_do_not_bring_a_partner_back():
    stack = market()
    held, older = stack.send("acme", {"a1": 2}), stack.event("acme", ACME)
    stack.run({"retire": LABEL})
    assert (held["status"], stack.ledger.job(held["job"]).status) == ("held", "cancelled")
    assert (stack.run(older)["superseded"], stack.prices("acme"), listed(stack)) == (30, {}, ["suppliers/bolt/"])


def test_an_older_direct_load_cannot_be_retried_after_a_retirement():
    stack = market(snapshot=False)
    execution = Execution(stack, stack.event("acme", {"new": 1}))
    execution.advance()
    assert "is running" in retire(stack, LABEL)["error"]
    execution.stop()
    execution.advance()
    retire(stack, LABEL)
    assert "has been retired" in stack.retry(execution.report)["error"]
    assert stack.prices("acme") == {}


def until_it_applies(stack, label):
    stack.account.sleep(1)
    execution = Execution(stack, {"retire": label})
    while execution.advance() and execution.tasks[0].chunk.kind != "apply":
        stack.serve(execution.tasks.pop())
    return execution


def test_a_cancelled_retirement_keeps_the_scope_and_can_be_retried():
    stack = market()
    execution = until_it_applies(stack, LABEL)
    execution.stop()
    execution.advance()
    assert (execution.report["status"], stack.prices("acme"), LABEL in listed(stack)) == ("cancelled", ACME, True)
    assert (stack.retry(execution.report)["deleted"], LABEL in listed(stack)) == (30, False)


def test_a_retried_retirement_is_refused_while_a_load_runs():
    stack = market(snapshot=False)
    execution = until_it_applies(stack, LABEL)
    execution.stop()
    execution.advance()
    load = Execution(stack, stack.event("acme", {"new": 1}))
    load.advance()
    assert "is running" in (stack.retry(execution.report)["error"] or "")
    assert stack.prices("acme") == ACME
    load.stop()
    load.advance()
    assert stack.retry(execution.report)["deleted"] == 30


def test_a_retirement_that_a_newer_file_has_overtaken_deletes_nothing():
    stack = market()
    execution = until_it_applies(stack, LABEL)
    execution.stop()
    execution.advance()
    stack.send("acme", ACME)
    assert "Run `retire` again" in stack.retry(execution.report)["error"]
    assert (stack.prices("acme"), LABEL in listed(stack)) == (ACME, True)


def test_a_file_that_waits_for_a_retirement_lists_its_scope_again():
    stack = market()
    retirement, load = until_it_applies(stack, LABEL), Execution(stack, stack.event("acme", {"new": 1}))
    for execution in (load, retirement, load):
        while execution.tasks or (execution.advance() and execution.tasks):
            stack.serve(execution.tasks.pop())
    assert (stack.prices("acme"), LABEL in listed(stack), has_deadline(stack, LABEL)) == ({"new": 1}, True, True)


def test_a_freed_name_can_be_taken_and_then_the_undo_is_refused():
    stack = market()
    report = retire(stack, LABEL)
    assert stack.send("Acme", BOLT)["status"] == "succeeded"
    assert "a name like it" in stack.undo(report)["error"]


@pytest.mark.parametrize("mode", ["replace", "merge"])
def test_the_items_that_a_renamed_feed_has_loaded_since_stay(mode):
    stack = Catalogue(mode=mode)
    stack.night(ROWS)
    stack.feeds = [replace(stack.feeds[0], name="new")]
    assert stack.night(products(20))["status"] == "succeeded"
    assert retire(stack)["deleted"] == 10
    assert {key: item for key, item in stack.stored().items() if "price" in item} == products(20)
    assert retire(stack, "new")["deleted"] == 20


def test_a_merge_loses_only_its_own_fields():
    stack = Catalogue(mode="merge")
    stack.night(products(1))
    stack.edit("p0", views={"N": "7"})
    retire(stack)
    assert stack.stored() == {"p0": {"id": "p0", "views": 7}}


@pytest.mark.parametrize("settings", [{}, {"table": "shop", "mode": "replace"}])
def test_items_that_cannot_be_found_stay_and_the_report_says_so(settings):
    stack = MemoryStack(Feed(prefix="raw/", **settings), tables=[existing_table()])
    assert stack.load("raw/a.csv", as_file(ROWS))["status"] == "succeeded"
    for _ in range(2):
        report = retire(stack, "raw/")
        assert (report["status"], report["deleted"], has_deadline(stack, "raw/")) == ("succeeded", 0, False)
        assert " stay, since " in report["notes"][0]
    assert len(stack.items(settings.get("table"))) == 30


def test_it_keeps_to_the_feeds_write_limit():
    stack = Catalogue(write_limit=2)
    stack.night(ROWS)
    assert retire(stack)["seconds"] >= 10


def test_an_unknown_feed_is_refused():
    assert "no such feed" in retire(Catalogue(), "typo/")["error"]
