"""`item_key` and `get` find what a load has stored, on a stack in memory."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import pytest
from pydantic import create_model
from typer.testing import CliRunner

from bucketload import Feed, item_key
from bucketload.cli import connection
from bucketload.cli.app import app
from bucketload.cli.exits import Problem
from bucketload.client.errors import UsageError
from bucketload.client.stack import Stack
from tests.support.memory.stack import MemoryStack


@pytest.mark.parametrize(
    ("cell", "value", "stored"),
    [
        ("007", "007", "007"),
        ("é#1", "é#1", "é#1"),
        ("100", 100, "100"),
        ("1.50", Decimal("15e-1"), "1.5"),
        ("2.0", 2.0, "2"),
        ("2027-01-31", date(2027, 1, 31), "2027-01-31"),
        ("2027-01-31T09:30:00Z", datetime(2027, 1, 31, 9, 30, tzinfo=UTC), "2027-01-31T09:30:00+00:00"),
        (UUID(int=10).hex, UUID(int=10), str(UUID(int=10))),
    ],
)
def test_item_key_gives_the_key_that_a_load_stores(cell, value, stored):
    model = create_model("Row", a=(type(value), ...), b=(type(value), ...))
    stack = MemoryStack(Feed(prefix="in/", key=("a", "b"), model=model))
    stack.load("in/rows.csv", f"a,b\n{cell},{cell}\n")
    (item,) = stack.items()
    assert item_key("in/", value, value) == {"_pk": item["_pk"], "_sk": item["_sk"]}
    assert (item["_pk"], item["_sk"]) == (f"in/#{stored}", stored)


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ((), "one or two"),
        ((1, 2, 3), "one or two"),
        ((" ",), "first value: missing"),
        (("a", None), "second value: missing"),
        ((True,), "text or a number"),
        (("a" * 3000,), "too long"),
    ],
)
def test_item_key_refuses_what_no_item_can_have_as_its_key(values, words):
    with pytest.raises(ValueError, match=words):
        item_key("in/", *values)


@pytest.fixture
def get(monkeypatch):
    memory = MemoryStack(Feed(prefix="orders/", key="id"), Feed(prefix="l/", name="lines", key=("id", "sku")))
    memory.load("orders/a.csv", "id,note\n007,first\n7,second\n")
    memory.load("l/a.csv", "id,sku,note\n7,x,third\n7,y,fourth\n")
    outputs = {"ResultsTable": memory.results, "LedgerTable": "ledger", "WorkBucket": "work", "InboxBucket": "inbox"}
    stack = Stack("bucketload", memory.account, outputs, {}, datetime.now(UTC))
    monkeypatch.setattr(connection, "connect", lambda *_: stack)
    return lambda *arguments: CliRunner().invoke(app, ["get", *arguments], catch_exceptions=False)


@pytest.mark.parametrize(
    ("arguments", "note"),
    [(("orders/", "007"), "first"), (("orders/", "7"), "second"), (("lines", "7", "y"), "fourth")],
)
def test_get_prints_the_one_item(get, arguments, note):
    done = get(*arguments)
    assert (done.exit_code, json.loads(done.stdout)["note"]) == (0, note)


def test_get_fails_and_names_the_key_where_there_is_no_item(get):
    with pytest.raises(Problem, match="no item of the feed 'orders/' with the key '8'") as raised:
        get("orders/", "8")
    assert raised.value.code == 1


def test_get_says_that_an_erased_key_was_erased(get):
    connection.connect().erase("orders/", "7")
    with pytest.raises(Problem, match="was erased"):
        get("orders/", "7")


def test_a_blank_key_is_wrong_usage(get):
    with pytest.raises(UsageError, match="missing"):
        get("orders/", "")
