"""What an undo lists of its own writes."""

import pytest

from bucketload.ledger.undo import keeps_values, restored_items
from bucketload.table.items.changes import own_fields
from tests.unit.jobs.undo.test_undo import TABLES, after_a_bad_night, kill_after_writes, raw


def table(stack):
    return {item["id"]: item for item in map(own_fields, raw(stack).values())}


def listed(stack, undo, **only):
    found = restored_items(stack.ledger, stack.store, stack.ledger.job(undo["job"]), **only)
    return sorted(((one.after or one.before)["id"], one.before, one.after) for one in found)


def differences(old, new):
    return sorted((key, old.get(key), new.get(key)) for key in old | new if old.get(key) != new.get(key))


@TABLES
@pytest.mark.parametrize("killed_after", [0, 20])
def test_it_lists_what_it_really_wrote_even_if_a_worker_is_killed(settings, killed_after):
    stack, _, bad = after_a_bad_night(**settings)
    stack.edit("p1", price={"N": "777"})
    stack.edit("p2", price={"N": "777"})
    stack.edit("p3", colour={"S": "a\ttab"})
    old, left = table(stack), kill_after_writes(stack, killed_after)
    undo = stack.undo(bad)
    assert (left, stack.invocations["Killed"], undo["spared"]) == ([], int(bool(killed_after)), 2)
    assert listed(stack, undo) == differences(old, table(stack))
    assert len(listed(stack, undo)) == 109


def test_an_item_that_somebody_else_had_deleted_already_is_not_listed():
    stack, _, bad = after_a_bad_night(mode="replace")
    items = stack.account.dynamodb.tables[stack.table].items
    del items[next(key for key, item in items.items() if item["id"] == {"S": "p105"})]
    old, undo = table(stack), stack.undo(bad)
    assert listed(stack, undo) == differences(old, table(stack))


def test_one_key_is_found_in_its_own_shard_alone():
    stack, _, bad = after_a_bad_night(mode="replace")
    undo = stack.undo(bad)
    assert keeps_values(stack.ledger, stack.ledger.job(undo["job"]))
    assert [key for key, *_ in listed(stack, undo, shard=0, key=b'["p5"]')] == ["p5"]
    assert listed(stack, undo, shard=1, key=b'["p5"]') == []
