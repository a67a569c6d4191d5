"""Gives the sample events real work to do on a local stack. See docs/contributing/sample-events.md.

Each event but the schedule's gets a small upload and a job of its own, so the events can run in any order.
"""

import argparse
import hashlib
import json
import os
import re
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from bucketload.cli.exits import WRONG_USAGE, Problem
from bucketload.client import DEFAULT_NAME, Stack
from bucketload.client.errors import StackError
from bucketload.feeds import load_feeds
from bucketload.jobs.plan.step import plan
from bucketload.jobs.services import Services
from bucketload.jobs.tasks import process
from bucketload.ledger.tasks import TaskMessage
from bucketload.local.emulator import Emulator
from bucketload.observe import logger

Event = dict[str, Any]

SAMPLES = Path(__file__).resolve().parent
FEEDS = SAMPLES.parent / "src" / "feeds.py"
READY = Path(".aws-sam/events")
ENV_VARS = Path("local-env.json")
LOOPBACK = re.compile(r"http://(?:127\.0\.0\.1|localhost):([0-9]{1,5})/?")
# In the container of `sam local invoke`, 127.0.0.1 is the container itself. This is Docker's name for its host.
DOCKER_HOST = "host.docker.internal"
WAIT_SECONDS = 60
ORDERS = "order_id,total,placed\n{0}-1,19.99,2026-01-01\n{0}-2,250.00,2026-01-02\n{0}-3,-5.00,2026-01-03\n"


