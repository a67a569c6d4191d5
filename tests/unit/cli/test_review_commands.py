"""The commands of a review, in this process, on a stack in memory."""

import json
import time
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from typer.testing import CliRunner

from bucketload import Feed
from bucketload.cli import connection
from bucketload.cli.app import app
from bucketload.cli.follow import show_outcome
from bucketload.cli.output.progress import job_bar
from bucketload.client import uploads
from bucketload.client.errors import StackError
from bucketload.client.stack import Stack
from bucketload.jobs.plan.uploads import Notice, find_upload
from bucketload.ledger.job import DAY
from bucketload.ledger.reports.report import Report
from bucketload.ledger.routes import route_of
from bucketload.ledger.routes.direct import Phase
from tests.support.catalogue import Catalogue, as_file, changed, products, without
from tests.support.memory.stack import Execution, Killed
from tests.support.stacks import bucketload, json_lines

ROWS = products(100)
CUT_OFF = products(60)
EDITED = without(changed(products(101), ["p1"], price=Decimal("0.1000000000000000000001")), ["p2"])


@pytest.fixture
def deploy(monkeypatch, tmp_path):
    """Gives a catalogue a method `cli`. An execution has ended by the time that it is started."""

    def deploy(*others, **settings):
        memory = Catalogue(*others, **settings)
        aws = memory.account

        def start_execution(stateMachineArn, input):
            report = memory.run(json.loads(input))
            return {"executionArn": report["execution"] if report else "ended"}

        def send(_, bucket, file, on_bytes):
            event = memory.put(file.key, file.path.read_bytes(), bucket)
            if bucket == memory.inbox:
                memory.run(event)
            return find_upload(aws.s3, Notice.of(event))

        def cli(*arguments, rows=None, typed=None):
            if rows is not None:
                (tmp_path / "today.csv").write_text(as_file(rows))
                arguments = (*arguments, str(tmp_path / "today.csv"))
            return CliRunner().invoke(app, arguments, input=typed, catch_exceptions=False)

        aws.states.start_execution = start_execution
        aws.states.describe_execution = lambda executionArn: {"status": "SUCCEEDED"}
        names = {"LedgerTable": "ledger", "WorkBucket": "work", "InboxBucket": "inbox", "ResultsTable": "results"}
        stack = Stack(
            "bucketload", aws, names | {"StateMachineArn": "", "ReportTopicArn": "reports"}, {}, datetime.now(UTC)
        )
        monkeypatch.setattr(connection, "connect", lambda *_: stack)
        monkeypatch.setattr(uploads, "send", send)
        monkeypatch.setattr(Stack, "link_to", lambda _, execution: execution)
        monkeypatch.setattr(time, "time", aws.now)
        memory.cli = cli
        return memory

    return deploy


@pytest.fixture
def stack(deploy):
    stack = deploy()
    stack.night(ROWS)
    return stack


def ids(done):
    return sorted(item["id"] for item in json_lines(done.stdout))


def test_a_held_upload_exits_with_4_and_says_why_and_what_to_do(stack):
    done = stack.cli("upload", "--prefix", "c", rows=CUT_OFF)
    (held,) = json_lines(stack.cli("jobs", "--status", "held", "--json").stdout)
    for shown in (done, stack.cli("status", held["job"])):
        assert shown.exit_code == 4
        assert "held: would delete 40 of 100 items" in shown.stdout
        assert all(f"bucketload {step} {held['job']}" in shown.stdout for step in ("changes", "approve", "cancel"))


def test_a_stack_that_ends_with_the_command_shows_a_held_jobs_changes_at_once(stack, capsys):
    held = Report.model_validate(stack.night(CUT_OFF))
    show_outcome(connection.connect(), held, as_json=False, throwaway=True)
    shown = capsys.readouterr().out
    assert ("Deleted: 40 items" in shown, f"approve {held.job}" in shown) == (True, False)


def test_approve_applies_a_held_job_once(stack):
    job = stack.night(CUT_OFF)["job"]
    done = stack.cli("approve", job)
    names, counts = (line.split() for line in done.stdout.splitlines()[1:3])
    shown = dict(zip(names, counts, strict=True))
    assert (done.exit_code, shown["unchanged"], shown["deleted"], stack.stored()) == (0, "60", "40", CUT_OFF)
    with pytest.raises(StackError, match="cannot be approved: it is not held"):
        stack.cli("approve", job)


