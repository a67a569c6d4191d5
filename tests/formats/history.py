"""What format 2 has beyond format 1: reviews, indexes, undos, tombstones, groups and folders.

It is recorded from a stack in memory, whose clock can be set back to the time of the recording.
"""

from base64 import b64decode, b64encode

from bucketload import Feed
from tests.support import change_files, folders
from tests.support.catalogue import Product, as_file, changed, products, without
from tests.support.memory.stack import MemoryStack, existing_table

ROWS = products(30)
SECOND = changed(without(ROWS, ["p1"]), ["p2"], price=9)
HELD = without(SECOND, [f"p{n}" for n in range(15, 30)])


def stack_for(*, fixed):
    def handle(record):
        if record["id"] == "3" and not fixed:
            raise RuntimeError("not fixed yet")
        return record

    changes = {"model": change_files.Row, "order_by": "version", "deletes": True}
    return MemoryStack(
        Feed(prefix="snapshot/", model=Product, table="shop", mode="replace", snapshot=True, dated="%Y-%m-%d"),
        Feed(prefix="items/", key="id", handler=change_files.as_item, **changes),
        Feed(prefix="groups/", key=("id", "line"), handler=change_files.as_group, **changes),
        Feed(prefix="folder/", key="id", folder=True, handler=handle, chunk_records=2),
        Feed(prefix="raced/", model=Product, table="raced", mode="replace", snapshot=True),
        tables=[existing_table(), existing_table("raced")],
        max_attempts=1,
    )


def load_that_finds_an_item_gone(stack):
    """It deletes p1 and p2, and the application deletes p1 just before it."""
    stack.load("raced/a.csv", as_file(ROWS))
    table, usual = stack.account.dynamodb.tables["raced"], stack.account.rule

    def rule(operation, request, apply):
        if operation == "delete_item" and request["Key"] == {"id": {"S": "p1"}}:
            del table.items[table.key(request["Key"])]
        return apply()

    stack.account.rule = rule
    report = stack.load("raced/b.csv", as_file(without(ROWS, ["p1", "p2"])))
    stack.account.rule = usual
    return report


def record():
    stack, reports = stack_for(fixed=False), {}
    for day, (name, rows) in enumerate({"first": ROWS, "second": SECOND, "undone": products(31)}.items(), 1):
        reports[name] = stack.load(f"snapshot/2026-11-0{day}.csv", as_file(rows))
    reports["undo"] = stack.undo(reports["undone"])
    reports["held"] = stack.load("snapshot/2026-11-04.csv", as_file(HELD))
    stack.load("items/a.csv", change_files.as_file([("gone", 5, "-"), ("kept", 5, "x")]))
    stack.load("groups/a.csv", change_files.as_file([("order", 5, "ab")]))
    *_, reports["folder"] = (stack.load(key, content) for key, content in folders.spark("folder/", [3, 0, 3]).items())
    reports["raced"] = load_that_finds_an_item_gone(stack)
    return contents_of(stack, reports)


def contents_of(stack, reports):
    account = stack.account
    return {
        "time": account.now(),
        "jobs": {name: report["job"] for name, report in reports.items()},
        "tables": {name: list(table.items.values()) for name, table in account.dynamodb.tables.items()},
        "work bucket": {
            key: b64encode(versions[-1][1]).decode() for key, versions in account.s3.buckets["work"].items()
        },
    }


def restore(stored, stack=None):
    stack = stack or stack_for(fixed=True)
    stack.account.time = stored["time"]
    stack.new_execution = lambda: f"later-{next(stack._executions)}"
    for name, items in stored["tables"].items():
        for item in items:
            stack.account.dynamodb.put_item(TableName=name, Item=item)
    for key, content in stored["work bucket"].items():
        stack.account.s3.put_object(Bucket="work", Key=key, Body=b64decode(content))
    return stack, {name: {"job": job} for name, job in stored["jobs"].items()}
