"""In an existing table, the groups under a partition key are one partner's at a time."""

from dataclasses import replace

import pytest
from botocore.exceptions import ClientError
from pydantic import BaseModel

from bucketload import Delete, Feed, Group
from bucketload.jobs.review import compare
from tests.support.memory.stack import Execution, Killed, existing_table, to_the_end, up_to_apply
from tests.support.partners import TAKEN, Marketplace, Offer, Unnamed, as_group
from tests.support.reads import client_of


def with_groups(review):
    return Marketplace(mode="replace", sort_key=("line", "S"), handler=as_group, deletes=True, review=review)


def suppliers_of_lines(stack):
    lines = sorted((one["line"], one["supplier"]) for one in stack.items("shop") if one["id"] == "g")
    return [supplier for _, supplier in lines]


def interrupt(stack, is_due, action):
    """Runs `action` once, before the first call to AWS that `is_due` picks. Returns a list that then has its result."""
    results, pending = [], [action]

    def rule(operation, request, apply):
        if pending and is_due(operation, str(request)):
            results.append(pending.pop()())
        return apply()

    stack.account.rule = rule
    return results


@pytest.mark.parametrize("review", [False, True])
def test_a_group_replaces_only_the_partners_own_items(review):
    stack = with_groups(review)
    stack.send("acme", {"g": 2})
    for lines in (3, 1, 0):
        assert stack.send("beta", {"g": lines, "own": 1}, approve=True)["rejected"] == 1
    assert [(one["line"], one["supplier"]) for one in stack.items("shop") if one["id"] == "g"] == [
        ("0", "acme"),
        ("1", "acme"),
    ]


@pytest.mark.parametrize("review", [False, True])
@pytest.mark.parametrize("is_moved", [False, True], ids=["claimed", "from a feed of its own"])
def test_a_group_adds_no_line_to_another_partners_group_which_can_still_grow_and_go(review, is_moved):
    stack = with_groups(review)
    definition = stack.feeds[0]
    stack.feeds = [replace(definition, prefix="suppliers/acme/") if is_moved else definition]
    stack.load("suppliers/acme/0.csv", "id,price,supplier\ng,2,acme\n")
    stack.feeds = [definition]
    report = stack.send("beta", {"g": 3, "own": 1})
    assert (report["written"], report["rejected"], suppliers_of_lines(stack)) == (1, 1, ["acme"] * 2)
    assert [(one.line, one.reason) for one in stack.rejects(report)] == [(2, TAKEN)]
    for supplier, lines in [("acme", 3), ("acme", 0), ("beta", 2)]:
        assert stack.send(supplier, {"g": lines}, approve=True)["status"] == "succeeded"
        assert suppliers_of_lines(stack) == [supplier] * lines
    assert (stack.send("acme", {"g": 3})["rejected"], suppliers_of_lines(stack)) == (1, ["beta"] * 2)


@pytest.mark.parametrize("before", ["put_item", "update_item"], ids=["its claim", "its mark"])
def test_of_two_groups_that_both_found_a_partition_key_free_only_one_is_written(before):
    stack, waiting = with_groups(review=False), [{"g": 3}]

    def overtake(operation, request, apply):
        if waiting and operation == before and "mark#" in str(request):
            stack.send("beta", waiting.pop())
        return apply()

    stack.account.rule = overtake
    stack.send("acme", {"g": 2})
    assert (waiting, suppliers_of_lines(stack)) == ([], ["beta"] * 3 if before == "put_item" else ["acme"] * 2)


def test_an_undo_frees_a_partition_key_and_brings_no_line_back_into_another_partners_group():
    stack = with_groups(review=True)
    stack.undo(stack.send("beta", {"g": 1}))
    assert stack.send("acme", {"g": 3})["status"] == "succeeded"
    deleted = stack.send("acme", {"g": 0}, approve=True)
    stack.send("beta", {"g": 1})
    assert (stack.undo(deleted)["spared"], suppliers_of_lines(stack)) == (3, ["beta"])
    assert [stack.send(name, {"g": 2})["rejected"] for name in ("acme", "beta")] == [1, 0]


