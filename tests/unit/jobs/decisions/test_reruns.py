"""Reruns, on a stack in memory."""

import json

import pytest

from bucketload import Delete, Feed, Reject
from bucketload.ledger.scopes.deadlines import last_load
from bucketload.ledger.scopes.scope import Scope
from tests.support.catalogue import products
from tests.support.memory.stack import MemoryStack
from tests.unit.cli.test_review_commands import deploy  # noqa: F401


def picky(record):
    if record["v"] == "bad":
        raise Reject("bad")
    return record


def upper(record):
    return record | {"v": record["v"].upper()}


def stack_with(**settings):
    return MemoryStack(Feed(prefix="a/", **{"key": "id", "handler": picky} | settings))


def rerun(stack, report, **settings):
    stack.feeds = [Feed(prefix="a/", **{"key": "id", "handler": upper} | settings)]
    stack.account.sleep(1)
    return stack.run({"rerun": report["job"]})


def values(stack):
    return {key: item["v"] for key, item in stack.fields().items()}


@pytest.mark.parametrize("settings", [{}, {"review": True}, {"dated": "%Y-%m-%d"}])
def test_a_rerun_replaces_its_own_rows_but_no_newer_ones_and_meets_no_deadline(settings):
    stack = stack_with(**settings)
    old = stack.load("a/2026-01-01.csv", "id,v\n1,a\n2,b\n3,bad\n")
    new = stack.load("a/2026-01-02.csv", "id,v\n2,new\n")
    again = rerun(stack, old, **settings)
    assert (again["status"], again["reruns"], again["superseded"]) == ("succeeded", old["job"], 1)
    assert values(stack) == {"1": "A", "2": "new", "3": "BAD"}
    assert last_load(Scope(stack.ledger.table, "a/")).job == new["job"]
    assert f"Amend job {again['job']}" in stack.amend(old, "id,v\n3,c\n")["error"]


def test_the_fixes_of_an_amendment_survive():
    stack = stack_with()
    old = stack.load("a/1.csv", "id,v\n1,a\n2,bad\n")
    stack.amend(old, stack.exported(old).replace("bad", "fixed"))
    assert values(stack) == {"1": "a", "2": "fixed"}
    assert rerun(stack, old)["status"] == "succeeded"
    assert values(stack) == {"1": "A", "2": "fixed"}


def test_only_the_newest_snapshot_is_rerun_and_that_can_be_undone():
    stack = stack_with(snapshot=True)
    old, new = stack.load("a/1.csv", "id,v\n1,a\n"), stack.load("a/2.csv", "id,v\n1,b\n")
    assert f"That is job {new['job']}" in rerun(stack, old, snapshot=True)["error"]
    again = rerun(stack, new, snapshot=True)
    assert (again["status"], values(stack)) == ("succeeded", {"1": "B"})
    assert (stack.undo(again)["status"], values(stack)) == ("succeeded", {"1": "b"})
    assert (rerun(stack, new, snapshot=True)["status"], values(stack)) == ("succeeded", {"1": "B"})


def test_a_file_without_a_key_is_rerun_only_once_it_is_undone():
    stack = stack_with(key=None)
    old = stack.load("a/1.csv", "id,v\n1,a\n")
    assert "stored twice" in rerun(stack, old, key=None)["error"]
    stack.undo(old)
    assert rerun(stack, old, key=None)["status"] == "succeeded"
    assert (rerun(stack, old, key=None)["status"], values(stack)) == ("refused", {"1": "A"})


def test_a_changed_key_is_refused():
    stack = stack_with()
    old = stack.load("a/1.csv", "id,v\n1,a\n")
    assert "key has changed" in rerun(stack, old, key="v")["error"]
    assert values(stack) == {"1": "a"}


def test_a_rerun_does_not_bring_back_an_item_that_a_newer_file_has_deleted():
    def handler(record):
        return Delete(record) if record["v"] == "gone" else record

    stack = stack_with(handler=handler, deletes=True)
    old = stack.load("a/1.csv", "id,v\n1,a\n2,b\n")
    stack.load("a/2.csv", "id,v\n1,gone\n")
    assert (rerun(stack, old, deletes=True)["superseded"], values(stack)) == (1, {"2": "B"})


def test_a_version_that_is_gone_is_refused(monkeypatch):
    stack = stack_with()
    old = stack.load("a/1.csv", "id,v\n1,a\n")
    stack.account.sleep(3600)
    monkeypatch.setattr("time.time", stack.account.now)
    stack.account.s3.buckets[stack.inbox]["a/1.csv"].clear()
    assert "deleted before it could be read" in rerun(stack, old)["error"]


def test_a_folder_is_rerun_with_the_parts_that_it_had():
    stack = stack_with(folder=True)
    stack.put("a/x/part-0.csv", "id,v\n1,a\n")
    old = stack.load("a/x/_SUCCESS", "")
    stack.put("a/x/part-1.csv", "id,v\n2,b\n")
    stack.load("a/x/_SUCCESS", "")
    assert (rerun(stack, old, folder=True)["read"], values(stack)) == (1, {"1": "A", "2": "b"})
    stack.put("a/x/part-0.csv", "id,v\n1,z\n")
    assert (rerun(stack, old, folder=True)["status"], values(stack)["1"]) == ("succeeded", "A")


def test_the_command_records_its_reason(deploy):  # noqa: F811
    stack = deploy()
    job = stack.night(products(3))["job"]
    report = json.loads(stack.cli("rerun", job, "--reason", "backfill", "--json").stdout)
    assert (report["unchanged"], report["decisions"][0]["reason"]) == (3, "backfill")


def test_a_load_is_undone_only_after_its_reruns_which_hold_the_same_rows():
    stack = stack_with(review=True)
    loads = [stack.load("a/1.csv", "id,v\n1,a\n")]
    loads += [rerun(stack, loads[0], review=True) for _ in range(2)]
    for load in loads[:2]:
        refused = stack.undo(load)
        assert (refused["status"], loads[2]["job"] in refused["error"]) == ("refused", True)
    assert [stack.undo(load)["spared"] for load in reversed(loads)] == [0, 0, 0]
    assert values(stack) == {}
