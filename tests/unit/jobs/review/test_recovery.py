"""The steps of docs/guides/recovery.md leave the next snapshot right."""

from copy import deepcopy
from dataclasses import replace

import pytest

from tests.support.catalogue import Catalogue, as_file, changed, products, stopped_part_way, without
from tests.support.partners import Marketplace
from tests.unit.jobs.erasure.test_erasure import erase

MONDAY = products(30)
TUESDAY = changed(without(products(31), ["p0"]), ["p2"], name="renamed")
# The item p1 is erased on Tuesday, and p3 too, whose sender then leaves it out.
WEDNESDAY = without(TUESDAY, ["p3"])
RIGHT = without(WEDNESDAY, ["p1"])
MODES = [{"mode": "replace"}, {"mode": "merge"}]


def table_of(stack):
    return stack.account.dynamodb.tables[stack.table]


def identified(stack):
    table_of(stack).description["TableId"] = "original"
    return stack


def restore(stack, backup):
    """As in DynamoDB, the restored table has another id."""
    table_of(stack).items = deepcopy(backup)
    table_of(stack).description["TableId"] = "restored"


def loaded(stack, report):
    report = stack.approve(report) if report["status"] == "held" else report
    assert report["status"] == "succeeded", report
    return report


def after_tuesday(**settings):
    """Returns the stack, and Monday's backup of its table."""
    stack = identified(Catalogue(verify=0, **settings))
    loaded(stack, stack.night(MONDAY))
    backup = deepcopy(table_of(stack).items)
    loaded(stack, stack.night(TUESDAY))
    erase(stack, "p1")
    erase(stack, "p3")
    loaded(stack, stack.night(WEDNESDAY))
    return stack, backup


def redeployed(old, *, with_index=True):
    """Returns a new stack with copies of what the deleted one has left. An existing table stays as it is."""
    new = Catalogue()
    new.feeds, new.table, new._nights, new.account.time = old.feeds, old.table, old._nights, old.account.time
    new._executions = old._executions
    for name, table in old.account.dynamodb.tables.items():
        new.account.dynamodb.tables[name].items = deepcopy(table.items)
    table_of(new).description["TableId"] = "original" if old.table == "shop" else "copy"
    for key, versions in old.account.s3.buckets["work"].items() if with_index else ():
        new.account.s3.put_object(Bucket="work", Key=key, Body=versions[-1][1])
    return new


def test_the_first_snapshot_puts_the_stacks_restored_table_right_and_the_next_trusts_the_index_again():
    stack, backup = after_tuesday()
    restore(stack, backup)
    loaded(stack, stack.night(WEDNESDAY))
    assert stack.stored() == RIGHT

    scans = stack.account.calls["scan"]
    loaded(stack, stack.night(WEDNESDAY))
    assert (stack.writes, stack.account.calls["scan"]) == (0, scans)


def test_a_preview_leaves_a_restored_table_alone():
    stack, backup = after_tuesday()
    restore(stack, backup)
    assert stack.preview("c/try.csv", as_file(WEDNESDAY))["changes"]["deleted"] == 1
    assert table_of(stack).items == backup


@pytest.mark.parametrize("settings", MODES)
def test_a_restored_existing_table_holds_the_file_and_is_right_after_the_file_of_the_backup(settings):
    stack, backup = after_tuesday(**settings)
    restore(stack, backup)
    held = stack.night(WEDNESDAY)
    assert held["status"] == "held"
    assert "Load the last file from before the backup first" in str(held)

    loaded(stack, stack.night(MONDAY))
    loaded(stack, stack.night(WEDNESDAY))
    # A merge removes its own fields, and leaves the item's key.
    assert stack.stored() == RIGHT | ({"p0": {"id": "p0"}} if settings["mode"] == "merge" else {})


def test_a_table_under_a_new_name_holds_the_file_and_says_that_erased_keys_would_load():
    stack, backup = after_tuesday(mode="replace")
    stack.account.dynamodb.tables["other"].items = backup
    stack.feeds = [replace(stack.feeds[0], table="other")]
    held = stack.night(WEDNESDAY)
    assert held["status"] == "held"
    assert "erased in the table 'shop' are not kept out" in str(held)


@pytest.mark.parametrize("settings", [{}, *MODES])
def test_each_partner_puts_only_its_own_restored_items_right(settings):
    stack = identified(Marketplace(snapshot=True, verify=0, **settings))
    monday, tuesday, others = {"a1": 1, "a2": 2}, {"a2": 3, "a3": 4}, {"b1": 5}
    stack.send("acme", monday)
    stack.send("bolt", others)
    backup = deepcopy(table_of(stack).items)
    stack.send("acme", tuesday, approve=True)
    stack.send("bolt", {"b2": 6}, approve=True)
    restore(stack, backup)

    for prices in (monday, tuesday) if settings else (tuesday,):
        stack.send("acme", prices, approve=True)
    assert (stack.prices("acme"), stack.prices("bolt")) == (tuesday, others)
    for prices in (others, {"b2": 6}) if settings else ({"b2": 6},):
        stack.send("bolt", prices, approve=True)
    assert (stack.prices("acme"), stack.prices("bolt")) == (tuesday, {"b2": 6})


