"""`bucketload.testing`, held against the stack in memory."""

import json
import runpy
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from datetime import date
from decimal import Decimal

import pytest

from bucketload import Feed
from bucketload.testing import load, load_feeds
from tests.support.memory.stack import MemoryStack, existing_table
from tests.support.stacks import ROOT

EXAMPLES = ROOT / "examples"
COUNTS = ("read", "written", "unchanged", "superseded", "skipped", "rejected", "items", "deleted")


def agree(*loads):
    """Loads each file after the one before it, in both ways."""
    shop = json.loads((EXAMPLES / "shop-table.json").read_text())["Table"]
    stack, items = MemoryStack(*{feed.label: feed for feed, _ in loads}.values(), tables=[shop]), []
    for feed, file in loads:
        report = stack.load(feed.prefix + file.name, file.read_bytes())
        loaded = load(feed, file, items=items, table=EXAMPLES / "shop-table.json")
        items = loaded.items
        stored = [{name: item[name] for name in item if name[0] != "_"} for item in stack.items(feed.table)]
        assert (len(items), [item for item in stored if item not in items]) == (len(stored), [])
        assert [(one.line, one.reason) for one in loaded.rejects] == [
            (one.line, one.reason) for one in stack.rejects(report)
        ]
        assert {name: getattr(loaded.report, name) for name in COUNTS} == {name: report[name] for name in COUNTS}
    return loaded


def written(folder, name, text):
    (folder / name).write_text(text)
    return folder / name


@pytest.mark.parametrize(
    "file",
    [
        "typed/accounts.csv",
        "catalogue/products.csv",
        "changes/changes.csv",
        "dms/20261230-113401000.csv",
        "debezium/2.jsonl",
    ],
)
def test_an_example_loads_as_on_a_stack(file):
    *_, feed = load_feeds((EXAMPLES / file).with_name("feeds.py"))
    assert agree((feed, EXAMPLES / file)).report.written


@pytest.mark.parametrize(("mode", "items"), [("merge", 3), ("update", 2)])
def test_merges_load_as_on_a_stack(mode, items):
    prices, stock = load_feeds(EXAMPLES / "merge/feeds.py")
    loaded = agree((prices, EXAMPLES / "merge/prices.csv"), (replace(stock, mode=mode), EXAMPLES / "merge/stock.csv"))
    assert len(loaded.items) == items


def test_a_group_replaces_the_earlier_one_as_on_a_stack(tmp_path):
    (feed,) = load_feeds(EXAMPLES / "order-lines/feeds.py")
    again = written(tmp_path, "b.jsonl", json.dumps({"order_id": "A1", "placed": "2026-03-02", "lines": []}))
    assert agree((feed, EXAMPLES / "order-lines/orders.jsonl"), (feed, again)).report.deleted == 2


def test_a_snapshot_deletes_what_it_lacks_but_not_what_is_rejected_as_on_a_stack(tmp_path):
    orders, _ = load_feeds(ROOT / "src/feeds.py")
    feed, header = replace(orders, snapshot=True), "placed,order_id,total\n"
    files = [
        written(tmp_path, name, header + "".join(f"2026-01-31,{row}\n" for row in rows.split()))
        for name, rows in {"a.csv": "a,1 b,1 c,1 d,1", "b.csv": "a,1 b,2 c,-1 e,1"}.items()
    ]
    report = agree(*[(feed, file) for file in files]).report
    assert (report.unchanged, report.written, report.deleted) == (1, 2, 1)


@pytest.mark.parametrize("settings", [{}, {"review": True}, {"snapshot": True}])
@pytest.mark.parametrize("rows", ["a,1 b,2 b,3", "a,1 ,2"])
def test_repeated_keys_and_rejects_without_a_key_count_as_on_a_stack(tmp_path, settings, rows):
    feed = Feed(prefix="", key="id", **settings)
    first = written(tmp_path, "a.csv", "id,v\na,1\nb,1\nc,1\n")
    agree((feed, first), (feed, written(tmp_path, "b.csv", "\n".join(["id,v", *rows.split()]))))


