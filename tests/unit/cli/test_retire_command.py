"""`retire`, and the other commands on its jobs, in this process on a stack in memory."""

import json

import pytest

from bucketload import Feed
from bucketload.cli.commands import change_jobs as command
from bucketload.cli.exits import Problem
from bucketload.client.errors import UsageError
from bucketload.jobs.late.step import check_deadlines
from bucketload.ledger.job import DAY
from tests.support.catalogue import as_file, products
from tests.unit.cli.test_review_commands import deploy  # noqa: F401

ROWS = products(20)


@pytest.fixture
def stack(deploy):  # noqa: F811
    stack = deploy(Feed(prefix="suppliers/{supplier}/", key="id"))
    stack.night(ROWS)
    check_deadlines(stack.services, "alarms", "test")
    return stack


def test_it_says_what_it_will_delete_and_waits_for_a_yes(stack, monkeypatch):
    with pytest.raises(Problem, match="no terminal"):
        stack.cli("retire", "c", typed="y\n")
    monkeypatch.setattr(command, "_has_terminal", lambda: True)
    with pytest.raises(Problem, match="nothing was retired"):
        stack.cli("retire", "c", typed="\n")
    assert stack.stored() == ROWS
    done = stack.cli("retire", "c", typed="y\n")
    assert "Deleted from the stack's own table: 20 items" in done.stderr
    assert (done.exit_code, stack.stored()) == (0, {})


def test_the_other_commands_call_it_a_retirement(stack):
    job = json.loads(stack.cli("retire", "c/", "--yes", "--json").stdout)["job"]
    for arguments in (["status", job], ["changes", job], ["jobs"]):
        assert "retirement of c/" in stack.cli(*arguments).stdout
    assert stack.cli("results", job).stdout == stack.cli("rejects", job, "--json").stdout == ""
    assert "retired c/" in stack.cli("undo", job, "--yes").stderr
    assert stack.stored() == ROWS


def test_a_retired_partner_is_not_late_until_the_undo_and_gets_no_receipt(deploy):  # noqa: F811
    stack = deploy(Feed(prefix="suppliers/{supplier}/", key="id", expected="0 6 * * *", receipts=True))

    def late_in_two_days():
        stack.account.sleep(2 * DAY)
        return check_deadlines(stack.services, "alarms", "test")

    stack.account.sns.publish = lambda **_: None
    assert late_in_two_days() == []
    stack.load("suppliers/acme/a.csv", as_file(ROWS))
    assert late_in_two_days()
    report = json.loads(stack.cli("retire", "suppliers/acme", "--yes", "--json").stdout)
    assert (report["deleted"], stack.ledger.job(report["job"]).receipts, late_in_two_days()) == (20, False, [])
    assert stack.undo(report)["status"] == "succeeded"
    assert late_in_two_days()


@pytest.mark.parametrize(("name", "said"), [("suppliers/{supplier}/", "one scope at a time"), ("typo", "no feed")])
def test_a_whole_definition_and_an_unknown_name_are_refused(stack, name, said):
    with pytest.raises(UsageError, match=said):
        stack.cli("retire", name, "--yes")
