from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from threading import Event

import pytest

from bucketload import Feed, Reject
from bucketload.callback.worker import Continue
from bucketload.cost.prices import Sizing
from bucketload.ledger.job import DAY
from bucketload.ledger.refusals import why_not_amend
from tests.support.catalogue import Catalogue, Product, as_file, changed, products, without
from tests.support.memory.stack import Execution, Killed, MemoryStack, existing_table
from tests.support.stacks import books

ROWS = products(100)
BAD = changed(
    without(ROWS, [f"p{n}" for n in range(70, 100)]), [f"p{n}" for n in range(70)], price=lambda old: old * 100
)
BAD = changed(BAD, ["p1"], name="wrong") | products(110, start=100)
PLACES = {"own table": {}, "replace": {"mode": "replace"}, "merge": {"mode": "merge"}}
TABLES = pytest.mark.parametrize("settings", PLACES.values(), ids=PLACES)


def raw(stack):
    return deepcopy(stack.account.dynamodb.tables[stack.table].items)


def after_a_bad_night(**settings):
    stack = Catalogue(**settings)
    stack.night(ROWS)
    before, held = raw(stack), stack.night(BAD)
    assert held["status"] == "held"
    return stack, before, stack.approve(held)


def status(stack, report):
    return stack.ledger.job(report["job"]).status


def refused(stack, report):
    stack.requests.clear()
    undo = stack.undo(report)
    assert (undo["status"], stack.writes) == ("refused", 0)
    return undo["error"]


@TABLES
@pytest.mark.parametrize("verify", [1, 0])
def test_the_table_is_as_before_and_the_next_file_writes_only_its_own_changes(settings, verify):
    stack, before, bad = after_a_bad_night(verify=verify, **settings)
    undo = stack.undo(bad)
    assert raw(stack) == before
    assert (books(undo), undo["deleted"], undo["spared"]) == ({"read": 110, "written": 110}, 10, 0)
    assert (undo["undoes"], status(stack, bad)) == (bad["job"], "undone")
    assert undo["estimate"]["usd"] == pytest.approx(undo["usd"], rel=0.35)

    good = changed(without(ROWS, ["p99"]), ["p5"], price=7)
    report = stack.night(good)
    assert (report["status"], stack.writes) == ("succeeded", 2)
    assert {key: item["price"] for key, item in stack.stored().items() if "price" in item} == {
        key: row["price"] for key, row in good.items()
    }


@TABLES
def test_what_the_application_has_done_since_stays_and_is_listed(settings):
    stack, _, bad = after_a_bad_night(**settings)
    stack.edit("p1", price={"N": "3"})
    stack.edit("p2")
    stack.edit("p100", name={"S": "edited"})
    if settings:
        stack.edit("p70", name={"S": "the application's"})
    undo, stored = stack.undo(bad), stack.stored()

    assert (stored["p1"], "p2" in stored) == ({"id": "p1", "name": "name 1", "price": 3}, False)
    assert stored["p100"]["name"] == "edited"
    spared = {item.key.get("id") or item.key["_pk"][3:]: item.fields for item in stack.spared(undo)}
    assert (spared["p1"], spared["p2"], spared["p100"]) == (["price"], ["price"], ["name"])
    assert undo["spared"] == len(spared) == 3 + bool(settings)
    assert not settings or stored["p70"]["name"] == "the application's"


@pytest.mark.parametrize(
    ("product", "edit", "left"),
    [
        ("p1", {"price": {"N": "3"}}, {"name": "name 1", "price": 3}),
        ("p100", {"price": {"N": "3"}}, {"name": "name 100", "price": 3}),
        ("p100", {"stock": {"N": "3"}}, {"name": "name 100", "price": 101, "stock": 3}),
        ("p70", {"price": {"N": "3"}}, {"price": 3}),
    ],
)
def test_a_change_between_the_read_and_the_write_is_spared(product, edit, left):
    stack, _, bad = after_a_bad_night(mode="replace")
    edits = [edit]

    def rule(operation, request, apply):
        keyed = request.get("Key") or request.get("Item") if request.get("TableName") == "shop" else None
        if keyed and keyed["id"] == {"S": product} and edits:
            stack.edit(product, **edits.pop())
        return apply()

    stack.account.rule = rule
    undo = stack.undo(bad)
    assert (edits, undo["spared"], stack.stored()[product]) == ([], 1, {"id": product} | left)


