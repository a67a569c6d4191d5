import io
import json
import random
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import fastavro
import pytest

from bucketload.reading import Broken, ReadOptions, Unreadable, decode_row, encode_row, open_source
from bucketload.reading.avro import container, reader
from tests.support.binary_files import avro

CODECS = ["null", "deflate", "snappy", "zstandard", "bzip2", "xz"]
PEOPLE = {"id": "long", "name": ["null", "string"]}


def load(data, **options):
    rows = open_source(io.BytesIO(data), "a.avro", ReadOptions(**options)).rows
    return [decode_row(encode_row(row))[1] for row in rows]


def logical(kind, name, /, **more):
    return {"type": kind, "logicalType": name, **more}


def record(name, **fields):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": kind} for key, kind in fields.items()]}


def encoded(kind, value):
    file = io.BytesIO()
    fastavro.schemaless_writer(file, kind, value)
    return file.getvalue()


def by_hand(schema, block=b"", count=1):
    header = encoded({"type": "map", "values": "string"}, {"avro.schema": json.dumps(schema)})
    return b"Obj\x01" + header + bytes(16) + encoded("long", count) + encoded("bytes", block) + bytes(16)


@pytest.mark.parametrize(
    ("kind", "written", "read"),
    [
        ("float", 0.1, 0.1),
        ("bytes", b"\xff", b"\xff"),
        (logical("bytes", "decimal", precision=38, scale=2), Decimal("9" * 36 + ".10"), Decimal("9" * 36 + ".10")),
        (logical("fixed", "decimal", name="d", size=4, precision=5, scale=2), Decimal("-1.5"), Decimal("-1.50")),
        (["null", logical("int", "date")], 1, date(1970, 1, 2)),
        (logical("int", "time-millis"), 1500, time(0, 0, 1, 500_000)),
        (logical("long", "timestamp-millis"), 1000, datetime(1970, 1, 1, 0, 0, 1, tzinfo=UTC)),
        (logical("long", "local-timestamp-micros"), 1, datetime(1970, 1, 1, microsecond=1)),
        (logical("long", "timestamp-nanos"), 1, "1970-01-01T00:00:00.000000001+00:00"),
        (logical("fixed", "duration", name="d", size=12), timedelta(2), timedelta(2)),
        (logical("string", "unheard-of"), "x", "x"),
        ({"type": "enum", "name": "e", "symbols": ["A", "B"]}, "B", "B"),
        ({"type": "map", "values": logical("int", "date")}, {"a": 0}, {"a": date(1970, 1, 1)}),
        ({"type": "array", "items": ["null", "long", logical("int", "date")]}, [None, 2**40], [None, 2**40]),
        (["string", logical("int", "date")], 0, date(1970, 1, 1)),
        (record("a.P", x=record("Q", n="float"), y="Q"), *[{"x": {"n": 0.1}, "y": {"n": 0.2}}] * 2),
    ],
)
def test_each_type_keeps_its_value(kind, written, read):
    assert load(avro({"value": kind}, [[written]])) == [[read]]


@pytest.mark.parametrize(
    ("kind", "bad", "good", "reason"),
    [
        (logical("int", "date"), encoded("int", 2**30), b"\0", "value: a date or duration out of range"),
        (logical("fixed", "duration", name="d", size=12), b"\1" + bytes(11), bytes(12), "in months"),
        ({"type": "map", "values": "int"}, b"\4\2a\0\2a\0\0", b"\0", "the same key twice"),
        ("string", b"\2\xff", b"\2a", "not UTF-8"),
        ("bytes", encoded("bytes", bytes(5_000_000)), b"\0", "larger than 4 MiB"),
    ],
    ids=range(5),
)
def test_a_bad_record_is_rejected_alone(kind, bad, good, reason):
    rows = load(by_hand(record("Row", value=kind), good + bad + good, 3))
    assert [isinstance(row, Broken) for row in rows] == [False, True, False]
    assert reason in rows[1].reason


@pytest.mark.parametrize("codec", CODECS)
def test_each_codec_is_read_up_to_the_limit_on_a_block(codec, monkeypatch):
    rows = [[number, "x" * 1000] for number in range(600)]
    data = avro(PEOPLE, rows, codec=codec, sync_interval=400_000)
    assert load(data) == rows
    monkeypatch.setattr(container, "MAX_BLOCK_BYTES", 300_000)
    with pytest.raises(Unreadable, match=r"line 1, in the block at byte \d+: a block unpacks to over"):
        load(data)


def test_a_file_is_refused_wherever_it_is_cut_off_except_between_blocks():
    marker = b"0123456789abcdef"
    data = avro(PEOPLE, [[number, "x"] for number in range(200)], sync_interval=400, sync_marker=marker)
    for end in range(4, len(data)):
        if not data[:end].endswith(marker):
            with pytest.raises(Unreadable, match=r"(in the header|line \d+, in the block at byte .*): .* cut off"):
                load(data[:end])


def doubling(levels):
    return record(f"R{levels}", a=doubling(levels - 1), b=f"R{levels - 1}") if levels else record("R0", a="null")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"id,name\n", "not an Avro container file"),
        (by_hand("long", b"\0"), "does not hold records"),
        (by_hand(record("Row", a="Unknown")), "schema is not valid"),
        (by_hand(record("Row", next=["null", "Row"])), "contains itself"),
        (by_hand(doubling(40)), "over 50,000 types"),
        (by_hand(record("Row", a={"type": "array", "items": "null"})), "only nulls"),
        (by_hand(record("Row", a="null"), count=2**60), "over 100,000,000 cells"),
        (by_hand(record("Row", a="int"), b"\0\0"), "holds more than the records"),
        (by_hand(record("Row", a="int"), b"\0", 2), "line 2: .* does not fit"),
        (by_hand(record("Row", a="string"), encoded("long", 2**62)), "line 1: .* does not fit"),
        (avro(PEOPLE, [[1, "abc"]], codec="snappy").replace(b"abc", b"abd"), "checksum"),
        (avro(PEOPLE, []).replace(b"\x08null", b"\x08lzo2"), "the codec 'lzo2'"),
    ],
    ids=range(12),
)
def test_a_refusal_names_its_cause(data, cause):
    with pytest.raises(Unreadable, match=cause):
        load(data)


def test_the_elements_of_arrays_count_as_cells(monkeypatch):
    monkeypatch.setattr(reader, "MAX_CELLS", 10)
    fields = {"a": {"type": "array", "items": "int"}}
    assert load(avro(fields, [[[0] * 9]])) == [[[0] * 9]]
    with pytest.raises(Unreadable, match="over 10 cells"):
        load(avro(fields, [[[0] * 10]]))


@pytest.mark.slow
@pytest.mark.parametrize("codec", CODECS)
def test_random_damage_ends_in_rows_or_a_refusal(codec):
    fields = PEOPLE | {"days": {"type": "map", "values": ["string", logical("int", "date")]}}
    data = avro(fields, [[n, "abc", {"a": n}] for n in range(30)], codec=codec, sync_marker=bytes(range(16)))
    chance, loaded = random.Random(1), 0
    for _ in range(300):
        changed = bytearray(data)
        changed[chance.randrange(len(data))] = chance.randrange(256)
        with suppress(Unreadable):
            loaded += bool(load(changed))
    assert loaded < 200
