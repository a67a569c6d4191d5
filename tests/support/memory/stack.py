"""A stack in memory, on a clock that only sleeping moves. It calls the steps as the state machine and the queue do.

Each step may make only the calls that its function's role allows.
"""

import io
import itertools
import json
import threading
from collections import Counter
from copy import copy
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from types import SimpleNamespace

from boto3.dynamodb.types import TypeDeserializer

from bucketload.callback.tokens import ATTEMPTS_EXHAUSTED, PAUSES
from bucketload.callback.worker import Continue
from bucketload.jobs.ending.explain import explain
from bucketload.jobs.finish.step import finish
from bucketload.jobs.plan.folders.folder_staging import stage_task
from bucketload.jobs.plan.step import plan
from bucketload.jobs.services import Services
from bucketload.jobs.steps_between_maps import run_step
from bucketload.jobs.tasks import process, wait_for_turn
from bucketload.ledger import transitions
from bucketload.ledger.bucket.work_bucket import WorkBucket
from bucketload.ledger.job import Status
from bucketload.ledger.ledger import Ledger
from bucketload.ledger.ledger_table import LedgerTable
from bucketload.ledger.reports import listings
from bucketload.ledger.review.changes import listed_changes
from bucketload.ledger.tasks import TaskMessage
from bucketload.ledger.undo import spared_items
from bucketload.reading.amendment_files import write_csv
from tests.support.memory.dynamodb import MemoryDynamoDb
from tests.support.memory.roles import as_role, check_call, role
from tests.support.memory.s3 import MemoryS3
from tests.support.template import RESOURCES, definition

START = 1_800_000_000.0
CALLER = "arn:aws:sts::000000000000:assumed-role/Operator/session"
PAUSE_SECONDS = {error: seconds for seconds, error in PAUSES.items()}
TABLE_PROPERTIES = ("BillingMode", "AttributeDefinitions", "KeySchema", "GlobalSecondaryIndexes")

plan, stage_task, run_step = (as_role("PlanRole", step) for step in (plan, stage_task, run_step))
process, wait_for_turn = (as_role("ProcessorRole", step) for step in (process, wait_for_turn))
explain, finish = as_role("DeadLetterRole", explain), as_role("FinishRole", finish)


class Killed(BaseException):
    """The function dies on the spot."""


def table_like(resource, name):
    properties = RESOURCES[resource]["Properties"]
    return {"TableName": name, **{key: properties[key] for key in TABLE_PROPERTIES if key in properties}}


def existing_table(name="shop", key=("id", "S"), sort_key=None, **more):
    keys = {"HASH": key} | ({"RANGE": sort_key} if sort_key else {})
    return {
        "TableName": name,
        "AttributeDefinitions": [{"AttributeName": one, "AttributeType": kind} for one, kind in keys.values()],
        "KeySchema": [{"AttributeName": one, "KeyType": role} for role, (one, _) in keys.items()],
        **more,
    }


class MemoryAccount:
    """`rule(operation, request, apply)` gets each call to AWS, and normally returns `apply()`."""

    def __init__(self):
        self.time, self.calls, self._lock = START, Counter(), threading.Lock()
        self.rule = lambda operation, request, apply: apply()
        self.dynamodb, self.s3 = MemoryDynamoDb(self._around), MemoryS3(self._around, self.now)
        self.published, self.answered = [], set()
        self.states = SimpleNamespace(send_task_success=self._answer)
        self.auto_scaling = SimpleNamespace(get_paginator=lambda _: SimpleNamespace(paginate=lambda **_: []))
        self.sts = SimpleNamespace(get_caller_identity=lambda: {"Arn": CALLER})
        self.messages, self.emails, self.sent_events = [], [], []
        self.sns, self.events = SimpleNamespace(publish=self._publish), SimpleNamespace(put_events=self._put_events)

    def now(self):
        return self.time

    def sleep(self, seconds):
        with self._lock:
            self.time += seconds

    def _publish(self, **message):
        if message["TopicArn"] == "emails":
            self.emails.append(message)
        else:
            self.messages.append(message)
            self.published.append(json.loads(message["Message"]))

    def _put_events(self, Entries):
        self.sent_events += Entries
        return {"FailedEntryCount": 0, "Entries": [{"EventId": "id"} for _ in Entries]}

    def _answer(self, taskToken, output):
        self._around("send_task_success", {}, lambda: self.answered.add(taskToken))

    def _around(self, operation, request, apply):
        self.calls[operation] += 1
        check_call(operation, request)
        # What a test's rule does besides is no part of the step.
        with role(None):
            return self.rule(operation, request, apply)


