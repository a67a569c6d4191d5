"""An undo leaves the table as if its load had never come, or is refused before its first write."""

from copy import deepcopy
from dataclasses import replace

import pytest

from bucketload import Feed
from bucketload.callback.worker import Continue
from bucketload.client.results import snapshot_results
from bucketload.jobs.undo import other_loads
from bucketload.ledger.job import DAY
from tests.support.catalogue import Catalogue, changed, products, without
from tests.support.change_files import ChangeFeed
from tests.support.memory.stack import up_to_apply

ROWS = products(20)


def applied(stack, report):
    return stack.approve(report) if report["status"] == "held" else report


def send(stack, *rows):
    return applied(stack, stack.send(*rows))


def refusal(stack, report):
    table = stack.account.dynamodb.tables[stack.table].items
    before, undo = deepcopy(table), stack.undo(report)
    assert (undo["status"], table, stack.ledger.job(report["job"]).undone_by) == ("refused", before, None)
    return undo["error"]


def undo_all(stack, *reports):
    assert [stack.undo(report)["status"] for report in reports] == ["succeeded"] * len(reports)


def finish(stack, execution):
    stack.account.sleep(1)
    stack.serve(execution.tasks.pop())
    assert not execution.advance()
    return execution.report


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        (False, [(1, "x"), (2, "-"), (3, "y"), (4, "-")]),
        (False, [(1, "x"), (2, "-"), (3, "-")]),
        (False, [(1, "x"), (2, "-"), (3, "y")]),
        (False, [(1, "x"), (1000, "wrong"), (2, "good")]),
        (True, [(1, "ABC"), (2, "A"), (3, "AD")]),
        (True, [(1, "A"), (2, "B"), (3, "C")]),
    ],
)
def test_later_loads_that_deleted_regrouped_or_lost_are_named_and_undone_first(groups, files):
    stack, (first, *others) = ChangeFeed(review=True, groups=groups), files
    send(stack, ("k", *first))
    before = stack.stored()
    bad, *later = (send(stack, ("k", *row)) for row in others)
    assert ", ".join(report["job"] for report in reversed(later)) + " first" in refusal(stack, bad)
    undo_all(stack, *reversed(later), bad)
    assert stack.stored() == before


def test_a_later_load_of_other_items_does_not_stand_in_the_way():
    stack = ChangeFeed(review=True)
    send(stack, ("a", 1, "x"), ("b", 1, "x"))
    bad = send(stack, ("a", 2, "-"))
    send(stack, ("b", 3, "-"), ("c", 3, "y"))
    undo_all(stack, bad)
    assert stack.stored() == {"a": "x", "c": "y"}


def test_loads_that_are_too_large_to_compare_are_undone_newest_first(monkeypatch):
    monkeypatch.setattr(other_loads, "MOST_OWN_CHANGES", 1)
    stack = ChangeFeed(review=True)
    bad, later = send(stack, ("a", 1, "x"), ("b", 1, "x")), send(stack, ("c", 1, "x"))
    assert later["job"] in refusal(stack, bad)


def test_an_older_file_that_was_approved_later_and_lost_is_undone_first():
    stack = Catalogue(snapshot=False, review=True)
    stack.night(products(100))
    held = stack.night(changed(products(100), products(100), price=lambda old: old * 100))
    bad = stack.night({"p1": ROWS["p1"] | {"price": 7}})
    stack.account.sleep(1)
    assert (held["status"], stack.approve(held)["superseded"]) == ("held", 1)
    assert held["job"] in refusal(stack, bad)
    undo_all(stack, held, bad)
    assert stack.stored() == products(100)


def test_of_two_loads_that_ran_side_by_side_the_one_that_was_overwritten_is_undone_first():
    stack = ChangeFeed(review=True)
    send(stack, ("k", 1, "x"))
    executions = [up_to_apply(stack, stack.event(("k", version, value))) for version, value in [(2, "y"), (3, "z")]]
    loser, winner = (finish(stack, execution) for execution in executions)
    assert loser["job"] in refusal(stack, winner)
    undo_all(stack, loser, winner)
    assert stack.stored() == {"k": "x"}


