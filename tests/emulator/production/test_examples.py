"""The jobs under examples/, each from its upload to its table."""

import time
from decimal import Decimal

import pytest

from tests.support.account import account
from tests.support.stacks import ROOT, books, eventually


@pytest.fixture(scope="module")
def stack():
    with account(MaxAttempts=5) as stack:
        yield stack


def example(path):
    return (ROOT / "examples" / path).read_bytes()


def shop(stack, kind, sort_key=None):
    items = (item for item in stack.items(table="shop") if item["PK"].startswith(kind))
    return {
        (item["PK"], item["SK"]): {
            name: value for name, value in item.items() if name not in ("PK", "SK") and name[0] != "_"
        }
        for item in items
        if sort_key in (None, item["SK"])
    }


def indexed(stack, partition):
    found = stack.aws.dynamodb.query(
        TableName="shop",
        IndexName="GSI1",
        KeyConditionExpression="GSI1PK = :key",
        ExpressionAttributeValues={":key": {"S": partition}},
    )
    return [item["PK"]["S"] for item in found["Items"]]


def test_a_catalogue_gets_its_keys_and_its_index_and_loses_only_the_products_that_have_gone(stack):
    stack.aws.dynamodb.put_item(
        TableName="shop", Item={"PK": {"S": "PRODUCT#002"}, "SK": {"S": "META"}, "old": {"S": "x"}}
    )
    held = stack.load("catalogue/products.csv", example("catalogue/products.csv"))
    assert (held["status"], "would erase old from 1 of" in held["error"]) == ("held", True)
    stack.cli("approve", held["job"])
    report = stack.report("catalogue/products.csv")
    hammer = {("PRODUCT#001", "META"): {"GSI1PK": "CATEGORY#tools", "GSI1SK": 12.5, "name": "Claw hammer"}}
    assert books(report) == {"read": 3, "written": 2, "rejected": 1}
    assert shop(stack, "PRODUCT", "META") == hammer | {("PRODUCT#002", "META"): {"GSI1SK": 25, "name": "Gift card"}}
    assert indexed(stack, "CATEGORY#tools") == ["PRODUCT#001"]
    assert stack.cli("results", report["job"]).stdout.count("PRODUCT#") == 2

    rows = "Product ID,Name,Category,Price\n001,Claw hammer,tools,call us\n003,Hand saw,,9\n"
    report = stack.load("catalogue/products.csv", rows)
    assert (books(report), report["deleted"]) == ({"read": 2, "written": 1, "rejected": 1}, 1)
    assert shop(stack, "PRODUCT", "META") == hammer | {("PRODUCT#003", "META"): {"GSI1SK": 9, "name": "Hand saw"}}


def test_an_order_becomes_all_of_its_items_or_none(stack):
    report = stack.load("orders/orders.jsonl", example("order-lines/orders.jsonl"))
    assert (books(report), report["items"]) == ({"read": 2, "written": 1, "rejected": 1}, 3)
    assert shop(stack, "ORDER") == {
        ("ORDER#A1", "META"): {"placed": "2026-03-02"},
        ("ORDER#A1", "LINE#001"): {"quantity": 2},
        ("ORDER#A1", "LINE#002"): {"quantity": 1},
    }


def test_two_partners_merge_into_the_same_items_and_touch_nothing_else(stack):
    mine = {"PK": {"S": "PRODUCT#001"}, "SK": {"S": "OFFER"}, "views": {"N": "9"}}
    stack.aws.dynamodb.put_item(TableName="shop", Item=mine)
    assert "lacks 'offer'" in stack.load("prices/short.csv", "sku,price\n001,1\n")["error"]
    stack.put("prices/prices.csv", example("merge/prices.csv"))
    reports = [stack.load("stock/stock.csv", example("merge/stock.csv")), stack.report("prices/prices.csv")]
    assert [books(report) for report in reports] == [{"read": 2, "written": 2}] * 2
    assert shop(stack, "PRODUCT", "OFFER") == {
        ("PRODUCT#001", "OFFER"): {"views": 9, "price": Decimal("12.5"), "offer": "spring sale", "stock": 40},
        ("PRODUCT#002", "OFFER"): {"price": 25},
        ("PRODUCT#003", "OFFER"): {"stock": 7},
    }
    lines = ['{"sku": "001", "price": 11, "offer": null}', '{"sku": "002", "price": 1}']
    assert books(stack.load("prices/z.jsonl", "\n".join(lines))) == {"read": 2, "written": 1, "rejected": 1}
    assert shop(stack, "PRODUCT#001", "OFFER") == {("PRODUCT#001", "OFFER"): {"views": 9, "price": 11, "stock": 40}}
    assert stack.rejects("prices/z.jsonl")[0]["reason"].startswith("'offer': missing")


def test_a_deleted_item_stays_deleted_when_an_earlier_row_comes_late(stack):
    report = stack.load("changes/b.csv", example("changes/changes.csv"))
    assert (report["read"], shop(stack, "STORE#S1")) == (3, {})
    rows = "op,changed_at,store_id,region,floor_area\nupsert,2026-03-02T09:30:00Z,S1,north,900\n"
    assert books(stack.load("changes/a.csv", rows)) == {"read": 1, "superseded": 1}
    assert (shop(stack, "STORE#S1"), indexed(stack, "REGION#north")) == ({}, ["STORE#S2"])


def test_enrichment_outlasts_an_api_that_goes_down_stalls_and_fails(stack):
    registry, key = stack.registry, "companies/companies.csv"

    def answer(company, times):
        if company == "C-100" and times == 1:
            time.sleep(3.5)
        return {("C-200", 1): 503}.get((company, times), 404 if company == "C-404" else 200), {}

    registry.answer = answer
    registry.down()
    stack.put(key, example("enrich/companies.csv"))
    ledger, job = stack.stack.ledger, stack.job(key)
    faults = eventually(lambda: [fault for chunk in ledger.checkpoints(job) for fault in chunk.faults], "a failure")
    assert "ConnectionError" in faults[0].error
    registry.up()
    assert books(stack.report(key)) == {"read": 3, "written": 2, "rejected": 1}
    assert registry.asked == {"C-100": 2, "C-200": 2, "C-404": 1}
    assert stack.fields("companies/#", by="company") == {
        "C-100": {"company": "C-100", "account": "7001", "legal_name": "C-100 Ltd"},
        "C-200": {"company": "C-200", "account": "7002", "legal_name": "C-200 Ltd"},
    }
    assert "open-sesame" not in stack.logs()
