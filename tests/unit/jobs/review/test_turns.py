"""Files of one feed that come at once, late or out of order."""

import random
from dataclasses import replace

import pytest

from bucketload import Review
from bucketload.jobs.finish.step import finish
from tests.support.catalogue import Catalogue, as_file, changed, products
from tests.support.memory.dynamodb import client_error
from tests.support.memory.stack import Execution
from tests.support.stacks import books

DATED = {"dated": "%Y-%m-%d", "review": Review(max_deleted=1, max_changed=1)}


def rows_of(day):
    return changed(products(30 + day, day), products(30 + day, day), name=f"day {day}")


def run_side_by_side(stack, executions, chance):
    running = list(executions)
    for _ in range(10_000):
        if not running:
            return
        execution = chance.choice(running)
        if execution.tasks:
            stack.serve(execution.tasks.pop())
        elif not execution.advance():
            running.remove(execution)
    pytest.fail("a job never got its turn")


@pytest.mark.slow
@pytest.mark.parametrize("snapshot", [True, False])
def test_of_thirty_dated_files_at_once_the_newest_wins(snapshot):
    chance, stack = random.Random(1), Catalogue(**DATED | ({} if snapshot else {"snapshot": False, "review": False}))
    days = chance.sample(range(1, 31), 30)
    executions = [Execution(stack, stack.put(f"c/p_2026-11-{day:02}.csv", as_file(rows_of(day)))) for day in days]
    run_side_by_side(stack, executions, chance)
    assert {execution.report["status"] for execution in executions} == {"succeeded"}
    every_row = {key: row for day in range(1, 31) for key, row in rows_of(day).items()}
    assert stack.stored() == (rows_of(30) if snapshot else every_row)


def until(stack, execution, kind):
    while execution.advance() and execution.tasks and execution.tasks[0].chunk.kind != kind:
        while execution.tasks:
            stack.serve(execution.tasks.pop())


@pytest.mark.slow
def test_the_newest_of_those_that_wait_goes_first():
    stack = Catalogue(**DATED)
    first, *waiting = (Execution(stack, stack.put(f"c/2026-11-0{n}.csv", as_file(rows_of(n)))) for n in (1, 2, 4, 3))
    for execution in (first, *waiting):
        until(stack, execution, "compare")
    assert [bool(execution.tasks) for execution in (first, *waiting)] == [True, False, False, False]
    run_side_by_side(stack, [first, *waiting], random.Random(0))
    assert [books(one.report).get("superseded") for one in (first, *waiting)] == [None, 30, None, 30]


@pytest.mark.parametrize("phase", ["evaluate", "compare", "apply"])
@pytest.mark.parametrize("then", ["retry", "next file"])
def test_a_job_that_is_cancelled_in_any_phase_blocks_nothing(phase, then):
    stack = Catalogue(**DATED)
    stack.night(rows_of(1), "2026-11-01")
    execution = Execution(stack, stack.put("c/2026-11-05.csv", as_file(rows_of(5))))
    until(stack, execution, phase)
    stack.serve(execution.tasks[0])
    execution.stop()
    execution.advance()
    assert execution.report["status"] == "cancelled"
    if then == "next file":
        stack.night(rows_of(9), "2026-11-09")
    retried = stack.retry(execution.report)
    assert stack.stored() == rows_of(5 if then == "retry" else 9)
    assert books(retried) == {"read": 30, "written" if then == "retry" else "superseded": 30}


@pytest.mark.parametrize(
    ("name", "cause"),
    [("latest", "no date"), ("2026-11-31", "no date"), ("2026-11-01/2026-11-02", "the dates"), ("2062-11-01", "ahead")],
)
def test_a_key_without_one_plausible_date_is_refused(name, cause):
    report = Catalogue(**DATED).night(rows_of(1), name)
    assert (report["status"], cause in report["error"]) == ("refused", True)


@pytest.mark.parametrize("snapshot", [True, False])
def test_a_feed_that_gains_or_loses_its_dates_loses_no_write(snapshot):
    stack = Catalogue(**DATED | ({} if snapshot else {"snapshot": False, "review": False}))
    dated = stack.feeds[0]
    for number, feed in enumerate([replace(dated, dated=None), dated, replace(dated, dated=None), dated]):
        stack.feeds, rows = [feed], changed(products(5), products(5), name=str(number))
        assert (stack.night(rows, "2020-01-01")["written"], stack.stored()) == (5, rows)


def test_a_job_that_waits_too_long_for_its_turn_says_so():
    stack = Catalogue()
    first, second = (Execution(stack, stack.put(f"c/{name}.csv", as_file(products(3)))) for name in "ab")
    for execution in (first, second):
        execution.advance()
        while execution.tasks:
            stack.serve(execution.tasks.pop())
        execution.advance()
    assert "for its turn" in finish(stack.services, second.name, {"Error": "States.Timeout"})["error"]


@pytest.mark.slow
@pytest.mark.parametrize("older_comes", ["before", "after"])
def test_a_snapshot_that_is_refused_in_its_turn_supersedes_no_older_one(older_comes):
    stack = Catalogue(**DATED)
    stack.night(rows_of(1), "2026-11-01")
    newer, older = (Execution(stack, stack.put(f"c/2026-11-0{n}.csv", as_file(rows_of(n)))) for n in (3, 2))
    until(stack, newer, "compare")
    if older_comes == "before":
        until(stack, older, "compare")

    def deny(operation, request, apply):
        if request.get("TableName") == stack.table and operation.endswith("_item"):
            raise client_error("AccessDeniedException", operation)
        return apply()

    stack.account.rule = deny
    run_side_by_side(stack, [newer], random.Random(0))
    stack.account.rule = stack.count
    run_side_by_side(stack, [older], random.Random(0))
    assert (newer.report["status"], books(older.report)["written"], stack.stored()) == ("refused", 30, rows_of(2))
    assert (stack.retry(newer.report)["status"], stack.stored()) == ("succeeded", rows_of(3))


def test_a_planner_whose_retry_was_stopped_passes_a_free_turn_on_and_announces_its_job():
    stack = Catalogue(**DATED)
    holder, waiting = (Execution(stack, stack.put(f"c/2026-11-0{n}.csv", as_file(rows_of(n)))) for n in (1, 2))
    for execution in (holder, waiting):
        until(stack, execution, "compare")
    holder.stop()
    stopped = stack.new_execution()
    stack.ledger.note_end(stopped, int(stack.account.now()) + 3600)
    assert waiting.name not in stack.account.answered

    stack.plan({"retry": stack.ledger.job_of(holder.name).id}, stopped)

    assert [(one["key"], one["status"]) for one in stack.account.published] == [("c/2026-11-01.csv", "cancelled")]
    assert waiting.name in stack.account.answered