def kill_after_writes(stack, count):
    """Returns a list that is empty once the worker has been killed."""
    left = list(range(count))

    def rule(operation, request, apply):
        reply = apply()
        if request.get("TableName") == stack.table and operation.endswith("_item") and left and not left.pop():
            raise Killed
        return reply

    stack.account.rule = rule
    return left


@TABLES
def test_a_load_that_was_killed_and_cancelled_half_way_is_undone_by_an_undo_that_is_killed_too(settings):
    stack = Catalogue(**settings)
    stack.night(ROWS)
    before, execution = raw(stack), Execution(stack, {"approve": stack.night(BAD)["job"]})
    while execution.advance() and execution.tasks[0].chunk.kind != "apply":
        stack.serve(execution.tasks.pop())
    left = kill_after_writes(stack, 40)
    with pytest.raises(Killed):
        stack.invoke(execution.tasks[0])
    execution.stop()
    execution.advance()
    assert (left, execution.report["status"]) == ([], "cancelled")
    assert raw(stack) != before

    left = kill_after_writes(stack, 20)
    undo = stack.undo(execution.report)
    assert (left, stack.invocations["Killed"], raw(stack)) == ([], 1, before)
    assert (undo["status"], undo["spared"]) == ("succeeded", 0)


def up_to_apply(stack, rows=BAD):
    stack.night(ROWS)
    execution = Execution(stack, {"approve": stack.night(rows)["job"]})
    while execution.advance() and execution.tasks[0].chunk.kind != "apply":
        stack.serve(execution.tasks.pop())
    return execution


def seen_to_go(stack, execution):
    """The deletes that found an item."""
    (applied,) = stack.ledger.checkpoints(stack.ledger.job(execution.report["job"]), "apply")
    return applied.counts.deleted


@TABLES
def test_an_item_that_the_application_deleted_just_before_the_load_could_is_not_brought_back(settings):
    stack = Catalogue(**settings)
    execution = up_to_apply(stack)
    stack.edit("p99")
    stack.serve(execution.tasks[0])
    execution.advance()
    assert (execution.report["status"], seen_to_go(stack, execution)) == ("succeeded", 29)
    stack.undo(execution.report)
    assert stack.stored() == without(ROWS, ["p99"])


def test_items_come_back_although_the_load_deleted_them_twice_because_its_worker_was_killed():
    stack = Catalogue()
    execution = up_to_apply(stack)
    left = kill_after_writes(stack, execution.tasks[0].chunk.size - 5)
    stack.serve(execution.tasks[0])
    execution.advance()
    assert (left, stack.invocations["Killed"], seen_to_go(stack, execution) < 30) == ([], 1, True)
    stack.undo(execution.report)
    assert stack.stored() == ROWS


def test_items_come_back_although_two_workers_that_knew_nothing_of_each_other_both_deleted_them():
    """The load only deletes, since a put that is done twice would give the second worker away."""
    stack = Catalogue()
    execution = up_to_apply(stack, products(70))
    (task,), ledger = execution.tasks, stack.account.dynamodb.tables[stack.ledger.table.name].items
    at_the_start, commits = deepcopy(ledger), []

    def let_the_other_commit_first(operation, request, apply):
        if "apply" in str(request) and not commits and len(stack.stored()) == 70:
            commits.append(request)
            ledger.clear()
            ledger.update(at_the_start)
            stack.invoke(task)
        return apply()

    stack.with_rule(let_the_other_commit_first).invoke(task)
    execution.advance()
    assert (len(commits), execution.report["status"], seen_to_go(stack, execution)) == (1, "succeeded", 0)
    stack.undo(execution.report)
    assert stack.stored() == ROWS


def test_items_come_back_although_a_worker_that_lost_the_race_to_enter_deleted_them_and_died():
    stack = Catalogue()
    execution = up_to_apply(stack, products(70))
    (task,), entered, died = execution.tasks, [], []
    first_has_entered, second_has_died = Event(), Event()

    def hold_the_first(operation, request, apply):
        if request.get("TableName") == stack.table:
            first_has_entered.set()
            assert second_has_died.wait(20)
        return apply()

    def enter_second_and_die(operation, request, apply):
        if operation == "put_item" and "apply" in str(request):
            if not entered:
                entered.append(pool.submit(stack.with_rule(hold_the_first).invoke, task))
                assert first_has_entered.wait(20)
            elif len(stack.stored()) < 100:
                died.append(request)
                raise Killed
        return apply()

    with ThreadPoolExecutor(1) as pool:
        with suppress(Killed):
            stack.with_rule(enter_second_and_die).invoke(task, attempt=2)
        second_has_died.set()
        entered[0].result()
    execution.advance()
    assert (len(died), execution.report["status"], seen_to_go(stack, execution)) == (1, "succeeded", 0)
    stack.undo(execution.report)
    assert stack.stored() == ROWS


