"""A feed whose rows are whole groups, or changes to single lines of them. A review ends as a direct load does."""

import random

import pytest
from botocore.exceptions import ClientError

from bucketload import Delete
from bucketload.jobs.review import leave_marks
from tests.support.change_files import ChangeFeed, as_group

PATHS = pytest.mark.parametrize("review", [False, True], ids=["direct", "reviewed"])


def as_group_or_line(row):
    """The value `=a` puts the line a, and `-a` deletes it. Any other value is a group."""
    if row.value[0] in "=-" and (line := row.value[1:]):
        key = {"id": row.id, "line": line}
        return Delete(key) if row.value[0] == "-" else key | {"value": row.value}
    return as_group(row)


def load(stack, file):
    """Loads rows of one order. Each is written as its version, a colon and its value."""
    report = stack.send(*(("o", *row.split(":")) for row in file.split()))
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


def test_a_job_whose_marks_cannot_be_stored_fails_and_its_retry_stores_the_rest(monkeypatch):
    monkeypatch.setattr(leave_marks, "MARKS_AT_ONCE", 2)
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
