"""`undo`, and the other commands on its jobs, in this process on a stack in memory."""

import json
from copy import deepcopy

import pytest

from bucketload import Feed
from bucketload.cli.commands import change_jobs as command
from bucketload.cli.exits import Problem
from bucketload.client.errors import StackError
from bucketload.jobs.forecasts.quotes import most_undo_usd
from bucketload.ledger.routes import route_of
from bucketload.ledger.routes.direct import Phase
from tests.support.catalogue import changed, products, without
from tests.support.memory.stack import Execution
from tests.support.stacks import json_lines
from tests.unit.cli.test_review_commands import deploy  # noqa: F401

ROWS = products(100)
CHANGED = [f"p{n}" for n in range(12)]


@pytest.fixture
def stack(deploy):  # noqa: F811
    stack = deploy(Feed(prefix="raw/"), mode="replace")
    stack.night(ROWS)
    held = stack.night(changed(without(ROWS, ["p98", "p99"]), CHANGED, price=500) | products(103, 100))
    stack.bad = stack.approve(held)
    assert stack.bad["status"] == "succeeded"
    stack.loaded = deepcopy(stack.stored())
    return stack


def test_it_says_which_job_it_found_and_what_it_will_do_and_waits_for_a_yes(stack, monkeypatch):
    monkeypatch.setattr(command, "_has_terminal", lambda: True)
    with pytest.raises(Problem, match="nothing was undone"):
        stack.cli("undo", stack.bad["key"], typed="\n")
    assert stack.stored() == stack.loaded
    done = stack.cli("undo", stack.bad["key"], typed="y\n")
    for said in (f"is {stack.bad['job']}", "again: 3 items", "back: 2 items", "price in 12 items", "at most about $"):
        assert said in done.stderr
    assert (done.exit_code, stack.stored()) == (0, ROWS)
    assert "taken back" in done.stdout


def test_without_a_terminal_it_does_nothing_even_if_a_yes_is_piped_in(stack):
    with pytest.raises(Problem, match="no terminal"):
        stack.cli("undo", stack.bad["job"], typed="y\n")
    assert stack.stored() == stack.loaded


def test_the_price_that_it_shows_is_near_what_the_undo_comes_to(stack):
    shown = most_undo_usd(stack.ledger, stack.ledger.job(stack.bad["job"]))
    assert 1 <= shown / json.loads(stack.cli("undo", stack.bad["job"], "--yes", "--json").stdout)["usd"] < 1.5


def test_it_shows_the_first_spared_items_and_changes_lists_them_all(stack):
    for key in CHANGED:
        stack.edit(key, price={"N": "777"})
    shown = stack.cli("undo", stack.bad["job"], "--yes").stdout
    undo = stack.ledger.job(stack.bad["job"]).undone_by
    assert shown.count("(price)") == 10
    assert f"2 more: `bucketload changes {undo}`" in shown
    assert stack.cli("changes", undo).stdout.count("(price)") == 12
    assert {item["key"]["id"] for item in json_lines(stack.cli("changes", undo, "--spared", "--json").stdout)} == set(
        CHANGED
    )


def test_the_other_commands_know_an_undo_and_an_undone_job(stack):
    load = stack.bad["job"]
    undo = json.loads(stack.cli("undo", load, "--yes", "--json").stdout)["job"]
    status = stack.cli("status", load)
    assert (status.exit_code, f"undone: by job {undo}" in status.stdout) == (1, True)
    assert stack.cli("status", undo).exit_code == 0
    assert f"(undo of job {load})" in stack.cli("jobs").stdout
    assert load in stack.cli("jobs", "--status", "undone").stdout
    assert (stack.cli("results", load).stdout, stack.cli("rejects", undo).stdout) == ("", "")
    for name, job, reason in (
        ("results", undo, "it is the undo of"),
        ("retry", load, "it is undone"),
        ("cancel", load, "its status is undone"),
        ("undo", load, "undone already"),
        ("undo", undo, "an undo itself"),
    ):
        with pytest.raises(StackError, match=reason):
            stack.cli(name, job)


def test_an_undo_that_is_stopped_shows_its_progress_and_is_retried(stack):
    execution = Execution(stack, {"undo": stack.bad["job"]})
    execution.advance()
    undo = stack.ledger.job(stack.ledger.job(stack.bad["job"]).undone_by)
    assert route_of(stack.ledger, undo).phase() == Phase("undoing changes", 0, 17)
    execution.stop()
    execution.advance()
    assert "has not finished" in stack.cli("status", stack.bad["job"]).stdout
    assert stack.cli("rejects", undo.id, "--unprocessed").exit_code == 0
    assert (stack.cli("retry", undo.id).exit_code, stack.stored()) == (0, ROWS)


def test_without_a_key_it_says_that_the_items_are_deleted(stack):
    done = stack.cli("undo", stack.load("raw/a.csv", "n\n1\n2\n")["job"], "--yes")
    assert (done.exit_code, "items of its 2 records are deleted" in done.stderr) == (0, True)


def test_it_says_that_the_undo_of_a_superseded_snapshot_changes_no_item(deploy):  # noqa: F811
    stack = deploy(dated="%Y-%m-%d")
    stack.night(ROWS, "2026-11-20")
    done = stack.cli("undo", stack.night(products(101), "2026-11-11")["job"], "--yes")
    assert "No item changes" in done.stderr
    assert (done.exit_code, stack.stored()) == (0, ROWS)


def test_fixes_that_come_while_the_question_is_open_are_not_undone_unseen(stack, monkeypatch):
    load = stack.load("raw/a.csv", "id\na\n")
    monkeypatch.setattr(command, "ask", lambda *_, **__: stack.amend(load, "id\nb\n"))
    with pytest.raises(Exception, match="its amendments have gone from 0 to 1"):
        stack.cli("undo", load["job"])
    late = stack.run({"undo": load["job"], "decision": {"seen": {"status": "succeeded", "run": 1, "fixes": 0}}})
    assert (late["status"], len(stack.items())) == ("refused", 2)
