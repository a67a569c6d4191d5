"""A file of rejects is often fixed in a spreadsheet, which rewrites every cell that it takes for a number or a date."""

import csv
import io

import pytest

from bucketload import Feed, Reject
from tests.support.memory.stack import MemoryStack


def picky(record):
    if record["state"] == "bad":
        raise Reject("bad")
    return record


def exported_and_fixed(value):
    """Return a reject's cell as it is exported, and as it is stored once another cell has been fixed."""
    stack = MemoryStack(Feed(prefix="", key="id", handler=picky))
    report = stack.load("a.csv", f'id,state,value\na,good,x\nb,bad,"{value}"\n')
    text = stack.exported(report)
    (row,) = csv.DictReader(io.StringIO(text))
    stack.amend(report, text.replace('"bad"', '"good"'))
    return row["value"], stack.fields()["b"]["value"]


@pytest.mark.parametrize(
    "value",
    ["00501", "4111111111111111", "1,5", "1e5", "1/2", "$5", "(5)", ".50", "MAR1"],
)
def test_a_cell_that_a_spreadsheet_would_rewrite_is_exported_as_text_and_loads_as_it_was(value):
    assert exported_and_fixed(value) == (f"'{value}", value)


@pytest.mark.parametrize("value", ["0", "501", "12.50", "2024-01-02", "A-17", "Mary", "May"])
def test_a_cell_that_a_spreadsheet_keeps_the_meaning_of_is_exported_as_it_is(value):
    assert exported_and_fixed(value) == (value, value)