def test_a_partition_key_is_not_free_until_an_undo_has_deleted_the_lines():
    stack = with_groups(review=True)
    undo = Execution(stack, {"undo": stack.send("acme", {"g": 2})["job"]})
    undo.advance()
    load = up_to_apply(stack, stack.event("beta", {"g": 3, "own": 1}))
    to_the_end(undo)
    assert (to_the_end(load)["rejected"], suppliers_of_lines(stack)) == (1, [])
    assert (stack.send("beta", {"g": 3})["rejected"], suppliers_of_lines(stack)) == (0, ["beta"] * 3)


@pytest.mark.parametrize("review", [False, True])
def test_a_partition_key_is_not_free_until_its_owner_has_deleted_the_lines(review):
    stack = with_groups(review)
    stack.send("acme", {"g": 2})
    reports = interrupt(
        stack, lambda operation, _: operation == "delete_item", lambda: stack.send("beta", {"g": 3, "own": 1})
    )
    stack.send("acme", {"g": 0}, approve=True)
    assert ([report["rejected"] for report in reports], suppliers_of_lines(stack)) == ([1], [])


def test_a_group_that_an_undo_brings_back_has_its_partition_key_again():
    stack = with_groups(review=True)
    stack.send("acme", {"g": 1})
    deleted = stack.send("acme", {"g": 0}, approve=True)
    stack.send("beta", {"g": 1})
    stack.send("beta", {"g": 0}, approve=True)
    reports = interrupt(
        stack,
        lambda operation, request: operation == "put_item" and "'TableName': 'shop'" in request,
        lambda: stack.send("beta", {"g": 3, "own": 1}),
    )
    stack.undo(deleted)
    assert ([report["rejected"] for report in reports], suppliers_of_lines(stack)) == ([1], ["acme"])


def test_a_group_keeps_its_partition_key_while_an_earlier_file_deletes_the_group_before_it():
    stack = with_groups(review=False)
    stack.send("acme", {"g": 1})
    earlier = stack.event("acme", {"g": 0})
    reports = interrupt(
        stack,
        lambda operation, request: operation == "update_item" and "group#" in request,
        lambda: [stack.run(earlier), stack.send("beta", {"g": 3, "own": 1})],
    )
    stack.send("acme", {"g": 2})
    assert ([report["rejected"] for report in reports[0]], suppliers_of_lines(stack)) == ([0, 1], ["acme"] * 2)


def nth(count, operation, text):
    """Returns an `is_due` for `interrupt`, which picks that call of the operation among those that have the text."""
    calls = []

    def is_due(called, request):
        calls.extend([request] if called == operation and text in request else [])
        return len(calls) == count

    return is_due


@pytest.mark.parametrize("dies", [False, True], ids=["in one invocation", "in two"])
@pytest.mark.parametrize(("at_first", "meanwhile", "lines"), [(2, 0, 0), (0, 2, 3)], ids=["freed", "taken"])
def test_a_review_takes_a_group_whole_or_not_at_all(monkeypatch, dies, at_first, meanwhile, lines):
    monkeypatch.setattr(compare, "PART_BYTES", 0)
    stack = with_groups(review=True)
    stack.send("acme", {"g": at_first})

    def change_owner():
        stack.send("acme", {"g": meanwhile}, approve=True)
        if dies:
            raise Killed

    event = stack.event("beta", {"g": 3, "own": 1})
    interrupt(stack, nth(2, "batch_get_item", "group#"), change_owner)
    load = up_to_apply(stack, event)
    assert (suppliers_of_lines(stack), stack.invocations["Killed"]) == (["acme"] * meanwhile, dies)
    stack.send("acme", {"g": 0}, approve=True)
    assert (to_the_end(load)["rejected"], suppliers_of_lines(stack)) == (not lines, ["beta"] * lines)


@pytest.mark.parametrize("is_undo", [False, True], ids=["load", "undo"])
def test_a_large_group_stays_refused_if_the_key_is_freed_between_its_batches(is_undo):
    stack = with_groups(review=True)
    if is_undo:
        stack.send("beta", {"g": 250})
        job = Execution(stack, {"undo": stack.send("beta", {"g": 0}, approve=True)["job"]})
        job.advance()
    else:
        job = up_to_apply(stack, stack.event("beta", {"g": 250}))
    stack.send("acme", {"g": 1})
    freed = interrupt(stack, nth(1, "put_item", "refused#"), lambda: stack.send("acme", {"g": 0}, approve=True))
    report = to_the_end(job)
    assert (len(freed), report["written"], suppliers_of_lines(stack)) == (1, 0, [])
    assert report["spared" if is_undo else "rejected"] == (250 if is_undo else 1)


