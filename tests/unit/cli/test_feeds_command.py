import json
from datetime import UTC, datetime

import pytest
from typer.testing import CliRunner

from bucketload.cli import connection
from bucketload.cli.app import app
from bucketload.client import UsageError
from bucketload.client.stack import Stack
from bucketload.jobs.late.step import check_deadlines
from tests.support.partners import PREFIX, Marketplace


@pytest.fixture
def run(monkeypatch):
    memory = Marketplace(name="offers")
    memory.send("acme", {"a": 1})
    memory.send("no#1", {"a": 2})
    memory.send("[red]x\x1b", "other\n1\n")
    check_deadlines(memory.services, "alarms", "shop")
    stack = Stack("bucketload", memory.account, {"ResultsTable": memory.results}, {}, datetime.now(UTC))
    monkeypatch.setattr(Stack, "ledger", memory.ledger)
    monkeypatch.setattr(connection, "connect", lambda *_: stack)
    return lambda *arguments: CliRunner().invoke(app, arguments, catch_exceptions=False).output


def scopes(output):
    return [json.loads(line)["scope"]["supplier"] for line in output.splitlines()]


def test_feeds_counts_the_scopes_and_shows_a_troubled_ones_name_as_text(run):
    shown = run("feeds")
    assert "3 scopes: 1 failed or refused" in " ".join(shown.split())
    assert ("offers/[red]x" in shown, "\x1b" in shown, "acme" in shown) == (True, False, False)


def test_feeds_and_jobs_take_a_definition_or_one_scope(run):
    assert scopes(run("feeds", PREFIX, "--json")) == ["[red]x\x1b", "acme", "no#1"]
    assert scopes(run("feeds", "offers", "--attention", "--json")) == ["[red]x\x1b"]
    assert scopes(run("feeds", "suppliers/no#1", "--json")) == ["no#1"]
    assert scopes(run("jobs", "--feed", "offers", "--json")) == ["[red]x\x1b", "no#1", "acme"]
    assert "supplier=acme  suppliers/acme/1.csv" in run("jobs", "--feed", "suppliers/acme")
    assert "has no scope 'suppliers/acne'" in " ".join(run("jobs", "--feed", "suppliers/acne").split())


def test_get_takes_a_scopes_own_prefix_and_not_its_definition(run):
    assert json.loads(run("get", "suppliers/no#1", "a"))["price"] == 2
    with pytest.raises(UsageError, match="has scopes"):
        run("get", PREFIX, "a")