def test_cancel_discards_a_held_job_and_a_retry_holds_it_again(stack):
    job = stack.night(CUT_OFF)["job"]
    assert json.loads(stack.cli("cancel", job, "--json").stdout)["status"] == "cancelled"
    with pytest.raises(StackError, match="discarded on request"):
        stack.cli("approve", job)
    assert (stack.cli("retry", job).exit_code, stack.stored()) == (4, ROWS)


def test_changes_for_programs_are_whole_items_with_exact_numbers(deploy):
    stack = deploy(mode="replace", handler=lambda row: dict(row) | {"tags": {"b", "a"}, "raw": b"\xff"})
    stack.night(ROWS)
    listed = json_lines(stack.cli("changes", stack.night(EDITED)["job"], "--json").stdout)
    more = {"tags": ["a", "b"], "raw": "/w=="}
    assert sorted(listed, key=lambda one: one["change"]) == [
        {"change": "added", "key": {"id": "p100"}, "before": None, "after": EDITED["p100"] | more},
        {"change": "changed", "key": {"id": "p1"}, "before": ROWS["p1"] | more, "after": EDITED["p1"] | more},
        {"change": "deleted", "key": {"id": "p2"}, "before": ROWS["p2"] | more, "after": None},
    ]


def test_changes_for_people_show_each_kind_and_only_the_fields_that_differ(stack):
    stack.edit("p3", name={"S": "edited"})
    shown = stack.cli("changes", stack.night(EDITED)["job"]).stdout
    assert "changes: 1 added, 1 changed, 1 deleted, 1 repaired" in shown
    assert all(words in shown for words in ("  1  price\n", '"name 100"', '"name 2"', '"edited" -> "name 3"'))
    assert ("price: 2 -> 0.1000000000000000000001" in shown, '"name 1"' in shown) == (True, False)


def test_a_change_at_the_end_of_a_long_value_is_shown_and_stays_text(stack):
    stack.night(changed(ROWS, ["p1"], name="x" * 500 + "old"))
    job = stack.night(changed(ROWS, ["p1"], name="x" * 500 + "[red]\x1b[2J\x9b\u202e"))["job"]
    shown = stack.cli("changes", job).stdout
    assert ('xold" -> ' in shown, "x[red]" in shown, set("\x1b\x9b\u202e") & set(shown)) == (True, True, set())


def test_examples_come_from_few_parts_even_for_a_rare_kind(stack, monkeypatch):
    monkeypatch.setattr("bucketload.jobs.review.compare.PART_BYTES", 1)
    monkeypatch.setattr("bucketload.jobs.review.read_rounds.MOST_READS", 50)
    job, fetched = stack.night(without(products(1000), ["p2"]))["job"], []
    stack.account.rule = lambda operation, request, apply: fetched.append(request.get("Key")) or apply()
    shown = stack.cli("changes", job).stdout
    stored = [name for name in stack.store.names(f"changes/{job}/") if name.endswith(".before")]
    assert ("Added: 900 items, such as" in shown, '"name 2"' in shown) == (True, True)
    assert sum(name in fetched for name in stored) <= 3 < 10 < len(stored)


def test_changes_says_why_a_job_has_none_to_show(deploy):
    stack = deploy(Feed(prefix="direct/", key="id"))
    late = stack.put("c/late.csv", as_file(ROWS))
    applied = stack.night(ROWS)["job"]
    _, (task,) = stack.plan(stack.put("c/running.csv", as_file(ROWS)))
    reasons = {
        stack.load("direct/a.csv", "id\n1\n")["job"]: "without a review",
        stack.load("c/bad.csv", "other\n1\n")["job"]: "never compared.*refused",
        stack.run(late)["job"]: "newer c/1.csv",
        task.job: "not been compared with the table yet",
        applied: "expired: they are kept for 45 days",
    }
    stack.account.sleep(stack.ledger.retention.history_days * DAY)
    stack.store.delete(stack.store.names("changes/"))
    for job, reason in reasons.items():
        for options in ([], ["--json"]):
            with pytest.raises(StackError, match=reason):
                stack.cli("changes", job, *options)


def test_a_preview_says_that_a_file_would_be_held_and_leaves_no_trace(stack):
    stack.requests.clear()
    done = stack.cli("preview", "--prefix", "c", rows=CUT_OFF)
    assert (done.exit_code, "would be held: would delete 40 of 100 items" in done.stdout) == (4, True)
    assert ("Deleted: 40 items" in done.stdout, "approve" in done.stdout) == (True, False)
    done = stack.cli("preview", "--prefix", "c", "--json", rows=CUT_OFF)
    assert ([one["change"] for one in json_lines(done.stdout)], "delete 40" in done.stderr) == (["deleted"] * 40, True)
    assert (stack.writes, len(json_lines(stack.cli("jobs", "--json").stdout))) == (0, 1)


