"""`undo` on the deployed template, with the functions' own roles."""

import json
import threading

import pytest

from tests.support.catalogue import changed, without
from tests.support.nightly import Nightly, counting, nightly_rig, once_each, writes_in
from tests.support.proxy import Reply
from tests.support.stacks import books, json_lines

WRITES_BEFORE_THE_KILL = 5


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    parameters = {"MaxAttempts": 3, "RetryDelaySeconds": 1, "ProcessorTimeoutSeconds": 10, "MaxWorkers": 4}
    with nightly_rig(tmp_path_factory.mktemp("switches"), **parameters) as rig:
        yield rig


def held_bad_file(feed):
    """The rows of a good file, the items that it left, and the report of a bad one."""
    rows = feed.products(30)
    feed.night(rows)
    before, kept = feed.items(), without(rows, feed.ids(*range(20, 30)))
    held, _ = feed.night(changed(kept, kept, name="wrong", price=0) | feed.products(33, 30))
    assert held["status"] == "held"
    return rows, before, held


def approve(rig, held):
    rig.ended(rig.stack.approve(held["job"]).execution)
    assert rig.stack.job(held["job"]).status == "succeeded"


def undo(rig, load):
    done = rig.cli("undo", load["job"], "--yes", "--json")
    assert done.returncode == 0, done.stdout + done.stderr
    report = json.loads(done.stdout)
    rig.ended(report["execution"])
    assert (report["undoes"], rig.stack.job(load["job"]).status) == (load["job"], "undone")
    return report


def assert_refused(rig, load, reason):
    """By the command, and by the stack itself if the command's check is passed in a race."""
    with counting(rig) as writes:
        done = rig.cli("undo", load["job"], "--yes")
        execution = rig.stack.start({"undo": load["job"]})
        rig.ended(execution)
    job = rig.stack.ledger.linked(execution)
    assert (done.returncode, job.status, writes) == (1, "refused", {})
    assert reason in done.stderr
    assert reason in job.error


def kill_after_a_write(rig, name):
    """A rule for the proxy. The write is made, and its worker dies on the reply, before any checkpoint."""
    lock, writes = threading.Lock(), []

    def rule(call):
        reply = call.forward()
        with lock:
            written = writes_in(rig, call)
            writes.extend(written)
            if written and len(writes) == WRITES_BEFORE_THE_KILL:
                return Reply(reply.status, reply.body, reply.headers | {"x-test-die": name})
        return reply

    return rig.proxy.using(rule)


def test_with_a_worker_killed_in_the_load_and_in_the_undo_the_table_is_as_before(rig):
    feed = Nightly(rig, "own0")
    rows, before, bad = held_bad_file(feed)
    with kill_after_a_write(rig, "died-loading"):
        approve(rig, bad)
    assert feed.items() != before
    with kill_after_a_write(rig, "died-undoing"):
        report = undo(rig, bad)
    assert {path.name for path in rig.switches.glob("died-*")} == {"died-loading", "died-undoing"}
    assert feed.items() == before
    assert (books(report), report["spared"]) == ({"read": 33, "written": 33}, 0)

    good = changed(without(rows, feed.ids(29)), feed.ids(5), price=99)
    assert feed.night(good)[1] == once_each(put=feed.ids(5), delete=feed.ids(29))
    assert feed.stored() == good


def test_what_the_application_edited_deleted_and_created_stays_and_all_else_is_as_before(rig):
    feed, dynamodb = Nightly(rig, "shop0"), rig.aws.dynamodb
    _, before, bad = held_bad_file(feed)
    approve(rig, bad)
    edited, deleted, created = feed.ids(1, 2, 25)
    edit = {"price": {"Value": {"N": "77"}, "Action": "PUT"}}
    dynamodb.update_item(TableName="shop", Key=feed.key(1), AttributeUpdates=edit)
    dynamodb.delete_item(TableName="shop", Key=feed.key(2))
    dynamodb.put_item(TableName="shop", Item={"id": {"S": created}, "name": {"S": "mine"}})
    report, stored, touched = undo(rig, bad), feed.stored(), [edited, deleted, created]

    assert [stored.get(key) for key in touched] == [
        {"id": edited, "name": "name 1", "price": 77},
        None,
        {"id": created, "name": "mine"},
    ]
    assert without(feed.items(), touched) == without(before, touched)
    spared = json_lines(rig.cli("changes", report["job"], "--spared", "--json").stdout)
    assert (report["spared"], {item["key"]["id"] for item in spared}) == (3, set(touched))
    assert_refused(rig, bad, "undone already")


def test_an_older_snapshot_and_a_feed_that_is_loading_are_refused(rig):
    feed = Nightly(rig, "own1")
    rows = feed.products(30)
    older, newer = feed.night(rows)[0], feed.night(changed(rows, feed.ids(1), price=99))[0]
    assert_refused(rig, older, f"Undo job {newer['job']} first")

    before, evaluating, go_on, writes = feed.items(), threading.Event(), threading.Event(), []

    def hold_up_the_load(call):
        writes.extend(writes_in(rig, call))
        if call.method == "PUT" and "/changes/" in call.path and not evaluating.is_set():
            evaluating.set()
            go_on.wait(120)
        return call.forward()

    with rig.proxy.using(hold_up_the_load):
        key = feed.put(changed(rows, feed.ids(2), price=99))
        try:
            assert evaluating.wait(120)
            done = rig.cli("undo", newer["job"], "--yes")
            assert (done.returncode, writes, feed.items()) == (1, [], before)
        finally:
            go_on.set()
    assert "its feed is loading" in done.stderr
    assert rig.report(key)["status"] == "succeeded"


def test_without_a_key_the_jobs_items_are_deleted_and_no_others(rig):
    rig.load("keyless/kept.csv", "id\nkept\n")
    before, load = rig.items(), rig.load("keyless/bad.csv", "id\na\nb\nc\n")
    assert len(rig.items(load["job"])) == 3
    assert undo(rig, load)["deleted"] == 3
    assert {item["_pk"]: item for item in rig.items()} == {item["_pk"]: item for item in before}
