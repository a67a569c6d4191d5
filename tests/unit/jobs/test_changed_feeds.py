"""A feed is deployed anew in the middle of a job, or before its retry."""

from dataclasses import replace
from decimal import Decimal
from typing import Literal

import pytest
from pydantic import BaseModel, Field, create_model, field_validator

from bucketload import Feed
from tests.support.memory.stack import MemoryStack, existing_table
from tests.support.stacks import books

PRICES = "id;sku;price\na;s1;1,5\nb;s2;1.234\nc;s3;1.234\nd;s4;2\n"


class Price(BaseModel):
    id: str
    sku: str
    price: Decimal


class Renamed(BaseModel):
    id: str
    sku: str
    amount: Decimal = Field(alias="price")


class WithMore(Price):
    currency: str


Renamed.__name__ = WithMore.__name__ = "Price"
FEED = Feed(prefix="p/", key="id", model=Price, chunk_records=2)
MERGE = Feed(prefix="p/", table="shop", mode="merge", fields=["sku"], chunk_records=2)


def half_loaded(feed, changed):
    stack = MemoryStack(feed, tables=[existing_table()])
    execution, (first, second) = stack.plan(stack.put("p/a.csv", PRICES))
    stack.serve(first)
    before = stack.items(), stack.items("shop")
    stack.feeds = changed
    stack.serve(second)
    return stack, before, stack.finish(execution)


@pytest.mark.parametrize(
    ("feed", "changed", "cause"),
    [
        (FEED, [replace(FEED, key="sku")], "its key changed from 'id' to 'sku'"),
        (FEED, [replace(FEED, model=Renamed)], "price or its class was renamed"),
        (FEED, [replace(FEED, model=WithMore)], "price or its class was renamed"),
        (FEED, [replace(FEED, decimal=".")], "decimal= changed"),
        (FEED, [], "it was removed"),
        (MERGE, [replace(MERGE, fields=["sku", "stock"])], "the fields that it owns changed"),
        (MERGE, [replace(MERGE, mode="replace", fields=None)], "mode was changed"),
    ],
)
def test_a_change_that_would_harm_stops_the_job_until_the_feed_is_restored(feed, changed, cause):
    stack, before, stopped = half_loaded(feed, changed)
    for report in (stopped, stack.retry(stopped)):
        assert (report["status"], books(report)) == ("failed", {"read": 4, "written": 2, "unprocessed": 2})
        assert (cause in report["error"], "deploy the feed as it was" in report["error"]) == (True, True)
        assert (stack.items(), stack.items("shop")) == before
    stack.feeds = [feed]
    assert books(stack.retry(stopped)) == {"read": 4, "written": 4}


def test_a_new_required_field_stops_the_job_and_rejects_nothing():
    def model(**fields):
        return type("Row", (BaseModel,), {"__annotations__": {"id": str, **fields}})

    _, _, stopped = half_loaded(replace(FEED, model=model()), [replace(FEED, model=model(currency=str))])
    assert (stopped["rejected"], "the field Row.currency was added" in stopped["error"]) == (0, True)


@pytest.mark.parametrize(
    ("change", "stops"),
    [
        ({"kind": (str, "USER")}, True),
        ({"price": (str, Field(exclude=True))}, True),
        ({"sku": Literal["s1", "s2"]}, True),
        ({"__config__": {"extra": "forbid"}}, True),
        ({"sku": Literal["s1", "s2", "s3", "s4", "s5"]}, False),
    ],
)
def test_a_model_that_would_key_erase_or_reject_differently_stops_the_job(change, stops):
    def feed(**changed):
        fields = {"id": str, "kind": (str, "PROFILE"), "price": str, "sku": Literal["s1", "s2", "s3", "s4"]}
        return replace(FEED, key=("id", "kind"), model=create_model("Row", **fields | changed))

    _, _, report = half_loaded(feed(), [feed(**change)])
    assert (report["written"], report["rejected"]) == (2 if stops else 4, 0)


