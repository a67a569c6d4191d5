from decimal import Decimal

import pytest
from botocore.exceptions import ClientError

from bucketload import Delete, Feed, Group
from tests.support.change_files import ChangeFeed, Row, as_file
from tests.support.memory.stack import MemoryStack, existing_table


@pytest.mark.parametrize("undos", [1, 2])
@pytest.mark.parametrize(("groups", "value"), [(False, "-"), (True, "-"), (True, "b")])
def test_after_an_undo_the_delete_or_group_before_it_still_beats_older_rows(groups, value, undos):
    stack = ChangeFeed(review=True, groups=groups)
    stack.send(("a", 5, value))
    before = stack.stored()
    for bad in reversed([stack.send(("a", 8 + number, "-")) for number in range(undos)]):
        stack.undo(bad)
    stack.send(("a", 3, "x"))
    assert stack.stored() == before
    stack.send(("a", 6, "y"))
    assert list(stack.stored().values()) == ["y"]


def test_a_mark_does_not_grow_with_each_delete():
    stack = ChangeFeed()
    for version in range(25):
        stack.send(("a", version, "-"))
    tables = stack.account.dynamodb.tables.values()
    (mark,) = (item for table in tables for item in table.items.values() if "stamps" in item)
    assert len(mark["stamps"]["SS"]) <= 10


@pytest.mark.parametrize("review", [False, True])
@pytest.mark.parametrize("kind", ["N", "B"])
def test_groups_and_deletes_work_with_numeric_and_binary_keys(kind, review):
    make = Decimal if kind == "N" else lambda text: b"\xff" + str(int(float(text))).encode()

    def handler(row):
        if row.value == "-":
            return Delete({"id": make(row.id), "line": make("10.00")})
        return Group([{"id": make(row.id), "line": make(line)} for line in row.value.split()])

    settings = {"model": Row, "handler": handler, "order_by": "version", "deletes": True, "review": review}
    feed = Feed(prefix="", name="lines", table="shop", mode="replace", **settings)
    stack = MemoryStack(feed, tables=[existing_table(key=("id", kind), sort_key=("line", kind))])
    rows = [("1", 1, "10 2 3"), ("1.0", 3, "1E1 2.0"), ("1", 2, "4"), ("1.00", 5, "-"), ("1", 4, "10 2")]
    sizes = []
    for number, row in enumerate(rows):
        assert stack.load(f"{number}.csv", as_file([row]))["status"] == "succeeded"
        sizes.append(len(stack.account.dynamodb.tables["shop"].items))
    assert sizes == [3, 2, 2, 1, 1]


def test_an_undo_brings_back_an_item_that_both_a_group_and_a_delete_of_the_load_remove():
    def handler(row):
        if row.value == "-":
            return Delete({"id": row.id, "line": "b"})
        return Group([{"id": row.id, "line": line, "version": row.version} for line in row.value])

    settings = {"model": Row, "handler": handler, "order_by": "version", "deletes": True, "review": True}
    feed = Feed(prefix="", name="lines", table="shop", mode="replace", **settings)
    stack = MemoryStack(feed, tables=[existing_table(sort_key=("line", "S"))])
    stack.load("1.csv", as_file([("o", 1, "ab")]))
    before, throttled = stack.fields("shop", by="line"), []

    def throttle_the_rows_delete(operation, request, apply):
        is_the_rows = operation == "delete_item" and "attribute_exists" not in request.get("ConditionExpression", "")
        if request.get("TableName") == "shop" and is_the_rows and not throttled:
            throttled.append(request)
            raise ClientError({"Error": {"Code": "ThrottlingException"}}, "DeleteItem")
        return apply()

    stack.account.rule = throttle_the_rows_delete
    report = stack.load("2.csv", as_file([("o", 2, "-"), ("o", 3, "a")]))
    (applied,) = stack.ledger.checkpoints(stack.ledger.job(report["job"]), "apply")
    assert (len(throttled), applied.counts.deleted, applied.further_deleted) == (1, 1, 0)
    stack.undo(report)
    assert stack.fields("shop", by="line") == before
