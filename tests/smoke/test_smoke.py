"""End to end, on any deployed stack: `make smoke STACK=name`. Without a name it runs on the emulator.

It loads small files that are under no feed, and removes them and their items again. Where AWS does not document
something, the product has to be right either way. The tests hold it to that, and print which way it was.
"""

import json
import os
import time
import uuid

import pytest

from bucketload.aws import Aws
from bucketload.cli.stack import Stack
from bucketload.jobs.results import results
from tests.support.stacks import ROOT, Deployed, books, deployed, eventually, json_lines

NAME = os.environ.get("BUCKETLOAD_SMOKE_STACK")
FOLDER = f"smoke-{uuid.uuid4().hex[:8]}/"


@pytest.fixture(scope="module")
def found():
    if NAME:
        yield Deployed(None, Stack.find(Aws(), NAME))
    else:
        with deployed(ROOT / "src/feeds.py") as stack:
            yield stack


@pytest.fixture(scope="module")
def stack(found):
    if found.stack.parameters["ExistingBucket"] or found.stack.parameters["WatchedPrefix"]:
        pytest.skip("the smoke tests need a stack that watches all of its own inbox")
    yield found
    bucket, table = found.outputs["InboxBucket"], found.outputs["ResultsTable"]
    for version in found.aws.s3.list_object_versions(Bucket=bucket, Prefix=FOLDER).get("Versions", []):
        for item in [item for job in found.jobs(version["Key"]) for item in results(found.aws.dynamodb, table, job)]:
            found.aws.dynamodb.delete_item(TableName=table, Key={name: {"S": item[name]} for name in ("_pk", "_sk")})
        found.aws.s3.delete_object(Bucket=bucket, Key=version["Key"], VersionId=version["VersionId"])


def values(stack, report, name):
    return [item[name] for item in json_lines(stack.cli("results", report["job"]).stdout)]


def test_a_file_becomes_items_and_rejects_through_the_maps_children_and_their_callbacks(stack):
    """This also shows that a token is enough for a child's callback, with no resource named in the role."""
    report = stack.load(f"{FOLDER}plain.csv", "zip,n\n00501,1\n00502,2,surplus\n")
    assert (books(report), values(stack, report, "zip")) == ({"read": 2, "written": 1, "rejected": 1}, ["00501"])
    assert [reject["line"] for reject in stack.rejects(f"{FOLDER}plain.csv")] == [3]
    assert json.loads(stack.execution(f"{FOLDER}plain.csv")["output"]) == report


def test_a_refusal_is_the_executions_cause(stack):
    report = stack.load(f"{FOLDER}empty.csv", "")
    assert (report["status"], stack.execution(f"{FOLDER}empty.csv")["cause"]) == ("refused", report["error"])
    assert stack.job(report["key"]).announced == 1, "its report went out through the topic's key"
    eventually(lambda: stack.stack.ledger.has_ended(report["execution"]), "the execution's status event")


def test_a_key_finds_its_object_whether_or_not_the_event_encodes_it(stack):
    names = ["a b.csv", "a+b.csv", "50%25.csv", "größe.csv"]
    for name in names:
        stack.put(FOLDER + name, f"name\n{name}\n")
    for name in names:
        assert values(stack, stack.report(FOLDER + name), "name") == [name]
        event = json.loads(stack.execution(FOLDER + name)["input"])["detail"]["object"]
        print(f"{name!r} came as {event['key'].removeprefix(FOLDER)!r}, with a version: {'version-id' in event}")


def test_a_multipart_upload_is_ordered_by_its_last_modified_whichever_moment_that_is(stack):
    s3, where = stack.aws.s3, {"Bucket": stack.outputs["InboxBucket"], "Key": f"{FOLDER}parts.csv"}
    began, upload = time.time(), s3.create_multipart_upload(**where)["UploadId"]
    part = s3.upload_part(**where, UploadId=upload, PartNumber=1, Body=b"a\n1\n")
    time.sleep(4)
    s3.complete_multipart_upload(
        **where, UploadId=upload, MultipartUpload={"Parts": [{"PartNumber": 1, "ETag": part["ETag"]}]}
    )
    assert values(stack, stack.report(where["Key"]), "a") == ["1"]
    modified = int(s3.head_object(**where)["LastModified"].timestamp())
    assert stack.job(where["Key"]).upload.second == modified
    print(f"LastModified is the upload's {'start' if modified < began + 2 else 'end'}")


def test_a_small_file_gets_through_beside_a_large_one_without_message_groups(stack):
    """Whether Step Functions passes on a MessageGroupId does not matter: each job's chunks in flight are bounded."""
    stack.put(f"{FOLDER}large.jsonl", (json.dumps({"text": "x" * 300_000}) + "\n") * 40)
    assert stack.load(f"{FOLDER}small.csv", "a\n1\n")["written"] == 1
    large = stack.report(f"{FOLDER}large.jsonl")
    assert (large["written"], stack.job(large["key"]).chunks) == (40, 2)
    (run,) = stack.aws.states.list_map_runs(executionArn=large["execution"])["mapRuns"]
    in_flight = stack.aws.states.describe_map_run(mapRunArn=run["mapRunArn"])["maxConcurrency"]
    assert 0 < in_flight <= int(stack.stack.parameters["MaxWorkers"])
    print(f"{in_flight} chunks were allowed in flight")
