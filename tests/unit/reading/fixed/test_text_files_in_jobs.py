"""Fixed-width text, plain text and a member of a zip archive work wherever a CSV file does."""

import gzip
import io
import json
import zipfile
from decimal import Decimal

import pytest
from pydantic import BaseModel

from bucketload import Feed, testing
from bucketload.jobs.receipts.step import write_receipts
from tests.support.memory.stack import MemoryStack, existing_table

FIXED = {"format": "fixed", "positions": {"id": (1, 3), "price": (4, 10)}}
PRICES = {"001": "1.50", "002": "2.50", "003": "3.50"}


class Price(BaseModel):
    id: str
    price: Decimal


def fixed(prices):
    return ("ID   PRICE\n" + "".join(f"{key}{price:>7}\n" for key, price in prices.items())).encode()


def delimited(prices):
    return ("id,price\n" + "".join(f"{key},{price}\n" for key, price in prices.items())).encode()


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def among_others(prices):
    return zipped({"readme.txt": "Hello", "2026/Prices_1.TXT": delimited(prices), "__MACOSX/prices_1.txt": "x"})


KINDS = pytest.mark.parametrize(
    ("name", "write", "settings"),
    [
        ("a.txt", fixed, FIXED),
        ("a.gz", lambda prices: gzip.compress(fixed(prices)), FIXED),
        ("a.DAT", delimited, {}),
        ("a.2026.zip", among_others, {"member": "prices_*.txt"}),
    ],
)


def feed_with(**settings):
    return Feed(**{"prefix": "in/", "key": "id", "model": Price} | settings)


def prices_in(stack):
    return {key: f"{item['price']:.2f}" for key, item in stack.fields().items()}


@KINDS
def test_a_partners_reject_keeps_its_item_is_in_the_receipt_and_can_be_amended(name, write, settings):
    stack = MemoryStack(feed_with(prefix="in/{partner}/", snapshot=True, receipts=True, **settings))
    key = f"in/acme/{name}"
    assert stack.preview(key, write(PRICES))["written"] == 3
    stack.load(key, write(PRICES))
    report = stack.load(key, write(PRICES | {"002": "oops"}))
    report = stack.approve(report) if report["status"] == "held" else report
    assert [reject.line for reject in stack.rejects(report)] == [3]
    assert prices_in(stack) == PRICES
    write_receipts(stack.services, "receipts", report["job"])
    [sent] = [found[-1][1] for key, found in stack.account.s3.buckets["receipts"].items() if key.endswith(".csv")]
    amendment = stack.amend(report, sent.replace(b"oops", b"2.75"))
    if amendment["status"] == "held":
        stack.approve(amendment)
    assert prices_in(stack) == PRICES | {"002": "2.75"}


@KINDS
def test_such_files_load_as_a_folder_and_in_a_users_test(name, write, settings, tmp_path):
    stack = MemoryStack(feed_with(folder=True, **settings))
    for key, price in PRICES.items():
        stack.put(f"in/day/{key}{name}", write({key: price}))
    stack.load("in/day/_SUCCESS", "")
    assert prices_in(stack) == PRICES
    (tmp_path / name).write_bytes(write(PRICES))
    records = [{"id": key, "price": price} for key, price in PRICES.items()]
    feed = feed_with(**settings)
    assert testing.load(feed, tmp_path / name).items == testing.load(feed, records).items != []


def test_a_line_of_another_length_can_be_amended():
    stack = MemoryStack(feed_with(**FIXED))
    report = stack.load("in/a.txt", fixed({f"{number:03}": "1.50" for number in range(10)}) + b"999   12.\n")
    assert (report["written"], report["rejected"]) == (10, 1)
    stack.amend(report, stack.exported(report).replace("12.", "12.25"))
    assert prices_in(stack)["999"] == "12.25"


def test_a_fixed_width_file_has_to_show_its_decimal_mark():
    stack = MemoryStack(feed_with(**FIXED))
    assert stack.load("in/a.txt", fixed({"001": "1,250"}))["written"] == 0
    stack.load("in/b.txt", fixed({"001": "1,250", "002": "2,5"}))
    assert prices_in(stack) == {"001": "1.25", "002": "2.50"}


@pytest.mark.parametrize(
    ("name", "content", "settings", "words"),
    [
        ("a.txt", fixed(PRICES)[:-2], FIXED, "line 4: the file ends after 9"),
        ("a.txt", delimited(PRICES), {"key": None, "model": None}, 'format="csv"'),
        ("a.txt", "Hello\nthanks\n", {"model": None, "handler": lambda record: record}, "this one has none"),
        ("a.zip", among_others(PRICES), {}, "set member="),
        ("a.zip", among_others(PRICES), {"member": "*.txt"}, "matches 2 files, 'readme.txt'"),
        ("a.zip", among_others(PRICES), {"member": "2025/*"}, "matches no file"),
    ],
)
def test_a_file_that_is_in_doubt_is_refused_with_the_way_out(name, content, settings, words):
    stack = MemoryStack(feed_with(**settings))
    report = stack.load(f"in/{name}", content)
    assert (report["status"], stack.items()) == ("refused", [])
    assert words in stack.ledger.job(report["job"]).error


class Stock(BaseModel):
    id: str
    qty: int | None = None
    note: str | None = None


def test_a_json_record_may_leave_out_only_the_optional_columns_of_a_merge():
    feed = Feed(prefix="in/", model=Stock, table="shop", mode="merge", optional_columns=["note"])
    stack = MemoryStack(feed, tables=[existing_table()])
    stack.load("in/a.csv", "id,qty,note\n1,5,old\n2,5,old\n")
    report = stack.load("in/b.jsonl", "\n".join(map(json.dumps, [{"id": "1", "qty": 6}, {"id": "2", "note": "new"}])))
    assert stack.fields("shop") == {"1": {"id": "1", "qty": 6}, "2": {"id": "2", "qty": 5, "note": "old"}}
    assert ["optional_columns=" in reject.reason for reject in stack.rejects(report)] == [True]
    assert stack.load("in/c.csv", "id,qty\n2,7\n")["status"] == "refused"
