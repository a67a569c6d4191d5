"""Stored claims of partition keys, typed rejects and decisions on undos go on working."""

from decimal import Decimal

import pytest

from tests.formats.claims_and_types import restore
from tests.formats.test_stored_history import RECORDED
from tests.support.reads import client_of

STORED = {version: one["claims and types"] for version, one in RECORDED.items() if "claims and types" in one}


@pytest.fixture(params=STORED)
def restored(request):
    return restore(STORED[request.param])


def test_a_groups_partition_key_stays_its_partners(restored):
    stack, _ = restored
    assert [item["owner"] for item in stack.items("ledger") if item["sk"] == "partner"] == ["supplier=acme"]
    assert [stack.send(name, {"g": 3})["rejected"] for name in ("beta", "acme")] == [1, 0]


def test_a_group_that_was_refused_in_a_job_loads_in_a_later_one_once_the_key_is_free(restored):
    stack, jobs = restored
    (refusal,) = [item["sk"] for item in stack.items("ledger") if item["sk"].startswith("refused#")]
    assert jobs["refused"]["job"] in refusal
    stack.send("acme", {"g": 0})
    assert stack.send("beta", {"g": 1})["written"] == 1


def test_a_load_whose_plain_row_replaced_a_groups_line_can_be_undone(restored):
    stack, jobs = restored
    assert stack.undo(jobs["mixed"])["status"] == "succeeded"
    assert sorted(item["line"] for item in stack.items() if "line" in item) == ["x", "y"]


def test_a_group_that_had_nothing_to_write_is_replaced_by_the_next(restored):
    stack, jobs = restored
    job = stack.ledger.job(jobs["mixed"]["job"])
    assert [(task.size, task.unprocessed) for task in stack.ledger.checkpoints(job, "mark")] == [(3, 0)]
    stack.account.sleep(1)
    report = stack.load("mixed/c.csv", "id,lines\nh,cd\n")
    assert report["status"] != "held" or stack.approve(report)["status"] == "succeeded"
    assert sorted(item["line"] for item in stack.items() if item.get("id") == "h") == ["c", "d"]


def test_a_reject_with_an_unreadable_value_has_kept_the_types_of_its_others(restored):
    stack, jobs = restored
    (reject,) = stack.rejects(jobs["typed"])
    assert reject.record == {"id": "b", "price": 2.5, "count": 7, "day": "<unreadable value>"}
    assert (type(reject.record["price"]), type(reject.record["count"])) == (float, Decimal)


def test_an_undos_decision_still_says_how_many_fixes_were_shown(restored):
    stack, _ = restored
    assert [(one.action, one.seen.fixes) for one in client_of(stack).audit().decisions] == [("undo", 0)]
