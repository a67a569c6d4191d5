"""FEED KEY [KEY2] finds an item in whichever table its feed writes to, on a stack in memory."""

import pytest

from bucketload import Feed
from bucketload.client.errors import UsageError
from bucketload.client.item_names import current_item, name_item
from tests.support.memory.stack import MemoryStack, existing_table
from tests.support.partners import Marketplace
from tests.support.reads import client_of


@pytest.fixture
def shop():
    def handler(row):
        return row | {"part": row["part"].encode()}

    table = existing_table(key=("id", "N"), sort_key=("part", "B"))
    memory = MemoryStack(Feed(prefix="in/", table="shop", mode="replace", handler=handler), tables=[table])
    memory.load("in/a.csv", "id,part,note\n1.50,a,first\n")
    return client_of(memory)


@pytest.mark.parametrize("values", [("1.5", "YQ=="), ("1.500", "YQ=="), (1.5, b"a")])
def test_number_and_binary_keys_are_found_in_any_spelling(shop, values):
    assert name_item(shop, "in", values).key == b'["1.5","YQ=="]'
    assert current_item(shop, "in", values)["note"] == "first"


@pytest.mark.parametrize(
    ("feed", "values", "words"),
    [
        ("in/", ("1",), r"is id \(a number\) and part \(bytes in base64\)"),
        ("in/", ("x", "YQ=="), "id is a number"),
        ("in/", ("NaN", "YQ=="), "id is a number"),
        ("in/", ("1", "?"), "part is bytes"),
        ("in/", ("1", ""), "part is missing"),
        ("out/", ("1",), "no feed or scope 'out/'"),
    ],
)
def test_a_wrong_name_gets_a_message_that_says_what_there_is(shop, feed, values, words):
    with pytest.raises(UsageError, match=words):
        name_item(shop, feed, values)


def test_a_partner_does_not_see_the_item_of_another():
    market = Marketplace(mode="replace")
    market.send("acme", {"a": 1})
    market.send("bolt", {"b": 2})
    market.feeds = []
    stack = client_of(market)
    assert current_item(stack, "suppliers/acme/", ["a"])["price"] == 1
    assert current_item(stack, "suppliers/acme/", ["b"]) is None