@pytest.mark.parametrize(("days_later", "unchanged"), [(1, 1), (300, 0)])
def test_a_snapshot_renews_an_expiry_time_only_when_a_stack_would(tmp_path, days_later, unchanged):
    feed, table = Feed(prefix="", table="shop", mode="replace", snapshot=True), existing_table(ttl="expires")
    stack, items = MemoryStack(feed, tables=[table]), []
    time_to_live = {"TimeToLiveStatus": "ENABLED", "AttributeName": "expires"}
    described = written(tmp_path, "table.json", json.dumps({"Table": table, "TimeToLiveDescription": time_to_live}))

    def both(name, days):
        """The stack has a clock of its own, so each load's expiry times are counted from its own present."""
        on_stack = stack.load(name, json.dumps({"id": "a", "expires": stack_began + days * 86_400}).encode())
        return on_stack, load(feed, [{"id": "a", "expires": began + days * 86_400}], items=items, table=described)

    began, stack_began = int(time.time()), int(stack.account.now())
    items = both("a.jsonl", 100)[1].items
    report, loaded = both("b.jsonl", 100 + days_later)

    assert (loaded.report.unchanged, loaded.report.written) == (report["unchanged"], report["written"])
    assert loaded.report.unchanged == unchanged
    assert loaded.items[0]["expires"] - began == stack.items("shop")[0]["expires"] - stack_began


def test_order_by_decides_between_records():
    (feed,) = load_feeds(EXAMPLES / "changes/feeds.py")
    rows = [{"op": "upsert", "store_id": "1", "changed_at": f"2026-01-0{n}T00:00:00Z", "floor_area": n} for n in (2, 1)]
    assert [item["GSI1SK"] for item in load(feed, rows, table=EXAMPLES / "shop-table.json").items] == [2]


@pytest.mark.parametrize("batch", [None, 10])
def test_a_handlers_exception_comes_with_its_traceback(batch):
    def broken(_):
        raise KeyError("price")

    with pytest.raises(KeyError, match="line 1") as raised:
        load(Feed(prefix="", handler=broken, batch=batch, delimiter=";"), [{"a": 1}, {"a": 2}])
    assert raised.traceback[-1].name == "broken"


@pytest.mark.slow
def test_it_does_not_import_boto3():
    script = "import sys, bucketload.testing; sys.exit('botocore' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_starters_test_passes(tmp_path):
    for folder in ("src", "examples", "tests"):
        (tmp_path / folder).mkdir()
    for name in ("src/feeds.py", "examples/orders.csv"):
        shutil.copy(ROOT / name, tmp_path / name)
    starter = shutil.copy(ROOT / "src/bucketload/cli/starter/test_feeds.py", tmp_path / "tests")
    runpy.run_path(starter)["Orders"]().test_good_orders_are_stored_and_bad_ones_rejected()


def test_the_example_in_the_docs_passes(monkeypatch):
    monkeypatch.chdir(ROOT)
    runpy.run_path(EXAMPLES / "testing/test_orders.py")["test_a_negative_total_is_rejected"]()
    runpy.run_path(EXAMPLES / "testing/test_prices.py")["test_a_cut_file_is_held"]()


def test_records_may_hold_dates_and_decimals_and_a_file_may_be_given_by_name():
    orders, _ = load_feeds(ROOT / "src/feeds.py")
    loaded = load(orders, [{"order_id": "A1", "total": Decimal("1.234"), "placed": date(2026, 1, 31)}])
    assert loaded.items == [{"order_id": "A1", "total": Decimal("1.234"), "placed": "2026-01-31"}]
    assert load(Feed(prefix=""), str(EXAMPLES / "merge/stock.csv")).report.written == 2
