"""Small files that stand for huge ones are refused under a cap on memory and time."""

import struct
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.binary_files import avro

pytestmark = pytest.mark.slow

READER = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (700 << 20, 700 << 20))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
from bucketload.reading import ReadOptions, Unreadable, open_source
try:
    for _ in open_source(sys.stdin.buffer, sys.argv[1], ReadOptions()).rows:
        pass
except Unreadable as error:
    print(error)
"""


def large_block():
    return avro({"a": "bytes"}, [[bytes(70_000_000)]], codec="zstandard")


def long_array():
    # A fixed value has the same bytes as an array of eight million records, and is much quicker to write.
    content = b"\x80\x80\x80\x08" + bytes(2**23 + 1)
    item = {"type": "record", "name": "Item", "fields": [{"name": "b", "type": "boolean"}]}
    marker = bytes(range(16))
    header = avro({"a": {"type": "array", "items": item}}, [], sync_marker=marker)
    body = avro({"a": {"type": "fixed", "name": "F", "size": len(content)}}, [[content]], sync_marker=marker)
    return header + body.partition(marker)[2]


def looping_sectors():
    """The workbook claims to be small, and the table of small sectors leads from the first back to the first."""
    data = bytearray((Path(__file__).parent / "files/prices.xls").read_bytes())
    root, book = (data.index(name.encode("utf-16-le")) for name in ("Root Entry", "Workbook"))
    struct.pack_into("<ii", data, book + 116, 0, 100)
    table = len(data) // 512 - 1
    # Two new sectors hold that table and the small sectors, and each is marked as the last of its chain.
    struct.pack_into("<ii", data, 60, table, 1)
    struct.pack_into("<ii", data, root + 116, table + 1, 512)
    struct.pack_into("<ii", data, 512 * (1 + struct.unpack_from("<i", data, 76)[0]) + 4 * table, -2, -2)
    return bytes(data) + bytes(1024)


@pytest.mark.parametrize(
    ("name", "write", "cause"),
    [
        ("a.avro", large_block, "a block unpacks to over 64 MB"),
        ("a.avro", long_array, "line 1: the record has too many values"),
        ("a.xls", looping_sectors, "damaged or not an Excel workbook (0)"),
    ],
)
def test_a_file_beyond_a_limit_is_refused(name, write, cause):
    done = subprocess.run([sys.executable, "-c", READER, name], input=write(), capture_output=True)
    assert cause in done.stdout.decode(), done.stderr