def test_two_loads_that_replaced_one_group_side_by_side_do_not_send_the_user_in_a_circle():
    stack = ChangeFeed(review=True, groups=True)
    executions = [up_to_apply(stack, stack.event(("k", version, value))) for version, value in [(2, "A"), (3, "B")]]
    for report in [finish(stack, execution) for execution in executions]:
        assert "at the same time" in refusal(stack, report)


@pytest.mark.parametrize(("groups", "values"), [(False, ["x", "-", "-"]), (True, ["ABC", "A", "AD"])])
def test_what_a_later_load_without_a_review_has_deleted_stays_deleted(groups, values):
    stack = ChangeFeed(review=True, groups=groups)
    send(stack, ("k", 1, values[0]))
    bad = send(stack, ("k", 2, values[1]))
    stack.feeds = [replace(stack.feeds[0], review=False)]
    send(stack, ("k", 3, values[2]))
    before, undo = stack.stored(), stack.undo(bad)
    assert (undo["status"], stack.stored()) == ("succeeded", before)
    assert {item.why for item in stack.spared(undo)} >= {"a later load has deleted it"}


def test_an_undo_is_refused_if_rows_without_a_review_may_have_lost_to_its_load():
    stack = ChangeFeed(review=True)
    bad = send(stack, ("k", 1000, "wrong"))
    stack.feeds = [replace(stack.feeds[0], review=False)]
    assert f"job {send(stack, ('k', 2, 'good'))['job']} may have lost" in refusal(stack, bad)


def test_an_item_comes_back_around_the_field_that_a_later_merge_has_given_its_key():
    stack = Catalogue(Feed(prefix="s/", table="shop", mode="merge", fields=["stock"]), mode="replace")
    stack.night(ROWS)
    bad = stack.night(without(ROWS, ["p1"]))
    stack.load("s/a.csv", "id,stock\np1,4\n")
    undo_all(stack, bad)
    assert stack.stored() == changed(ROWS, ["p1"], stock="4")


def test_a_load_of_groups_that_was_cancelled_while_it_wrote_leaves_nothing_behind():
    stack = ChangeFeed(review=True, groups=True, write_limit=50)
    send(stack, *((n, 1, "ABC") for n in range(100)))
    send(stack, *((n, 2, "A") for n in range(100)))
    before, event = stack.stored(), stack.event(*((n, 3, "AD") for n in range(100)))
    execution = up_to_apply(stack, event)
    with pytest.raises(Continue):
        stack.invoke(execution.tasks[0], seconds=6)
    execution.stop()
    execution.advance()
    assert stack.stored() != before
    undo_all(stack, execution.report)
    assert stack.stored() == before


def test_a_bad_file_that_was_loaded_twice_is_gone_once_both_loads_are_undone_oldest_first():
    stack = Catalogue(snapshot=False, review=True)
    stack.night(ROWS)
    undo_all(stack, *[stack.night(changed(ROWS, ["p1"], price=7) | products(21, 20)) for _ in range(2)])
    assert stack.stored() == ROWS


def test_an_item_that_the_load_did_not_change_still_beats_older_rows_after_the_undo():
    stack = ChangeFeed(review=True)
    send(stack, ("k", 5, "x"))
    undo_all(stack, send(stack, ("k", 9, "x")))
    send(stack, ("k", 3, "older"))
    assert stack.stored() == {"k": "x"}


def test_the_amendments_of_a_keyed_load_are_named_and_undone_first():
    stack = Catalogue(snapshot=False, review=True)
    load = applied(stack, stack.night(changed(products(100), ["p1", "p2", "p3"], price="oops")))
    fixes = stack.amend(load, stack.exported(load).replace("oops", "1"))
    assert len(stack.stored()) == 100
    assert f"Undo job {fixes['job']} first" in refusal(stack, load)
    undo_all(stack, fixes, load)
    assert stack.stored() == {}


