"""A worker gets through its chunk whatever its records, its handler and its table do."""

import asyncio
import sys
import threading
import tracemalloc
from collections import Counter
from uuid import uuid4

import pytest
from pydantic import BaseModel, field_validator

from bucketload import Feed, Reject
from bucketload.jobs.worker.suspects import STRETCH
from bucketload.observe import logger
from tests.support.memory.dynamodb import client_error
from tests.support.memory.stack import Killed, MemoryStack, existing_table
from tests.support.stacks import books


def numbered(count):
    return "id\n" + "".join(f"{number}\n" for number in range(count))


def raising_at(bad):
    def handler(record):
        if int(record["id"]) in bad:
            raise KeyError(record["id"])
        return record

    return handler


def test_an_order_with_more_lines_than_one_invocation_can_write_completes():
    def lines(record):
        return [{"id": f"{record['id']}-{line}"} for line in range(500)]

    slow = existing_table(ProvisionedThroughput={"WriteCapacityUnits": 5})
    stack = MemoryStack(Feed(prefix="", table="shop", mode="replace", handler=lines, write_share=0.5), tables=[slow])
    report = stack.load("a.csv", numbered(2))
    assert stack.invocations["Continue"] >= 2
    assert (books(report), report["items"], len(stack.items("shop"))) == ({"read": 2, "written": 2}, 1000, 1000)
    assert report["write_units"] < 1010


def test_a_large_record_whose_keys_are_not_repeatable_fails_until_its_handler_is_fixed():
    def feed(prefix):
        def lines(record):
            start = prefix()
            return [{"id": f"{start}-{line}"} for line in range(500)]

        return Feed(prefix="", table="shop", mode="replace", handler=lines, write_limit=2.5)

    stack = MemoryStack(feed(uuid4), tables=[existing_table()])
    failed = stack.load("a.csv", numbered(1))
    assert ("Make the keys repeatable" in failed["error"], len(stack.items("shop")) < 500) == (True, True)
    stack.feeds = [feed(lambda: "fixed")]
    assert stack.retry(failed)["items"] == 500
    assert {f"fixed-{line}" for line in range(500)} < set(stack.fields("shop"))


@pytest.mark.parametrize("run", [20, 240])
def test_runs_of_records_that_raise_keep_no_good_record_out(run):
    bad = {start + step for start in range(27, 27 + 10 * (run + 27), run + 27) for step in range(run)}
    stack = MemoryStack(Feed(prefix="", handler=raising_at(bad), threads=1))
    report = stack.load("a.csv", numbered(2300 + len(bad)))
    assert books(report) == {"read": 2300 + len(bad), "written": 2300, "unprocessed": len(bad)}


def test_an_outage_ends_each_attempt_but_the_last_early():
    calls = []
    stack = MemoryStack(Feed(prefix="", handler=lambda record: calls.append(record) or 1 / 0, threads=1))
    _, (task,) = stack.plan(stack.put("a.csv", numbered(500)))
    for attempt in (1, 2, 3):
        with pytest.raises(Exception, match=r"^$"):
            stack.invoke(task, attempt)
    assert [int(record["id"]) for record in calls] == list(range(60))


@pytest.mark.parametrize("bad", [range(0, 1500, 3), range(500)], ids=["scattered", "in a row"])
def test_each_unprocessed_record_is_listed_with_its_exception(bad):
    stack = MemoryStack(Feed(prefix="", handler=raising_at(bad), chunk_records=700))
    report = stack.load("a.csv", numbered(1500))
    listed = [(left.line, left.reason, left.record) for left in stack.unprocessed(report)]
    assert listed == [(number + 2, f"KeyError: '{number}'", {"id": str(number)}) for number in bad]


def test_the_records_of_a_cancelled_job_are_listed_as_not_tried():
    stack = MemoryStack(Feed(prefix="", chunk_records=2))
    execution, (first, _) = stack.plan(stack.put("a.csv", numbered(4)))
    stack.serve(first)
    stack.cancel(first.job)
    listed = stack.unprocessed(stack.finish(execution))
    assert [(left.line, left.reason.startswith("not tried")) for left in listed] == [(4, True), (5, True)]


@pytest.mark.parametrize(
    ("fault", "most_commits"), [(client_error("InternalError", "PutObject", 500), 40), (Killed(), STRETCH + 80)]
)
def test_two_errors_or_two_deaths_do_not_slow_the_rest_of_a_chunk(fault, most_commits):
    def reject_some(record):
        if record["id"].endswith("0"):
            raise Reject("ends in 0")
        return record

    stack = MemoryStack(Feed(prefix="", handler=reject_some, threads=1))
    _, (task,) = stack.plan(stack.put("a.csv", numbered(3000)))
    faults, bytes_put = [fault, fault], []

    def rule(operation, request, apply):
        if operation == "put_object":
            if faults:
                raise faults.pop()
            bytes_put.append(len(request["Body"]))
        return apply()

    stack.account.rule = rule
    assert stack.serve(task)["rejected"] == 300
    assert (faults, stack.invocations["all"]) == ([], 3)
    assert stack.ledger.checkpoints(stack.ledger.job(task.job))[0].revision < most_commits


