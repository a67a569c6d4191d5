"""MiniStack ignores heartbeats, so the shipped definition runs on moto's interpreter here."""

import json

import boto3
import pytest
from moto import mock_aws
from moto.server import ThreadedMotoServer

from bucketload import Feed
from bucketload.aws import Aws
from bucketload.callback.tokens import CONTINUE
from bucketload.jobs.finish.step import finish
from bucketload.jobs.plan.step import plan
from bucketload.jobs.services import Services
from bucketload.ledger.bucket.work_bucket import WorkBucket
from bucketload.ledger.ledger import Ledger
from bucketload.ledger.ledger_table import LedgerTable
from tests.support.stacks import books, eventually
from tests.support.template import RESOURCES, definition, states


@pytest.fixture
def aws(monkeypatch):
    with mock_aws(config={"stepfunctions": {"execute_state_machine": True}}):
        server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
        server.start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.get_host_and_port()[1]}")
        yield Aws(boto3.Session())
        server.stop()


def planned_load(aws):
    """Plans a file of one chunk. Returns the services, the queue, and a definition that starts from that plan."""
    for bucket in ("inbox", "work"):
        aws.s3.create_bucket(Bucket=bucket)
    table = RESOURCES["LedgerTable"]["Properties"]
    shape = ("BillingMode", "AttributeDefinitions", "KeySchema", "GlobalSecondaryIndexes")
    aws.dynamodb.create_table(TableName="ledger", **{name: table[name] for name in shape})
    queue = aws.sqs.create_queue(QueueName="tasks")["QueueUrl"]
    services = Services(
        aws,
        Ledger(LedgerTable(aws.dynamodb, "ledger")),
        WorkBucket(aws.s3, "work"),
        "ledger",
        lambda: [Feed(prefix="")],
        queue,
    )
    etag = aws.s3.put_object(Bucket="inbox", Key="a.csv", Body=b"a\n1\n2\n")["ETag"]
    detail = {"bucket": {"name": "inbox"}, "object": {"key": "a.csv", "etag": etag}}
    planned = plan(services, {"time": "2026-01-01T00:00:00Z", "detail": detail}, "execution")

    # moto has no functions without Docker, so the two Lambda steps are run from here.
    machine = definition(WorkBucket="work", LedgerTable="ledger", TaskQueueUrl=queue)
    machine["States"]["Plan"] = {"Type": "Pass", "Result": planned, "Next": machine["States"]["Plan"]["Next"]}
    machine["States"]["Finish"] = {"Type": "Succeed"}
    return services, queue, machine


def start(aws, machine):
    role = "arn:aws:iam::123456789012:role/machine"
    created = aws.states.create_state_machine(name="load", definition=json.dumps(machine), roleArn=role)
    return aws.states.start_execution(stateMachineArn=created["stateMachineArn"])["executionArn"]


@pytest.mark.parametrize("state", ["Load one chunk", "Process chunk"])
def test_a_lost_message_fails_its_job_once_the_heartbeat_runs_out(aws, state):
    services, queue, machine = planned_load(aws)
    planned = machine["States"]["Plan"]["Result"]
    if state == "Process chunk":
        del planned["task"]
    states(machine)[state]["HeartbeatSeconds"] = 1
    arn = start(aws, machine)
    eventually(lambda: aws.states.describe_execution(executionArn=arn)["status"] != "RUNNING", "the execution", 30)
    ended = aws.states.describe_execution(executionArn=arn)

    assert ended["status"] == "SUCCEEDED", "the definition reaches Finish"
    (unanswered,) = aws.sqs.receive_message(QueueUrl=queue)["Messages"]
    assert json.loads(unanswered["Body"])["task"]["job"] == planned["job"]
    report = finish(services, "execution", json.loads(ended["output"]).get("failure"))
    assert (report["status"], books(report)) == ("failed", {"read": 2, "unprocessed": 2})
    assert report["error"] == "a.csv, lines 2-3: no worker answered in time (States.Timeout)"


def test_a_lone_task_that_has_used_its_retries_goes_on_in_the_map(aws):
    _, queue, machine = planned_load(aws)
    states(machine)["Load one chunk"]["Retry"][0]["MaxAttempts"] = 0
    arn = start(aws, machine)

    def receive():
        (message,) = eventually(lambda: aws.sqs.receive_message(QueueUrl=queue).get("Messages"), "a message", 30)
        return json.loads(message["Body"])

    lone = receive()
    aws.states.send_task_failure(taskToken=lone["token"], error=CONTINUE, cause="")
    in_map = receive()
    aws.states.send_task_success(taskToken=in_map["token"], output="{}")
    output = eventually(lambda: aws.states.describe_execution(executionArn=arn).get("output"), "the execution", 30)
    assert (lone["task"].pop("lone"), lone["task"]) == (True, in_map["task"])
    assert "failure" not in json.loads(output)
