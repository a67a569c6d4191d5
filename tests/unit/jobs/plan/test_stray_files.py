"""What a feed drops must reach neither the table nor the reject list."""

import json

import pytest
from pydantic import AliasPath, BaseModel, ConfigDict, Field, model_validator

from bucketload import Feed
from tests.support.memory.stack import MemoryStack, existing_table
from tests.support.stacks import books

SSN = "078-05-1120"
FILE = f"id,name,ssn\n1,Ann,{SSN}\n"


class Address(BaseModel):
    city: str


class Customer(BaseModel):
    id: int
    name: str
    address: Address | None = None


FEED = Feed(prefix="cust/", pattern="customers*", key="id", model=Customer, optional_columns=["address"])


@pytest.mark.parametrize("key", ["Cust/customers.csv", "cust/clients.csv", "cuts/customers.csv", "customers.csv"])
def test_a_file_under_no_feed_is_refused_whatever_its_columns(key):
    stack = MemoryStack(FEED)
    report = stack.load(key, f"id,full_name,ssn\n1,Ann,{SSN}\n")
    assert (report["status"], "it is under no feed" in report["error"], stack.items()) == ("refused", True, [])


def test_the_refusal_lists_the_feeds_and_recommends_none_of_them():
    stack = MemoryStack(FEED, Feed(prefix="acme/", key="id", model=Customer, snapshot=True))
    assert stack.load("globex/a.csv", FILE)["error"].endswith(
        "it is under no feed. The feeds take 'acme/', 'cust/' (names like 'customers*'). "
        "Upload it under its own feed's prefix, or add a feed for it, deploy and retry"
    )


def test_a_file_that_was_under_no_feed_loads_on_a_retry_once_a_feed_takes_everything():
    stack = MemoryStack()
    refused = stack.load("other/a.csv", FILE)
    assert "There are no feeds" in refused["error"]
    stack.feeds = [FEED, Feed(prefix="")]
    assert books(stack.retry(refused)) == {"read": 1, "written": 1}


def test_objects_that_fit_an_ignored_pattern_start_no_job():
    stack = MemoryStack(FEED, ignored=["*.MD5", "archive/*"])
    assert [stack.load(key, FILE) for key in ("cust/customers.csv.md5", "archive/2026/a.csv")] == [None, None]
    assert stack.load("cust/customers.csv", FILE)["written"] == 1


def test_a_retry_after_its_feed_was_removed_does_not_load_the_file_as_it_is():
    stack = MemoryStack(FEED)
    refused = stack.load("cust/customers.csv", f"id,ssn\n1,{SSN}\n")
    stack.feeds = []
    assert ("has been removed" in stack.retry(refused)["error"], stack.items()) == (True, [])


def raising(record):
    if record.id == 9:
        raise KeyError("id")
    return record


NESTED = json.dumps({"city": "Rome", "ssn": SSN})
IN_A_CELL = NESTED.replace('"', '""')


@pytest.mark.parametrize(
    ("name", "bad", "kept"),
    [
        ("csv", f"x,Bo,{SSN},", {"id": "x", "name": "Bo"}),
        ("csv", f'x,Bo,,"{IN_A_CELL}"', {"id": "x", "name": "Bo", "address": '{"city": "Rome"}'}),
        ("csv", f"2,{SSN}", None),
        ("csv", f'2,"B"o,{SSN},', None),
        ("jsonl", f'{{"id": "x", "SSN": "{SSN}", "address": {NESTED}}}', {"id": "x", "address": {"city": "Rome"}}),
        ("jsonl", f'{{"id": 2, "ssn": "{SSN}",}}', None),
    ],
)
def test_columns_that_the_feed_does_not_read_stay_out_of_rejects(name, bad, kept):
    stack = MemoryStack(Feed(prefix="cust/", key="id", model=Customer, handler=raising), max_attempts=1)
    good = {
        "csv": f"id,name,ssn,address\n1,Ann,{SSN},\n9,Cy,{SSN},\n",
        "jsonl": "".join(f'{{"id": {n}, "name": "Cy", "ssn": "{SSN}", "address": null}}\n' for n in (1, 9)),
    }
    report = stack.load(f"cust/a.{name}", f"{good[name]}{bad}\n")
    assert books(report) == {"read": 3, "written": 1, "rejected": 1, "unprocessed": 1}, report["error"]
    assert [reject.record for reject in stack.rejects(report)] == [kept]
    assert SSN not in f"{report} {stack.stored_rejects()} {stack.unprocessed(report)}"


def test_a_merge_without_a_model_reads_only_its_fields():
    stack = MemoryStack(Feed(prefix="", table="shop", mode="merge", fields=["name"]), tables=[existing_table()])
    report = stack.load("a.csv", f"{FILE},Bo,{SSN}\n")
    assert [reject.record for reject in stack.rejects(report)] == [{"name": "Bo"}]


def test_a_model_that_takes_any_column_keeps_them_all():
    class Open(Customer):
        model_config = ConfigDict(extra="allow")

    stack = MemoryStack(Feed(prefix="", model=Open, optional_columns=["address"]))
    report = stack.load("a.csv", f"{FILE}x,Bo,shown\n")
    assert [reject.record for reject in stack.rejects(report)] == [{"id": "x", "name": "Bo", "ssn": "shown"}]


def test_rejects_without_their_unread_columns_can_be_fixed():
    stack = MemoryStack(Feed(prefix="", key="id", model=Customer))
    report = stack.load("a.csv", f"id,name,ssn,address\n1,Ann,{SSN},\nx,Bo,{SSN},\n3,{SSN}\n")
    exported = stack.exported(report)
    assert "ssn" not in exported
    fixed = stack.amend(report, exported.replace('"x"', "2"))
    assert (books(fixed), sorted(stack.fields())) == ({"read": 2, "written": 1, "rejected": 1}, [1, 2])


def test_a_model_validator_keeps_in_rejects_only_the_columns_that_the_feed_lists():
    class Joined(BaseModel):
        id: int
        name: str
        city: str | None = Field(None, validation_alias=AliasPath("address", "city"))

        @model_validator(mode="before")
        @classmethod
        def join(cls, record):
            return record | {"name": record["first"]}

    content = "".join(f'{{"id": {n}, "first": "Bo", "ssn": "{SSN}", "address": {NESTED}}}\n' for n in (1, '"x"'))
    stack = MemoryStack(Feed(prefix="", model=Joined, extra_columns=["first"]))
    (reject,) = stack.rejects(stack.load("a.jsonl", content))
    assert reject.record == {"id": "x", "first": "Bo", "address": {"city": "Rome"}}


def test_a_job_that_was_refused_for_its_table_remembers_its_feed():
    stack = MemoryStack(Feed(prefix="cust/", model=Customer, table="unlisted", mode="replace"))
    refused = stack.load("cust/a.csv", FILE)
    stack.feeds = [Feed(prefix="")]
    assert ("has been removed" in stack.retry(refused)["error"], stack.items()) == (True, [])
