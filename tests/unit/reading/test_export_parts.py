import gzip
import io
from decimal import Decimal

import duckdb
import pytest
from pydantic import BaseModel

from bucketload import Feed
from bucketload.feeds.shaper import Shaper
from bucketload.reading import ReadOptions, Unreadable, as_found, decode_row, encode_row, open_source
from bucketload.records.file_reading import FileReading


class Sale(BaseModel):
    id: int
    year: int
    city: str | None = None


def sales(data, key, **settings):
    feed = Feed(prefix="", model=Sale, **settings)
    reading = FileReading.open(io.BytesIO(data), key, len(data), feed)
    layout, rows = reading.source.layout, list(map(decode_row, map(encode_row, reading.rows())))
    shaper = Shaper(feed, layout, reading.survey.conventions())
    return [shaper.parse(as_found(payload, layout)) for _, payload in rows]


def records(data, key, *expected):
    source = open_source(io.BytesIO(data), key, ReadOptions(expected=expected))
    return [as_found(payload, source.layout) for _, payload in source.rows]


@pytest.mark.parametrize("data", [b"", gzip.compress(b"", mtime=0)])
@pytest.mark.parametrize(
    ("key", "format_name"),
    [
        ("out/dt=1/part-00001-5f0c.c000.csv.gz", None),
        ("unload/venue_0003_part_00.gz", "csv"),
        ("p/AWSDynamoDB/0176-ab/data/abc.json.gz", "dynamodb-json"),
    ],
)
def test_an_empty_part_of_an_export_has_no_records(key, format_name, data):
    assert sales(data, key, format=format_name) == []


@pytest.mark.parametrize("key", ["a.csv.gz", "part-2026.csv.gz", "spare-part-00001.csv.gz", "part-00001/a.csv.gz"])
def test_a_lone_empty_file_is_refused(key):
    with pytest.raises(Unreadable, match="is empty"):
        sales(gzip.compress(b""), key)


def test_an_empty_part_is_refused_where_a_trailer_has_to_prove_it_whole():
    with pytest.raises(Unreadable, match="is empty"):
        sales(b"", "part-00000.csv", trailer=r"END,(\d+)")


@pytest.mark.parametrize(
    ("data", "name", "format_name"),
    [
        (b"id\n7\n", "a.csv", None),
        (b'{"id": 7}\n', "a.jsonl", None),
        (b'[{\n"id": 7\n}]', "a.json", None),
        (b'{"Item": {"id": {"N": "7"}}}', "a.json", "dynamodb-json"),
    ],
)
@pytest.mark.parametrize(("folder", "city"), [("a%2Fb+c %22", 'a/b+c "'), ("__HIVE_DEFAULT_PARTITION__", None)])
def test_the_models_fields_are_taken_from_the_path(data, name, format_name, folder, city):
    key = f"year=1999/YEAR=2026/city={folder}/{name}"
    assert sales(data, key, format=format_name) == [Sale(id=7, year=2026, city=city)]


def test_a_partitioned_parquet_file_comes_back_whole(tmp_path):
    query = "SELECT 7 AS id, 2026 AS year, 'São Paulo/SP' AS city"
    duckdb.sql(f"COPY ({query}) TO '{tmp_path}/out' (FORMAT parquet, PARTITION_BY (year, city))")
    [path] = tmp_path.rglob("*.parquet")
    assert sales(path.read_bytes(), str(path.relative_to(tmp_path))) == [Sale(id=7, year=2026, city="São Paulo/SP")]


def test_a_column_of_the_file_wins_and_a_folder_that_the_feed_does_not_name_adds_nothing():
    assert records(b"id,Year\n7,1999\n", "run=3/year=2026/a.csv", "id", "year") == [{"id": "7", "Year": "1999"}]
    found = records(b'{"Year": 1}\n{"a": 1.10}\n{}\n{"a":\n', "run=3/year=2026/a.jsonl", "year")
    assert found == [{"Year": 1}, {"a": Decimal("1.10"), "year": "2026"}, {"year": "2026"}, '{"a":']
