"""A table's tombstones count for all of its feeds, also for those that never delete."""

import re

import pytest

from bucketload import Feed, Review
from tests.support.change_files import ChangeFeed, Row, as_file, as_item


def with_plain_feed(**settings):
    stack = ChangeFeed(mode="replace")
    stack.feeds.append(
        Feed(prefix="plain/", model=Row, handler=as_item, table="shop", **{"mode": "replace"} | settings)
    )
    return stack


@pytest.mark.parametrize("review", [False, Review(max_changed=1)], ids=["direct", "reviewed"])
@pytest.mark.parametrize("mode", [{}, {"mode": "merge", "fields": ["value"]}], ids=["replace", "merge"])
@pytest.mark.parametrize("deleter_is_removed", [False, True])
def test_an_older_row_of_a_feed_without_deletes_does_not_bring_an_item_back(review, mode, deleter_is_removed):
    stack = with_plain_feed(order_by="version", review=review, **mode)
    stack.send(("a", 5, "-"), ("b", 5, "-"))
    if deleter_is_removed:
        del stack.feeds[0]
    report = stack.load("plain/1.csv", as_file([("a", 4, "older"), ("b", 6, "later")]))
    assert (stack.stored(), report["written"], report["superseded"]) == ({"b": "later"}, 1, 1)
    if review:
        assert len(stack.changes(report)) == 1


def test_a_snapshot_gives_way_to_a_later_delete_and_its_own_deletes_leave_no_tombstone():
    stack = with_plain_feed(snapshot=True, id="id", review=Review(max_deleted=1, max_changed=1))
    older = stack.put("plain/1.csv", as_file([(key, 1, "x") for key in "abc"]))
    stack.send(("a", 5, "-"))
    assert (stack.run(older)["superseded"], stack.stored()) == (1, {"b": "x", "c": "x"})
    stack.load("plain/2.csv", as_file([(key, 1, "x") for key in "ab"]))
    assert stack.stored() == {"a": "x", "b": "x"}
    assert sum(item["pk"].startswith("mark#") for item in stack.items("ledger")) == 1


def test_a_feed_that_has_lost_its_deletes_still_respects_its_tombstones():
    stack = ChangeFeed()
    stack.send(("a", 5, "-"))
    stack.feeds = ChangeFeed(deletes=False).feeds
    assert (stack.send(("a", 4, "older"))["superseded"], stack.stored()) == (1, {})


def test_tombstones_without_a_notice_count_while_their_feed_is_deployed():
    stack = with_plain_feed(order_by="version")
    stack.send(("a", 5, "-"))
    assert stack.ledger.table.get("tombstones#shop", "deleted")
    stack.ledger.table.delete("tombstones#shop", "deleted")
    assert (stack.load("plain/1.csv", as_file([("a", 4, "older")]))["superseded"], stack.stored()) == (1, {})


def test_a_put_takes_itself_back_if_the_tables_first_delete_came_just_before_its_write():
    stack, raced = with_plain_feed(order_by="version"), []
    deleter, plain = stack.feeds
    stack.feeds = [plain]

    def deploy_and_delete_first(operation, request, apply):
        if operation == "put_item" and request["TableName"] == "shop":
            stack.feeds = [deleter, plain]
            raced.append(stack.send(("a", 5, "-"))["status"])
        return apply()

    execution, (task,) = stack.plan(stack.put("plain/1.csv", as_file([("a", 4, "older")])))
    stack.with_rule(deploy_and_delete_first).invoke(task)
    assert (raced, stack.finish(execution)["superseded"], stack.stored()) == (["succeeded"], 1, {})


def test_a_table_without_deletes_takes_one_read_for_a_batch_and_none_for_a_record():
    stack, keys = with_plain_feed(), []
    # The feed that deletes is in the stack's own table.
    stack.feeds[0] = ChangeFeed().feeds[0]
    stack.send(("a", 5, "-"))

    def note_keys(operation, request, apply):
        keys.extend(re.findall(r"mark#|tombstones#\w+", str(request)))
        return apply()

    stack.account.rule = note_keys
    assert stack.load("plain/1.csv", as_file([(number, 1, "x") for number in range(1200)]))["written"] == 1200
    assert keys == ["tombstones#shop"] * 3
