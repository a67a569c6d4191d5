"""What people are told, what they may do, and what they see."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pytest

from bucketload.client import sweep
from bucketload.ledger.job import Status
from tests.support.faults import as_csv, rigged, rows
from tests.support.stacks import ROOT, as_published, bucketload, eventually, json_lines
from tests.support.template import TEMPLATE


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    with rigged(tmp_path_factory.mktemp("switches"), MaxAttempts=2, RetryDelaySeconds=1) as rig:
        yield rig


@contextmanager
def without_events(rig):
    """As in the first minutes of a new bucket."""
    found = rig.aws.cloudformation.describe_stack_resource(StackName="bucketload", LogicalResourceId="UploadRule")
    name = found["StackResourceDetail"]["PhysicalResourceId"].rpartition("/")[2]
    rig.client("events").disable_rule(Name=name)
    try:
        yield
    finally:
        rig.client("events").enable_rule(Name=name)


def as_user(rig, policy):
    iam = rig.client("iam")
    iam.create_user(UserName=policy)
    iam.attach_user_policy(UserName=policy, PolicyArn=rig.outputs[f"{policy}PolicyArn"])
    key = iam.create_access_key(UserName=policy)["AccessKey"]
    credentials = {"AWS_ACCESS_KEY_ID": key["AccessKeyId"], "AWS_SECRET_ACCESS_KEY": key["SecretAccessKey"]}
    return lambda *arguments: bucketload(*arguments, env=rig.emulator.variables | credentials)


def counted_by_the_failed_jobs_alarm(rig):
    cloudwatch, now = rig.client("cloudwatch"), datetime.now(UTC)
    (alarm,) = (found for found in cloudwatch.describe_alarms()["MetricAlarms"] if "FailedJobs" in found["AlarmName"])
    metric = {name: alarm[name] for name in ("Namespace", "MetricName", "Dimensions", "Period")}
    hour = timedelta(hours=1)
    found = cloudwatch.get_metric_statistics(**metric, StartTime=now - hour, EndTime=now + hour, Statistics=["Sum"])
    return sum(point["Sum"] for point in found["Datapoints"])


def test_each_ending_is_published_once_with_its_status(rig):
    queue = rig.aws.sqs.create_queue(QueueName="reports")["QueueUrl"]
    arn = rig.aws.sqs.get_queue_attributes(QueueUrl=queue, AttributeNames=["QueueArn"])["Attributes"]["QueueArn"]
    allow = {
        "Effect": "Allow",
        "Principal": {"Service": "sns.amazonaws.com"},
        "Action": "sqs:SendMessage",
        "Resource": arn,
    }
    rig.aws.sqs.set_queue_attributes(QueueUrl=queue, Attributes={"Policy": json.dumps({"Statement": [allow]})})
    rig.aws.sns.subscribe(TopicArn=rig.outputs["ReportTopicArn"], Protocol="sqs", Endpoint=arn)
    files = {"größe": rows(2), "b": rows(2, at_0="reject"), "c": rows(2, at_0="raise-until never")}
    reports = [rig.load(f"unkeyed/{name}.csv", as_csv(records)) for name, records in files.items()]
    reports.append(rig.load("unkeyed/d.csv", ""))
    with rig.paused():
        rig.put("unkeyed/e.csv", as_csv(rows(2)))
        rig.take(1)
        reports += json_lines(rig.cli("cancel", "unkeyed/e.csv", "--json").stdout)
    eventually(lambda: rig.job("unkeyed/e.csv").announced, "the last report")
    messages = rig.aws.sqs.receive_message(QueueUrl=queue, MaxNumberOfMessages=10)["Messages"]
    sent = [json.loads(message["Body"]) for message in messages]
    statuses = [one["MessageAttributes"]["status"]["Value"] for one in sent]
    assert statuses == ["succeeded", "partial", "failed", "refused", "cancelled"]
    assert [json.loads(one["Message"]) for one in sent[:4]] == list(map(as_published, reports[:4]))
    assert sent[0]["Subject"] == "bucketload succeeded: unkeyed/gr??e.csv"
    listed = json_lines(rig.cli("jobs", "--status", "failed", "--status", "refused", "--json").stdout)
    assert [report["key"] for report in listed] == ["unkeyed/d.csv", "unkeyed/c.csv"]

    logs = eventually(lambda: "JobsCancelled" in (logs := rig.logs()) and logs, "the last metric")
    lines = [json.loads(line) for line in logs.splitlines() if line.startswith("{")]
    for line in (line for line in lines if "level" in line):
        assert ("job" in line, "chunk" in line) == (True, "message_id" in line), line
    emitted = [block for line in lines if "_aws" in line for block in line["_aws"]["CloudWatchMetrics"]]
    assert {json.dumps(block["Dimensions"]) for block in emitted} == {'[["service"]]', '[["feed", "service"]]'}
    watched = set(re.findall(r'bucketload\\?", (?:\\"|"MetricName": ")(\w+)', json.dumps(TEMPLATE["Resources"])))
    assert {"JobsNotLoaded", "WritesThrottled"} < watched
    of_other_jobs = {"Continuations", "JobsHeld", "RecordsUnchanged"}
    assert watched - {metric["Name"] for block in emitted for metric in block["Metrics"]} <= of_other_jobs


def test_upload_takes_a_folder_and_starts_what_gets_no_event(rig, tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / ".hidden.csv").write_text("a\n1\n")
    (tmp_path / "a.csv").write_text("a\n1\n")
    (tmp_path / "sub/large.csv").write_text("a\n" + ("x" * 100_000 + "\n") * 90)
    with without_events(rig):
        done = rig.cli("upload", tmp_path, "--prefix", "folder", "--json")
    assert [(report["key"], report["written"]) for report in json_lines(done.stdout)] == [
        ("folder/a.csv", 1),
        ("folder/sub/large.csv", 90),
    ]
    assert done.stderr.count("started from here") == 2
    assert "-" in rig.job("folder/sub/large.csv").upload.etag, "it went up in parts"


def test_sweep_starts_each_version_that_has_no_job_once(rig):
    with without_events(rig):
        for key in ("missed/a.csv", "missed/a.csv", "missed/deleted.csv", "missed/_SUCCESS"):
            rig.put(key, "a\n1\n")
        rig.aws.s3.delete_object(Bucket=rig.outputs["InboxBucket"], Key="missed/deleted.csv")
    # As the schedule does. It lists the feeds, by which a sweep knows that this marker starts nothing.
    rig.client("lambda").invoke(FunctionName=rig.outputs["LateFunction"], Payload=b"{}")
    assert [found["key"] for found in json_lines(rig.cli("sweep", "--dry-run", "--json").stdout)] == [
        "missed/a.csv"
    ] * 2
    assert rig.jobs("missed/a.csv") == []
    started = {found["job"] for found in json_lines(rig.cli("sweep", "--json").stdout)}
    assert {rig.report("missed/a.csv", number)["job"] for number in (0, 1)} == started
    assert rig.cli("sweep", "--json").stdout == ""


def test_sweep_ends_a_job_whose_status_event_was_lost_and_tells_the_alarm(rig, monkeypatch):
    rig.load("orphan.csv", "a\n1\n")
    running = {"status": Status.RUNNING, "totals": None}
    rig.stack.ledger.table.update(rig.job("orphan.csv").id, "job", "SET #status = :status, totals = :totals", **running)
    list(rig.stack.sweep())
    assert rig.job("orphan.csv").status == "running", "its event may still be on its way"
    monkeypatch.setattr(sweep, "EVENT_SECONDS", -5)
    before = counted_by_the_failed_jobs_alarm(rig)
    list(rig.stack.sweep())
    assert counted_by_the_failed_jobs_alarm(rig) == before + 1
    assert json_lines(rig.cli("retry", "orphan.csv", "--json").stdout)[0]["status"] == "succeeded"


def test_ctrl_c_leaves_the_job_running_and_says_how_to_follow_it(rig, tmp_path):
    (tmp_path / "slow.csv").write_text(as_csv(rows(1, at_0="wait-for interrupted")))
    command = [sys.executable, "-m", "bucketload", "upload", tmp_path / "slow.csv", "--prefix", "unkeyed"]
    with subprocess.Popen(
        command, env=os.environ | rig.emulator.variables, stderr=subprocess.PIPE, text=True, cwd=ROOT
    ) as upload:
        job = rig.job("unkeyed/slow.csv").id
        eventually(lambda: rig.calls(job), "the handler")
        upload.send_signal(signal.SIGINT)
        (advice,) = re.findall("`bucketload (.*)`", upload.communicate()[1])
    rig.switch("interrupted")
    watched = bucketload(*advice.split(), env=rig.emulator.variables)
    assert (upload.returncode, watched.returncode, "succeeded" in watched.stdout) == (130, 0, True)
    assert "\x1b" not in watched.stdout + watched.stderr


def test_ctrl_c_between_files_says_how_many_are_loading(rig, tmp_path):
    # Each name sorts before the last one, so there is a second between any two uploads.
    files = [tmp_path / f"{number}.csv" for number in range(99, 69, -1)]
    for file in files:
        file.write_text("a\n1\n")
    command = [sys.executable, "-m", "bucketload", "upload", *files, "--prefix", "many"]
    with subprocess.Popen(
        command, env=os.environ | rig.emulator.variables, stderr=subprocess.PIPE, text=True
    ) as upload:
        rig.job("many/98.csv")
        upload.send_signal(signal.SIGINT)
        assert re.search(r"\d+ of 30 files were uploaded.*\n.*loading goes on", upload.communicate()[1])


def test_a_local_stack_is_found_from_a_project_with_another_stack_name(rig, tmp_path):
    assert bucketload("init", tmp_path).returncode == 0
    assert bucketload("jobs", env=rig.emulator.variables, cwd=tmp_path).returncode == 0


def test_a_missing_stack_or_job_is_one_line(rig):
    for done in (bucketload("jobs", "--stack", "nowhere", env=rig.emulator.variables), rig.cli("status", "nowhere")):
        (line,) = done.stderr.splitlines()
        assert (done.returncode, "'nowhere'" in line) == (1, True)


def test_an_uploader_can_only_upload_and_an_operator_can_use_every_command(rig, tmp_path):
    uploader, operator = as_user(rig, "Uploader"), as_user(rig, "Operator")
    feed, file = rig.feed(), tmp_path / "a.csv"
    file.write_text(as_csv(rows(3, at_0="reject", at_1="raise-until allowed")))
    sent = uploader("upload", file, "--prefix", feed, "--no-wait")
    assert sent.returncode == 0, sent.stderr
    job = rig.report(f"{feed}a.csv")["job"]
    assert "AccessDenied" in uploader("status", job).stderr
    rig.switch("allowed")
    commands = [
        (["rejects", job, "--unprocessed"], 0),
        (["retry", job], 3),
        (["jobs"], 0),
        (["results", job], 0),
        (["rejects", job, "--out", tmp_path / "fix.csv"], 0),
        # Nothing is fixed, so every record is rejected again.
        (["upload", tmp_path / "fix.csv", "--amends", job], 1),
        (["upload", file, "--prefix", feed], 3),
        (["sweep"], 0),
    ]
    for arguments, code in commands:
        done = operator(*arguments)
        assert (done.returncode, "Denied" in done.stderr) == (code, False), (arguments, done.stderr)