def test_a_fixed_handler_or_validator_resumes_the_job():
    def model(check):
        validator = field_validator("sku", mode="before")(lambda value: check(value) or value)
        return type("Row", (BaseModel,), {"__annotations__": {"id": str, "sku": str}, "check": validator})

    def broken(record):
        return {"a": record, "b": record, "c": record}[record.id]

    stack = MemoryStack(
        Feed(prefix="p/", key="id", model=model({"s1": 0, "s2": 0, "s4": 0}.__getitem__), handler=broken)
    )
    failed = stack.load("p/a.csv", PRICES)
    assert books(failed) == {"read": 4, "written": 2, "unprocessed": 2}
    stack.feeds = [Feed(prefix="p/", key="id", model=model(lambda _: None), handler=lambda record: record, threads=2)]
    assert books(stack.retry(failed)) == {"read": 4, "written": 4}


def test_a_job_that_has_written_nothing_is_planned_afresh_for_the_new_feed():
    stack = MemoryStack(FEED)
    execution, tasks = stack.plan(stack.put("p/a.csv", PRICES))
    stack.feeds = [replace(FEED, key="sku", model=Renamed)]
    for task in tasks:
        stack.serve(task)
    refused = stack.finish(execution)
    assert (refused["status"], stack.items()) == ("refused", [])
    assert books(stack.retry(refused)) == {"read": 4, "written": 4}
    assert {item["_pk"]: item["amount"] for item in stack.items()} == {
        "p/#s1": Decimal("1.5"),
        "p/#s2": 1234,
        "p/#s3": 1234,
        "p/#s4": 2,
    }


def test_a_file_under_no_feed_stops_loading_as_it_is_once_it_has_one():
    stack = MemoryStack(Feed(prefix=""))
    stack.account.rule = lambda operation, request, apply: 1 / 0 if operation == "batch_write_item" else apply()
    failed = stack.load("p/a.csv", PRICES)
    # An earlier release planned such jobs without a feed.
    stack.ledger.table.update(failed["job"], "job", "SET feed = :feed", feed=None)
    stack.account.rule, stack.feeds = lambda operation, request, apply: apply(), [FEED]
    assert ("is now under 'p/'" in stack.retry(failed)["error"], stack.items()) == (True, [])


def test_a_file_of_nothing_but_rejects_is_refused_and_loads_once_the_feed_is_fixed():
    class Patient(Price):
        price: Decimal | str

    stack = MemoryStack(FEED)
    refused = stack.load("p/a.csv", "id,sku,price\na,,1\nb,s,TBD\nc,s,n/a\nd,s,TBD\n")
    assert (refused["status"], books(refused)) == ("refused", {"read": 4, "rejected": 4})
    assert "every record was rejected, most often as on line 3: price: not a number: 'TBD'" in refused["error"]
    assert [report["status"] for report in stack.account.published] == ["refused"]
    assert [reject.line for reject in stack.rejects(refused)] == [2, 3, 4, 5]
    assert stack.retry(refused)["status"] == "refused"
    stack.feeds = [replace(FEED, model=Patient)]
    loaded = stack.retry(refused)
    assert (loaded["status"], books(loaded)) == ("partial", {"read": 4, "written": 3, "rejected": 1})
    assert [reject.line for reject in stack.rejects(loaded)] == [2]


def test_fixes_can_come_with_a_corrected_model_but_not_with_another_key():
    stack = MemoryStack(FEED)
    report = stack.load("p/a.csv", "id,sku,price\na,s,1\nb,s,TBD\n")
    fixes = stack.exported(report).replace('"TBD"', '"1,234"')
    stack.feeds = [replace(FEED, key="sku")]
    assert "its key changed" in stack.amend(report, fixes)["error"]
    stack.feeds = [replace(FEED, decimal=".")]
    assert (stack.amend(report, fixes)["written"], stack.fields()["b"]["price"]) == (1, 1234)
