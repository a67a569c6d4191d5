"""End to end, on any deployed stack: `make smoke STACK=name`. Without a name it runs on the emulator.

It loads files under the feeds in `bucketload.smoke`, and removes them and their items again. Where AWS does not
document something, the product has to be right either way. The tests hold it to that, and print which way it was.
"""

import io
import json
import os
import time
import uuid
from contextlib import ExitStack
from functools import partial

import pytest
from arro3.core import Array, DataType, Table
from arro3.io import write_parquet

from bucketload import item_key
from bucketload.callback.delays import retry_delay
from bucketload.client.results import results
from bucketload.client.stack import Stack
from bucketload.jobs.forecasts.scans import TableSize, plan_scan
from bucketload.smoke import PREFIX, SLOW_SECONDS
from tests.support.stacks import ROOT, Deployed, as_published, books, deployed, eventually, json_lines

NAME = os.environ.get("BUCKETLOAD_SMOKE_STACK")
RUN = uuid.uuid4().hex[:8]
FOLDER, KEYED, SLOW, FAILING = (f"{PREFIX}{feed}/{RUN}/" for feed in ("plain", "keyed", "slow", "failing"))
# With the defaults, a continuation takes three minutes and a dead letter up to 37.
QUICK = {"ProcessorTimeoutSeconds": 8, "MaxAttempts": 3, "RetryDelaySeconds": 1}
# A scan of these items is cheaper than reading them by key in a table of up to about 25 MB, or 2 MB on the emulator.
SCANNED_ITEMS = 10_000 if NAME else 3_000


@pytest.fixture(scope="module")
def found():
    if NAME:
        yield Deployed(None, Stack.find(NAME))
    else:
        with deployed(ROOT / "tests/smoke/feeds.py", **QUICK) as stack:
            yield stack


@pytest.fixture(scope="module")
def stack(found):
    if found.stack.parameters["ExistingBucket"] or found.stack.parameters["WatchedPrefix"]:
        pytest.skip("the smoke tests need a stack that watches all of its own inbox")
    try:
        probe = found.load(f"{FOLDER}probe.csv", "a\n1\n")
        if probe["feed"] != f"{PREFIX}plain/":
            pytest.fail(
                "The stack did not load a file under the smoke feeds. In feeds.py, write `from bucketload.smoke import "
                f"SMOKE_FEEDS`, add `*SMOKE_FEEDS` to FEEDS, and deploy. The job's error: {probe['error']}",
                pytrace=False,
            )
        yield found
    finally:
        for folder in (FOLDER, SLOW, FAILING):
            remove_items(found, folder)
        for folder in (FOLDER, KEYED, SLOW, FAILING):
            remove_files(found, folder)


@pytest.fixture
def new_partner(stack):
    """A function that returns the folder of a partner who has sent nothing yet, and who is retired after the test."""

    def retire(folder):
        try:
            done = stack.cli("retire", folder, "--yes")
            assert done.returncode == 0, f"{folder} was not retired: {done.stdout}{done.stderr}"
            assert stored(stack, folder, 0) == [None]
        finally:
            remove_files(stack, folder)

    with ExitStack() as afterwards:

        def new():
            folder = f"{PREFIX}snapshot/{RUN}-{uuid.uuid4().hex[:4]}/"
            afterwards.callback(retire, folder)
            return folder

        yield new


def versions(stack, folder):
    return stack.aws.s3.list_object_versions(Bucket=stack.outputs["InboxBucket"], Prefix=folder).get("Versions", [])


def remove_items(stack, folder):
    table = stack.outputs["ResultsTable"]
    for version in versions(stack, folder):
        # A feed of the user's own can have taken the probe, and then its table is not ours to clean.
        jobs = [job for job in stack.jobs(version["Key"]) if not job.table]
        for item in [item for job in jobs for item in results(stack.aws.dynamodb, table, job)]:
            stack.aws.dynamodb.delete_item(TableName=table, Key={name: {"S": item[name]} for name in ("_pk", "_sk")})


def remove_files(stack, folder):
    bucket = stack.outputs["InboxBucket"]
    for version in versions(stack, folder):
        stack.aws.s3.delete_object(Bucket=bucket, Key=version["Key"], VersionId=version["VersionId"])


def address(stack, feed, name):
    """The arguments that name one item of a keyed feed in a request to DynamoDB."""
    key = {attribute: {"S": value} for attribute, value in item_key(feed, str(name)).items()}
    return {"TableName": stack.outputs["ResultsTable"], "Key": key}


def stored(stack, feed, *names):
    """The field `v` of each item, or None if there is no item. It reads by key, since the table may be large."""
    replies = [stack.aws.dynamodb.get_item(**address(stack, feed, name), ConsistentRead=True) for name in names]
    return [reply["Item"]["v"]["S"] if "Item" in reply else None for reply in replies]


