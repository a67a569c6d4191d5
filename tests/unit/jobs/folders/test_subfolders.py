"""Which subfolders belong to a load, and the folders that cannot be loaded as they lie."""

import pytest

from bucketload import Feed
from tests.support.binary_files import avro
from tests.support.folders import numbered, spark
from tests.support.memory.stack import MemoryStack


def partitioned(stack):
    """Three partitions with a marker each, and then the table's. Yields each marker's event once it is written."""
    for day in range(3):
        stack.put(f"in/t/dt={day}/part-00000.csv", numbered(10 * day, 10 * day + 10))
        yield stack.put(f"in/t/dt={day}/_SUCCESS", "")
    yield stack.put("in/t/_SUCCESS", "")


def load(stack, objects):
    return [stack.load(key, content) for key, content in objects.items()][-1]


@pytest.mark.parametrize("order", [iter, list, lambda events: reversed(list(events))])
def test_with_a_marker_in_each_partition_each_row_loads_once_and_has_its_partitions_field(order):
    stack = MemoryStack(Feed(prefix="in/", folder=True))
    assert {stack.run(event)["status"] for event in order(partitioned(stack))} == {"succeeded"}
    assert {key: item["dt"] for key, item in stack.fields().items()} == {str(n): str(n // 10) for n in range(30)}


def test_a_snapshot_never_takes_a_partition_for_the_whole():
    stack = MemoryStack(Feed(prefix="in/", folder=True, key="id", snapshot=True))
    *partitions, whole = map(stack.run, partitioned(stack))
    assert ([report["status"] for report in partitions], whole["written"]) == (["refused"] * 3, 30)
    assert "in/t/_SUCCESS" in partitions[0]["error"]
    # Once the table is known to get a marker of its own, those of its partitions raise no alarm.
    *partitions, whole = map(stack.run, partitioned(stack))
    assert (partitions, whole["unchanged"]) == ([None] * 3, 30)


@pytest.mark.parametrize("settings", [{"prefix": "in/dt="}, {"prefix": "in/", "dated": "%Y-%m-%d"}])
def test_a_feed_can_say_that_each_dated_folder_is_a_whole_snapshot(settings):
    stack = MemoryStack(Feed(folder=True, key="id", snapshot=True, **settings))
    assert load(stack, spark("in/dt=2026-12-30/", [3]))["written"] == 3
    assert load(stack, spark("in/dt=2026-12-31/region=eu/", [3]))["status"] == "refused"


@pytest.mark.parametrize("stray", ["in/t/tmp/part-00000.csv", "in/t/dt=1/old/a.csv"])
def test_data_in_a_subfolder_that_is_no_partition_refuses_the_load(stray):
    stack = MemoryStack(Feed(prefix="in/", folder=True, key="id"))
    report = load(stack, {stray: "id,name\n0,stale\n"} | spark("in/t/", [3]))
    assert (report["status"], stray in report["error"], stack.items()) == ("refused", True, [])


@pytest.mark.parametrize(("log", "name"), [("_delta_log/0.json", "Delta Lake"), (".hoodie/1.commit", "Hudi")])
@pytest.mark.parametrize("last", ["_SUCCESS", "dt=1/_SUCCESS", "dt=1/part-00000.snappy.parquet"])
def test_the_parts_of_a_table_with_a_log_are_refused(log, name, last):
    stack = MemoryStack(Feed(prefix="in/", folder=last.endswith("_SUCCESS")))
    assert stack.load(f"in/t/{log}", "{}") is None
    stack.put("in/t/dt=1/part-00001.csv", numbered(0, 3))
    report = stack.load(f"in/t/{last}", "")
    assert (report["status"], name in report["error"], stack.items()) == ("refused", True, [])


@pytest.mark.parametrize("folder", [False, True])
@pytest.mark.parametrize("scratch", ["__magic/job-1/tasks/a.csv.pending", "__magic_job-0a1b/__base/_SUCCESS"])
def test_the_scratch_files_of_the_magic_committer_start_no_job(folder, scratch):
    assert MemoryStack(Feed(prefix="in/", folder=folder)).load(f"in/t/{scratch}", "{}") is None


@pytest.mark.parametrize(
    ("prefix", "dated", "folder", "written"),
    [
        ("in/", "%Y-%m-%d", "in/region=eu/dt=2026-12-31/", 0),
        ("in/region=eu/", "%Y-%m-%d", "in/region=eu/dt=2026-12-31/", 3),
        ("in/", "%Y/month=%m/day=%d", "in/year=2026/month=12/day=31/", 3),
    ],
)
def test_a_dated_folder_inside_another_partition_is_no_whole_snapshot(prefix, dated, folder, written):
    stack = MemoryStack(Feed(prefix=prefix, folder=True, key="id", snapshot=True, dated=dated))
    report = load(stack, spark(folder, [3]))
    assert (report["status"], len(stack.items())) == ("succeeded" if written else "refused", written)


UUID = "0a1b2c3d-0000-4000-8000-0123456789ab"
ONE_ROW = avro({"id": "string"}, [("a",)])


@pytest.mark.parametrize("log", [f"00001-{UUID}.metadata.json", "v2.gz.metadata.json", f"snap-71-1-{UUID}.avro"])
@pytest.mark.parametrize("last", ["_SUCCESS", "data/_SUCCESS", f"data/00000-1-{UUID}.avro"])
def test_an_iceberg_table_is_refused_since_it_keeps_the_files_that_it_has_rewritten(log, last):
    stack = MemoryStack(Feed(prefix="in/", folder=last.endswith("_SUCCESS")))
    assert stack.load(f"in/t/metadata/{log}", "{}") is None
    stack.put(f"in/t/data/00000-0-{UUID}.avro", ONE_ROW)
    report = stack.load(f"in/t/{last}", "" if last.endswith("_SUCCESS") else ONE_ROW)
    assert (report["status"], stack.items()) == ("refused", [])
    assert "Iceberg" in report["error"]


def test_another_folder_named_metadata_is_no_table_log():
    stack = MemoryStack(Feed(prefix="in/"))
    assert stack.load("in/metadata/shop.metadata.json", '{"id": "b"}')["written"] == 1
    assert stack.load("in/data/a.avro", ONE_ROW)["written"] == 1
