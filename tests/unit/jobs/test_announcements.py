"""What a job's end tells the topic, EventBridge and CloudWatch.

To write the event's schema again: python -m tests.unit.jobs.test_announcements
"""

import json
from collections import Counter
from unittest.mock import Mock

import jsonschema
import pytest
from pydantic import BaseModel

from bucketload import Feed, Reject
from bucketload.functions import finish as finish_function
from bucketload.jobs.ending.publishing import JobEnded, NotPublished, publish
from bucketload.jobs.review.judge import FIELDS_LISTED, LONGEST_NAME
from bucketload.ledger.job import Status
from bucketload.ledger.reports.report import Report
from bucketload.observe import metrics
from tests.support.memory.stack import Execution, MemoryStack, existing_table
from tests.support.stacks import ROOT

SCHEMA_FILE = ROOT / "docs/reference/job-ended.schema.json"
SCHEMA = {"$schema": "https://json-schema.org/draft/2020-12/schema"} | JobEnded.model_json_schema(mode="serialization")


def picky(record):
    if record["state"] == "bad":
        raise Reject("bad")
    return record


def rows(count, bad=0):
    return ("id,state\n" + "".join(f"{n},{'bad' if n < bad else 'good'}\n" for n in range(count))).encode()


def stack_with(prefix="acme/", tables=(), **settings):
    return MemoryStack(
        Feed(prefix=prefix, handler=picky, **({} if tables else {"key": "id"}), **settings), tables=tables
    )


def details(stack):
    return [json.loads(event["Detail"]) for event in stack.account.sent_events]


def feed_metrics(capsys):
    return [json.loads(line) for line in capsys.readouterr().out.splitlines() if line.startswith('{"_aws"')]


@pytest.fixture(autouse=True)
def counted(quiet, monkeypatch):
    """The metrics of the whole stack."""
    found = Counter()
    monkeypatch.setenv("POWERTOOLS_SERVICE_NAME", "loader")
    monkeypatch.setattr(metrics, "add_metric", lambda name, _, value: found.update({name: value}))
    return found


@pytest.mark.parametrize(("count", "bad", "alarms"), [(200, 11, 1), (200, 10, 0), (20, 9, 0), (20, 10, 1)])
def test_over_a_twentieth_and_at_least_ten_rejects_alarm_on_the_direct_path(counted, count, bad, alarms):
    assert stack_with().load("acme/a.csv", rows(count, bad))["rejected"] == bad
    assert counted["JobsWithManyRejects"] == alarms


@pytest.mark.parametrize("review", [False, True])
def test_records_count_once_for_the_stack_and_once_for_the_feed(counted, capsys, review):
    stack_with(review=review).load("acme/a.csv", rows(20, 2))
    (line,) = feed_metrics(capsys)
    assert line.pop("_aws")["CloudWatchMetrics"][0]["Dimensions"] == [["feed", "service"]]
    counts = {"JobsPartial": [1], "RecordsWritten": [18], "RecordsRejected": [2]}
    assert line == {"service": "loader", "feed": "acme/"} | counts
    assert (counted["RecordsWritten"], counted["RecordsRejected"]) == (18, 2)


@pytest.mark.parametrize(("prefix", "name"), [("größe 1/", "gr%C3%B6%C3%9Fe%201/"), ("", "(root)")])
def test_any_feed_has_a_name_that_cloudwatch_and_sns_take(capsys, prefix, name):
    stack = stack_with(prefix)
    stack.load(f"{prefix}a.csv", rows(1))
    assert feed_metrics(capsys)[0]["feed"] == name
    assert stack.account.messages[0]["MessageAttributes"]["feed"]["StringValue"] == name
    assert details(stack)[0]["feed"] == prefix


def test_an_undo_and_a_preview_count_no_records_and_only_the_undo_sends_an_event(counted, capsys):
    stack = stack_with(review=True)
    loaded = stack.load("acme/a.csv", rows(20))
    counted.clear()
    capsys.readouterr()
    assert stack.preview("acme/b.csv", rows(30))["written"]
    assert stack.undo(loaded)["status"] == "succeeded"
    (line,) = feed_metrics(capsys)
    assert [name for name in [*counted, *line] if name.startswith("Records")] == []
    assert [detail["kind"] for detail in details(stack)] == ["load", "undo"]


