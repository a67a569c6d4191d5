"""In an existing table, a partner can neither write, delete nor see another's items."""

from dataclasses import replace

import pytest

from bucketload import Feed
from tests.support.memory.stack import Execution
from tests.support.partners import PREFIX, TAKEN, Marketplace, Offer, Unnamed, deleting, offers

ROUTES = [{}, {"review": True}, {"snapshot": True}]
EVERY_WAY = [route | {"mode": mode} for route in ROUTES for mode in ("replace", "merge")]


@pytest.mark.parametrize("settings", EVERY_WAY, ids=str)
@pytest.mark.parametrize("price", [1, 9], ids=["equal", "different"])
def test_a_row_for_another_partners_item_is_rejected_and_can_be_mended(settings, price):
    stack = Marketplace(model=Unnamed, **settings)
    stack.send("acme", {"a": 1})
    for _ in range(2):
        report = stack.send("beta", {"b": 2, "a": price})
        assert (report["status"], report["rejected"], report["written"] + report["unchanged"]) == ("partial", 1, 1)
        assert [(one.line, one.reason, one.record["id"]) for one in stack.rejects(report)] == [(3, TAKEN, "a")]
    assert stack.amend(report, stack.exported(report))["status"] == "refused"
    assert stack.amend(report, stack.exported(report).replace('"a"', '"c"'))["status"] == "succeeded"
    assert (stack.prices("acme"), stack.prices("beta")) == ({"a": 1}, {"b": 2, "c": price})


def test_a_preview_shows_nothing_of_another_partners_item():
    stack = Marketplace(mode="replace", snapshot=True)
    stack.send("acme", {"a": 777})
    report = stack.preview("suppliers/beta/1.csv", offers({"a": 1, "b": 2}))
    assert (report["rejected"], len(stack.changes(report))) == (1, 1)
    assert "777" not in repr(stack.changes(report))


def test_a_snapshot_with_only_others_keys_is_refused_and_deletes_nothing():
    stack = Marketplace(mode="replace", snapshot=True)
    stack.send("acme", {"a": 1})
    stack.send("beta", {"b": 2})
    report = stack.send("beta", {"a": 2})
    assert (report["status"], stack.prices("acme"), stack.prices("beta")) == ("refused", {"a": 1}, {"b": 2})
    assert TAKEN in report["error"]


@pytest.mark.parametrize("mode", ["replace", "merge"])
def test_of_two_partners_who_both_found_a_key_free_only_one_gets_it(mode):
    stack = Marketplace(mode=mode, snapshot=True, verify=0)
    first = Execution(stack, stack.event("acme", {"a": 1, "x": 1}))
    while first.advance() and first.tasks[0].chunk.kind != "apply":
        while first.tasks:
            stack.serve(first.tasks.pop())
    assert stack.send("beta", {"x": 2})["status"] == "succeeded"
    stack.serve(first.tasks.pop())
    first.advance()
    assert [(one.reason, one.record["id"]) for one in stack.rejects(first.report)] == [(TAKEN, "x")]
    assert stack.send("acme", {"a": 1, "x": 1})["rejected"] == 1
    stack.send("acme", {"a": 1})
    assert (stack.prices("acme"), stack.prices("beta")) == ({"a": 1}, {"x": 2})


@pytest.mark.parametrize("settings", [one for one in EVERY_WAY if "snapshot" not in one], ids=str)
def test_a_delete_touches_neither_another_partners_item_nor_its_later_rows(settings):
    stack = Marketplace(handler=deleting, deletes=True, **settings)
    stack.send("acme", {"a": 1})
    earlier = stack.event("acme", {"a": 2, "new": 3})
    assert stack.send("beta", {"a": 0, "new": 0, "b": 1})["rejected"] == 1
    assert stack.run(earlier)["written"] == 2
    assert stack.prices("acme") == {"a": 2, "new": 3}