def test_a_snapshot_that_the_load_has_superseded_is_named_and_undone_first():
    stack = Catalogue(dated="%Y-%m-%d")
    stack.night(ROWS, "2026-11-10")
    bad, lost = stack.night(products(21), "2026-11-20"), stack.night(products(22), "2026-11-11")
    assert f"Undo job {lost['job']} first" in refusal(stack, bad)
    undo_all(stack, lost, bad)
    assert stack.stored() == ROWS


def test_a_load_is_not_undone_to_the_values_of_an_undone_load_whose_differences_have_expired():
    stack = Catalogue(snapshot=False, review=True)
    stack.night(ROWS)
    bad = stack.night(changed(ROWS, ["p1"], price=7))
    stack.account.sleep(20 * DAY)
    later = stack.night(changed(ROWS, ["p1"], price=8))
    undo_all(stack, bad)
    stack.account.sleep(25 * DAY)
    assert f"job {bad['job']}" in refusal(stack, later)


@pytest.mark.parametrize("settings", [{}, {"mode": "replace"}, {"mode": "merge"}])
def test_the_results_of_a_snapshot_are_whole_again_once_the_later_ones_are_undone(settings):
    stack = Catalogue(**settings)
    nights = [ROWS, changed(without(ROWS, ["p1"]), ["p2"], price=7) | products(21, 20), without(ROWS, ["p3"])]
    reports = [applied(stack, stack.night(rows)) for rows in nights]
    for number in (1, 0):
        undo_all(stack, reports[number + 1])
        job = stack.ledger.job(reports[number]["job"])
        found = snapshot_results(stack.account.dynamodb, stack.results, job, stack.ledger, stack.store)
        assert sorted((item["id"], item["price"]) for item in found) == sorted(
            (key, row["price"]) for key, row in nights[number].items()
        )


def test_only_the_item_that_the_application_keeps_changing_is_spared():
    stack = Catalogue(mode="merge")
    stack.night(ROWS)
    bad, edits = stack.night(products(23)), []

    def change_it_before_each_write(operation, request, apply):
        if request.get("TableName") == "shop" and request.get("Key") == {"id": {"S": "p21"}}:
            edits.append(request)
            stack.edit("p21", **{"_src#": {"SS": [str(len(edits))]}})
        return apply()

    stack.account.rule = change_it_before_each_write
    undo = stack.undo(bad)
    assert (undo["status"], len(edits), stack.stored().keys()) == ("succeeded", 20, {*ROWS, "p21"})
    assert [(item.key, item.why) for item in stack.spared(undo)] == [({"id": "p21"}, "it keeps being changed")]


@pytest.mark.parametrize("groups", [False, True])
def test_a_delete_still_beats_older_rows_after_many_later_deletes_are_undone(groups):
    stack = ChangeFeed(review=True, groups=groups)
    send(stack, ("k", 5, "-"))
    undo_all(stack, *reversed([send(stack, ("k", 10 + number, "-")) for number in range(11)]))
    send(stack, ("k", 3, "x"))
    assert stack.stored() == {}


def test_an_item_that_the_application_deleted_before_a_group_could_is_not_brought_back():
    stack = ChangeFeed(review=True, groups=True)
    send(stack, *((n, 1, "ABC") for n in range(20)))
    execution = up_to_apply(stack, stack.event((0, 2, "A")))
    items = stack.account.dynamodb.tables[stack.table].items
    del items[next(key for key, item in items.items() if (item["id"]["S"], item["line"]["S"]) == ("0", "B"))]
    undo_all(stack, finish(stack, execution))
    assert {line for order, line in stack.stored() if order == "0"} == {"A", "C"}
