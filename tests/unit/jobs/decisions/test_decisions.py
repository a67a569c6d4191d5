"""The record of decisions, through the commands and the client, on a stack in memory."""

import json

import pytest

from bucketload import Feed
from bucketload.cli import connection
from bucketload.client import SeenJob, StackError, UsageError
from bucketload.jobs.late.step import check_deadlines
from tests.support.catalogue import as_file, products
from tests.support.memory.stack import CALLER, Execution
from tests.support.stacks import json_lines
from tests.unit.cli.test_review_commands import deploy  # noqa: F401


@pytest.fixture
def stack(deploy):  # noqa: F811
    stack = deploy(Feed(prefix="s/{supplier}/", key="id", review=True))
    stack.night(products(100))
    stack.held = stack.night(products(60))
    assert stack.held["status"] == "held"
    stack.client = connection.connect()
    return stack


def test_an_approval_keeps_who_why_and_the_reasons_for_the_hold_for_good(stack):
    shown = stack.cli("approve", stack.held["job"], "--reason", "[red]sale\x1b[2J").stdout
    assert r"Reason: [red]sale\x1b[2J" in shown
    (found,) = json_lines(stack.cli("audit", "--json").stdout)
    assert (found["who"], found["outcome"], found["ended"]) == (CALLER, "accepted", "succeeded")
    assert found["hold_reasons"][0] in stack.held["error"]
    assert json.loads(stack.account.sent_events[-1]["Detail"])["decisions"] == [found]
    assert ["expires" in item for item in stack.ledger.table.under("decisions")] == [False]
    assert stack.cli("audit", "--json", "--since", "2099-01-01").stdout == ""


def test_a_named_person_stands_beside_the_aws_identity(stack):
    (decision,) = stack.client.acting_as("pat@example.com").cancel(stack.held["job"]).decisions
    assert (decision.action, decision.who, decision.identity) == ("cancel", "pat@example.com", CALLER)
    assert stack.client.audit().decisions[0].outcome == "accepted"


def test_an_execution_started_by_hand_leaves_one_record_that_names_nobody(stack):
    execution = Execution(stack, {"approve": stack.held["job"]}, call=lambda step: [step(), step()][1])
    execution.advance()
    assert [(one.who, one.outcome) for one in stack.client.audit().decisions] == [(None, "accepted")]
    assert "nobody named" in stack.cli("audit").stdout


def test_the_state_machine_refuses_a_decision_on_a_job_that_has_changed(stack):
    job, seen = stack.held["job"], SeenJob(status="held", run=1)
    stack.client.cancel(job)
    assert stack.retry(stack.held)["status"] == "held"
    with pytest.raises(StackError, match="has changed"):
        stack.client.cancel(job, seen=seen)
    stack.account.sleep(1)
    assert stack.run({"approve": job, "decision": {"seen": seen.model_dump()}}) is None
    assert (len(stack.stored()), stack.client.audit().decisions[0].outcome) == (100, "refused")
    assert [one.action for one in stack.client.report(job).decisions] == ["cancel", "retry"]


def test_an_undo_whose_job_is_refused_is_recorded_as_refused(stack):
    assert stack.undo(stack.held)["status"] == "refused"
    assert [one.outcome for one in stack.client.audit().decisions] == ["refused"]


def test_a_long_reason_is_refused_before_anything_happens(stack):
    with pytest.raises(UsageError, match="Shorten"):
        stack.client.approve(stack.held["job"], reason="x" * 501)
    assert stack.client.audit().decisions == []


def test_decisions_are_read_in_pages_for_a_feed_or_one_scope(stack):
    jobs = [stack.load(f"s/{name}/a.csv", as_file(products(2))) for name in ("acme", "best")]
    check_deadlines(stack.services, "alarms", "test")
    for job in jobs:
        stack.undo(job)
    first = stack.client.audit("s/{supplier}/", limit=1)
    second = stack.client.audit("s/{supplier}/", limit=1, after=first.next)
    assert [one.job for one in (*second.decisions, *first.decisions)] == [job["job"] for job in jobs]
    assert (second.next, stack.client.audit("s/acme").decisions) == (None, second.decisions)
    with pytest.raises(UsageError, match="no feed"):
        stack.client.audit("typo")