class MemoryStack:
    def __init__(self, *feeds, tables=(), account=None, name="", timeout=160, scannable=True, **settings):
        """Deploy other feeds by setting `feeds`."""
        self.account = aws = account or MemoryAccount()
        self.feeds, self.timeout, self.results, self.inbox = list(feeds), timeout, f"results{name}", f"inbox{name}"
        for table in (table_like("LedgerTable", f"ledger{name}"), table_like("ResultsTable", self.results), *tables):
            aws.dynamodb.create_table(**table)
        self.ledger = Ledger(LedgerTable(aws.dynamodb, f"ledger{name}"), aws.now)
        self.store = WorkBucket(aws.s3, f"work{name}")
        arns = [f"arn:aws:dynamodb:us-east-1:000000000000:table/{table}" for table in aws.dynamodb.tables]
        self._services = Services(
            aws=aws,
            ledger=self.ledger,
            store=self.store,
            results_table=self.results,
            feeds=lambda: self.feeds,
            undelivered_queue_url="",
            report_topic_arn="reports",
            email_topic_arn="emails",
            table_arns=arns,
            scannable_table_arns=arns if scannable else (),
            now=aws.now,
            sleep=aws.sleep,
            **settings,
        )
        self._executions = (f"execution{name}-{number}" for number in itertools.count())
        self.invocations = Counter()

    @property
    def services(self):
        """With the feeds of this moment, as a function keeps the code that it started with."""
        feeds = tuple(self.feeds)
        services = replace(self._services, feeds=lambda: feeds)
        vars(services)["wire"] = self.account.dynamodb
        return services

    def with_rule(self, rule):
        """The same stack, for one worker whose calls to DynamoDB go through a rule of their own."""
        worker, dynamodb = copy(self), self.account.dynamodb.through(rule)
        worker.account = copy(self.account)
        worker.account.dynamodb = dynamodb
        ledger = Ledger(LedgerTable(dynamodb, self.ledger.table.name), self.account.now)
        worker._services = replace(self._services, ledger=ledger)
        return worker

    def put(self, key, content, bucket=None):
        """Uploads a second after the last thing that happened, and returns the event."""
        self.account.sleep(1)
        bucket = bucket or self.inbox
        version = self.account.s3.put_object(Bucket=bucket, Key=key, Body=content)
        found = {"key": key, "etag": version["ETag"], "version-id": version["VersionId"]}
        moment = datetime.fromtimestamp(self.account.now(), UTC).isoformat()
        return {"time": moment, "detail": {"bucket": {"name": bucket}, "object": found}}

    def load(self, key, content):
        return self.run(self.put(key, content))

    def retry(self, report):
        return self.run({"retry": report["job"]})

    def cancel(self, job):
        transitions.cancel(self.ledger, self.ledger.job(job))

    def amend(self, report, content, name="fixes.csv"):
        return self.run(self.put(f"amendments/{name}", content, "work") | {"amends": report["job"]})

    def approve(self, report):
        return self.run({"approve": report["job"]})

    def undo(self, report):
        self.account.sleep(1)
        return self.run({"undo": report["job"]})

    def spared(self, report):
        return list(spared_items(self.ledger, self.store, self.ledger.job(report["job"])))

    def preview(self, key, content):
        return self.run(self.put(f"previews/{key}", content, "work") | {"preview": key})

    def run(self, event):
        """A whole execution. Returns its report, or None if it was ignored."""
        execution = Execution(self, event)
        while execution.advance():
            assert execution.tasks, "the job waits for a turn that nobody passes on"
            while execution.tasks:
                self.serve(execution.tasks.pop(0))
        return execution.report

    def plan(self, event, execution=None):
        """Only the first step. Returns the execution, and the tasks of the first Map."""
        execution = execution or self.new_execution()
        planned = plan(self.services, event, execution)
        return execution, None if planned["next"] == "ignore" else self.tasks_of(planned)

    def tasks_of(self, state):
        if "task" in state:
            return [TaskMessage.model_validate(state["task"])]
        if "manifest" not in state:
            return []
        _, manifest = self.account.s3.buckets[self.store._bucket][state["manifest"]][-1]
        return [TaskMessage(job=state["job"], run=state["run"], chunk=one) for one in json.loads(manifest)]

    def new_execution(self):
        return next(self._executions)

    def invoke(self, task, attempt=1, seconds=None):
        if task.chunk.kind == "stage":
            return stage_task(self.services, task)
        ends = self.account.now() + (seconds or self.timeout)
        return process(self.services, task, lambda: ends - self.account.now(), attempt)

    def serve(self, task):
        """Delivers a task's messages until it is answered, or has used up its attempts."""
        attempt = 1
        while attempt <= self._services.max_attempts:
            self.invocations["all"] += 1
            assert self.invocations["Continue"] < 1000, "the state machine would have given up"
            try:
                return self.invoke(task, attempt)
            except Continue as reason:
                self.invocations["Continue"] += 1
                self.account.sleep(PAUSE_SECONDS.get(reason.error, 1))
                attempt = 1
            except (Exception, Killed) as error:
                self.invocations[type(error).__name__] += 1
                self.account.sleep(5)
                attempt += 1
        failure = {"Error": ATTEMPTS_EXHAUSTED, "Cause": explain(self.services, attempt - 1, task)}
        entry = {"pk": task.job, "sk": f"failure#{task.run}#{task.chunk.number}", "failure": json.dumps(failure)}
        return self.ledger.table.put(entry)

    def finish(self, execution):
        return finish(self.services, execution, None)

    def changes(self, report):
        return list(listed_changes(self.ledger, self.store, self.ledger.job(report["job"])))

    def rejects(self, report):
        return list(listings.rejects(self.ledger, self.store, self.ledger.job(report["job"])))

    def unprocessed(self, report):
        return list(listings.unprocessed(self.ledger, self.store, self.ledger.job(report["job"])))

    def items(self, table=None):
        decode = TypeDeserializer().deserialize
        return [decode({"M": item}) for item in self.account.dynamodb.tables[table or self.results].items.values()]

    def fields(self, table=None, by="id"):
        """The user's own fields of each item, by the value of one of them."""
        items = self.items(table)
        found = {item[by]: {name: value for name, value in item.items() if name[0] != "_"} for item in items}
        assert len(found) == len(items), f"two items have the same {by}"
        return found

    def exported(self, report):
        """What `rejects --out` writes as CSV."""
        file = io.StringIO()
        write_csv(file, self.store.plan(report["job"]).layout_read, self.rejects(report))
        return file.getvalue()

    def stored_rejects(self):
        """The bytes of all that is kept of rejects."""
        objects = self.account.s3.buckets[self.store._bucket]
        return b"".join(versions[-1][1] for key, versions in objects.items() if key.startswith("rejects/"))


