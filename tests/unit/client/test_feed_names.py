import pytest

from bucketload import Feed
from bucketload.client.errors import UsageError
from bucketload.client.feed_names import find_feed
from bucketload.jobs.late.step import check_deadlines
from tests.support.partners import PREFIX, Marketplace


def market(*, listed=True, **settings):
    stack = Marketplace(Feed(prefix="prices/", name="list", key="id"), **settings)
    stack.send("acme", {"a": 1})
    stack.send("no#1", {"a": 1})
    if listed:
        check_deadlines(stack.services, "alarms", "shop")
    return stack


@pytest.mark.parametrize(
    ("settings", "labels"),
    [
        ({}, {"list": "list", "prices": "list", PREFIX: PREFIX, "suppliers/acme": "suppliers/acme/"}),
        ({}, {"suppliers/no#1/": "suppliers/no*231/", "suppliers/no*231": "suppliers/no*231/"}),
        ({"name": "offers"}, {PREFIX: "offers", "suppliers/no#1": "offers/no*231/", "offers/acme/": "offers/acme/"}),
        ({"listed": False}, {"suppliers/acme": "suppliers/acme/", "suppliers/no#1/": "suppliers/no*231/"}),
    ],
)
def test_a_feed_or_scope_is_found_by_any_of_its_names(settings, labels):
    table = market(**settings).ledger.table
    assert {name: find_feed(table, name).label for name in labels} == labels


def test_a_removed_feed_is_still_found_by_its_label():
    stack = market()
    stack.load("prices/a.csv", "id\n1\n")
    stack.feeds.pop()
    check_deadlines(stack.services, "alarms", "shop")
    found = find_feed(stack.ledger.table, "list")
    assert (found.label, found.feed) == ("list", None)


@pytest.mark.parametrize(
    ("listed", "name", "words"),
    [
        (True, "lisst", "no feed or scope 'lisst'. It has 'suppliers/{supplier}/', 'list'"),
        (True, "suppliers/Acme", "no scope 'suppliers/Acme'. It has 'suppliers/acme/'"),
        (False, "list", "has not listed its feeds yet"),
        (False, "supplier/acme/", "These have loaded a file: 'suppliers/acme/', 'suppliers/no*231/'"),
    ],
)
def test_an_unknown_name_is_answered_with_what_exists(listed, name, words):
    with pytest.raises(UsageError) as raised:
        find_feed(market(listed=listed).ledger.table, name)
    assert words in str(raised.value)


def test_a_prefix_that_two_feeds_share_names_neither():
    stack = Marketplace(*(Feed(prefix="p/", name=name, pattern=f"{name}*") for name in "ab"))
    check_deadlines(stack.services, "alarms", "shop")
    with pytest.raises(UsageError, match="one of their names: 'a', 'b'"):
        find_feed(stack.ledger.table, "p/")
