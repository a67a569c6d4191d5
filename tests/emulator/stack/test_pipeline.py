import gzip
import json
import re
from datetime import date
from decimal import Decimal
from pathlib import Path

import openpyxl
import pytest
from arro3.core import Array, DataType, Table
from arro3.io import write_parquet

from tests.support.stacks import books, deployed, eventually, json_lines


@pytest.fixture(scope="module")
def stack():
    with deployed(Path(__file__).with_name("feeds.py"), MaxAttempts=3, RetryDelaySeconds=1) as stack:
        yield stack


def test_a_file_under_a_plain_feed_loads_as_it_is(stack):
    report = stack.load("plain.csv", "zip,code,note\n00501,NA,\n00502,1e5,x\n")
    assert (report["status"], books(report)) == ("succeeded", {"read": 2, "written": 2})
    assert stack.fields(report["job"], by="zip") == {
        "00501": {"zip": "00501", "code": "NA"},
        "00502": {"zip": "00502", "code": "1e5", "note": "x"},
    }
    assert json.loads(stack.execution("plain.csv")["output"]) == report


def test_a_new_upload_without_a_key_adds_its_records_again(stack):
    first, second = (stack.load("again.csv", "n\n1\n") for _ in range(2))
    assert first["job"] != second["job"]
    assert [len(stack.items(report["job"])) for report in (first, second)] == [1, 1]


def test_json_numbers_stay_exact_and_a_bad_line_costs_only_itself(stack):
    lines = ['{"id": "a", "n": 30.40, "big": 9007199254740993}', "{broken", '{"id": "b", "n": 1' + "1" * 38 + "}"]
    report = stack.load("numbers.jsonl.gz", gzip.compress("\n".join(lines).encode()))
    assert books(report) == {"read": 3, "written": 1, "rejected": 2}
    assert stack.fields(report["job"], by="id") == {"a": {"id": "a", "n": Decimal("30.4"), "big": 9007199254740993}}
    broken, long = stack.rejects("numbers.jsonl.gz")
    assert (broken["line"], broken["record"]) == (2, "{broken")
    assert (long["line"], long["reason"]) == (3, "n: a number with 39 significant digits; DynamoDB holds 38")


def test_a_typed_feed_writes_skips_supersedes_and_rejects(stack):
    rows = ["Order ID,total,placed", "1,5,31.01.2024", "2,0,", "7,n/a,", "1,6.50,2024-02-01", "3,-1,", ",4,"]
    report = stack.load("orders/a.csv", "\n".join(rows))
    assert report["status"] == "partial"
    assert books(report) == {"read": 6, "written": 1, "superseded": 1, "skipped": 1, "rejected": 3}
    assert stack.fields("orders/#", by="order_id") == {
        "1": {"order_id": "1", "total": Decimal("6.5"), "placed": "2024-02-01"}
    }
    assert [(reject["line"], reject["reason"]) for reject in stack.rejects("orders/a.csv")] == [
        (4, "total: not a number: 'n/a'"),
        (6, "negative total"),
        (7, "order_id: missing"),
    ]


def test_feeds_with_the_same_keys_do_not_collide(stack):
    stack.load("keyed/one.csv", "id,v\nsame,one\n")
    stack.load("keyed/other/two.csv", "id,v\nsame,two\n")
    assert stack.fields("keyed/#same", by="id")["same"]["v"] == "one"
    assert stack.fields("keyed/other/#same", by="id")["same"]["v"] == "two"


def test_a_handler_gets_its_context_and_a_list_is_checked_whole(stack):
    report = stack.load("lines/a.csv", "order,skus\n1,x y\n2,z z\n")
    assert (books(report), report["items"]) == ({"read": 2, "written": 1, "rejected": 1}, 2)
    items = stack.fields("lines/#", by="sku")
    assert sorted(items) == ["x", "y"]
    modified = stack.aws.s3.head_object(Bucket=stack.outputs["InboxBucket"], Key="lines/a.csv")["LastModified"]
    context = {"job": report["job"], "file": "lines/a.csv", "line": 2, "at": modified.isoformat()}
    assert items["x"] == {"order": "1", "sku": "x", **context}


