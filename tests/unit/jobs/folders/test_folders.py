import gzip
import json
import random
from datetime import date

import pytest
from pydantic import BaseModel

from bucketload import Feed, Reject
from tests.support.folders import dynamodb_export, numbered, redshift, spark
from tests.support.memory.stack import Execution, Killed, MemoryStack
from tests.support.stacks import books

SIZES = [4, 0, 7, 1, 8]
ITEMS = {str(n): {"id": str(n), "name": f"name {n}"} for n in range(20)}
LAYOUTS = {
    "spark": spark("in/day/", SIZES),
    "redshift": redshift("inbox", "in/day/venue_", SIZES),
    "redshift with headers": redshift("inbox", "in/day/", SIZES, header="id|name\n"),
    "redshift, copied": {
        key.replace("old/", "in/"): content for key, content in redshift("elsewhere", "old/day/", SIZES).items()
    },
    "dynamodb": dynamodb_export("in/", SIZES),
    "dynamodb, copied": {key.replace("old/", "in/"): one for key, one in dynamodb_export("old/", SIZES).items()},
}


@pytest.fixture(params=[250, 2], ids=["one pack", "several packs"], autouse=True)
def parts_in_a_pack(request, monkeypatch):
    monkeypatch.setattr("bucketload.jobs.plan.folders.folder_packs.MOST_IN_A_PACK", request.param)
    return request.param


def stack_for(**settings):
    return MemoryStack(Feed(**{"prefix": "in/", "folder": True, "key": "id"} | settings))


def load(stack, objects):
    """Every object's event, twice and in any order. Returns the one report."""
    events = [stack.put(key, content) for key, content in objects.items()] * 2
    random.Random(0).shuffle(events)
    (report,) = filter(None, map(stack.run, events))
    return report


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_folder_is_one_job_whatever_the_order_of_its_events(layout):
    stack = stack_for()
    report = load(stack, LAYOUTS[layout])
    assert (report["error"], books(report), stack.fields()) == (None, {"read": 20, "written": 20}, ITEMS)


def test_an_export_starts_with_the_last_of_its_manifest_files():
    stack = stack_for()
    reports = [stack.load(key, content) for key, content in LAYOUTS["dynamodb"].items()]
    assert (any(reports[:-1]), reports[-1]["written"]) == (False, 20)


def test_leftovers_are_no_parts_and_folders_give_fields():
    class Row(BaseModel):
        id: str
        dt: date

    stack = stack_for(model=Row, pattern="*.csv")
    objects = {"in/a/dt=2026-12-30/part-00000.csv": "id\n1\n", "in/a/dt=2026-12-31/part-00000.csv": "id\n2\n"}
    for name in ("_temporary/0/part-00001.csv", "_temporary/0/_SUCCESS", ".part-00000.csv", "_x/a.csv", "notes.txt"):
        objects[f"in/a/{name}"] = "id\n9\n"
    events = [stack.put(key, content) for key, content in (objects | {"in/a/_SUCCESS": ""}).items()]
    assert stack.run(events[-1])["written"] == 2
    assert stack.run(events[3]) is None
    assert {key: item["dt"] for key, item in stack.fields().items()} == {"1": "2026-12-30", "2": "2026-12-31"}


def test_what_databricks_has_committed_decides():
    stack = stack_for()
    commit = json.dumps({"added": ["part-00001-c000.csv"], "removed": ["part-00000-c000.csv"]})
    assert load(stack, {"in/a/_committed_1": commit} | spark("in/a/", [3, 2, 4]))["read"] == 2


def test_a_later_part_wins_and_a_marker_that_is_written_again_is_a_new_job():
    stack = stack_for()
    first = load(stack, {"in/b.csv": "id,name\n1,b\n", "in/a.csv": "id,name\n1,a\n", "in/_SUCCESS": ""})
    assert stack.fields()["1"]["name"] == "b"
    second = load(stack, {"in/c.csv": "id,name\n1,c\n", "in/_SUCCESS": ""})
    assert (second["job"] != first["job"], second["read"], stack.fields()["1"]["name"]) == (True, 1, "c")


def test_dates_are_settled_over_all_parts():
    class Row(BaseModel):
        id: str
        day: date

    stack = stack_for(model=Row)
    days = ["01/02/2026", "03/02/2026", "04/02/2026", "25/02/2026"]
    load(stack, {f"in/{n}.csv": f"id,day\n{n},{day}\n" for n, day in enumerate(days)} | {"in/_SUCCESS": ""})
    assert stack.fields()["0"]["day"] == "2026-02-01"


def damaged(layout, ending, change):
    objects = dict(LAYOUTS[layout])
    key = next(key for key in objects if key.endswith(ending))
    content = change(objects.pop(key))
    return objects if content is None else {key: content} | objects


