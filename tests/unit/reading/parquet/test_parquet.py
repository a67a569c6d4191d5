"""The files in `files/` were written by pyarrow, so that the reader is not only tried on its own library's output."""

import io
import random
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import pytest
from arro3.core import Array, DataType, Table
from arro3.io import write_parquet

from bucketload.reading import Broken, ReadOptions, Unreadable, decode_row, encode_row, open_source, to_record
from bucketload.reading.parquet import reader


def fixture(name):
    return (Path(__file__).parents[1] / "files" / f"{name}.parquet").read_bytes()


def texts(values):
    file = io.BytesIO()
    write_parquet(Table.from_pydict({"a": Array(values, DataType.string())}), file, compression="snappy")
    return file.getvalue()


def load(data, **options):
    source = open_source(io.BytesIO(data), "a.parquet", ReadOptions(**options))
    rows = (decode_row(encode_row(row)) for row in source.rows)
    return {line: row.reason if isinstance(row, Broken) else to_record(row, source.layout) for line, row in rows}


def test_values_keep_their_types_and_blanks_are_left_out():
    records = load(fixture("types"))
    assert records[1] == {
        "price": Decimal("1234567890123456789012345678901234.5670"),
        "single": 0.1,
        "nanos": "2024-01-31T12:00:00.123456789+00:00",
        "clock": time(1),
        "took": timedelta(seconds=90),
        "rates": {"a": 0.1},
        "nested": {"days": [date(2024, 1, 31), None]},
        "kind": "a",
        "big": 2**64 - 1,
        "raw": b"\xff",
    }
    assert {name: value.isoformat() for name, value in records[2].items()} == {"nanos": "2024-01-31T12:00:00+00:00"}


def test_a_decimal_keeps_its_scale_and_its_sign():
    file, given = io.BytesIO(), ["0.50", "-0.01", "0.00"]
    write_parquet(Table.from_pydict({"a": Array(given, DataType.string()).cast(DataType.decimal128(2, 2))}), file)
    assert repr(list(load(file.getvalue()).values())) == repr([{"a": Decimal(text)} for text in given])


def test_int96_timestamps_far_from_today_do_not_wrap_around():
    assert load(fixture("int96")) == {
        1: {"at": datetime(9999, 12, 31), "all": [datetime(1, 1, 1)]},
        2: {"at": datetime(2024, 1, 31, 1)},
    }


def test_a_date_out_of_range_costs_only_its_record():
    assert list(load(fixture("far_date")).values()) == [
        {"day": date(1970, 1, 1)},
        "day: a date or duration out of range: 1073741824",
        {"day": date(1970, 1, 2)},
    ]


def test_a_moment_is_given_in_utc_whatever_its_zone_is_called():
    assert load(fixture("unknown_zone")) == {1: {"at": datetime(1970, 1, 1, tzinfo=UTC)}}


def test_int96_timestamps_keep_their_nanoseconds():
    assert load(fixture("int96_nanos")) == {1: {"a": "1969-12-31T23:59:59.999999999"}}


def test_the_largest_timestamp_is_never_clamped():
    assert load(fixture("largest")) == {
        1: {"nanos": "2262-04-11T23:47:16.854775807"},
        2: f"micros: a date or duration out of range: [{2**63 - 1}]",
    }


def test_a_repeated_key_in_a_map_costs_only_its_record():
    assert load(fixture("repeated_key")) == {
        1: "a: a map has the same key twice: [('k', 1), ('k', 2)]",
        2: {"a": {"k": timedelta(milliseconds=1)}},
    }


def test_names_that_are_repeated_differ_in_case_or_hold_quotes_keep_their_values():
    assert load(fixture("names")) == {
        1: {"a": 1, "A": 2, "a_2": 3, "column_4": 4, 's"; --': {"": 0, "x": 1, "X": 2}, "id": str(UUID(int=5))}
    }


@pytest.fixture
def temporary(monkeypatch, tmp_path):
    """The folder for temporary files, behind a link as on macOS, with a name that looks like a pattern."""
    (folder := tmp_path / "it's [a]=b*").mkdir()
    (tmp_path / "link").symlink_to(folder)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "link"))
    monkeypatch.setenv("TMPDIR", str(tmp_path / "link"))
    return folder


def test_each_reading_has_a_named_copy_until_it_ends(temporary):
    sources = [open_source(io.BytesIO(texts([text])), "a.parquet", ReadOptions()) for text in "xy"]
    assert len(list(temporary.iterdir())) == 2
    assert [list(source.rows) for source in sources] == [[(1, ["x"])], [(1, ["y"])]]
    assert list(temporary.iterdir()) == []


@pytest.mark.slow
def test_the_copy_that_a_killed_run_left_is_removed_by_the_next(temporary):
    script = (
        "import os, sys; from bucketload.reading import ReadOptions, open_source;"
        "source = open_source(sys.stdin.buffer, 'a.parquet', ReadOptions()); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", script], input=texts(["x"])).returncode == -signal.SIGKILL
    assert len(list(temporary.iterdir())) == 1
    (other := temporary / "other.parquet").write_text("not ours")
    assert load(texts(["y"])) == {1: {"a": "y"}}
    assert list(temporary.iterdir()) == [other]


def test_the_copy_of_a_reading_that_only_a_cycle_holds_is_removed_by_the_next(temporary):
    cycle = [open_source(io.BytesIO(texts(["x"])), "a.parquet", ReadOptions())]
    cycle.append(cycle)
    assert len(list(temporary.iterdir())) == 1
    del cycle
    assert load(texts(["y"])) == {1: {"a": "y"}}
    assert list(temporary.iterdir()) == []


def test_lines_count_on_across_batches():
    assert load(texts([str(line) for line in range(1, 1500)])) == {line: {"a": str(line)} for line in range(1, 1500)}


def test_an_oversized_record_is_rejected():
    assert load(texts(["x" * 5_000_000, "y"])) == {1: "the record is larger than 4 MiB", 2: {"a": "y"}}


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (b"", {}, "is empty"),
        (b"a,b\n1,2\n", {}, "not Parquet"),
        (fixture("types")[:-20], {}, "cut off"),
        (fixture("wide_decimal"), {}, "column 'a'.*60 digits"),
        (fixture("deep_lists"), {}, "column 'a'.*more than 10 deep"),
        (fixture("types"), {"trailer": r"END,(\d+)"}, "trailer"),
    ],
    ids=range(6),
)
def test_a_refusal_names_its_cause(data, options, cause):
    with pytest.raises(Unreadable, match=cause):
        load(data, **options)


@pytest.mark.parametrize(
    ("limit", "cause"),
    [("MAX_CELLS", "1,000 cells"), ("MAX_UNPACKED_BYTES", "unpacks to over"), ("MAX_VECTOR_BYTES", "at once")],
)
def test_a_small_file_that_expands_is_refused_before_its_first_row(monkeypatch, limit, cause):
    monkeypatch.setattr(reader, limit, 999 if limit == "MAX_CELLS" else 500_000)
    with pytest.raises(Unreadable, match=cause):
        open_source(io.BytesIO(texts(["x" * 1000] * 1000)), "a.parquet", ReadOptions())


@pytest.mark.parametrize("tries", [40, pytest.param(300, marks=pytest.mark.slow)])
def test_damage_anywhere_raises_nothing_but_a_refusal(tries):
    chance, loaded = random.Random(1), 0
    for _ in range(tries):
        data = bytearray(fixture("types"))
        data[chance.randrange(len(data))] = chance.randrange(256)
        with suppress(Unreadable):
            loaded += bool(load(bytes(data)))
    assert 0 < loaded < tries