def test_the_event_is_the_report_and_names_the_object_the_table_and_the_stack():
    stack = stack_with()
    upload = stack.put("acme/a.csv", rows(2))
    report = stack.run(upload)
    version = upload["detail"]["object"]["version-id"]
    assert (report["bucket"], report["version"], report["table"]) == ("inbox", version, "results")
    assert details(stack) == [report | {"stack": "loader", "kind": "load", "run": 1}]


def test_the_report_names_an_existing_table():
    stack = stack_with(tables=[existing_table()], table="shop", mode="replace")
    assert stack.load("acme/a.csv", rows(2))["table"] == "shop"


def test_the_written_schema_is_current_and_each_ending_meets_it():
    written = json.loads(SCHEMA_FILE.read_text())
    assert written == SCHEMA, __doc__
    stack = stack_with(review=True)
    stack.undo(stack.approve(stack.load("acme/a.csv", rows(20, 10))))
    stack.load("acme/empty.csv", b"")
    assert [detail["status"] for detail in details(stack)] == ["held", "partial", "succeeded", "refused"]
    for detail in details(stack):
        jsonschema.validate(detail, written)


def test_an_event_that_eventbridge_does_not_take_is_sent_when_the_step_is_repeated(monkeypatch):
    stack = stack_with()
    execution = Execution(stack, stack.put("acme/a.csv", rows(2)))
    execution.advance()
    stack.serve(execution.tasks.pop())
    failed = {"FailedEntryCount": 1, "Entries": [{"ErrorCode": "InternalFailure"}]}
    with monkeypatch.context() as patch:
        patch.setattr(stack.account.events, "put_events", lambda **_: failed)
        with pytest.raises(NotPublished, match="InternalFailure"):
            stack.finish(execution.name)
    stack.finish(execution.name)
    stack.finish(execution.name)
    assert [detail["status"] for detail in details(stack)] == ["succeeded"]


def test_a_report_with_texts_of_any_length_is_sent_within_the_limit_and_with_its_counts():
    stack, long = stack_with(review=True), "😀" * 70_000
    report = Report.model_validate(stack.load("acme/a.csv", rows(2)))
    fields = {f"{n}".ljust(LONGEST_NAME, "\x01"): 1 for n in range(FIELDS_LISTED)}
    report = report.but(status=Status.HELD, error=long, notes=(long,) * 50, changes=report.changes.but(fields=fields))
    publish(stack.account, "reports", report, stack="loader", run=1)
    for text in (stack.account.messages[-1]["Message"], stack.account.sent_events[-1]["Detail"]):
        assert len(text.encode()) < 250_000
        assert (json.loads(text)["written"], json.loads(text)["changes"]["added"]) == (2, 2)


SSN = "078-05-1120"


class Amount(BaseModel):
    id: str
    amount: int


def quoting(record):
    raise ValueError(f"cannot take {record}")


@pytest.mark.parametrize(
    ("settings", "name", "contents", "status"),
    [
        ({"handler": quoting}, "a.csv", [f"id,ssn\n1,{SSN}\n"], "failed"),
        ({"model": Amount}, "a.csv", [f"id,amount\n1,{SSN}\n"], "refused"),
        ({"model": Amount}, "a.jsonl", [f'{{"id": "1", "amount": 1, "{SSN}": 1}}\n'], "succeeded"),
    ],
    ids=["an exception", "a refusal", "a note"],
)
def test_no_value_from_a_record_is_in_the_message_the_event_or_the_end_of_the_execution(
    monkeypatch, settings, name, contents, status
):
    stack = MemoryStack(Feed(prefix="", key="id", **settings), max_attempts=1)
    *_, report = (stack.load(name, content) for content in contents)
    assert (report["status"], SSN in json.dumps(report)) == (status, True), "the stack's own report has the whole text"
    # The state machine makes what this function returns the execution's output, or its error and cause.
    monkeypatch.setattr(finish_function, "services", lambda: stack.services)
    returned = finish_function.handler({"execution": report["execution"], "state": {}}, Mock())
    assert returned == stack.account.published[-1]
    assert (returned["status"], returned["read"], bool(returned["error"])) == (status, 1, bool(report["error"]))
    assert SSN not in json.dumps([stack.account.messages, stack.account.emails, stack.account.sent_events, returned])


if __name__ == "__main__":
    SCHEMA_FILE.write_text(json.dumps(SCHEMA, indent=2) + "\n")
