"""The examples of change files, with their samples in every order."""

import json
from itertools import permutations
from pathlib import Path

import pytest

from bucketload.feeds.registry import load_feeds
from tests.support.memory.stack import MemoryStack, existing_table

EXAMPLES = Path(__file__).parents[4] / "examples"
ANSWERS = {
    "dms": {
        "CUSTOMER#101": {"name": "Smith", "city": "Boston"},
        "CUSTOMER#103": {"name": "Okafor", "city": None},
        "CUSTOMER#104": {"name": "Silva", "city": "Miami"},
    },
    "debezium": {"CUSTOMER#1": {"city": "Boston"}, "CUSTOMER#3": {"city": "Miami"}},
    "dynamodb-incremental": {"CUSTOMER#1": {"city": "Austin", "visits": 2, "tags": {"new"}}},
    "changes": {"STORE#S2": {"GSI1PK": "REGION#north", "GSI1SK": 300}},
}


def stack_of(example):
    shop = existing_table(key=("PK", "S"), sort_key=("SK", "S"))
    return MemoryStack(*load_feeds(EXAMPLES / example / "feeds.py"), tables=[shop])


@pytest.mark.parametrize("example", ANSWERS)
def test_the_table_is_the_same_in_whatever_order_the_files_come(example):
    samples = [file for file in sorted((EXAMPLES / example).glob("*.*")) if file.suffix != ".py"]
    for files in permutations(samples):
        stack = stack_of(example)
        for file in files:
            report = stack.load(stack.feeds[0].prefix + file.name, file.read_bytes())
            assert (report.get("error"), stack.rejects(report)) == (None, [])
        answer = {key: {"PK": key, "SK": "META", **fields} for key, fields in ANSWERS[example].items()}
        assert stack.fields("shop", by="PK") == answer, [file.name for file in files]


@pytest.mark.parametrize(("lines", "skipped"), [(slice(None), 2), (slice(2, None), 2), (slice(2, 3), 1)])
def test_the_null_after_a_delete_is_skipped_wherever_the_file_was_cut(lines, skipped):
    events = (EXAMPLES / "debezium/2.jsonl").read_text().splitlines()[lines]
    report = stack_of("debezium").load("debezium/a.json", "\n".join(events))
    assert (report["read"], report["skipped"], report["rejected"]) == (len(events), skipped, 0)


def test_an_order_that_is_sent_again_loses_the_lines_that_it_no_longer_has():
    stack = stack_of("order-lines")
    stack.load("orders/a.jsonl", (EXAMPLES / "order-lines/orders.jsonl").read_bytes())
    assert sorted(item["SK"] for item in stack.items("shop")) == ["LINE#001", "LINE#002", "META"]
    stack.load("orders/b.jsonl", '{"order_id": "A1", "placed": "2026-03-02", "lines": [{"sku": "002", "quantity": 5}]}')
    assert sorted(item["SK"] for item in stack.items("shop")) == ["LINE#002", "META"]


def test_a_change_made_during_the_full_load_beats_the_row_that_was_transferred_later():
    stack = stack_of("dms")
    stack.load("dms/sales/customers/20261230-1.csv", "U,2026-12-30 10:01:00,1,Smith,Reno\n")
    report = stack.load("dms/sales/customers/LOAD00000001.csv", "2026-12-30 10:05:00,1,Smith,Dallas\n")
    assert (report["read"], report["rejected"]) == (1, 0)
    assert [item["city"] for item in stack.items("shop")] == ["Reno"]


@pytest.mark.parametrize(
    "row", ["U,2026-12-30 10:05:00,1,Reno", ",2026-12-30 10:05:00,1,Smith,Reno", "U,,1,Smith,Reno"]
)
def test_a_change_that_lacks_a_cell_is_rejected_unless_it_is_a_delete(row):
    stack = stack_of("dms")
    report = stack.load("dms/sales/customers/a.csv", f"{row}\nD,2026-12-30 10:06:00,2\n")
    assert (report["read"], report["rejected"], stack.items("shop")) == (2, 1, [])


def test_a_delete_whose_id_is_the_sum_of_the_ids_above_is_applied():
    stack = stack_of("dms")
    stack.load("dms/sales/customers/a.csv", "I,2026-12-30 10:00:00,3,Chen,Omaha\n")
    rows = "I,2026-12-30 10:01:00,1,Smith,Reno\nI,2026-12-30 10:01:00,2,Jones,Reno\nD,2026-12-30 10:02:00,3,,\n"
    stack.load("dms/sales/customers/b.csv", rows)
    assert sorted(item["PK"] for item in stack.items("shop")) == ["CUSTOMER#1", "CUSTOMER#2"]


def event(lsn, **row):
    return {"before": None, "after": {"id": 1, **row}, "source": {"lsn": lsn}, "op": "u"}


def test_debeziums_placeholder_for_a_value_that_it_lacks_is_never_stored():
    stack = stack_of("debezium")
    stack.load("debezium/a.jsonl", json.dumps(event(1, city="Reno")))
    report = stack.load("debezium/b.jsonl", json.dumps(event(2, city="__debezium_unavailable_value")))
    assert (report["rejected"], [item["city"] for item in stack.items("shop")]) == (1, ["Reno"])


def test_a_json_file_of_one_event_with_its_schema_is_one_item():
    schema = {"type": "struct", "fields": [{"type": "struct", "field": "before"}, {"type": "string", "field": "op"}]}
    stack = stack_of("debezium")
    stack.load("debezium/a.json", json.dumps({"schema": schema, "payload": event(1, city="Reno", tags=[])}, indent=2))
    assert [item["city"] for item in stack.items("shop")] == ["Reno"]