class Execution:
    """Follows the shipped definition, one state at a time. Whoever runs it serves the `tasks` of each Map."""

    STATES = definition()["States"]

    def __init__(self, stack, event, call=lambda step: step()):
        """`call` gets each step of a function, and may repeat it."""
        self.stack, self.name, self._call = stack, stack.new_execution(), call
        self.state, self.data, self.tasks, self.report = "Plan", event, [], None
        self._asked_for_turn = False

    def advance(self):
        """Goes on to the next Map or lone task, or to a wait for the turn. Returns False at the end."""
        while self.state:
            state = self.STATES[self.state]
            if state["Type"] == "Choice":
                self.state = next(filter(None, map(self._choose, state["Choices"])), state["Default"])
            elif state["Type"] == "Map" or "task.$" in state.get("Parameters", {}).get("MessageBody", {}):
                self.state, self.tasks = state["Next"], self.stack.tasks_of(self.data)
                return True
            elif state["Type"] != "Task":
                self.state = None
            elif "Payload" in state["Parameters"]:
                self.data = self._call(partial(self._invoke, state["Parameters"]["Payload"]))
                self.state = state["Next"]
            elif self._has_turn(state["Parameters"]["MessageBody"]["task"]["chunk"]):
                self.state = state["Next"]
            else:
                return True
        return False

    def stop(self):
        """As `cancel` does: the ledger is marked, and the status event reaches Finish."""
        if job := self.stack.ledger.job_of(self.name):
            if job.status is Status.RUNNING:
                self.stack.cancel(job.id)
            self.state = "Finish"

    def _choose(self, choice):
        return choice["Next"] if all(map(self._holds, choice.get("And", [choice]))) else None

    def _holds(self, rule):
        name = rule["Variable"][2:]
        if "IsPresent" in rule:
            return (name in self.data) == rule["IsPresent"]
        return self.data[name] == rule.get("StringEquals", rule.get("BooleanEquals"))

    def _invoke(self, payload):
        if "step" in payload:
            return run_step(self.stack.services, payload["step"], self.name)
        if "event.$" in payload:
            return plan(self.stack.services, self.data, self.name)
        self.report = self.stack.finish(self.name)
        return self.report

    def _has_turn(self, chunk):
        if not self._asked_for_turn:
            task = TaskMessage(job=self.data["job"], run=self.data["run"], chunk=chunk)
            self._asked_for_turn = True
            if not self._call(lambda: wait_for_turn(self.stack.services, task, self.name, lambda: self.stack.timeout)):
                return True
        return self.name in self.stack.account.answered


def up_to_apply(stack, event):
    """Returns an execution that has run until its Apply tasks, which are still to be served."""
    execution = Execution(stack, event)
    while execution.advance() and execution.tasks[0].chunk.kind != "apply":
        while execution.tasks:
            stack.serve(execution.tasks.pop())
    return execution


def to_the_end(execution):
    """Serves an execution's tasks until it has ended, and returns its report."""
    while True:
        while execution.tasks:
            execution.stack.serve(execution.tasks.pop(0))
        if not execution.advance():
            return execution.report
