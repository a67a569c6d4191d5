"""`check` treats a handler as a load does."""

import sys
import time
import tracemalloc
from collections import Counter

import pytest
from pydantic import AliasChoices, AliasPath, BaseModel, Field, model_validator

from bucketload import Feed, RetryLater
from bucketload.clock import Clock
from bucketload.jobs.check.dry_run import StackStandIn, dry_run
from tests.support.memory.stack import START, MemoryAccount
from tests.support.stacks import books

THIRTY_RECORDS = "id\n" + "".join(f"{number}\n" for number in range(30))


@pytest.fixture
def clock():
    account = MemoryAccount()
    return Clock(account.now, account.sleep)


@pytest.fixture
def check(tmp_path, clock):
    def check(content=THIRTY_RECORDS, name="a.csv", **settings):
        (tmp_path / name).write_text(content)
        found = dry_run(tmp_path / name, name, Feed(prefix="", **settings), StackStandIn(clock=clock), run_handler=True)
        return found.report.model_dump()

    return check


def test_a_handler_that_asks_for_a_pause_gets_it(check, clock):
    calls = Counter()

    def handler(record):
        calls[record["id"]] += 1
        if record["id"] == "7" and clock.now() < START + 30:
            raise RetryLater(30)
        return record

    assert books(check(handler=handler)) == {"read": 30, "written": 30}
    assert (calls["7"], calls.total()) == (2, 31)


def test_pauses_end_with_the_feeds_max_wait(check):
    def handler(record):
        raise RetryLater(30)

    assert "max_wait" in check(handler=handler, max_wait=100)["error"]


def test_handler_calls_keep_to_records_per_second(check, clock):
    moments = []
    check(handler=lambda record: moments.append(clock.now()), records_per_second=2, threads=1)
    assert moments[-1] - moments[0] == pytest.approx(29 / 2, abs=0.1)


def test_a_handler_that_exits_fails_the_check(check):
    report = check(handler=lambda record: sys.exit(0) if record["id"] == "3" else record, threads=1)
    assert (report["status"], report["error"]) == ("failed", "a.csv, line 5: SystemExit: 0")


def test_a_file_of_nothing_but_rejects_is_refused(check):
    class Price(BaseModel):
        price: int

    report = check('{"prize": 1}\n{"prize": 2}\n', "a.jsonl", model=Price)
    assert (report["status"], "line 1: price: missing" in report["error"]) == ("refused", True)


@pytest.mark.slow
def test_threads_do_not_parse_several_huge_records_at_once(check):
    def peak(threads):
        tracemalloc.start()
        check(
            ('{"a": [' + "{}," * 100_000 + "{}]}\n") * 8, "a.jsonl", handler=lambda _: time.sleep(0.02), threads=threads
        )
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(8) < 1.5 * peak(1)


class Joined(BaseModel):
    name: str
    active: bool = True

    @model_validator(mode="before")
    @classmethod
    def join(cls, record):
        return record | {"name": record["first"]}


class Flags(BaseModel):
    id: str
    active: bool = Field(True, validation_alias=AliasChoices(AliasPath("flags", "active")))


class Plain(BaseModel):
    id: str
    active: bool = True


@pytest.mark.parametrize(
    ("model", "name", "renamed", "absent"),
    [
        (Joined, "a.csv", "first,is_active\nBo,false\n", "first\nBo\n"),
        (Plain, "a.csv", "id,\na,false\n", "id,\na,\n"),
        (Flags, "a.jsonl", '{"id": "a", "flags": {"is_active": false}}', '{"id": "a", "flags": {}}'),
    ],
)
def test_a_renamed_column_is_refused_however_the_model_reads_it(check, model, name, renamed, absent):
    assert "optional_columns=['active']" in check(renamed, name, model=model, extra_columns=["first"])["error"]
    assert check(absent, name, model=model, extra_columns=["first"])["written"] == 1
