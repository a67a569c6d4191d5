"""What becomes of the records, the refusals and the faults of a feed's own reader."""

import gzip
import io
import json
import random
import re
import sys
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import pytest
from pydantic import BaseModel

from bucketload import Feed, Unreadable
from bucketload.feeds import FeedError, load_feeds, match
from bucketload.reading import BadRecord, ReadOptions, decode_row, encode_row, open_source, to_record
from bucketload.reading.amendment_files import write_json_lines
from bucketload.reading.custom.versions import version_of
from bucketload.testing import load
from tests.support.memory.stack import MemoryStack
from tests.unit.jobs.partners.test_receipts import delivered

EXAMPLES = Path(__file__).parents[4] / "examples/readers"
TYPED = {
    "text": "é",
    "whole": Decimal(5),
    "price": Decimal("30.40"),
    "wide": 10**30,
    "day": date(2026, 1, 5),
    "moment": datetime(2026, 1, 5, 9, tzinfo=UTC),
    "clock": time(9, 30),
    "span": timedelta(seconds=1.5),
    "raw": b"\xff",
    "nested": {"list": [1, None, True, {"at": date(2026, 1, 6)}], "set": {"a"}},
}


class Price(BaseModel):
    id: str
    price: Decimal
    day: date


def pairs(stream):
    for line in io.TextIOWrapper(stream, "utf-8"):
        name, price = line.split()
        yield {"id": name, "price": price, "day": date(2026, 1, 5)}


def records(reader, stream=None, name="a.bin"):
    source, found = open_source(stream or io.BytesIO(b"x"), name, ReadOptions(reader=reader)), []
    for row in source.rows:
        try:
            found.append(to_record(decode_row(encode_row(row))[1], source.layout))
        except BadRecord as error:
            found.append(f"{row[0]}: {error}")
    return found


def test_values_keep_their_types():
    assert repr(records(lambda _: [TYPED])) == repr([TYPED])


@pytest.mark.slow
def test_any_nesting_of_values_comes_back_equal():
    chance = random.Random(1)

    def value(depth):
        inner = [value(depth - 1) for _ in range(chance.randrange(4) if depth else 0)]
        named = {f'"{at}\n': one for at, one in enumerate(inner)}
        return chance.choice([inner, named, chance.choice(list(TYPED.values())), "_src_date", Decimal("-1E+5")])

    given = [{"value": value(3)} for _ in range(200)]
    assert records(lambda _: given) == given


def circular():
    record = {}
    record["a"] = record["b"] = record
    return record


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: None, "yielded NoneType, not a dict"),
        (lambda: {"a": [object()]}, "a: object cannot be stored"),
        (lambda: {"a": Decimal("NaN")}, "a: NaN cannot be stored"),
        (lambda: {None: "a"}, "a name must be text"),
        (lambda: {"a": "\ud800"}, "not valid Unicode"),
        (lambda: {"a": {"_src_date": "2026-01-05"}}, "reserved"),
        (lambda: {"a": "x" * 5_000_000}, "longer than 4 MiB"),
        (lambda: {"a": [0] * 500_001}, "500,000 values"),
        (circular, "128 levels"),
    ],
)
def test_what_cannot_be_a_record_is_rejected_alone(make, reason):
    first, bad, last = records(lambda _: [{"id": 1}, make(), {"id": 3}])
    assert (first, last) == ({"id": 1}, {"id": 3})
    assert bad.startswith("2: ")
    assert reason in bad


class Failing(io.BytesIO):
    def read(self, size=-1):
        if self.tell() > 600_000:
            raise ConnectionResetError("reset")
        return super().read(size)


@pytest.mark.parametrize("answer", [None, ValueError("wrapped"), Unreadable("wrapped")])
def test_the_streams_error_passes_through_whatever_the_reader_makes_of_it(answer):
    def reader(stream):
        with suppress(OSError):
            stream.read()
        if answer:
            raise answer
        yield {"id": 1}

    with pytest.raises(ConnectionResetError):
        records(reader, Failing(bytes(2_000_000)))


def test_a_reader_that_stops_early_does_not_hide_a_cut_off_file():
    def reader(stream):
        with stream:
            yield {"first": stream.read(1)}

    whole = gzip.compress(bytes(3_000_000))
    assert records(reader, io.BytesIO(whole), "a.gz") == [{"first": b"\0"}]
    with pytest.raises(Unreadable, match="cut off"):
        records(reader, io.BytesIO(whole[:-4]), "a.gz")


