"""A feed whose rows are whole groups, or changes to single lines of them. A review ends as a direct load does."""

import random

import pytest
from botocore.exceptions import ClientError

from bucketload import Delete
from bucketload.jobs.review import shards
from tests.support.change_files import ChangeFeed, Row, as_file, as_group
from tests.support.memory.stack import Execution, to_the_end, up_to_apply
from tests.support.partners import Marketplace

PATHS = pytest.mark.parametrize("review", [False, True], ids=["direct", "reviewed"])


def as_group_or_line(row):
    """The value `=a` puts the line a, and `-a` deletes it. Any other value is a group."""
    if row.value[0] in "=-" and (line := row.value[1:]):
        key = {"id": row.id, "line": line}
        return Delete(key) if row.value[0] == "-" else key | {"value": row.value}
    return as_group(row)


def rows_of(file):
    """Rows of one order. Each is written as its version, a colon and its value."""
    return [("o", *row.split(":")) for row in file.split()]


def load(stack, file):
    report = stack.send(*rows_of(file))
    report = stack.approve(report) if report["status"] == "held" else report
    assert report["status"] == "succeeded", report
    return report


def lines(stack):
    return "".join(sorted(line for _, line in stack.stored()))


def after(files, **settings):
    stack = ChangeFeed(groups=True, handler=as_group_or_line, **settings)
    for file in files:
        load(stack, file)
    return stack


@PATHS
@pytest.mark.parametrize("mode", [None, "replace", "merge"])
@pytest.mark.parametrize(
    ("files", "left"),
    [
        pytest.param(["1:a 2:=a", "3:c"], "c", id="a plain row replaces the only line"),
        pytest.param(["1:ab 2:=a 3:=b", "4:c"], "c", id="plain rows replace every line"),
        pytest.param(["2:a 3:-a", "1:xy"], "", id="an older group loses to one whose line is deleted"),
        pytest.param(["2:a 3:=a", "1:xy"], "a", id="an older group loses to one whose line is replaced"),
        pytest.param(["1:ab", "5:=a", "3:ab", "7:c"], "c", id="a late group meets a newer line"),
        pytest.param(["5:=a", "3:a", "7:c"], "c", id="a late group has nothing to write"),
        pytest.param(["5:-a", "3:a", "2:xy"], "", id="a late group meets a tombstone"),
        pytest.param(["1:ab", "2:=b 3:a 4:=a"], "a", id="an earlier plain row changes a line that the group drops"),
        pytest.param(["5:ab", "2:=b 6:a 7:=a"], "a", id="that earlier row has lost already"),
    ],
)
def test_a_group_counts_whole_although_plain_rows_have_overtaken_its_lines(review, mode, files, left):
    assert lines(after(files, review=review, mode=mode)) == left


@pytest.mark.parametrize(("before", "file", "left"), [([], "2:a 3:=a", "xy"), (["3:=a"], "2:a", "axy")])
def test_a_group_with_nothing_to_write_no_longer_counts_once_it_is_undone(before, file, left):
    stack = after(before, review=True)
    assert stack.undo(load(stack, file))["status"] == "succeeded"
    load(stack, "1:xy")
    assert lines(stack) == left


def test_a_job_whose_marks_cannot_be_stored_fails_and_its_retry_stores_the_rest():
    stack, orders, marked = after([], review=True), "opqrs", []

    def fail_after_two_marks(operation, request, apply):
        if operation == "update_item" and "group#" in str(request["Key"]):
            if len(marked) >= 2:
                raise ClientError({"Error": {"Code": "InternalServerError"}}, operation)
            marked.append(request["Key"])
        return apply()

    stack.account.rule = fail_after_two_marks
    report = stack.send(*((order, version, value) for order in orders for version, value in [(1, "a"), (2, "=a")]))
    assert (report["status"], len(marked)) == ("failed", 2)
    stack.account.rule = lambda operation, request, apply: apply()
    assert stack.retry(report)["status"] == "succeeded"
    report = stack.send(*((order, 3, "c") for order in orders))
    assert report["status"] != "held" or stack.approve(report)["status"] == "succeeded"
    assert set(stack.stored()) == {(order, "c") for order in orders}