@pytest.mark.parametrize("review", [False, True])
@pytest.mark.parametrize("line", ["0", "2"])
@pytest.mark.parametrize("own_lines", [0, 1], ids=["new", "growing"])
def test_a_group_is_rejected_whole_for_one_line_that_is_another_partners(review, line, own_lines):
    stack = with_groups(review)
    stack.send("beta", {"g": own_lines})
    item = {"id": {"S": "g"}, "line": {"S": str(int(line) + own_lines)}, "supplier": {"S": "acme"}}
    stack.account.dynamodb.put_item(TableName="shop", Item=item)
    assert stack.preview("suppliers/beta/p.csv", "id,price\ng,4\nown,1\n")["rejected"] == 1
    assert stack.send("beta", {"g": 4, "own": 1})["rejected"] == 1
    assert suppliers_of_lines(stack) == ["beta"] * own_lines + ["acme"]


def test_a_group_from_a_feed_of_its_own_keeps_its_key_although_its_items_name_nobody():
    stack = Marketplace(mode="replace", sort_key=("line", "S"), model=Unnamed, handler=unnamed_group)
    definition = stack.feeds[0]
    stack.feeds = [replace(definition, prefix="suppliers/acme/")]
    stack.send("acme", {"g": 2})
    stack.feeds = [definition]
    assert [stack.send(name, {"g": 3})["rejected"] for name in ("beta", "acme")] == [1, 0]


def unnamed_group(offer):
    return Group([{"id": offer.id, "line": str(line)} for line in range(int(offer.price))])


def undo_a_group_that_followed_a_delete(stack):
    for lines in (2, 0, 3):
        report = stack.send("acme", {"g": lines}, approve=True)
    stack.undo(report)


def delete_a_group_and_move_the_feed(stack):
    for lines in (2, 0):
        stack.send("acme", {"g": lines}, approve=True)
    stack.feeds = [replace(stack.feeds[0], name="moved/{supplier}")]


def erase_the_only_line(stack):
    stack.send("acme", {"g": 1})
    client_of(stack).erase("suppliers/acme/", "g", "0")


def update_lines_that_do_not_exist(stack):
    settings = {"model": Offer, "table": "shop", "mode": "update", "handler": as_group, "fields": ["supplier"]}
    stack.feeds = [*stack.feeds, Feed(prefix="stock/{supplier}/", **settings)]
    assert stack.load("stock/acme/1.csv", "id,price\ng,2\n")["skipped"] == 1


@pytest.mark.parametrize(
    "history",
    [
        undo_a_group_that_followed_a_delete,
        delete_a_group_and_move_the_feed,
        erase_the_only_line,
        update_lines_that_do_not_exist,
    ],
)
def test_a_partition_key_without_items_is_free_once_the_jobs_have_ended(history):
    stack = with_groups(review=True)
    history(stack)
    assert suppliers_of_lines(stack) == []
    assert stack.send("beta", {"g": 1})["status"] == "succeeded"


@pytest.mark.parametrize("review", [False, True])
def test_a_takeover_waits_while_the_tables_reads_are_throttled(review):
    stack = with_groups(review)
    for lines in (2, 0):
        stack.send("acme", {"g": lines}, approve=True)
    until = stack.account.now() + 400

    def throttle(operation, request, apply):
        if operation == "batch_get_item" and "shop" in request["RequestItems"] and stack.account.now() < until:
            raise ClientError({"Error": {"Code": "ProvisionedThroughputExceededException"}}, "BatchGetItem")
        return apply()

    stack.account.rule = throttle
    assert (stack.send("beta", {"g": 3})["status"], suppliers_of_lines(stack)) == ("succeeded", ["beta"] * 3)
    assert stack.account.now() >= until


class Lines(BaseModel):
    id: str
    lines: str
    supplier: str