@pytest.mark.parametrize("count", [24, 25, 26, 51])
def test_no_record_is_lost_at_the_edge_of_a_batch_or_a_chunk(stack, count):
    report = stack.load(f"small/{count}.csv", "n,text\n" + "".join(f'{n},"a\nb"\n' for n in range(count)))
    assert books(report) == {"read": count, "written": count}
    assert stack.fields(report["job"], by="n") == {str(n): {"n": str(n), "text": "a\nb"} for n in range(count)}


def test_a_header_alone_succeeds_with_a_note(stack):
    report = stack.load("header.csv", "a,b\n")
    assert (report["status"], report["read"], len(report["notes"])) == ("succeeded", 0, 1)


@pytest.mark.parametrize(
    ("key", "content", "cause"),
    [
        ("empty.csv", b"", "empty"),
        ("what.pdf", b"a,b\n1,2\n", "pdf"),
        ("ours.csv", b"_pk,b\n1,2\n", "'_pk'"),
        ("orders/columns.csv", b"order_id,amount\n1,2\n", "amount"),
        ("late.csv", b"a\n" + b"x\n" * 60_000 + b"\xe9\n", "line 60002"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_is_refused_before_any_write(stack, key, content, cause):
    before = len(stack.items())
    report = stack.load(key, content)
    assert (report["status"], books(report)) == ("refused", {})
    assert report["error"].startswith(f"{key}: ")
    assert cause in report["error"]
    execution = stack.execution(key)
    assert execution["error"] == "bucketload.refused"
    assert execution["cause"] == f"{key}: refused. `bucketload status {report['job']}` gives the cause"
    assert len(stack.items()) == before
    staged = stack.aws.s3.list_objects_v2(Bucket=stack.outputs["WorkBucket"], Prefix=f"staged/{report['job']}")
    assert staged["KeyCount"] == 0


def test_odd_names_are_loaded_as_themselves(stack):
    names = ["a b.csv", "a+b.csv", "50%25.csv", "größe.csv", "UPPER.CSV"]
    for name in names:
        stack.put(name, f"name\n{name}\n")
    for name in names:
        assert list(stack.fields(stack.report(name)["job"], by="name")) == [name]


def test_markers_start_no_job(stack):
    markers = ["folder/", "folder/_SUCCESS", "folder/.hidden.csv"]
    for key in markers:
        stack.put(key, "")

    def executions():
        listed = stack.aws.states.list_executions(stateMachineArn=stack.outputs["StateMachineArn"])["executions"]
        ended = [stack.ended(execution["executionArn"]) for execution in listed]
        found = [one for one in ended if json.loads(one["input"])["detail"]["object"]["key"] in markers]
        return len(found) == len(markers) and found

    assert {execution["status"] for execution in eventually(executions, "the markers' events")} == {"SUCCEEDED"}
    assert [job for key in markers for job in stack.jobs(key)] == []


def test_a_chunk_that_always_raises_is_dead_lettered_and_the_report_says_why(stack):
    rows = [f"{n},{'broken' if 10 <= n < 20 else 'fine'},s3cr3t{n}" for n in range(30)]
    report = stack.load("fussy/a.csv", "\n".join(["id,state,secret", *rows]))
    assert (report["status"], books(report)) == ("failed", {"read": 30, "written": 20, "unprocessed": 10})
    assert sorted(map(int, stack.fields("fussy/#", by="id"))) == [*range(10), *range(20, 30)]
    execution = stack.execution("fussy/a.csv")
    assert execution["status"] == "FAILED"
    assert execution["cause"].startswith("fussy/a.csv: failed, with 10 of 30 records unprocessed.")
    assert "s3cr3t" not in str(execution), "Step Functions sends all of this to the event bus"
    assert report["error"] == (
        "fussy/a.csv, lines 12-21: 10 of 10 records unprocessed after 3 attempts. "
        "Last error: line 21: RuntimeError: cannot digest s3cr3t19 (feeds.py, line 30). "
        "Before that: line 20: RuntimeError: cannot digest s3cr3t18 (feeds.py, line 30). "
        "Before that: line 19: RuntimeError: cannot digest s3cr3t17 (feeds.py, line 30)"
    )
    eventually(lambda: not stack.messages("TaskQueueUrl") + stack.messages("DeadLetterQueueUrl"), "empty queues")

    logs = eventually(lambda: "after its last attempt" in (logs := stack.logs()) and logs, "the dead letter's log")
    assert logs.count("The message stays in its queue") == 3
    assert "RuntimeError at feeds.py" in logs
    assert "s3cr3t" not in logs
    assert not re.search("token", logs, re.IGNORECASE)


def test_the_commands_upload_follow_and_look(stack, tmp_path):
    file = tmp_path / "cli.csv"
    file.write_text("order_id,total\nc1,1.10\nc2,[red]\x1b[2J\n")
    uploaded = stack.cli("upload", file, "--prefix", "orders", "--json")
    (report,) = json_lines(uploaded.stdout)
    assert (uploaded.returncode, report["key"], report["status"]) == (3, "orders/cli.csv", "partial")
    assert json_lines(stack.cli("status", report["job"], "--json").stdout) == [report]
    assert json_lines(stack.cli("jobs", "--json", "--limit", 1).stdout) == [report]
    (item,) = json_lines(stack.cli("results", report["job"], "--json").stdout)
    assert (item["order_id"], item["total"]) == ("c1", Decimal("1.1"))
    (reject,) = json_lines(stack.cli("rejects", report["job"], "--json").stdout)
    assert (sorted(reject), reject["record"]["total"]) == (["line", "reason", "record"], "[red]\x1b[2J")
    shown = stack.cli("rejects", "orders/cli.csv").stdout
    assert "[red]" in shown
    assert "\x1b" not in shown


def test_of_two_files_uploaded_together_the_one_named_last_wins(stack, tmp_path):
    for name in "ba":
        (tmp_path / f"{name}.csv").write_text(f"id,v\norder,{name}\n")
    assert stack.cli("upload", tmp_path / "b.csv", tmp_path / "a.csv", "--prefix", "keyed/").returncode == 0
    assert stack.fields("keyed/#order", by="id")["order"]["v"] == "a"


def test_upload_without_waiting_names_the_job_that_follows(stack, tmp_path):
    (tmp_path / "later.csv").write_text("a\n1\n")
    (sent,) = json_lines(stack.cli("upload", tmp_path / "later.csv", "--no-wait", "--json").stdout)
    assert (sent["status"], sent["job"]) == ("running", stack.report("later.csv")["job"])


def test_other_formats_load_with_their_types(stack, tmp_path):
    book = openpyxl.Workbook()
    for row in (["Export"], [], ["id", "n", "day"], ["007", 30.4, date(2024, 1, 31)]):
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    table = Table.from_pydict({"id": Array(["007"], DataType.string()), "n": Array([30.4], DataType.float32())})
    write_parquet(table, tmp_path / "a.parquet")
    (tmp_path / "a.json").write_text('[\n {"id": "007",\n  "n": 30.40}\n]')
    for name, more in {"a.xlsx": {"day": "2024-01-31"}, "a.parquet": {}, "a.json": {}}.items():
        report = stack.load(name, (tmp_path / name).read_bytes())
        assert stack.fields(report["job"], by="id") == {"007": {"id": "007", "n": Decimal("30.4"), **more}}


def test_rejects_come_in_line_order_across_chunks(stack):
    report = stack.load("keyed/rejects.csv", "id,v\n" + ",x\n" * 130)
    listed = json_lines(stack.cli("rejects", report["job"], "--json").stdout)
    assert [reject["line"] for reject in listed] == list(range(2, 132))
