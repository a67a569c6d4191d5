"""What reviews, undos, deletes, groups and folders have stored goes on working."""

import json
from pathlib import Path

import pytest

from bucketload.ledger.reports.report import report
from tests.formats.history import HELD, ROWS, SECOND, restore
from tests.support import change_files
from tests.support.catalogue import as_file, products, without
from tests.support.stacks import books

RECORDED = {path.stem: json.loads(path.read_text()) for path in sorted(Path(__file__).parent.glob("v*.json"))}
HISTORIES = {version: stored["history"] for version, stored in RECORDED.items() if "history" in stored}


@pytest.fixture(params=HISTORIES)
def restored(request):
    return restore(HISTORIES[request.param])


def test_a_held_job_shows_its_changes_and_can_be_approved(restored):
    stack, jobs = restored
    statuses = [report(stack.ledger, stack.ledger.job(job["job"])).status for job in jobs.values()]
    assert statuses == ["succeeded", "succeeded", "undone", "succeeded", "held", "failed", "succeeded"]
    assert {change.key["id"] for change in stack.changes(jobs["held"])} == SECOND.keys() - HELD.keys()
    assert (stack.approve(jobs["held"])["deleted"], stack.fields("shop")) == (15, HELD)


def test_the_index_serves_the_next_file(restored):
    stack, _ = restored
    assert books(stack.load("snapshot/2026-11-05.csv", as_file(products(32)))) == {
        "read": 32,
        "written": 4,
        "unchanged": 28,
    }


def test_a_load_can_be_undone(restored):
    stack, jobs = restored
    assert (stack.undo(jobs["second"])["status"], stack.fields("shop")) == ("succeeded", ROWS)


def test_an_undo_leaves_out_an_item_that_was_gone_before_its_delete(restored):
    stack, jobs = restored
    assert (stack.undo(jobs["raced"])["status"], stack.fields("raced")) == ("succeeded", without(ROWS, ["p1"]))


def test_stamps_tombstones_and_groups_still_order_rows(restored):
    stack, _ = restored
    assert stack.load("items/b.csv", change_files.as_file([("gone", 4, "x"), ("kept", 4, "y")]))["superseded"] == 2
    assert stack.load("groups/b.csv", change_files.as_file([("order", 4, "c")]))["superseded"] == 1
    assert stack.load("groups/c.csv", change_files.as_file([("order", 6, "c")]))["deleted"] == 2


def test_a_folders_job_can_be_retried_from_its_chunks(restored):
    stack, jobs = restored
    assert [(left.part, left.line) for left in stack.unprocessed(jobs["folder"])] == [("folder/part-00002-c000.csv", 2)]
    assert books(stack.retry(jobs["folder"])) == {"read": 6, "written": 6}
