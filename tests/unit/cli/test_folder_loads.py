"""The commands with a folder of parts, in this process, on a stack in memory."""

import os

import pytest

from bucketload import Feed
from bucketload.jobs.late.step import check_deadlines
from tests.support.folders import dynamodb_export, redshift, spark
from tests.support.memory.dynamodb import client_error
from tests.support.memory.s3 import MemoryS3
from tests.support.stacks import json_lines
from tests.unit.cli.test_review_commands import deploy  # noqa: F401 (a fixture)

EXPORT = "AWSDynamoDB/01700000000000-0a1b2c3d/"
LAYOUTS = {
    "_SUCCESS": spark("", [2, 3]),
    "unload_manifest": redshift("elsewhere", "unload_", [2, 3]),
    f"{EXPORT}manifest-summary.json": dynamodb_export("", [2, 3]),
}


@pytest.fixture
def stack(request, monkeypatch):
    listing = MemoryS3._list_object_versions

    def with_is_latest(self, **arguments):
        """No key here has a second version."""
        return {"Versions": [one | {"IsLatest": True} for one in listing(self, **arguments)["Versions"]]}

    monkeypatch.setattr(MemoryS3, "_list_object_versions", with_is_latest)
    return request.getfixturevalue("deploy")(
        Feed(prefix="parts/", key="id", folder=True), Feed(prefix="files/", key="id")
    )


def saved(tmp_path, objects):
    for name, content in objects.items():
        path = tmp_path / "out" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return str(tmp_path / "out")


def lines(stack, *arguments):
    return json_lines(stack.cli(*arguments, "--json").stdout)


@pytest.mark.parametrize("marker", LAYOUTS)
def test_a_folder_is_previewed_and_uploaded_as_one_job(stack, tmp_path, marker):
    folder = saved(tmp_path, LAYOUTS[marker])
    assert [one["change"] for one in lines(stack, "preview", folder, "--prefix", "parts")] == ["added"] * 5
    loaded = lines(stack, "upload", folder, "--prefix", "parts")
    assert [(job["key"], job["written"]) for job in loaded] == [(f"parts/{marker}", 5)]


def test_under_another_feed_each_part_is_a_job_and_the_folder_has_no_preview(stack, tmp_path):
    folder = saved(tmp_path, LAYOUTS["_SUCCESS"])
    loaded = lines(stack, "upload", folder, "--prefix", "files")
    assert [(job["error"], job["written"]) for job in loaded] == [(None, 2), (None, 3)]
    assert lines(stack, "sweep", "--days", "1", "--dry-run") == []
    with pytest.raises(Exception, match="no feed with folder=True"):
        stack.cli("preview", folder, "--prefix", "files")


@pytest.mark.parametrize("name", ["fixes.csv", "fixes.jsonl"])
def test_a_reject_names_its_part_and_is_amended_from_its_file(stack, tmp_path, name):
    folder, fixes = saved(tmp_path, spark("", [2]) | {"part-9.csv": "id,name\n,nobody\n"}), tmp_path / name
    job = lines(stack, "upload", folder, "--prefix", "parts")[0]["job"]
    assert [(one["part"], one["line"]) for one in lines(stack, "rejects", job)] == [("parts/part-9.csv", 2)]
    assert "parts/part-9.csv, line 2: " in stack.cli("rejects", job).stdout
    stack.cli("rejects", job, "--out", str(fixes))
    assert "parts/part-9.csv" in fixes.read_text()
    fixes.write_text(fixes.read_text().replace('""', '"7"').replace("null", '"7"'))
    (amended,) = lines(stack, "upload", str(fixes), "--amends", job)
    assert (amended["error"], amended["written"]) == (None, 1)


@pytest.mark.parametrize("marker", LAYOUTS)
def test_a_sweep_starts_a_marker_whose_event_was_lost_and_none_of_its_parts(stack, marker):
    for name, content in LAYOUTS[marker].items():
        stack.put(f"parts/{name}", content)
    for options in (["--dry-run"], []):
        assert [one["key"] for one in lines(stack, "sweep", "--days", "1", *options)] == [f"parts/{marker}"]
    assert lines(stack, "status", f"parts/{marker}")[0]["written"] == 5
    assert lines(stack, "sweep", "--days", "1") == []