@pytest.mark.parametrize(
    ("reader", "words"),
    [
        (lambda _: None, "returned None"),
        (lambda _: {"id": 1}, "returned one dict"),
        (lambda _: sys.exit(1), "SystemExit"),
        (lambda stream: json.load(stream), r"test_own_readers.py, line \d+; raised in decoder.py"),
    ],
)
def test_a_faulty_reader_refuses_the_file(reader, words):
    with pytest.raises(Unreadable, match=words):
        records(reader)


@pytest.mark.parametrize("folder", [False, True])
@pytest.mark.parametrize(
    "error", [KeyError("private"), UnicodeError("private"), Unreadable("the seal is missing")], ids=repr
)
def test_a_receipt_quotes_only_unreadable_and_a_retry_after_the_fix_loads_the_file(error, folder):
    def faulty(stream):
        yield from pairs(stream)
        raise error

    settings = {"prefix": "p/", "key": "id", "receipts": True, "folder": folder}
    stack = MemoryStack(Feed(reader=faulty, **settings))
    report = stack.load("p/d/a.bin", "a 1\n") if not folder else None
    if folder:
        stack.put("p/d/part-0.bin", "a 1\n")
        report = stack.load("p/d/_SUCCESS", "")
    told, refusal = b"".join(delivered(stack).values()).decode(), stack.ledger.job(report["job"]).refusal
    assert told
    assert "private" not in told
    assert ("the seal is missing" in told) == isinstance(error, Unreadable)
    assert re.search(r"the seal is missing|after record 1: .*private.* \(test_own_readers.py, line \d+\)", refusal)
    assert stack.items() == []

    stack.feeds = [Feed(reader=pairs, **settings)]
    assert stack.retry(report)["written"] == 1


def test_a_partners_compressed_snapshot_is_previewed_loaded_and_amended():
    class Offer(Price):
        supplier: str

    stack = MemoryStack(Feed(prefix="p/{supplier}/", reader=pairs, model=Offer, key="id", snapshot=True))
    content = gzip.compress(b"".join(b"k%d 1.50\n" % number for number in range(30)) + b"b dear\n")
    assert stack.preview("p/acme/a.edi.gz", content)["written"] == 30
    report = stack.load("p/acme/a.edi.gz", content)
    assert [(one.line, one.record["day"]) for one in stack.rejects(report)] == [(31, date(2026, 1, 5))]
    fixes = io.StringIO()
    write_json_lines(fixes, stack.store.plan(report["job"]).layout_read, stack.rejects(report))
    assert stack.amend(report, fixes.getvalue().replace('"dear"', '"2"'), "fixes.jsonl")["written"] == 1
    assert stack.fields()["b"] == {"id": "b", "price": 2, "day": "2026-01-05", "supplier": "acme"}


def test_records_in_a_test_bypass_the_reader():
    assert load(Feed(prefix="p/", reader=pairs), [{"id": "a"}]).items == [{"id": "a"}]


def test_a_readers_version_has_no_address_and_differs_between_readers():
    assert "0x" not in version_of(pairs) + repr(ReadOptions(reader=pairs))
    assert version_of(pairs) != version_of(records)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"reader": "pairs"}, "must be a function"),
        ({"reader": lambda stream, other: [stream, other]}, "must take"),
        ({"reader": pairs, "encoding": "cp1252"}, "encoding has no effect"),
    ],
)
def test_a_mistake_in_the_settings_is_explained(settings, words):
    with pytest.raises(FeedError, match=words):
        Feed(prefix="p/", **settings)


def example(prefix):
    return match(load_feeds(EXAMPLES / "feeds.py"), prefix + "a")


def test_the_ofx_example_loads_each_transaction():
    items = load(example("statements/"), EXAMPLES / "statement.ofx").items
    assert [(one["account"], one["id"], one["posted"], one["amount"], one["name"]) for one in items] == [
        ("0042", "0001", "2026-01-05", 1200, "Salary"),
        ("0042", "0002", "2026-01-07", Decimal("-34.51"), "Gas & power"),
    ]


def test_the_mongoexport_example_keys_documents_and_unwraps_their_types():
    first, second = load(example("customers/"), EXAMPLES / "customers.json").items
    assert (first["id"], first["orders"], first["credit"]) == ("65a0", 5, Decimal("30.40"))
    assert (second["since"][:10], second["address"]) == ("1969-12-31", {"city": "Oslo"})


@pytest.mark.parametrize(("prefix", "name"), [("statements/", "statement.ofx"), ("customers/", "customers.json")])
def test_the_examples_refuse_a_file_that_is_cut_off(prefix, name):
    with pytest.raises(Unreadable, match="again"):
        records(example(prefix).reader, io.BytesIO((EXAMPLES / name).read_bytes()[:-20]))
