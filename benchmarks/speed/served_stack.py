"""The stack in memory, but on the real clock, and with real requests to S3 and DynamoDB at a server on 127.0.0.1."""

import json
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import boto3

from benchmarks.speed.server import server
from bucketload import Feed
from bucketload.aws import Aws
from bucketload.jobs.services import Services
from bucketload.ledger.bucket.work_bucket import WorkBucket
from bucketload.ledger.ledger import Ledger
from bucketload.ledger.ledger_table import LedgerTable
from bucketload.ledger.tasks import TaskMessage
from bucketload.observe import logger
from tests.support.memory.stack import Execution, MemoryStack


class TimedJob(NamedTuple):
    report: dict[str, Any]
    # Of CPU, by the kind of task, or the name of the state that calls a function.
    seconds: Counter[str]

    def microseconds(self, phase: str, records: int) -> float:
        assert phase in self.seconds, f"the job had no {phase}: {self.report}"
        return self.seconds[phase] / records * 1e6


class ServedStack(MemoryStack):
    def __init__(self, endpoint: str, *feeds: Feed) -> None:
        super().__init__(*feeds, timeout=900)
        self.aws = Aws(endpoint=endpoint)
        for name in ("states", "sns", "events", "auto_scaling"):
            setattr(self.aws, name, getattr(self.account, name))
        self.account.s3, self.account.now, self.account.sleep = self.aws.s3, time.time, lambda _: None
        self.ledger = Ledger(LedgerTable(self.aws.dynamodb, self.ledger.table.name))
        self.store = WorkBucket(self.aws.s3, "work")
        self._services = replace(
            self._services,
            aws=self.aws,
            ledger=self.ledger,
            store=self.store,
            feeds=lambda: self.feeds,
            now=time.time,
            sleep=time.sleep,
        )
        # The results table, as a user's own script has it.
        self.table = boto3.resource("dynamodb", endpoint_url=endpoint).Table(self.results)

    @property
    def services(self) -> Services:
        return self._services

    def tasks_of(self, state: dict[str, Any]) -> list[TaskMessage]:
        chunks = json.loads(self.store.get(state["manifest"])) if "manifest" in state else []
        return [TaskMessage(job=state["job"], run=state["run"], chunk=chunk) for chunk in chunks]

    def item_count(self) -> int:
        return self.aws.dynamodb.describe_table(TableName=self.results)["Table"]["ItemCount"]

    def timed_load(self, key: str, content: bytes) -> TimedJob:
        return self.timed(self.put(key, content))

    def timed(self, event: dict[str, Any]) -> TimedJob:
        seconds: Counter[str] = Counter()

        def call(phase: str, work: Callable[[], Any]) -> Any:
            began = time.process_time()
            result = work()
            seconds[phase] += time.process_time() - began
            return result

        execution = Execution(self, event, lambda step: call(execution.state, step))
        # The functions print their metrics.
        with redirect_stdout(None):
            while execution.advance():
                assert execution.tasks, "the job waits for its turn"
                for task in execution.tasks:
                    call(task.chunk.kind, partial(self.invoke, task))
        return TimedJob(execution.report, seconds)


@contextmanager
def served_stack(*feeds: Feed) -> Iterator[ServedStack]:
    logger.setLevel("ERROR")
    with server() as endpoint:
        yield ServedStack(endpoint, *feeds)