def test_an_item_that_a_cancelled_load_never_got_to_delete_is_not_brought_back():
    stack = Catalogue(mode="replace", write_limit=5)
    execution = up_to_apply(stack)
    with pytest.raises(Continue):
        stack.invoke(execution.tasks[0], seconds=10)
    execution.stop()
    execution.advance()
    assert 0 < execution.report["written"] < 70
    stack.edit("p99")
    stack.undo(execution.report)
    assert stack.stored() == without(ROWS, ["p99"])


@TABLES
@pytest.mark.parametrize("verify", [1, 0])
def test_snapshots_are_undone_newest_first_and_the_index_follows(settings, verify):
    stack = Catalogue(verify=verify, dated="%Y-%m-%d", **settings)
    nights = [ROWS, without(ROWS, ["p1"]) | products(101, 100), changed(without(ROWS, ["p1", "p2"]), ["p3"], price=1)]
    reports, tables = [], []
    for day, rows in enumerate(nights):
        tables.append(raw(stack))
        reports.append(stack.night(rows, f"2026-11-1{day * 2}"))
    assert f"Undo job {reports[2]['job']} first" in refused(stack, reports[1])
    for number in (2, 1):
        assert stack.undo(reports[number])["status"] == "succeeded"
        assert raw(stack) == tables[number]
    assert "undone already" in refused(stack, reports[2])

    # It is older than both of the files that were undone.
    good = changed(without(ROWS, ["p1"]), ["p3", "p4"], price=1)
    assert (stack.night(good, "2026-11-11")["status"], stack.writes) == ("succeeded", 3)
    assert {key: item for key, item in stack.stored().items() if "price" in item} == good


def test_the_items_that_an_undone_load_added_do_not_hide_a_mass_delete():
    stack = Catalogue()
    stack.night(ROWS)
    stack.undo(stack.night(products(2000)))
    assert "would delete 50 of 100 items" in stack.night(products(50))["error"]


def test_an_undone_job_cannot_be_retried_or_amended():
    stack, _, bad = after_a_bad_night()
    stack.undo(bad)
    assert stack.retry(bad) is None
    assert "undone" in why_not_amend(stack.ledger.job(bad["job"]), stack.account.now())


def test_an_undo_is_refused_while_the_feed_is_loading_and_after_thirty_days():
    stack, _, bad = after_a_bad_night()
    execution, _ = stack.plan(stack.put("c/next.csv", as_file(ROWS)))
    assert "its feed is loading" in refused(stack, bad)
    stack.finish(execution)
    stack.account.sleep(30 * DAY)
    assert "for 30 days" in refused(stack, bad)


def test_a_job_that_was_not_reviewed_or_has_written_nothing_is_refused():
    stack = Catalogue(snapshot=False)
    assert "review=True" in refused(stack, stack.night(ROWS))
    stack = Catalogue()
    stack.night(ROWS)
    assert "has written nothing" in refused(stack, stack.night(BAD))


def test_an_undo_that_stops_half_way_is_retried_and_blocks_an_older_one_until_then():
    stack = Catalogue()
    first, before = stack.night(ROWS), raw(stack)
    bad = stack.approve(stack.night(BAD))
    execution = Execution(stack, {"undo": bad["job"]})
    execution.advance()
    execution.stop()
    execution.advance()
    assert (execution.report["status"], status(stack, bad)) == ("cancelled", "succeeded")
    assert "retry it" in refused(stack, bad)
    assert "has not finished" in refused(stack, first)
    assert stack.retry(execution.report)["status"] == "succeeded"
    assert raw(stack) == before
    stack.undo(first)
    assert raw(stack) == {}


def test_an_undo_that_would_cost_too_much_is_refused_before_its_first_write():
    stack, _, bad = after_a_bad_night()
    stack._services = replace(stack._services, sizing=Sizing(max_cost_per_file=0.0001))
    assert "MaxCostPerFile" in refused(stack, bad)
    assert stack.ledger.job(bad["job"]).undone_by is None


def test_a_later_load_is_spared_even_where_it_wrote_the_same_value_until_it_is_undone_too():
    stack = Catalogue(snapshot=False, review=True, mode="replace")
    stack.night(ROWS)
    second = stack.night(changed(ROWS, ["p1", "p2"], price=5))
    third = stack.night({"p1": ROWS["p1"] | {"price": 5}})
    fourth = stack.night({"p2": ROWS["p2"] | {"price": 5}})
    stack.undo(fourth)
    undo = stack.undo(second)
    assert stack.stored() == changed(ROWS, ["p1"], price=5)
    assert [(item.key, item.why) for item in stack.spared(undo)] == [({"id": "p1"}, "a later load has written it")]
    assert status(stack, third) == "succeeded"


