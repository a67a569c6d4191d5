"""The real template on the emulator, and the ways in which a test looks at it."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from decimal import Decimal
from pathlib import Path

from boto3.dynamodb.types import TypeDeserializer

from bucketload.client.stack import Stack
from bucketload.jobs.ending.publishing import without_record_text
from bucketload.ledger.reports.listings import rejects
from bucketload.ledger.reports.report import Report, report
from bucketload.local.deploy import deploy
from bucketload.local.emulator import Emulator, emulator

ROOT = Path(__file__).parents[2]
COUNTS = ("read", "written", "unchanged", "superseded", "skipped", "rejected", "unprocessed")


def eventually(look, what, seconds=120):
    """The first true thing that `look` returns. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return found


def bucketload(*arguments, env=None, cwd=ROOT):
    """The command, as a user runs it."""
    command = [sys.executable, "-m", "bucketload", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | (env or {}), cwd=cwd, timeout=300)


def json_lines(text):
    return [json.loads(line, parse_float=Decimal) for line in text.splitlines()]


def as_published(report):
    """The report as the topic, the event and the execution's output have it."""
    return without_record_text(Report.model_validate(report)).model_dump(mode="json")


def books(report):
    """The counts that are not zero, once they are seen to balance."""
    counts = {name: report.get(name, 0) for name in COUNTS}
    assert counts["read"] == sum(counts.values()) - counts["read"], counts
    return {name: count for name, count in counts.items() if count}


@dataclass
class Deployed:
    # None for a stack that somebody else has deployed.
    emulator: Emulator | None
    stack: Stack

    @property
    def aws(self):
        return self.stack.aws

    @property
    def outputs(self):
        return self.stack.outputs

    def client(self, service):
        return self.aws.session.client(service, endpoint_url=self.aws.endpoint)

    def cli(self, *arguments, cwd=ROOT):
        return bucketload(
            *arguments, "--stack", self.stack.name, env=self.emulator and self.emulator.variables, cwd=cwd
        )

    def put(self, key, content):
        body = content.encode() if isinstance(content, str) else content
        return self.aws.s3.put_object(Bucket=self.outputs["InboxBucket"], Key=key, Body=body)

    def jobs(self, key):
        """Oldest first."""
        return list(self.stack.ledger.jobs_for(key))[::-1]

    def job(self, key, number=0):
        return eventually(lambda: self.jobs(key)[number:], f"job {number} of {key}")[0]

    def report(self, key, number=0):
        """The report of a key's job, once its execution has ended and any new upload counts as a later one."""
        self.execution(key, number)
        eventually(lambda: self.job(key, number).status != "running", f"the end of {key}")
        second = self.job(key, number).upload.second
        # On the emulator a job can end within the second of its upload, and within a second the object keys decide
        # the order. So a test's next file could count as the older one, because of its name.
        time.sleep(min(1, max(0, second + 1 - time.time())))
        return report(self.stack.ledger, self.job(key, number)).model_dump(mode="json")

    def load(self, key, content):
        earlier = len(self.jobs(key))
        self.put(key, content)
        return self.report(key, earlier)

    def amend(self, job, name, text):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, name).write_text(text, encoding="utf-8")
            done = self.cli("upload", Path(folder, name), "--amends", job, "--json")
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    def execution(self, key, number=0):
        return self.ended(self.job(key, number).execution)

    def ended(self, arn):
        def look():
            found = self.aws.states.describe_execution(executionArn=arn)
            return found["status"] != "RUNNING" and found

        return eventually(look, f"the end of {arn}")

    def rejects(self, key, number=0):
        return list(map(asdict, rejects(self.stack.ledger, self.stack.store, self.job(key, number))))

    def items(self, starting="", table=None):
        """Read with boto3 alone, so that the product does not check itself."""
        pages = self.aws.dynamodb.get_paginator("scan").paginate(TableName=table or self.outputs["ResultsTable"])
        decode = TypeDeserializer().deserialize
        items = [decode({"M": item}) for page in pages for item in page["Items"]]
        return [item for item in items if item.get("_pk", "").startswith(starting)]

    def fields(self, starting, by):
        """The user's own fields of some items, by the value of one of them."""
        items = self.items(starting)
        found = {item[by]: {name: value for name, value in item.items() if name[0] != "_"} for item in items}
        assert len(found) == len(items), f"two items have the same {by}"
        return found

    def messages(self, queue):
        """How many a queue holds, hidden ones included."""
        names = ["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"]
        found = self.aws.sqs.get_queue_attributes(QueueUrl=self.outputs[queue], AttributeNames=names)
        return sum(int(found["Attributes"][name]) for name in names)

    def logs(self):
        """Everything that the functions have logged."""
        logs = self.client("logs")
        groups = [group["logGroupName"] for group in logs.describe_log_groups()["logGroups"]]
        pages = (
            page for group in groups for page in logs.get_paginator("filter_log_events").paginate(logGroupName=group)
        )
        return "\n".join(event["message"] for page in pages for event in page["events"])


@contextmanager
def deployed(feeds, environment=None, prepare=None, **parameters):
    """`prepare` makes what exists before the stack does, and returns more parameters."""
    with emulator(environment=environment) as running:
        aws = running.aws()
        parameters |= prepare(aws) if prepare else {}
        deploy(aws, "bucketload", Path(feeds), {name: str(value) for name, value in parameters.items()})
        yield Deployed(running, Stack.find("bucketload", session=aws.session, endpoint_url=aws.endpoint))