@pytest.mark.parametrize(("prefix", "expected"), [("c", ["added", "changed"]), ("plain", ["added"] * 100)])
def test_a_feed_without_a_review_can_be_previewed(deploy, prefix, expected):
    stack = deploy(snapshot=False)
    stack.night(ROWS)
    if prefix == "plain":
        stack.feeds[:] = [Feed(prefix="plain/")]
    done = stack.cli("preview", "--prefix", prefix, "--json", rows=EDITED)
    assert (done.exit_code, sorted(one["change"] for one in json_lines(done.stdout))) == (0, expected)
    assert (stack.cli("preview", "--prefix", prefix, rows=EDITED).exit_code, stack.stored()) == (0, ROWS)


def test_a_preview_of_a_file_that_would_be_refused_says_why(stack):
    done = stack.cli("preview", "--prefix", "c", "--json", rows={"a": {"other": 1}})
    assert (done.exit_code, done.stdout, "refused: c/today.csv" in done.stderr) == (1, "", True)


@pytest.mark.parametrize("settings", [{}, {"mode": "replace"}, {"mode": "merge"}])
def test_a_snapshots_results_include_its_unchanged_items(deploy, settings):
    stack = deploy(**settings)
    first = stack.night(ROWS)["job"]
    second = stack.night(changed(EDITED, ["p5"], price="TBD"))["job"]
    held = stack.night(CUT_OFF)["job"]
    assert [ids(stack.cli("results", job)) for job in (first, second, held)] == [
        ["p5"],
        sorted(without(EDITED, ["p5"])),
        [],
    ]


def test_a_snapshots_results_leave_out_what_it_has_not_written_yet(stack):
    def fail_writes(operation, request, apply):
        if operation == "put_item" and request["TableName"] == stack.table:
            raise Killed
        return apply()

    stack.account.rule = fail_writes
    failed = stack.night(changed(ROWS, ["p1"], price=7))
    assert (failed["status"], ids(stack.cli("results", failed["job"]))) == ("failed", sorted(without(ROWS, ["p1"])))


@pytest.mark.parametrize("settings", [{"snapshot": False}, {"snapshot": False, "review": True}, {}])
def test_results_finds_the_items_of_a_dated_file(deploy, settings):
    stack = deploy(dated="%Y-%m-%d", **settings)
    newer, older = (stack.night(ROWS, name)["job"] for name in ("2026-01-02", "2026-01-01"))
    assert [ids(stack.cli("results", job)) for job in (newer, older)] == [sorted(ROWS), []]


def test_the_phases_of_a_snapshot_follow_each_other(stack):
    execution, phases = Execution(stack, stack.put("c/2.csv", as_file(EDITED))), []

    def look():
        phases.append(route_of(stack.ledger, stack.ledger.job_of(execution.name)).phase())

    while execution.advance():
        look()
        while execution.tasks:
            stack.serve(execution.tasks.pop())
        look()
    assert phases == [
        ("evaluating records", 0, 100),
        ("waiting for its turn", 0, None),
        ("comparing shards", 0, 1),
        ("comparing shards", 1, 1),
        ("applying changes", 0, 3),
        ("applying changes", 3, 3),
    ]


def test_the_bar_shows_the_phase_in_a_terminal(monkeypatch, capsys):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    phases = iter([Phase("waiting for its turn"), Phase("applying changes", 1200, 3000)])
    with job_bar("[a].csv", lambda: next(phases)) as refresh:
        refresh()
        refresh()
    shown = capsys.readouterr().err
    assert all(words in shown for words in ("[a].csv  waiting for its turn", "applying changes", "1,200/3,000"))


@pytest.mark.slow
def test_check_says_that_it_cannot_compare_a_snapshot(tmp_path):
    (tmp_path / "feeds.py").write_text(
        "from bucketload import Feed\nFEEDS = [Feed(prefix='c/', key='id', snapshot=True)]"
    )
    (tmp_path / "a.csv").write_text(as_file(ROWS))
    done = bucketload("check", "a.csv", "--prefix", "c", "--feeds", "feeds.py", cwd=tmp_path)
    assert (done.returncode, "bucketload preview" in done.stdout, "as new" in done.stdout) == (0, True, True)
