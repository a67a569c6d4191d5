"""What `check` says about keys is exact, however many of them share a slot."""

import random

import pytest

from bucketload import Delete, Feed
from bucketload.jobs.check import key_census
from bucketload.jobs.check.dry_run import StackStandIn, dry_run
from tests.support.memory.stack import MemoryStack


@pytest.fixture(params=[3, 1 << 20], ids=["crowded slots", "free slots"])
def check(request, monkeypatch, tmp_path):
    for name in ("FEWEST_SLOTS", "MOST_SLOTS", "PARTITION_SLOTS"):
        monkeypatch.setattr(key_census, name, request.param)

    def check(feed, content):
        (tmp_path / "a.csv").write_text(content)
        return dry_run(tmp_path / "a.csv", "a.csv", feed, StackStandIn(), run_handler=True)

    return check


def as_csv(rows):
    return "a,b\n" + "".join(f"{a},{b}\n" for a, b in rows)


@pytest.mark.slow
def test_records_with_several_items_and_repeated_keys_are_counted_as_in_a_load(check):
    draw = random.Random(0).randrange
    content = as_csv((f"a{draw(40)}", f"b{draw(40)}") for _ in range(100))
    feed = Feed(prefix="", key="id", handler=lambda row: [{"id": row["a"]}, {"id": row["b"]}], chunk_records=1)
    checked, loaded = check(feed, content).report.model_dump(), MemoryStack(feed).load("a.csv", content)
    names = ("written", "superseded", "items")
    assert [checked[name] for name in names] == [loaded[name] for name in names]
    assert checked["superseded"] > 0


def test_a_delete_of_a_repeated_key_is_not_superseded(check):
    feed = Feed(prefix="", key="a", deletes=True, handler=lambda row: Delete(row) if row["b"] == "gone" else row)
    report = check(feed, as_csv([("k", "x"), ("k", "y"), ("k", "gone")])).report
    assert (report.written, report.superseded, report.deleted) == (2, 1, 1)


def test_repeated_similar_and_hot_keys_are_found_across_chunks(check):
    rows = [(name, number) for name, count in [("hot", 1200), ("warm", 1000), ("cold", 900)] for number in range(count)]
    found = check(
        Feed(prefix="", name="f", key=("a", "b"), chunk_records=500), as_csv([*rows, ("hot", 7), ("Cold", 1)])
    )
    assert found.keys.repeated == [("f#hot / 7", 2, 9, 3102)]
    assert found.keys.similar == [("f#Cold / 1", "f#cold / 1")]
    assert found.keys.hot == [("f#hot", 1201, 2)]
