"""A partner mends the rejects that its receipt names, for the formats whose values have types."""

import json
from datetime import date
from decimal import Decimal

import pytest

from bucketload import Feed, Reject
from tests.support.binary_files import avro, xls
from tests.support.memory.stack import MemoryStack
from tests.unit.jobs.partners.test_receipts import rejects

DAY = date(2024, 1, 31)
ROW = {"id": "b", "state": "good", "zip": "00501", "note": "=1+1", "price": 2.5, "count": Decimal(7), "day": DAY}
TYPES = dict.fromkeys(ROW, "string") | {
    "price": "double",
    "count": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 0},
    "day": {"type": "int", "logicalType": "date"},
}


def as_avro(**changes):
    return avro(TYPES, [(ROW | {"id": "a"}).values(), (ROW | changes).values()])


def as_xls(*more, above=1, **changes):
    first, second = (list(row.values())[:5] for row in (ROW | {"id": "a"}, ROW | changes))
    return xls([list(ROW)[:5], *[first] * above, [*second, *more]])


def as_own(**changes):
    return json.dumps([{"id": "a"}, changes]).encode()


def read_own(stream):
    return (ROW | changes for changes in json.load(stream))


def with_types(record):
    if record["state"] == "bad":
        raise Reject("the state is bad")
    return {name: repr(value) for name, value in record.items()} | {"id": record["id"]}


def loaded(name, content):
    reader = read_own if name == "own" else None
    stack = MemoryStack(Feed(prefix="p/", key="id", handler=with_types, reader=reader, receipts=True))
    return stack, stack.load(f"p/a.{name}", content)


@pytest.mark.parametrize(("name", "write"), [("avro", as_avro), ("xls", as_xls), ("own", as_own)])
def test_a_mended_record_reaches_the_handler_as_that_of_a_right_file_does(name, write):
    stack, report = loaded(name, write(state="bad"))
    entry = json.loads(text := rejects(stack, report))
    assert (entry["_src_reason"], entry["record"]["zip"]) == ("the state is bad", "00501")
    stack.amend(report, text.replace('"bad"', '"good"'), "fixes.jsonl")
    assert stack.fields() == loaded(name, write())[0].fields()


def test_a_record_with_an_unreadable_value_keeps_its_others_and_loads_once_that_one_is_replaced():
    stack, report = loaded("avro", as_avro(day=10**8))
    text = rejects(stack, report)
    assert "day: put the right value" in stack.rejects(stack.amend(report, text, "same.jsonl"))[0].reason
    stack.amend(report, text.replace('"<unreadable value>"', '{"_src_date": "2024-01-31"}'), "fixes.jsonl")
    assert stack.fields() == loaded("avro", as_avro())[0].fields()


def test_a_row_with_too_many_cells_is_rejected_again_with_the_names_that_it_needs():
    stack, report = loaded("xls", as_xls("extra", above=300))
    (reject,) = stack.rejects(stack.amend(report, rejects(stack, report), "same.jsonl"))
    assert "an object with id, state, zip, note, price" in reject.reason