@pytest.mark.parametrize(
    ("objects", "cause"),
    [
        (damaged("redshift", "0002_part_00", lambda _: None), "0002_part_00 is in the manifest, but is missing"),
        (
            damaged("redshift", "0002_part_00", lambda text: text[:-9]),
            "0002_part_00 has 56 bytes, but the manifest says 65",
        ),
        (damaged("dynamodb", "4.json.gz", lambda _: None), "4.json.gz is in the manifest, but is missing"),
        (
            damaged("dynamodb", "4.json.gz", lambda old: gzip.compress(gzip.decompress(old).upper().title())),
            "4.json.gz",
        ),
        (
            damaged(
                "dynamodb", "4.json.gz", lambda old: gzip.compress(gzip.decompress(old).replace(b"name 1", b"name 2"))
            ),
            "4.json.gz: it does not match",
        ),
        (damaged("dynamodb", "files.json", lambda text: text + b"\n"), "files.json does not match its checksum"),
        (damaged("spark", "4-c000.csv", lambda text: text.replace("name\n", "title\n")), "4-c000.csv: its columns"),
        ({"in/_SUCCESS": ""}, "no part"),
        ({"in/manifest": "{}"}, "entries: Field required"),
        ({"in/manifest": json.dumps({"entries": [{"url": "s3://other/in/a.csv"}]})}, "in another bucket"),
        ({"in/manifest": json.dumps({"entries": [{"url": "s3://inbox/secret/a.csv"}]})}, "not among the objects"),
    ],
)
def test_a_missing_or_damaged_part_refuses_the_job_and_is_named(objects, cause):
    stack = stack_for()
    report = load(stack, objects)
    assert (report["status"], stack.items()) == ("refused", [])
    assert cause in report["error"]


def test_a_count_that_differs_from_the_manifests_refuses_the_job():
    objects = dict(LAYOUTS["redshift"])
    objects["in/day/venue_manifest"] = objects["in/day/venue_manifest"].replace(
        '"record_count": 7', '"record_count": 9'
    )
    assert "it has 7 records, but the manifest says 9" in load(stack_for(), objects)["error"]


def test_a_marker_that_comes_before_its_parts_is_refused():
    objects = {"in/a.csv": numbered(0, 2), "in/_SUCCESS": "", "in/b.csv": numbered(2, 4)}
    assert "in/b.csv was written after" in load(stack_for(), objects)["error"]


def test_a_part_that_is_overwritten_after_the_marker_changes_nothing():
    stack = stack_for()
    *_, marker = [stack.put(key, content) for key, content in LAYOUTS["spark"].items()]
    stack.put("in/day/part-00000-c000.csv", "id,name\n0,overwritten\n")
    assert (stack.run(marker)["written"], stack.fields()) == (20, ITEMS)


def test_a_retry_stages_only_the_packs_that_are_missing(monkeypatch):
    monkeypatch.setattr("bucketload.jobs.plan.folders.folder_packs.MOST_IN_A_PACK", 2)
    stack, read, broken = stack_for(), [], ["in/day/part-00003-c000.csv"]

    def rule(operation, request, apply):
        if operation == "get_object" and request["Bucket"] == "inbox":
            read.append(request["Key"][-10])
            if request["Key"] in broken:
                raise Killed
        return apply()

    stack.account.rule = rule
    *_, marker = [stack.put(key, content) for key, content in LAYOUTS["spark"].items()]
    execution = Execution(stack, marker)
    while execution.advance():
        for task in execution.tasks:
            stack.serve(task)
    assert (execution.report["status"], stack.items()) == ("failed", [])
    assert "2 parts were not staged, from in/day/part-00002-c000.csv on" in execution.report["error"]
    broken.clear()
    read.clear()
    assert (stack.retry(execution.report)["written"], read, stack.fields()) == (20, ["2", "3"], ITEMS)


@pytest.mark.parametrize("settings", [{}, {"key": None}, {"snapshot": True}])
def test_a_reject_names_its_part_and_line_and_can_be_amended(settings):
    seen = {}

    def handler(record, context):
        seen[record["id"]] = (context.key, context.line)
        if record["name"] in ("name 5", "name 12"):
            raise Reject("told to")
        return record

    stack = stack_for(handler=handler, chunk_records=3, **settings)
    report = load(stack, LAYOUTS["spark"])
    places = [("in/day/part-00002-c000.csv", 3), ("in/day/part-00004-c000.csv", 2)]
    assert [(reject.part, reject.line) for reject in stack.rejects(report)] == places == [seen["5"], seen["12"]]
    assert stack.amend(report, stack.exported(report).replace("name ", "fixed "))["written"] == 2
    assert stack.fields().keys() == ITEMS.keys()


def test_a_snapshot_in_other_parts_writes_only_what_changed_and_a_lost_part_holds_it():
    stack = stack_for(snapshot=True)
    load(stack, spark("in/1/", [30, 30, 40]))
    report = load(stack, spark("in/2/", [15] * 6 + [12]))
    assert books(report) == {"read": 102, "written": 2, "unchanged": 100}
    assert stack.undo(report)["deleted"] == 2
    lacking = spark("in/3/", [30, 30, 40])
    del lacking["in/3/part-00001-c000.csv"]
    assert "would delete 30 of 100" in load(stack, lacking)["error"]


def test_too_many_parts_are_refused_before_any_is_read(monkeypatch):
    monkeypatch.setattr("bucketload.records.folders.listing.MOST_PARTS", 4)
    stack, read = stack_for(), []
    stack.account.rule = lambda operation, request, apply: read.append((operation, request.get("Bucket"))) or apply()
    assert "parts. Write fewer" in load(stack, LAYOUTS["spark"])["error"]
    assert ("get_object", "inbox") not in read


@pytest.mark.parametrize(
    ("settings", "more"),
    [({}, {"run": "7"}), ({"prefix": "in/run=7/"}, {}), ({"prefix": "in/run=", "snapshot": True}, {})],
)
def test_without_a_model_the_partitions_below_the_feeds_prefix_are_stored_too(settings, more):
    stack = stack_for(**settings)
    load(stack, {"in/run=7/dt=2026-12-31/part-00000.csv": "id\n1\n", "in/run=7/_SUCCESS": ""})
    assert stack.fields() == {"1": {"id": "1", "dt": "2026-12-31"} | more}
