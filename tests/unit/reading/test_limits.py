import gzip
import io
import subprocess
import sys
from dataclasses import replace

import pytest

from bucketload.reading import ReadOptions, Unreadable, check_size, limits, open_source
from bucketload.reading.formats import FORMATS

pytestmark = pytest.mark.slow

MEMORY_CAP = 300 << 20
READER = f"""
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, ({MEMORY_CAP}, {MEMORY_CAP}))
from dataclasses import replace
from bucketload.reading import ReadOptions, Unreadable, open_source
from bucketload.reading.formats import FORMATS
FORMATS["jsonl"] = replace(FORMATS["jsonl"], max_bytes=400_000_000)
try:
    for _ in open_source(sys.stdin.buffer, sys.argv[1], ReadOptions()).rows:
        pass
except Unreadable as error:
    print(error)
"""


def count(data, name):
    return len(list(open_source(io.BytesIO(data), name, ReadOptions()).rows))


@pytest.mark.parametrize(
    ("name", "options", "most", "label"),
    [
        ("a.CSV.gz", {}, limits.MAX_FILE_BYTES, "10 GB"),
        ("a.parquet", {}, limits.MAX_PARQUET_BYTES, "2 GB"),
        ("a.dat", {"format": "xlsx"}, limits.MAX_XLSX_BYTES, "100 MB"),
    ],
)
def test_an_object_is_refused_from_its_size_alone(name, options, most, label):
    check_size(name, most, ReadOptions(**options))
    with pytest.raises(Unreadable, match=f"larger than {label}"):
        check_size(name, most + 1, ReadOptions(**options))


@pytest.mark.parametrize(("name", "pack"), [("a.csv", bytes), ("a.csv.gz", gzip.compress)])
def test_bytes_are_counted_after_decompression(name, pack, monkeypatch):
    monkeypatch.setitem(FORMATS, "csv", replace(FORMATS["csv"], max_bytes=400))
    data = b"a,b\n" + b"1,2\n" * 99
    assert count(pack(data), name) == 99
    with pytest.raises(Unreadable, match="larger than 400 bytes"):
        count(pack(data + b"\n"), name)


def test_one_record_above_the_limit_refuses_the_file(monkeypatch):
    monkeypatch.setitem(FORMATS, "csv", replace(FORMATS["csv"], max_records=2))
    assert count(b"a\n1\n\n2\n\n", "a.csv") == 2
    with pytest.raises(Unreadable, match=r"line 4: .*more than 2 records"):
        count(b"a\n1\n2\n3\n", "a.csv")


@pytest.mark.parametrize(
    ("limit", "value", "data", "refusal"),
    [
        ("MAX_PARSED_RECORDS", 2, b"[{},{},{}]", "more than 2 records, the limit for a JSON array"),
        ("MAX_PARSED_BYTES", 9, b"[{},{},{}]", "larger than 9 bytes, the limit for a JSON array"),
        ("MAX_LINES", 3, b"{}\n\n\n{}\n", "more than 3 lines"),
    ],
)
def test_the_other_limits_hold_at_their_exact_value(limit, value, data, refusal, monkeypatch):
    monkeypatch.setattr(limits, limit, value + 1)
    assert count(data, "a.jsonl") > 1
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(Unreadable, match=refusal):
        count(data, "a.jsonl")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")
@pytest.mark.parametrize(
    ("name", "start", "repeated", "refusal"),
    [
        ("a.csv.gz", b"a,b\n1,", b"x", "line 2 is longer than 4 MiB"),
        ("a.csv.gz", b'a,b\n1,"', b"x\n", "line 2: a quote opens"),
        ("a.csv.gz", b"a,b\n", b"\n", "blank lines"),
        ("a.json.gz", b"", b"\r\n", "blank lines"),
        ("a.json.gz", b"[{},", b" ", "blank lines"),
        ("a.json.gz", b'[{},\n{"a": "', b"x", "line 2: a JSON value runs on for more than 4 MiB"),
        ("a.json.gz", b'[{},\n{"a": [', b"{},", "line 2: a JSON value runs on for more than 4 MiB"),
        ("a.json.gz", b"[{},\n", b"1", "line 2: a JSON value runs on for more than 4 MiB"),
        ("a.json.gz", b"[{},\n", b"[", "line 2: a record is nested"),
        ("a.json.gz", b"{\n", b'"a":{\n', "line 1: a record is nested"),
        pytest.param("a.jsonl.gz", b"", b'{"a":"' + b"x" * 9999 + b'"}\n', "larger than 400 MB once", id="bomb"),
    ],
)
def test_a_file_that_unpacks_to_gigabytes_is_refused_in_little_memory(name, start, repeated, refusal):
    megabyte = gzip.compress(repeated * (1_000_000 // len(repeated)))
    data = gzip.compress(start) + megabyte * 4000
    done = subprocess.run([sys.executable, "-c", READER, name], input=data, capture_output=True, timeout=60)
    assert done.stderr == b""
    assert refusal in done.stdout.decode()


def test_lines_keep_their_numbers_after_a_cell_that_spans_many_reads():
    cell = "x\n" * limits.READ_SIZE * 2
    rows = open_source(io.BytesIO(f'a,b\n1,2\n3,"{cell}"\n4,5\n'.encode()), "a.csv", ReadOptions()).rows
    assert list(rows) == [(2, ["1", "2"]), (3, ["3", cell]), (4 + 2 * limits.READ_SIZE, ["4", "5"])]