def as_listed(row):
    """`group a -b` is a group that writes the line a and deletes b. `plain a -b` does that without a group."""
    kind, *lines = row.lines.split()
    items = [
        Delete({"id": row.id, "line": one[1:]})
        if one[0] == "-"
        else {"id": row.id, "line": one, "supplier": row.supplier}
        for one in lines
    ]
    return Group(items) if kind == "group" else items


def after(review, *rows):
    """Loads one file for each row, such as `acme group a b`. Returns the stack and the reports."""
    stack = Marketplace(
        mode="replace", sort_key=("line", "S"), model=Lines, handler=as_listed, deletes=True, review=review
    )
    return stack, [stack.send(row[:4], f"id,lines\ng,{row[5:]}\n{row[:4]},plain x\n", approve=True) for row in rows]


@pytest.mark.parametrize("review", [False, True])
@pytest.mark.parametrize(
    ("rows", "rejected", "suppliers"),
    [
        (["acme group a b", "acme plain -a -b", "beta plain b", "acme group a b c"], 1, ["beta"]),
        (["beta plain z", "acme group a b -z"], 1, ["beta"]),
        (["beta plain z", "acme group a", "acme group -z"], 1, ["acme", "beta"]),
        (["acme group a", "acme group -a", "cora plain a", "beta group b"], 0, ["cora", "beta"]),
    ],
)
def test_only_a_plain_item_that_a_group_would_change_keeps_it_out(review, rows, rejected, suppliers):
    stack, reports = after(review, *rows)
    assert (reports[-1]["rejected"], suppliers_of_lines(stack)) == (rejected, suppliers)


def test_the_undo_of_plain_deletes_brings_no_line_back_into_another_partners_group():
    stack, reports = after(True, "acme group a b", "acme plain -a -b", "beta group c")
    assert (stack.undo(reports[1])["spared"], suppliers_of_lines(stack)) == (2, ["beta"])


def test_a_stopped_job_keeps_its_partition_key_while_its_workers_can_still_write():
    stack = with_groups(review=False)
    load = Execution(stack, stack.event("acme", {"g": 1}))
    load.advance()

    def stop_and_send():
        load.stop()
        load.advance()
        return stack.send("beta", {"g": 2})

    reports = interrupt(stack, nth(1, "put_item", "'TableName': 'shop'"), stop_and_send)
    to_the_end(load)
    assert ([report["rejected"] for report in reports], suppliers_of_lines(stack)) == ([1], ["acme"])


def with_one_read_unit(review):
    capacity = {"ReadCapacityUnits": 1, "WriteCapacityUnits": 1000}
    table = existing_table(sort_key=("line", "S"), BillingMode="PROVISIONED", ProvisionedThroughput=capacity)
    return Marketplace(mode="replace", table_described=table, handler=as_group, review=review)


@pytest.mark.parametrize("review", [False, True])
def test_many_groups_load_on_a_small_read_budget_and_one_that_is_too_large_is_refused(review):
    stack = with_one_read_unit(review)
    assert stack.send("acme", {f"g{number}": 3 for number in range(100)})["written"] == 100
    report = stack.send("acme", {"g": 200})
    assert (report["status"], suppliers_of_lines(stack)) == ("refused", [])
    assert "a group needs 200 items to be read at once" in report["error"]


@pytest.mark.parametrize("review", [False, True])
@pytest.mark.parametrize(
    ("group", "plain", "lines"),
    [("a b", "a", "ab"), ("a b", "b", "ab"), ("a", "a", "a"), ("a b", "-a", "b"), ("a", "-a", ""), ("x b", "x", "bx")],
)
def test_a_group_replaces_the_last_one_although_a_plain_row_of_its_file_changes_a_line(review, group, plain, lines):
    stack, _ = after(review, "acme group x y")

    def send(*rows):
        report = stack.send("acme", "id,lines\n" + "".join(f"g,{row}\n" for row in rows), approve=True)
        return report, stored_lines()

    def stored_lines():
        return "".join(sorted(item["line"] for item in stack.items("shop") if item["id"] == "g"))

    if review:
        stack.undo(send(f"group {group}", f"plain {plain}")[0])
        assert stored_lines() == "xy"
    assert send(f"group {group}", f"plain {plain}")[1] == lines
    assert send("group c")[1] == "c"