class Seeder:
    def __init__(self, stack: Stack) -> None:
        self.stack = stack
        self.aws = stack.aws
        self.functions = self.aws.session.client("lambda", endpoint_url=self.aws.endpoint)
        self.rules = self.aws.session.client("events", endpoint_url=self.aws.endpoint)

    def events(self) -> dict[str, Event]:
        with self._paused():
            return {
                "plan": {"event": self._upload("plan"), "execution": self._unstarted_execution()},
                "process": self._message("process", "TaskQueueUrl"),
                "invalid": self._message("invalid", "TaskQueueUrl"),
                "dead-letter": self._message("dead-letter", "DeadLetterQueueUrl"),
                "finish": self._loaded_but_not_finished(),
                "late": sample("late"),
            }

    def env_vars(self, port: int) -> Event:
        """The deployed settings, which all functions share, and the way from a container to the emulator."""
        deployed = self.functions.get_function_configuration(FunctionName=self.stack.outputs["ProcessorFunction"])
        endpoint = f"http://{DOCKER_HOST}:{port}"
        return {"Parameters": {**deployed["Environment"]["Variables"], "AWS_ENDPOINT_URL": endpoint}}

    @contextmanager
    def _paused(self) -> Iterator[None]:
        """Keeps the stack from doing the work that is meant for the sample events."""
        resources = self.aws.cloudformation.describe_stack_resources(StackName=self.stack.name)["StackResources"]
        rule = next(each["PhysicalResourceId"] for each in resources if each["LogicalResourceId"] == "UploadRule")
        mappings = self.functions.list_event_source_mappings(FunctionName=self.stack.outputs["ProcessorFunction"])
        mapping = mappings["EventSourceMappings"][0]["UUID"]
        try:
            self.rules.disable_rule(Name=rule)
            self.functions.update_event_source_mapping(UUID=mapping, Enabled=False)
            yield
        finally:
            self.functions.update_event_source_mapping(UUID=mapping, Enabled=True)
            self.rules.enable_rule(Name=rule)

    def _upload(self, name: str) -> Event:
        """Puts a file in the inbox, and returns its EventBridge event."""
        bucket, key, body = self.stack.outputs["InboxBucket"], f"orders/sample-{name}.csv", ORDERS.format(name).encode()
        put = self.aws.s3.put_object(Bucket=bucket, Key=key, Body=body)
        event: Event = sample("plan")["event"]
        event["time"] = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
        event["resources"] = [f"arn:aws:s3:::{bucket}"]
        event["detail"]["bucket"]["name"] = bucket
        event["detail"]["object"] = {
            "key": key,
            "size": len(body),
            "etag": put["ETag"].strip('"'),
            "version-id": put["VersionId"],
            "sequencer": f"{time.time_ns():018X}",
        }
        return event

    def _unstarted_execution(self) -> str:
        """A real execution would go on by itself, and leave the sample event nothing to do."""
        return f"{self.stack.outputs['StateMachineArn'].replace(':stateMachine:', ':execution:')}:{uuid.uuid4()}"

    def _message(self, name: str, queue: str) -> Event:
        """An SQS event with the token of a task that waits for it."""
        started = self.aws.states.start_execution(
            stateMachineArn=self.stack.outputs["StateMachineArn"], input=json.dumps(self._upload(name))
        )
        message = self._take(started["executionArn"])
        event = sample(name)
        (record,) = event["Records"]
        body = json.loads(message["Body"])
        # What the sample leaves out stays out: that is what makes the invalid message invalid.
        body["task"] = {field: body["task"][field] for field in json.loads(record["body"])["task"]}
        record["body"] = json.dumps(body, separators=(",", ":"))
        record["md5OfBody"] = hashlib.md5(record["body"].encode(), usedforsecurity=False).hexdigest()
        record["messageId"], record["receiptHandle"] = message["MessageId"], message["ReceiptHandle"]
        found = self.aws.sqs.get_queue_attributes(QueueUrl=self.stack.outputs[queue], AttributeNames=["QueueArn"])
        record["eventSourceARN"] = found["Attributes"]["QueueArn"]
        return event

    def _take(self, execution: str) -> Event:
        """Removes an execution's message from the task queue, so that only the sample event can answer its task."""
        queue = self.stack.outputs["TaskQueueUrl"]
        deadline = time.monotonic() + WAIT_SECONDS
        while time.monotonic() < deadline:
            # Another job's message stays hidden while this waits, so that it loses one attempt at most.
            received = self.aws.sqs.receive_message(QueueUrl=queue, WaitTimeSeconds=1, VisibilityTimeout=WAIT_SECONDS)
            job = self.stack.ledger.job_of(execution)
            for message in received.get("Messages", []):
                if job and job.id in message["Body"]:
                    self.aws.sqs.delete_message(QueueUrl=queue, ReceiptHandle=message["ReceiptHandle"])
                    return dict(message)
            if job and job.error:
                raise Problem(f"{job.error}. The samples need the orders feed of {FEEDS}")
        raise Problem(f"{execution} queued no chunk within {WAIT_SECONDS} s")

    def _loaded_but_not_finished(self) -> Event:
        """Runs the first two steps here, because the state machine cannot be held between them and the last."""
        stack, execution = self.stack, self._unstarted_execution()
        services = Services(
            aws=self.aws,
            ledger=stack.ledger,
            store=stack.store,
            results_table=stack.outputs["ResultsTable"],
            feeds=partial(load_feeds, FEEDS),
            undelivered_queue_url=stack.outputs["UndeliveredQueueUrl"],
        )
        state = plan(services, self._upload("finish"), execution)
        job = stack.job(state["job"])
        for chunk in stack.store.manifest(job):
            process(services, TaskMessage(job=job.id, run=job.run, chunk=chunk), lambda: WAIT_SECONDS)
        return {"state": state, "execution": execution}


def sample(name: str) -> Event:
    return dict(json.loads((SAMPLES / f"{name}.json").read_text(encoding="utf-8")))


def write(path: Path, content: Event) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")
    print(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stack", default=DEFAULT_NAME, help="the local stack's name (default: %(default)s)")
    name = parser.parse_args().stack
    endpoint = os.environ.get("AWS_ENDPOINT_URL", "")
    if not (local := LOOPBACK.fullmatch(endpoint)):
        parser.exit(
            WRONG_USAGE,
            f"Only a local stack can be seeded: AWS_ENDPOINT_URL is {endpoint!r}, not http://127.0.0.1:PORT. "
            "Start `bucketload local`, and export the variables that it prints.\n",
        )
    port = int(local[1])
    logger.setLevel("ERROR")
    try:
        # These clients have dummy credentials and a loopback address, whatever the caller's AWS setup says.
        aws = Emulator(port, Path(os.devnull)).aws()
        seeder = Seeder(Stack.find(name, session=aws.session, endpoint_url=aws.endpoint))
        for event_name, event in seeder.events().items():
            write(READY / f"{event_name}.json", event)
        write(ENV_VARS, seeder.env_vars(port))
    except (Problem, StackError, BotoCoreError, ClientError) as error:
        sys.exit(f"The stack at {endpoint} was not seeded: {error}")


if __name__ == "__main__":
    main()