def snapshot(ids, value="old", changed=()):
    """A file with a row for each id. The rows of the `changed` ids have the value "new"."""
    return "id,v\n" + "".join(f"{n},{'new' if n in changed else value}\n" for n in ids)


def table_size(stack):
    return TableSize.of(stack.aws.dynamodb.describe_table(TableName=stack.outputs["ResultsTable"])["Table"])


def long_report(stack, key, seconds):
    """The report of a job that is meant to take up to that long."""

    def ended():
        time.sleep(1)
        return stack.job(key).status != "running"

    eventually(ended, f"the end of {key}", seconds + 300)
    return stack.report(key)


def logged(stack, since, *texts):
    """Whether the functions have logged a line that holds all of the texts."""
    logs, wanted = stack.client("logs"), {"startTime": int(since * 1000), "filterPattern": f'"{texts[0]}"'}
    pages = logs.get_paginator("filter_log_events").paginate(logGroupName=stack.outputs["LogGroup"], **wanted)
    return any(all(text in event["message"] for text in texts) for page in pages for event in page["events"])


def numbered(count):
    return "n\n" + "".join(f"{n}\n" for n in range(count))


def values(stack, report, name):
    return [item[name] for item in json_lines(stack.cli("results", report["job"]).stdout)]


def test_a_file_becomes_items_and_rejects_through_the_maps_children_and_their_callbacks(stack):
    """This also shows that a token is enough for a child's callback, with no resource named in the role."""
    report = stack.load(f"{FOLDER}plain.csv", "zip,n\n00501,1\n00502,2,surplus\n")
    assert (books(report), values(stack, report, "zip")) == ({"read": 2, "written": 1, "rejected": 1}, ["00501"])
    assert [reject["line"] for reject in stack.rejects(f"{FOLDER}plain.csv")] == [3]
    assert json.loads(stack.execution(f"{FOLDER}plain.csv")["output"]) == as_published(report)


def test_a_snapshot_writes_only_the_differences_and_an_undo_takes_them_back(stack, new_partner):
    folder = new_partner()
    assert books(stack.load(f"{folder}1.csv", snapshot(range(40)))) == {"read": 40, "written": 40}
    second = stack.load(f"{folder}2.csv", snapshot([*range(39), 40], changed=[0]))
    assert (second["status"], books(second)) == ("succeeded", {"read": 40, "written": 2, "unchanged": 38})
    assert stored(stack, folder, 0, 1, 39, 40) == ["new", "old", None, "old"]
    done = stack.cli("undo", second["job"], "--yes")
    assert done.returncode == 0, done.stdout + done.stderr
    assert stored(stack, folder, 0, 1, 39, 40) == ["old", "old", "old", None]


def test_a_snapshot_that_is_cut_off_is_held_until_it_is_approved(stack, new_partner):
    folder = new_partner()
    stack.load(f"{folder}whole.csv", snapshot(range(100)))
    held = stack.load(f"{folder}cut.csv", snapshot(range(10), changed=[0]))
    assert (held["status"], stored(stack, folder, 0, 99)) == ("held", ["old", "old"])
    done = stack.cli("approve", held["job"])
    assert done.returncode == 0, done.stdout + done.stderr
    assert (stack.report(held["key"])["status"], stored(stack, folder, 0, 99)) == ("succeeded", ["new", None])


def test_two_partners_use_the_same_keys_and_each_deletes_only_its_own_items(stack, new_partner):
    one, other = new_partner(), new_partner()
    stack.put(f"{one}1.csv", snapshot(range(40), "one"))
    stack.put(f"{other}1.csv", snapshot(range(40), "other"))
    assert [stack.report(f"{folder}1.csv")["written"] for folder in (one, other)] == [40, 40]
    assert books(stack.load(f"{one}2.csv", snapshot(range(39), "one"))) == {"read": 39, "unchanged": 39}
    assert (stored(stack, one, 0, 39), stored(stack, other, 0, 39)) == (["one", None], ["other", "other"])


