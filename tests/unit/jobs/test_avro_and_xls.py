import gzip

import pytest
from pydantic import BaseModel

from bucketload import Feed
from tests.support.binary_files import avro, xls
from tests.support.memory.stack import MemoryStack


class Stock(BaseModel):
    id: str
    count: int


def as_avro(*rows):
    return avro({"id": "string", "count": ["long", "string"]}, rows, codec="deflate")


def as_xls(*rows):
    return xls([("id", "count"), *rows])


@pytest.mark.parametrize(("name", "write", "line"), [("avro", as_avro, 2), ("xls", as_xls, 3)])
def test_a_snapshot_is_previewed_loaded_and_amended(name, write, line):
    stack = MemoryStack(Feed(prefix="s/", key="id", model=Stock, snapshot=True))
    stack.load(f"s/1.{name}.gz", gzip.compress(write(("a", 1), ("b", 2), ("c", 3))))
    second = write(("a", 4), ("b", "many"), ("d", 5))
    stack.preview(f"s/2.{name}", second)
    stack.load(f"s/cut.{name}", second[:-3])
    assert {key: item["count"] for key, item in stack.fields().items()} == {"a": 1, "b": 2, "c": 3}
    report = stack.load(f"s/2.{name}", second)
    assert [reject.line for reject in stack.rejects(report)] == [line]
    assert {key: item["count"] for key, item in stack.fields().items()} == {"a": 4, "b": 2, "d": 5}
    stack.amend(report, b'{"id": "b", "count": 6}\n', "fixes.jsonl")
    assert stack.fields()["b"]["count"] == 6


def test_sparks_avro_parts_load_as_one_folder():
    stack = MemoryStack(Feed(prefix="s/", key="id", model=Stock, folder=True))
    stack.put("s/out/part-00000-5f0c-c000.avro", avro({"other": "int"}, []))
    stack.put("s/out/part-00001-5f0c-c000.snappy.avro", as_avro(("a", 1)))
    stack.put("s/out/.part-00001-5f0c-c000.snappy.avro.crc", b"crc")
    stack.put("s/out/part-00002-5f0c-c000.avro", as_avro(("b", 2)))
    assert stack.load("s/out/_SUCCESS", b"")["written"] == 2
