"""A snapshot's folder is refused if `InboxDays` may have removed one of its parts."""

from datetime import UTC, datetime

import pytest

from bucketload import Feed
from bucketload.ledger.bucket.retention import Retention
from bucketload.ledger.job import DAY
from tests.support.memory.stack import MemoryStack

OLD, MARKER = "in/x/part-0.csv", "in/x/_SUCCESS"


def folder_with_two_parts(*, inbox_days=15, loaded=True):
    stack = MemoryStack(Feed(prefix="in/", folder=True, key="id", snapshot=True))
    stack.ledger.retention = Retention(inbox_days=inbox_days)
    stack.put(OLD, "id\nold\n")
    write_large_part(stack)
    if loaded:
        assert stack.load(MARKER, "")["written"] == 101
    return stack


def write_large_part(stack, folder="in/x/"):
    stack.put(f"{folder}part-1.csv", "id\n" + "".join(f"{number}\n" for number in range(100)))


def remove_old_part(stack, *, after_days, leaves_trace=True):
    """Puts a delete marker over the old part, or removes all its versions. The other part is written anew."""
    stack.account.sleep(after_days * DAY)
    inbox = stack.account.s3.buckets[stack.inbox]
    marker = {"Key": OLD, "VersionId": "deleted", "LastModified": datetime.fromtimestamp(int(stack.account.now()), UTC)}
    inbox[OLD] = [*inbox[OLD], (marker, b"")] if leaves_trace else []
    write_large_part(stack)


@pytest.mark.parametrize(("days", "leaves_trace", "loaded"), [(16, True, True), (16, True, False), (33, False, True)])
def test_a_folder_with_an_expired_part_is_refused_and_a_new_folder_loads(days, leaves_trace, loaded):
    stack = folder_with_two_parts(loaded=loaded)
    remove_old_part(stack, after_days=days, leaves_trace=leaves_trace)
    report = stack.load(MARKER, "")
    assert (report["status"], "old" in stack.fields()) == ("refused", loaded)
    assert f"the part {OLD} is gone, and may have expired" in report["error"]
    write_large_part(stack, "in/y/")
    assert (stack.load("in/y/_SUCCESS", "")["status"], len(stack.fields())) == ("succeeded", 100)


@pytest.mark.parametrize(("inbox_days", "days"), [(15, 14), (0, 40)])
def test_a_part_that_its_writer_has_deleted_takes_its_rows_with_it(inbox_days, days):
    stack = folder_with_two_parts(inbox_days=inbox_days)
    remove_old_part(stack, after_days=days)
    assert (stack.load(MARKER, "")["status"], "old" in stack.fields()) == ("succeeded", False)
