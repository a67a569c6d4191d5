"""Folders of parts on the deployed template. Each has several packs, so the Map stages it."""

import io
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest
from arro3.core import Array, DataType, Table
from arro3.io import write_parquet

from bucketload.client.stack import Stack
from bucketload.ledger.folders.waiting_parts import waiting_folders
from bucketload.local.deploy import deploy
from tests.support.faults import rigged
from tests.support.folders import dynamodb_export, redshift, spark
from tests.support.stacks import Deployed, books, eventually

FEEDS = Path(__file__).with_name("folder_feeds.py")
SIZES = [4, 0, 7, 9]


def items(count):
    return {str(n): {"id": str(n), "name": f"name {n}"} for n in range(count)}


def parquet(numbers):
    columns = {"id": [str(n) for n in numbers], "name": [f"name {n}" for n in numbers]}
    content = io.BytesIO()
    write_parquet(Table.from_pydict({name: Array(one, DataType.string()) for name, one in columns.items()}), content)
    return content.getvalue()


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    with rigged(tmp_path_factory.mktemp("switches"), FEEDS) as rig:
        yield rig


@contextmanager
def without_events(rig):
    """The emulator would start a process for each part's event."""
    events = rig.client("events")
    bucket = rig.outputs["InboxBucket"]
    (rule,) = (rule["Name"] for rule in events.list_rules()["Rules"] if bucket in rule.get("EventPattern", ""))
    events.disable_rule(Name=rule)
    yield
    events.enable_rule(Name=rule)


def load(rig, objects):
    """Only the last object sends its event."""
    *parts, last = objects
    with without_events(rig):
        for key in parts:
            rig.put(key, objects[key])
    rig.put(last, objects[last])
    return rig.report(last.replace("summary.md5", "summary.json"))


def test_a_spark_folder_with_partitions_an_empty_part_and_leftovers_is_one_job(rig):
    parts = {
        "spark/a/dt=2026-12-30/part-00000.parquet": parquet(range(5)),
        "spark/a/dt=2026-12-30/part-00001.parquet": parquet([]),
        "spark/a/dt=2026-12-31/part-00000.parquet": parquet(range(5, 9)),
        "spark/a/_temporary/0/part-00002.parquet": parquet([99]),
    }
    for key, content in parts.items():
        rig.put(key, content)
    report = rig.load("spark/a/_SUCCESS", "")
    assert (report["error"], books(report)) == (None, {"read": 9, "written": 9})
    days = {key: item | {"dt": "2026-12-30" if int(key) < 5 else "2026-12-31"} for key, item in items(9).items()}
    assert rig.fields("spark/", by="id") == days
    assert not any(map(rig.jobs, parts))
    eventually(lambda: len(waiting_folders(rig.stack.ledger.table)) == 2, "a note of each partition")


def test_an_overwritten_part_and_a_kill_during_staging_change_nothing(rig):
    overwritten, stored = [], Counter()

    def rule(call):
        if call.method == "PUT" and call.path.endswith("/folder.json"):
            overwritten.append(rig.put("faults/a/part-00002-c000.csv", "id,name\n4,overwritten\n"))
        if call.method == "PUT" and "/packs/" in call.path:
            stored[call.path.rpartition("/")[2]] += 1
        return call.forward()

    with rig.proxy.using(rule):
        report = load(rig, spark("faults/a/", SIZES))
    assert (len(overwritten), (rig.switches / "killed").read_text()) == (1, report["job"])
    assert sorted(stored.values()) == [1, 1, 1, 2], "only the chunk of the killed pack is stored twice"
    assert (report["error"], books(report)) == (None, {"read": 20, "written": 20})
    assert rig.fields("faults/", by="id") == items(20)


@pytest.mark.parametrize("feed", ["redshift/", "export/", "copy/"])
def test_a_folder_with_a_manifest_is_one_job(rig, feed):
    objects = {
        "redshift/": redshift(rig.outputs["InboxBucket"], "redshift/venue_", SIZES),
        "export/": dynamodb_export("export/", SIZES),
        "copy/": {key.replace("old/", "copy/"): one for key, one in dynamodb_export("old/", SIZES).items()},
    }[feed]
    report = load(rig, objects)
    assert (report["error"], books(report)) == (None, {"read": 20, "written": 20})
    assert rig.fields(feed, by="id") == items(20)


def test_a_snapshot_in_other_parts_writes_what_changed_and_one_that_lacks_a_part_writes_nothing(rig):
    assert books(load(rig, spark("snapshot/1/", [30, 30, 40]))) == {"read": 100, "written": 100}
    assert books(load(rig, spark("snapshot/2/", [15] * 6 + [12]))) == {"read": 102, "written": 2, "unchanged": 100}

    listed = redshift(rig.outputs["InboxBucket"], "snapshot/3/", [30, 30, 42])
    del listed["snapshot/3/0001_part_00"]
    refused = load(rig, listed)
    assert (refused["status"], "0001_part_00 is in the manifest" in refused["error"]) == ("refused", True)

    unlisted = spark("snapshot/4/", [30, 30, 42])
    del unlisted["snapshot/4/part-00001-c000.csv"]
    held = load(rig, unlisted)
    assert (held["status"], "would delete 30 of 102" in held["error"]) == ("held", True)
    assert rig.fields("snapshot/", by="id") == items(102)


def test_a_folder_loads_from_an_existing_bucket_without_versioning(rig):
    aws = rig.aws
    aws.s3.create_bucket(Bucket="partner")
    aws.s3.put_bucket_notification_configuration(
        Bucket="partner", NotificationConfiguration={"EventBridgeConfiguration": {}}
    )
    deploy(aws, "shared", FEEDS, {"ExistingBucket": "partner", "WatchedPrefix": "drop/"})
    stack = Deployed(rig.emulator, Stack.find("shared", session=aws.session, endpoint_url=aws.endpoint))
    report = load(stack, spark("drop/a/", SIZES))
    assert (report["error"], books(report)) == (None, {"read": 20, "written": 20})
    assert stack.fields("drop/", by="id") == items(20)