def test_storing_rejects_takes_linear_work():
    def bytes_put(records):
        def slowly_reject(record):
            stack.account.sleep(0.1)
            raise Reject("x" * 500)

        stack = MemoryStack(Feed(prefix="", handler=slowly_reject, threads=1))
        put = Counter()
        stack.account.rule = lambda operation, request, apply: put.update(all=len(request.get("Body", ""))) or apply()
        report = stack.load("a.csv", numbered(records))
        assert [reject.line for reject in stack.rejects(report)] == list(range(2, records + 2))
        return put["all"]

    assert bytes_put(4000) < 5 * bytes_put(1000)


@pytest.mark.parametrize("killers", [[250], range(50, 1000, 100)], ids=["one", "more than there are attempts"])
def test_records_that_kill_their_workers_are_named_and_the_others_load(killers):
    stack = MemoryStack(Feed(prefix="", key="id"), max_attempts=5)

    def rule(operation, request, apply):
        if int(request.get("Item", {}).get("id", {}).get("S", -1)) in killers:
            raise Killed
        return apply()

    stack.account.rule = lambda operation, request, apply: (
        rule(operation, request, apply) if request.get("TableName") == "results" else apply()
    )
    report = stack.load("a.csv", numbered(1000))
    assert (report["unprocessed"], len(stack.items())) == (len(killers), 1000 - len(killers))
    assert [left.line - 2 for left in stack.unprocessed(report)] == list(killers)
    assert "the worker died" in report["error"]


def test_calls_that_hang_do_not_hold_up_the_other_threads():
    others, all_others_ran = Counter(), threading.Event()

    def handler(record):
        if int(record["id"]) % 100 == 0:
            # The limit only keeps a broken worker from hanging the test.
            return record if all_others_ran.wait(5) else 1 / 0
        others[record["id"]] += 1
        if len(others) == 495:
            all_others_ran.set()
        return record

    stack = MemoryStack(Feed(prefix="", handler=handler), max_attempts=1)
    assert books(stack.load("a.csv", numbered(500))) == {"read": 500, "written": 500}


@pytest.mark.slow
def test_long_column_names_are_not_stored_again_for_each_reject():
    header = ",".join(f"{number:0400}" for number in range(2500))
    stack = MemoryStack(Feed(prefix="", columns=header.split(",")))
    _, (task,) = stack.plan(stack.put("a.csv", (",".join("x" * 2500) + "\n") * 60))
    tracemalloc.start()
    counts = stack.serve(task)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (counts["rejected"], peak < 30e6) == (60, True), peak
    assert stack.rejects({"job": task.job})[0].record == dict.fromkeys(header.split(","), "x")


class Exits(BaseModel):
    id: str

    @field_validator("id")
    @classmethod
    def leave(cls, value):
        return sys.exit(f"secret {value}") if value == "1" else value


def cancelled(record):
    if record["id"] == "1":
        raise asyncio.CancelledError(f"secret {record}")
    return record


@pytest.mark.parametrize(
    "settings", [{"model": Exits}, {"handler": cancelled, "threads": 1}, {"handler": cancelled, "threads": 2}]
)
def test_an_exit_or_a_cancellation_in_user_code_is_an_exception_like_any_other(settings, monkeypatch):
    logged = []
    monkeypatch.setattr(logger, "warning", lambda *said, **more: logged.append(f"{said} {more}"))
    report = MemoryStack(Feed(prefix="", **settings), max_attempts=1).load("a.csv", numbered(3))
    assert (books(report), "secret" in report["error"]) == ({"read": 3, "written": 2, "unprocessed": 1}, True)
    assert (len(logged), "secret" in logged[0]) == (1, False)


def test_a_slow_validator_leaves_time_to_write():
    class Slow(BaseModel):
        id: str

        @field_validator("id")
        @classmethod
        def wait(cls, value):
            stack.account.sleep(9)
            return value

    stack = MemoryStack(Feed(prefix="", model=Slow))
    _, (task,) = stack.plan(stack.put("a.csv", numbered(60)))
    began = stack.account.now()
    with pytest.raises(Exception, match="records are left"):
        stack.invoke(task)
    assert (stack.account.now() - began < stack.timeout, len(stack.items()) > 10) == (True, True)
