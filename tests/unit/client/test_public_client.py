"""The public client and its examples."""

import csv
import re
import runpy
from fnmatch import fnmatch

import pytest
from samtranslator.yaml_helper import yaml_parse

from bucketload import Feed
from bucketload.cli import connection
from bucketload.cli.exits import WrongUsage
from bucketload.client import Stack, StackError, UsageError
from tests.support.catalogue import changed, products, without
from tests.support.stacks import ROOT, json_lines
from tests.unit.cli.test_review_commands import deploy  # noqa: F401

EXAMPLE = ROOT / "examples/react-to-changes"
ROWS = products(100)
EDITED = without(changed(products(101), ["p1"], name="=1+1"), ["p2"])


@pytest.fixture
def memory(deploy):  # noqa: F811
    memory = deploy(Feed(prefix="raw/"), mode="merge")
    memory.night(ROWS)
    memory.edited = memory.night(EDITED)
    assert memory.edited["status"] == "succeeded"
    memory.client = connection.connect()
    return memory


def test_a_job_is_named_by_its_id_its_key_or_an_earlier_result(memory):
    stack, job = memory.client, memory.edited["job"]
    names = (job, memory.edited["key"], stack.job(job), stack.report(job))
    assert {stack.report(name).job for name in names} == {job}
    with pytest.raises(StackError, match=f"no job 'nope'. The newest are {job}"):
        stack.report("nope")


def test_pages_of_jobs_join_up(memory):
    for name in "abc":
        memory.load(f"raw/{name}.csv", "n\n1\n")
    stack, paged = memory.client, []
    while page := list(stack.jobs(limit=2, after=paged[-1] if paged else None)):
        paged += page
    assert (len(paged), paged) == (5, list(stack.jobs()))
    with pytest.raises(UsageError, match="There are: running"):
        stack.jobs(status="done")


def test_the_changes_of_an_undo_are_those_of_its_load_reversed(memory):
    load = memory.edited["job"]
    undo = memory.undo(memory.edited)["job"]
    forth, back = (json_lines(memory.cli("changes", job, "--json").stdout) for job in (load, undo))
    assert {one["key"]["id"]: (one["after"], one["before"]) for one in back} == {
        one["key"]["id"]: (one["before"], one["after"]) for one in forth
    } | {"p100": (None, next(one["after"] for one in forth if one["change"] == "added"))}
    assert 'name: "=1+1" -> ' in memory.cli("changes", undo).stdout


def test_the_undo_of_a_load_without_a_review_says_that_it_has_no_values(memory, tmp_path):
    undo = memory.undo(memory.load("raw/a.csv", "n\n1\n"))["job"]
    with pytest.raises(StackError, match="kept no values"):
        memory.cli("changes", undo, "--out", str(tmp_path / "a.csv"))
    assert (list(tmp_path.iterdir()), "no values" in memory.cli("changes", undo).stderr) == ([], True)


def test_changes_as_csv_stay_text_and_overwrite_no_file(memory, tmp_path):
    out = tmp_path / "changes.csv"
    memory.cli("changes", memory.edited["job"], "--out", str(out))
    rows = list(csv.DictReader(out.read_text("utf-8-sig").splitlines()))
    assert {row["key"] for row in rows} == {f'{{"id": "p{number}"}}' for number in (1, 2, 100)}
    (row,) = (row for row in rows if '"p1"' in row["key"])
    assert list(row.values())[2:] == ["name", "changed", ROWS["p1"]["name"], "'=1+1"]
    with pytest.raises(WrongUsage, match="exists"):
        memory.cli("changes", memory.edited["job"], "--out", str(out))


def test_the_example_function_walks_a_load_and_its_undo_within_its_policy(memory, monkeypatch):
    monkeypatch.setattr(Stack, "find", lambda name: memory.client)
    handler = runpy.run_path(str(EXAMPLE / "src/react.py"))["handler"]
    jobs = [("load", memory.edited), ("undo", memory.undo(memory.edited)), ("load", memory.load("raw/a.csv", "n\n1\n"))]
    used = set()

    def note(operation, request, apply):
        where = request.get("IndexName") or request.get("TableName") or f"{request['Bucket']}/{request['Key']}"
        used.add((operation.title().replace("_", ""), where))
        return apply()

    memory.account.rule = note
    seen = [handler({"detail": report | {"kind": kind, "stack": "bucketload"}}, None) for kind, report in jobs]
    assert [sum(counts.values()) for counts in seen] == [3, 3, 0]
    function = yaml_parse((EXAMPLE / "template.yaml").read_text())["Resources"]["React"]["Properties"]
    allowed = {
        (action.split(":")[1], re.sub(r".*\$\{LedgerTable}", "ledger", arn["Fn::Sub"]).split(":::")[-1])
        for statement in function["Policies"][0]["Statement"][1:]
        for action in statement["Action"]
        for arn in statement["Resource"]
    }
    allowed = {(action, place.replace("${WorkBucket}", "work")) for action, place in allowed}
    needed = [{one for one in allowed if one[0] == action and fnmatch(where, one[1])} for action, where in used]
    assert (all(needed), set().union(*needed)) == (True, allowed)


def test_the_example_program_prints_rejects(memory, capsys):
    memory.load("raw/a.csv", "a,b\n" + "1,2\n" * 50 + "1,2,3\n")
    runpy.run_path(str(ROOT / "examples/reading/list_jobs.py"))["print_rejects"](memory.client)
    assert "raw/a.csv 1\n  52 " in capsys.readouterr().out