@pytest.mark.parametrize("mode", ["replace", "merge"])
def test_a_dropped_key_is_free_and_an_undo_takes_it_back_only_while_it_is(mode):
    stack = Marketplace(mode=mode, snapshot=True, model=Unnamed)
    stack.send("acme", {"a": 1, "b": 1, "c": 1})
    dropped = stack.send("acme", {"a": 1})
    stack.send("beta", {"b": 2})
    undone = stack.undo(dropped)
    assert (undone["status"], undone["spared"]) == ("succeeded", 1)
    assert (stack.prices("acme"), stack.prices("beta")) == ({"a": 1, "c": 1}, {"b": 2})
    assert stack.send("beta", {"b": 2, "c": 2})["rejected"] == 1
    stack.send("acme", {"a": 1})
    assert (stack.prices("acme"), stack.prices("beta")) == ({"a": 1}, {"b": 2})


def test_a_second_feed_of_the_same_partners_updates_only_their_own_items_and_frees_none():
    stock = Feed(prefix="stock/{supplier}/", table="shop", mode="update", fields=["stock"], snapshot=True)
    stack = Marketplace(stock, mode="replace")
    stack.send("acme", {"a": 1, "b": 1})
    stack.send("beta", {"c": 2})
    assert stack.load("stock/acme/1.csv", "id,stock\na,5\nb,5\nc,5\n")["rejected"] == 1
    stack.load("stock/acme/2.csv", "id,stock\na,5\n")
    assert {key: item.get("stock") for key, item in stack.fields("shop").items()} == {"a": "5", "b": None, "c": None}
    assert stack.prices("acme") == {"a": 1, "b": 1}


def test_a_feed_that_stands_in_for_one_scope_is_kept_from_the_others_items():
    stack = Marketplace(Feed(prefix="suppliers/odd/", model=Offer, table="shop", mode="replace"), mode="replace")
    stack.send("acme", {"a": 1})
    assert stack.send("odd", {"a": 2, "b": 2})["rejected"] == 1
    assert (stack.prices("acme"), stack.prices("odd")) == ({"a": 1}, {"b": 2})


def test_an_item_from_before_is_anothers_if_its_field_says_so():
    stack = Marketplace(mode="replace")
    for key, fields in {"a": {"supplier": {"S": "acme"}}, "b": {"supplier": {"S": "beta"}}, "c": {}}.items():
        stack.account.dynamodb.put_item(TableName="shop", Item={"id": {"S": key}} | fields)
    assert stack.send("beta", {"a": 2, "b": 2, "c": 2})["rejected"] == 1
    assert stack.prices("beta") == {"b": 2, "c": 2}


def moved_to_one_definition(**settings):
    stack = Marketplace(model=Unnamed, snapshot=True, **settings)
    definition, nights = stack.feeds[0], {}
    stack.feeds = [replace(definition, prefix=PREFIX.format(supplier=name)) for name in ("acme", "beta")]
    for name in ("acme", "beta"):
        nights[name] = {f"{name}{number}": 1 for number in range(100)}
        for _ in range(5):
            stack.send(name, nights[name])
    stack.feeds = [definition]
    return stack, nights


@pytest.mark.parametrize("settings", [{}, {"mode": "replace"}, {"mode": "merge"}, {"mode": "replace", "verify": 0}])
def test_the_move_from_a_feed_for_each_partner_loses_no_item_and_holds_no_file(settings):
    stack, nights = moved_to_one_definition(**settings)
    for name, prices in nights.items():
        del prices[f"{name}0"]
        report = stack.send(name, prices)
        assert (report["status"], report["changes"]["changed"], report["deleted"]) == ("succeeded", 0, 1)
        # In an existing table, each item is written once more, to get its owner's name.
        assert report["written"] == (99 if settings else 0)
        assert (stack.send(name, prices)["unchanged"], stack.prices(name)) == (99, prices)


@pytest.mark.parametrize("mode", ["replace", "merge"])
def test_during_the_move_a_file_that_would_take_an_item_without_an_owner_is_held(mode):
    stack, nights = moved_to_one_definition(mode=mode)
    report = stack.send("beta", nights["beta"] | {"acme1": 2})
    assert report["status"] == "held"
    assert "would take over 1 item that a feed without placeholders has loaded" in report["error"]


def test_a_plain_snapshot_that_would_take_a_partners_item_is_held():
    stack = Marketplace(Feed(prefix="own/", model=Unnamed, table="shop", mode="replace", snapshot=True), mode="replace")
    stack.send("acme", {"a": 1})
    assert "would take over 1 item that a partner has loaded" in stack.load("own/1.csv", offers({"a": 2}))["error"]
