"""However a folder is cut into parts and packs, it loads as one file would."""

import gzip
import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from pydantic import BaseModel

from bucketload import Feed
from bucketload.jobs.plan.folders.folder_packs import settings_of
from tests.support.folders import redshift
from tests.support.memory.stack import MemoryStack

pytestmark = pytest.mark.usefixtures("parts_in_a_pack")


@pytest.fixture(params=[250, 1], ids=["one pack", "a pack for each part"])
def parts_in_a_pack(request, monkeypatch):
    monkeypatch.setattr("bucketload.jobs.plan.folders.folder_packs.MOST_IN_A_PACK", request.param)


def feed_for(**settings):
    return Feed(**{"prefix": "in/", "folder": True, "key": "id"} | settings)


def parts(*contents, ending="csv"):
    return {f"in/part-{n:05}.{ending}": content for n, content in enumerate(contents)} | {"in/_SUCCESS": ""}


def load(objects, **settings):
    stack = MemoryStack(feed_for(**settings))
    *_, marker = [stack.put(key, content) for key, content in objects.items()]
    return stack.run(marker), stack.fields()


def test_parts_with_different_separators_are_refused():
    class Row(BaseModel):
        id: str
        amount: Decimal

    report, items = load(parts("id,amount\n1,2\n", "id;amount\n2;1,234\n"), model=Row)
    assert items == {}
    assert "part-00001.csv: it is separated by ';'" in report["error"]


@pytest.mark.parametrize("contents", [("ann,rome\nbob,oslo\n", "cy,bern\n"), ("cy,bern\n", "ann,rome\nbob,oslo\n")])
def test_the_only_record_of_a_part_is_not_lost_as_its_header(contents):
    report, items = load(parts(*contents), key=None)
    assert items == {}
    assert "set columns= on the feed" in report["error"]


def test_parts_with_only_a_header_or_nothing_at_all_are_empty():
    contents = map(gzip.compress, (b"id,name\n", b"", b"id,name\n1,a\n", b"id,name\n"))
    report, items = load(parts(*contents, ending="csv.gz"))
    assert (report["error"], items) == (None, {"1": {"id": "1", "name": "a"}})


def test_a_short_part_without_a_header_has_the_separator_of_the_others():
    report, items = load(parts("1|Lee, Ann\n", "2|Bob\n3|Cy\n4|Di\n"), columns=["id", "name"])
    assert (report["error"], items.get("1")) == (None, {"id": "1", "name": "Lee, Ann"})


def test_a_record_at_the_end_of_a_part_is_not_taken_for_totals():
    report, items = load(parts("id,n\nEni,1\nBP,2\nTotal,3\n", "id,n\nShell,9\n"))
    assert (report["error"], sorted(items)) == (None, ["BP", "Eni", "Shell", "Total"])


def test_a_row_of_nulls_counts_towards_the_manifests_records():
    objects = redshift("inbox", "in/", [3], header="id|name\n")
    objects["in/0000_part_00"] = content = "id|name\n0|a\n|\n2|c\n"
    manifest = json.loads(objects["in/manifest"])
    manifest["entries"][0]["meta"]["content_length"] = len(content)
    report, items = load(objects | {"in/manifest": json.dumps(manifest)})
    assert (report["error"], sorted(items)) == (None, ["0", "2"])


def test_a_folder_inside_with_its_own_marker_is_another_load_unless_it_is_a_partition():
    inside = {"in/old/a.csv": "id\n8\n", "in/old/_SUCCESS": "", "in/d=1/a.csv": "id\n2\n", "in/d=1/_SUCCESS": ""}
    assert sorted(load(inside | parts(""))[1]) == ["2"]


@pytest.mark.parametrize("change", [{"date_order": "dmy"}, {"nulls": ["-"]}, {"model": None}])
def test_packs_are_staged_again_after_a_deploy_that_changes_what_is_surveyed(change):
    class Row(BaseModel):
        id: str
        day: date

    class Job:
        reviewed, replans = False, 0

    assert settings_of(feed_for(model=Row), Job) != settings_of(feed_for(**{"model": Row} | change), Job)


def test_a_late_event_loads_the_folder_as_it_was_while_it_is_being_overwritten():
    stack = MemoryStack(feed_for())
    *_, marker = [stack.put(key, content) for key, content in parts("id\n1\n").items()]
    stack.put("in/part-00007.csv", "id\n9\n")
    later = datetime.fromtimestamp(stack.account.now() + 60, UTC)
    deleted = [{"Key": key, "LastModified": later, "IsLatest": True} for key in ("in/_SUCCESS", "in/part-00000.csv")]

    def rule(operation, request, apply):
        if operation != "list_object_versions":
            return apply()
        return apply() | {"DeleteMarkers": [one for one in deleted if one["Key"].startswith(request["Prefix"])]}

    stack.account.rule = rule
    assert (stack.run(marker)["error"], list(stack.fields())) == (None, ["1"])


class Person(BaseModel):
    class Address(BaseModel):
        city: str | None = None

    id: str
    email: str | None = None
    address: Address | None = None


SPARSE = '{"id": "1", "note": "x", "address": {"zip": "1"}}\n'


def test_an_optional_field_may_be_in_only_some_parts():
    full = '{"id": "2", "email": "a@b", "address": {"city": "Rome"}}\n'
    report, items = load(parts(SPARSE, full, ending="json"), model=Person)
    assert (report["error"], sorted(items)) == (None, ["1", "2"])
    assert "are not stored: 'note'" in " ".join(report["notes"])


@pytest.mark.parametrize(
    ("other", "lacking"), [('{"id": "2"}', "'email'"), ('{"id": "2", "email": ""}', "'address.city'")]
)
def test_a_field_that_no_part_has_is_taken_to_be_renamed(other, lacking):
    report, items = load(parts(SPARSE, other, ending="json"), model=Person)
    assert items == {}
    assert f"no record with {lacking}" in report["error"]


def test_a_part_of_blank_lines_is_empty():
    report, items = load(parts("\n", "1,a\n"), columns=["id", "name"])
    assert (report["error"], list(items)) == (None, ["1"])