def test_a_sweep_leaves_parts_alone_that_no_marker_has_followed(stack):
    stack.put("parts/part-00000.csv", "id,name\n1,a\n")
    check_deadlines(stack.services, "alarms", "bucketload")
    assert lines(stack, "sweep", "--days", "1") == []


@pytest.fixture
def snapshots(request):
    return request.getfixturevalue("deploy")(Feed(prefix="whole/", key="id", folder=True, snapshot=True))


def nightly(tmp_path, write, name):
    return saved(tmp_path / write, {f"part-00000-{write}.csv": f"id,name\n1,{name}\n", "_SUCCESS": ""})


def test_a_snapshot_is_not_uploaded_among_the_parts_of_an_earlier_one(snapshots, tmp_path):
    for _ in range(2):
        assert lines(snapshots, "upload", nightly(tmp_path, "f3c1", "old"), "--prefix", "whole")[0]["error"] is None
    with pytest.raises(Exception, match="--prefix of its own"):
        snapshots.cli("upload", nightly(tmp_path, "2b9e", "new"), "--prefix", "whole")
    assert "whole/part-00000-2b9e.csv" not in snapshots.account.s3.buckets["inbox"]


def test_the_stack_refuses_such_a_snapshot_if_the_uploader_may_not_look(snapshots, tmp_path, monkeypatch):
    def denied(_):
        raise client_error("AccessDeniedException", "GetItem")

    monkeypatch.setattr("bucketload.client.inbox.reused_prefixes.deployed_feed_list", denied)
    assert lines(snapshots, "upload", nightly(tmp_path, "f3c1", "old"), "--prefix", "whole")[0]["written"] == 1
    (second,) = lines(snapshots, "upload", nightly(tmp_path, "2b9e", "new"), "--prefix", "whole")
    assert (second["status"], "--prefix of its own" in second["error"]) == ("refused", True)


def test_new_parts_can_be_uploaded_to_the_prefix_of_a_feed_that_is_no_snapshot(stack, tmp_path):
    for write in ("f3c1", "2b9e"):
        assert lines(stack, "upload", nightly(tmp_path, write, write), "--prefix", "parts")[0]["read"] == 1
    assert stack.fields()["1"]["name"] == "2b9e"


def test_a_folder_with_several_writes_and_markers_is_one_job_in_which_the_newest_write_wins(stack, tmp_path):
    old, new = "dt=1/part-00000-f3c1.csv", "dt=1/part-00000-2b9e.csv"
    folder = saved(tmp_path, {old: "id,name\n1,old\n", new: "id,name\n1,new\n", "dt=1/_SUCCESS": "", "_SUCCESS": ""})
    os.utime(f"{folder}/{old}", (1e9, 1e9))
    assert [job["key"] for job in lines(stack, "upload", folder, "--prefix", "parts")] == ["parts/_SUCCESS"]
    assert stack.fields()["1"]["name"] == "new"


@pytest.mark.parametrize("inside", ["", "/dt=1"])
@pytest.mark.parametrize("command", ["upload", "preview", "check"])
def test_a_local_delta_table_is_refused(stack, tmp_path, command, inside):
    folder = saved(tmp_path, spark("dt=1/", [2]) | {"_delta_log/0.json": "{}"})
    with pytest.raises(Exception, match="Delta Lake"):
        stack.cli(command, folder + inside, "--prefix", "parts")


def test_a_sweep_starts_a_tables_marker_and_not_those_of_its_partitions(stack):
    for name, content in (spark("dt=1/", [2]) | {"_SUCCESS": ""}).items():
        stack.put(f"parts/{name}", content)
    assert [one["key"] for one in lines(stack, "sweep", "--days", "1")] == ["parts/_SUCCESS"]


@pytest.mark.parametrize("inside", ["", "/data"])
def test_a_local_iceberg_table_is_refused(stack, tmp_path, inside):
    folder = saved(tmp_path, spark("data/", [2]) | {"metadata/v1.metadata.json": "{}"})
    with pytest.raises(Exception, match="Iceberg"):
        stack.cli("upload", folder + inside, "--prefix", "parts")
