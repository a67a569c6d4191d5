"""A snapshot that reads its table with a scan comes to the same result as one that reads by key."""

import random
from collections import Counter

import pytest

from bucketload import Review
from bucketload.jobs.forecasts.scans import TableSize, plan_scan
from tests.support.catalogue import Catalogue, changed, products, without
from tests.support.memory.dynamodb import client_error
from tests.support.scans import make_uneven, scanning
from tests.support.schedules import seeds

pytestmark = pytest.mark.slow

ROWS, EDITED = products(40), {"name": {"S": "edited"}}
LENIENT = Review(max_added=1, max_changed=1, max_deleted=1)


@pytest.fixture
def small_scans():
    with scanning():
        yield


def table_of(shop):
    return shop.account.dynamodb.tables[shop.table]


def on_scan(shop, action):
    """Has `action(request, apply)` answer each Scan."""
    shop.account.rule = lambda operation, request, apply: (
        action(request, apply) if operation == "scan" else shop.count(operation, request, apply)
    )


@pytest.mark.parametrize(
    ("table", "indexed", "verify", "scans"),
    [
        (TableSize(10**6, 2e8), 10**6, 1, True),
        (TableSize(10**6, 1e9), 10**6, 1, True),
        (TableSize(10**6, 2e8), 10**6, 0.01, False),
        (TableSize(10**6, 2e8), 10**6, 0, False),
        (TableSize(10**8, 2e10), 10**6, 1, False),
        (TableSize(10**6, 2e8), 5000, 1, False),
        (TableSize(10, 2000), 10, 1, False),
    ],
)
def test_the_planner_scans_only_where_that_is_cheaper(table, indexed, verify, scans):
    assert (plan_scan(table, indexed, verify, 1) is not None) == scans


def test_a_large_snapshot_reads_only_the_items_that_change_and_a_first_load_reads_none():
    shop, rows = Catalogue(), products(3000)
    assert shop.night(rows)["read_units"] < 5
    report = shop.night(changed(rows, ["p1"], name="new"))
    assert (report["compared_by"], report["unchanged"]) == ("scan", 2999)
    assert shop.requests == {"consistent": 1, "written": 1}
    assert report["read_units"] < 100


def test_a_table_that_may_not_be_scanned_is_read_by_key_and_a_note_gives_the_saving(small_scans, monkeypatch):
    monkeypatch.setattr("bucketload.jobs.plan.reads.LARGE_SAVING", 10)
    shop = Catalogue(mode="replace")
    object.__setattr__(shop._services, "scannable_table_arns", ())
    shop.night(ROWS)
    report = shop.night(ROWS)
    assert (report["compared_by"], shop.account.calls["scan"], shop.requests["read"]) == ("keys", 0, 40)
    assert "ScannableTableArns" in report["notes"][-1]


def test_a_scan_that_is_denied_leaves_the_items_to_key_reads(small_scans):
    def deny(request, apply):
        raise client_error("AccessDeniedException", "Scan")

    shop = Catalogue(mode="replace")
    on_scan(shop, deny)
    shop.night(ROWS)
    report = shop.night(ROWS)
    assert (report["status"], report["compared_by"], shop.requests["read"]) == ("succeeded", "keys", 40)
    assert shop.account.calls["scan"]


def test_a_scan_gives_up_in_a_table_that_is_far_larger_than_described(small_scans):
    shop = Catalogue(mode="replace")
    shop.night(ROWS)
    table_of(shop).update_size()
    table_of(shop).page_bytes = 8000
    for number in range(500):
        shop.edit(f"other {number}", text={"S": "x" * 4000})
    report = shop.night(ROWS)
    assert (report["unchanged"], shop.requests["read"]) == (40, 40)
    assert 20 < report["read_units"] < 35


def test_an_approved_job_does_not_go_by_the_scan_from_before_its_hold(small_scans):
    shop = Catalogue()
    shop.night(ROWS)
    held = shop.night(products(10))
    assert (held["status"], held["compared_by"]) == ("held", "scan")
    shop.edit("p1", **EDITED)
    report = shop.approve(held)
    assert (report["compared_by"], report["changes"]["repaired"]) == ("scan", 1)
    assert shop.stored()["p1"]["name"] == "name 1"


def test_a_changed_expiry_time_is_repaired_and_a_reordered_set_is_not_read(small_scans):
    def handle(row):
        return {"id": row.id, "tags": {"a", "b"}, "expires": 2_000_000_000}

    shop = Catalogue(mode="replace", ttl="expires", handler=handle)
    shop.night(ROWS)
    shop.edit("p1", expires={"N": "2100000000"})
    shop.edit("p2", tags={"SS": ["b", "a"]})
    assert shop.night(ROWS)["changes"]["repaired"] == 1
    assert shop.requests == {"consistent": 1, "written": 1}


def test_an_item_that_appears_in_an_empty_table_after_the_plan_comes_back_with_an_undo(small_scans):
    def write_first(request, apply):
        shop.edit("p1", **EDITED)
        return apply()

    shop = Catalogue(mode="replace")
    on_scan(shop, write_first)
    report = shop.night(ROWS)
    assert (report["written"], shop.requests["consistent"]) == (40, 1)
    shop.undo(report)
    assert shop.stored() == {"p1": {"id": "p1", "name": "edited"}}


def history(seed, scans):
    """Returns the reports and the tables of some nights, in which the application writes as the table is read."""
    chance, found, ways, rows = random.Random(seed), [], Counter(), ROWS
    shop = Catalogue(review=LENIENT, **chance.choice([{}, {"mode": "replace"}, {"mode": "merge"}]))
    make_uneven(table_of(shop), chance)
    if seed % 2:
        # Each item then costs as much as a key read, so the scan of a large segment gives up.
        table_of(shop).page_bytes = 1
    shop.night(rows)
    for night in range(3):
        if chance.random() < 0.5:
            table_of(shop).update_size()
        edits = {key: chance.choice([EDITED, {}]) for key in chance.sample(sorted(products(40, start=3)), 4)}

        def edit_then_read(operation, request, apply, edits=edits):
            # Each edit comes just before the request that reads its item.
            reply = apply()
            if operation in ("scan", "batch_get_item"):
                items = reply.get("Items", reply.get("Responses", {}).get(shop.table, []))
                for key in edits.keys() & {item["id"]["S"] for item in items}:
                    shop.edit(key, **edits.pop(key))
                    return edit_then_read(operation, request, apply, edits)
            return reply

        shop.account.rule = edit_then_read
        rows = without(changed(rows, chance.sample(sorted(rows), 3), name=f"night {night}"), [f"p{night}"])
        with scanning(scans):
            report = shop.night(rows)
        assert (report["status"], edits) == ("succeeded", {})
        ways[report["compared_by"]] += 1
        found += [report["changes"], report["unchanged"], shop.stored()]
    shop.undo(report)
    return [*found, shop.stored()], ways


def test_scans_and_key_reads_come_to_the_same_changes_tables_and_undos():
    ways = Counter()
    for seed in seeds(4):
        by_scan, used = history(seed, scans=True)
        assert (by_scan, {"keys": 3}) == history(seed, scans=False), f"seed {seed}"
        ways += used
    assert ways.keys() >= {"scan", "scan and keys"}