def test_a_large_snapshot_is_compared_by_a_scan(stack, new_partner):
    """This comes before the test that writes 12 MB. A real table may still be too large, and then it is skipped."""
    folder, ids = new_partner(), range(SCANNED_ITEMS)
    stack.put(f"{folder}1.csv", snapshot(ids))
    assert long_report(stack, f"{folder}1.csv", 600)["written"] == len(ids)
    before = table_size(stack)
    stack.put(f"{folder}2.csv", snapshot(ids, changed=[0]))
    report = long_report(stack, f"{folder}2.csv", 600)
    assert books(report) == {"read": len(ids), "written": 1, "unchanged": len(ids) - 1}
    assert stored(stack, folder, 0, 1) == ["new", "old"]
    # DynamoDB may update its figure at any moment, so the planner saw either of the two.
    size = max(before, table_size(stack), key=lambda table: table.size)
    untested = f"The load was right, but NO WHOLE SCAN WAS TESTED. DynamoDB says the table has {size.size:,.0f} bytes"
    if NAME and stack.job(report["key"]).reads.scan is None:
        assert plan_scan(size.holding(len(ids), 100), len(ids), 1, 1) is None, "a scan would have been cheaper"
        pytest.skip(f"{untested}, so reading by key was cheaper. Use a stack with a smaller table")
    if NAME and report["compared_by"] == "scan and keys":
        pytest.skip(f"{untested}, and the scan stopped early. If the table is not much larger than that, see the logs")
    assert report["compared_by"] == "scan"


def test_a_refusal_is_the_executions_cause(stack):
    report = stack.load(f"{FOLDER}empty.csv", "")
    assert (report["status"], stack.execution(f"{FOLDER}empty.csv")["cause"]) == (
        "refused",
        as_published(report)["error"],
    )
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


def test_of_two_keyed_files_the_later_wins_and_within_one_the_last_row(stack, request):
    feed, names = f"{PREFIX}keyed/", (f"{RUN}-1", f"{RUN}-2")
    for name in names:
        request.addfinalizer(partial(stack.aws.dynamodb.delete_item, **address(stack, feed, name)))
    first = stack.load(f"{KEYED}a.csv", f"id,v\n{RUN}-1,old\n{RUN}-2,first\n{RUN}-2,last\n")
    second = stack.load(f"{KEYED}b.csv", f"id,v\n{RUN}-1,new\n")
    assert (books(first), books(second)) == ({"read": 3, "written": 2, "superseded": 1}, {"read": 1, "written": 1})
    assert stored(stack, feed, *names) == ["new", "last"]


def test_parquet_is_read_in_the_planners_sandbox(stack):
    content, moments = io.BytesIO(), Array([0], DataType.int64()).cast(DataType.timestamp("us", tz="UTC"))
    write_parquet(Table.from_pydict({"seen": moments}), content)
    report = stack.load(f"{FOLDER}a.parquet", content.getvalue())
    assert (report["error"], values(stack, report, "seen")) == (None, ["1970-01-01T00:00:00+00:00"])


def test_a_chunk_that_outlasts_its_function_continues_under_a_new_token(stack):
    timeout, key = int(stack.stack.parameters["ProcessorTimeoutSeconds"]), f"{SLOW}continued.csv"
    count = int(timeout / SLOW_SECONDS) + 1
    stack.put(key, numbered(count))
    report = long_report(stack, key, 2 * timeout)
    assert (books(report), stack.job(key).chunks) == ({"read": count, "written": count}, 1)
    assert sorted(map(int, values(stack, report, "n"))) == list(range(count))
    eventually(lambda: logged(stack, stack.job(key).started, "Continuations"), "the continuation's metric")


def test_a_cancelled_job_stops_its_worker_and_its_execution(stack):
    key = f"{SLOW}cancelled.csv"
    stack.put(key, numbered(1000))
    job = stack.job(key).id
    eventually(lambda: json.loads(stack.cli("status", job, "--json").stdout)["written"], "the first write")
    assert stack.cli("cancel", job).returncode == 0
    assert stack.execution(key)["status"] == "ABORTED"
    report = stack.report(key)
    assert (report["status"], set(books(report))) == ("cancelled", {"read", "written", "unprocessed"})
    # A worker that went on would write several more in this time.
    time.sleep(6 * SLOW_SECONDS)
    assert len(values(stack, report, "n")) == report["written"]


def test_a_message_that_uses_up_its_attempts_fails_its_job_through_the_dead_letter_queue(stack):
    attempts, delay = (int(stack.stack.parameters[name]) for name in ("MaxAttempts", "RetryDelaySeconds"))
    longest, key = sum(retry_delay(delay, attempt, 1) for attempt in range(1, attempts)), f"{FAILING}a.csv"
    stack.put(key, "n,fail\n1,no\n2,yes\n")
    report = long_report(stack, key, longest)
    assert (report["status"], books(report)) == ("failed", {"read": 2, "written": 1, "unprocessed": 1})
    assert "line 3" in report["error"]
    assert "on purpose" in report["error"]
    assert stack.execution(key)["status"] == "FAILED"
    started = stack.job(key).started
    eventually(lambda: logged(stack, started, "after its last attempt", report["job"]), "the dead letter's log line")