def test_another_feeds_later_merge_keeps_its_fields_and_the_others_go_back():
    stack = Catalogue(Feed(prefix="s/", table="shop", mode="merge", fields=["stock"]), mode="merge")
    stack.night(ROWS)
    bad = stack.approve(stack.night(BAD))
    stack.load("s/a.csv", "id,stock\np1,4\np100,5\n")
    assert stack.undo(bad)["spared"] == 0
    assert stack.stored() == changed(ROWS, ["p1"], stock="4") | {"p100": {"id": "p100", "stock": "5"}}


def test_a_wide_item_goes_back_in_expressions_that_dynamodb_takes():
    stack, longest = MemoryStack(Feed(prefix="", key="id", review=True)), []
    wide = ",".join(f"c{n}" for n in range(400))
    stack.load("a.csv", f"id,{wide}\n1,{wide}\n")
    before, report = stack.fields(), stack.load("b.csv", f"id,{wide}\n1,{wide.upper()}\n2,{wide}\n")

    def rule(operation, request, apply):
        longest.append(max(len(request.get(f"{kind}Expression", "")) for kind in ("Condition", "Update")))
        return apply()

    stack.account.rule = rule
    stack.undo(report)
    assert stack.fields() == before
    assert 1000 < max(longest) < 4096


@pytest.mark.parametrize("review", [False, True])
def test_without_a_key_the_jobs_items_and_its_fixes_are_deleted(review):
    def handler(record):
        if record["n"] == "bad":
            raise Reject("told to")
        return [record] * int(record["n"])

    stack = MemoryStack(Feed(prefix="", handler=handler, review=review))
    stack.load("kept.csv", "n\n1\n2\n")
    before, report = stack.items(), stack.load("a.csv", "n\n1\n3\n0\nbad\n2\n")
    fixes = stack.amend(report, stack.exported(report).replace("bad", "2"))
    assert len(stack.items()) == 3 + 8
    assert f"Undo job {report['job']}" in stack.undo(fixes)["error"]
    undo = stack.undo(report)
    assert (stack.items(), undo["deleted"], undo["status"]) == (before, 8, "succeeded")
    assert (status(stack, report), status(stack, fixes)) == ("undone", "undone")


def test_a_load_is_undone_although_its_feed_has_been_removed():
    stack = MemoryStack(
        Feed(prefix="c/", model=Product, table="shop", mode="replace", snapshot=True), tables=[existing_table()]
    )
    report = stack.load("c/a.csv", as_file(ROWS))
    stack.feeds = []
    assert (stack.undo(report)["deleted"], stack.items("shop")) == (100, [])


def test_loads_that_are_undone_oldest_first_leave_nothing_behind():
    stack = Catalogue(snapshot=False, review=True, mode="replace")
    stack.night(ROWS)
    before = raw(stack)
    reports = [stack.night(changed(products(101), ["p1", "p100"], price=price)) for price in (5, 7, 9)]
    for report in reports:
        stack.undo(report)
    assert stack.stored() == ROWS
    assert raw(stack).keys() == before.keys()


def test_two_merges_of_a_new_item_that_are_undone_oldest_first_leave_no_item():
    stack = Catalogue(Feed(prefix="s/", table="shop", mode="merge", fields=["stock"], review=True), mode="merge")
    stack.night(ROWS)
    for report in (stack.night(products(101)), stack.load("s/a.csv", "id,stock\np100,5\n")):
        stack.undo(report)
    assert stack.stored() == ROWS


def test_an_item_of_the_applications_that_a_load_took_over_unchanged_is_given_back():
    stack = Catalogue(mode="merge")
    stack.night(ROWS)
    stack.edit("p100", name={"S": "name 100"}, price={"N": "101"})
    stack.undo(stack.night(products(101)))
    stack.night(ROWS)
    assert stack.stored() == products(101)


def test_the_stamp_of_an_undone_load_beats_no_row():
    stack = Catalogue(mode="replace", dated="%Y-%m-%d")
    stack.night(ROWS, "2026-11-10")
    bad = stack.night(products(101), "2026-11-14")
    stack.edit("p100", name={"S": "edited"})
    stack.undo(bad)
    stack.night(products(101), "2026-11-12")
    assert stack.stored() == products(101)