@pytest.mark.parametrize("settings", [{}, {"mode": "replace"}])
def test_a_new_stack_with_copies_of_the_tables_and_the_work_bucket_goes_on_where_the_old_one_stopped(settings):
    stack = redeployed(after_tuesday(**settings)[0])
    assert stack.night(without(WEDNESDAY, ["p4"]))["status"] == "succeeded"
    assert stack.stored() == without(RIGHT, ["p4"])
    assert stack.writes == 1


def test_a_new_stack_that_lacks_the_indexes_writes_nothing():
    stack = redeployed(after_tuesday(mode="replace")[0], with_index=False)
    with pytest.raises(Exception, match="NoSuchKey"):
        stack.night(without(WEDNESDAY, ["p4"]))
    assert stack.stored() == RIGHT


def test_a_retirement_finds_the_items_that_a_backup_has_brought_back_to_the_stacks_table():
    stack, backup = after_tuesday()
    restore(stack, backup)
    assert (stack.run({"retire": "c/"})["status"], stack.stored()) == ("succeeded", {})


def test_in_a_restored_existing_table_a_retirement_waits_for_the_first_load_which_cannot_be_undone():
    stack, backup = after_tuesday(mode="replace")
    restore(stack, backup)
    assert "was restored or created again" in stack.run({"retire": "c/"})["error"]
    assert "after its table was restored" in stack.undo(loaded(stack, stack.night(MONDAY)))["error"]
    loaded(stack, stack.night(WEDNESDAY))
    assert stack.stored() == RIGHT


def test_a_job_that_was_held_before_the_restore_is_compared_with_the_restored_table():
    stack, backup = after_tuesday()
    thursday = without(WEDNESDAY, list(WEDNESDAY)[10:])
    held = stack.night(thursday)
    restore(stack, backup)
    assert held["status"] == "held"
    loaded(stack, stack.approve(held))
    assert stack.stored() == without(thursday, ["p1"])


def test_an_approval_from_before_the_restore_of_an_existing_table_does_not_count():
    stack, backup = after_tuesday(mode="replace")
    held = stack.night(products(10))
    restore(stack, backup)
    assert "was restored or created again" in stack.approve(held)["error"]
    assert stack.stored() == without(MONDAY, ["p1", "p3"])


@pytest.mark.parametrize("settings", [{}, {"snapshot": False}, {"snapshot": False, "key": None}, *MODES], ids=str)
def test_a_job_whose_writes_the_restore_has_taken_away_is_not_retried(settings):
    stack = identified(Catalogue(**settings))
    failed = stopped_part_way(stack, lambda: stack.night(products(60)))
    restore(stack, {})
    report = stack.retry(failed)
    assert (report["status"], stack.stored()) == ("failed", {})
    assert "restored or created again since the job began" in report["error"]


@pytest.mark.parametrize("action", ["undo", "retire"])
def test_nor_is_an_undo_or_a_retirement_whose_deletes_it_has_taken_away(action):
    stack = identified(Catalogue())
    load = stack.night(MONDAY)
    backup = deepcopy(table_of(stack).items)
    failed = stopped_part_way(stack, lambda: stack.run({action: load["job"] if action == "undo" else "c/"}))
    restore(stack, backup)
    assert "restored or created again since the job began" in stack.retry(failed)["error"]


@pytest.mark.parametrize("action", ["undo", "amend"])
@pytest.mark.parametrize("settings", [{}, {"mode": "replace"}], ids=str)
def test_an_undo_or_an_amendment_after_the_restore_can_be_retried_and_does_not_hide_the_restore(action, settings):
    stack, backup = after_tuesday(**settings)
    thursday = loaded(stack, stack.night(WEDNESDAY | products(40, 35)))
    restore(stack, backup if action == "amend" else backup | deepcopy(table_of(stack).items))
    start = {"undo": lambda: stack.undo(thursday), "amend": lambda: stack.amend(thursday, as_file(products(45, 40)))}
    loaded(stack, stack.retry(stopped_part_way(stack, start[action], writes=2)))
    for rows in (MONDAY, WEDNESDAY) if settings else (WEDNESDAY,):
        loaded(stack, stack.night(rows))
    assert stack.stored() == RIGHT