@pytest.mark.parametrize("shard_count", [1, 4])
@pytest.mark.parametrize("order", [1, -1], ids=["forwards", "backwards"])
@pytest.mark.parametrize("mode", ["replace", "merge"])
@pytest.mark.parametrize("before", [[], ["1:ab"]], ids=["empty", "loaded"])
@pytest.mark.parametrize(
    "file", ["2:a 3:=a", "2:=b 3:a", "2:-b 3:a", "2:=a 3:a", "2:a 3:=b", "2:a 3:=a 4:-b", "2:a 3:=a 4:=b"]
)
def test_an_undo_puts_back_an_item_that_a_group_and_a_plain_row_have_both_changed(
    monkeypatch, shard_count, order, mode, before, file
):
    """A group's shard is that of its partition key, and a plain row's that of its whole key."""
    monkeypatch.setattr(shards, "shard_count", lambda *_: shard_count)
    stack = after(before, review=True, mode=mode)
    stored = stack.stored()

    def run(event):
        execution = Execution(stack, event)
        while execution.advance():
            for task in execution.tasks[::order]:
                stack.serve(task)
        return execution.report

    report = run(stack.event(*rows_of(file)))
    report = run({"approve": report["job"]}) if report["status"] == "held" else report
    assert stack.stored() != stored
    assert (run({"undo": report["job"]})["status"], stack.stored()) == ("succeeded", stored)
    load(stack, "9:c")
    assert lines(stack) == "c"


@pytest.mark.parametrize("line", "abc")
def test_an_undo_takes_out_the_value_of_an_earlier_load_that_was_applied_in_part_and_undone(monkeypatch, line):
    monkeypatch.setattr(shards, "shard_count", lambda *_: 4)
    stack = after([], review=True)
    execution = up_to_apply(stack, stack.event(("p", 2, f"={line}"), ("p", 3, "abcdef")))
    stack.serve(min(execution.tasks, key=lambda task: task.chunk.size))
    execution.tasks = []
    execution.stop()
    first = to_the_end(execution)
    assert (first["status"], stack.stored()) == ("cancelled", {("p", line): f"={line}"})
    stack.account.sleep(60)
    second = stack.send(("p", 9, f"={line}"))
    assert ([stack.undo(one)["status"] for one in (first, second)], stack.stored()) == (["succeeded"] * 2, {})


def test_a_group_with_nothing_to_write_deletes_the_lines_of_an_older_one_that_came_after_its_comparison():
    stack = after([], review=True)
    execution = up_to_apply(stack, stack.event(*rows_of("5:a 6:=a")))
    load(stack, "3:xy")
    assert lines(stack) == "xy"
    assert (to_the_end(execution)["status"], lines(stack)) == ("succeeded", "a")


def test_after_many_undos_of_groups_with_nothing_to_write_an_older_group_still_loses_to_the_first():
    stack = after(["10:a", "500:=a"], review=True)
    reports = [load(stack, f"{version}:a") for version in range(20, 120, 10)]
    assert [stack.undo(report)["status"] for report in reversed(reports)] == ["succeeded"] * 10
    load(stack, "1:xy")
    assert lines(stack) == "a"


@PATHS
@pytest.mark.parametrize(
    ("files", "left", "rejected"),
    [
        pytest.param(["A 1:a", "B 20:a 30:=a", "A 2:-", "B 5:y"], "y", 0, id="a refused group beats none"),
        pytest.param(["B 1:x", "B 2:-", "A 3:a 4:=a", "B 5:y"], "a", 1, id="it claims its partition key"),
        pytest.param(["A 1:ab", "B 2:x 3:=x", "A 4:-", "C 5:c"], "cx", 0, id="a refused group keeps nobody out"),
        pytest.param(["A 1:ab", "A 2:=b 3:a 4:=a"], "a", 0, id="it deletes the item of an earlier row"),
        pytest.param(["A 1:ab", "A 2:-b", "B 3:=b", "A 4:=b 5:a 6:=a"], "ab", 1, id="unless that is another's"),
    ],
)
def test_a_partners_group_with_nothing_to_write_is_accepted_or_refused_like_any_other(review, files, left, rejected):
    settings = {"model": Row, "handler": as_group_or_line, "order_by": "version", "deletes": True, "review": review}
    stack = Marketplace(sort_key=("line", "S"), mode="replace", **settings)
    for file in files:
        report = stack.send(file[0], as_file(rows_of(file[1:])), approve=True)
        stack.account.sleep(60)
    assert ("".join(sorted(item["line"] for item in stack.items("shop"))), report["rejected"]) == (left, rejected)


@pytest.mark.parametrize("seed", range(30))
def test_any_files_of_a_group_and_its_later_changes_leave_the_same_items_with_and_without_a_review(seed):
    """The groups come in order, and a plain row can be ahead of the next ones. It changes a line of its group."""
    chance = random.Random(seed)
    groups = {version: "".join(chance.sample("abc", chance.randint(0, 3))) for version in range(0, 80, 10)}
    direct, reviewed, files = after([], review=False), after([], review=True), []
    for version in range(0, 60, 10):
        rows = [f"{version}:{groups[version] or '-'}"]
        for later in chance.choices((version + 1, version + 1, version + 15, version + 25), k=chance.randint(0, 3)):
            if its_lines := groups[later // 10 * 10]:
                rows.append(f"{later}:{chance.choice('==-')}{chance.choice(its_lines)}")
        files.append(" ".join(rows))
        load(direct, files[-1])
        load(reviewed, files[-1])
        assert reviewed.stored() == direct.stored(), files
