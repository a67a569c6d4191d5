"""One seed's dice and faults, for a stack in memory."""

import os
import random
from collections import Counter
from math import inf

from botocore.exceptions import ConnectionClosedError

from bucketload.callback.worker import Continue
from bucketload.jobs.worker.serving import Unfinished
from tests.support.memory.dynamodb import client_error
from tests.support.memory.stack import Execution, Killed
from tests.support.scans import make_uneven

WRITES = ("put_item", "update_item", "delete_item", "batch_write_item")


def seeds(usual):
    """`make soak` sets SEEDS."""
    return range(int(os.environ.get("SEEDS", usual)))


class Chaos:
    def __init__(self, stack, seed):
        self.stack, self.chance, self.faults = stack, random.Random(seed), Counter()
        self.flaky, self.calls_to_live = self.chance.choice([0, 0.1]), inf
        stack.account.rule = self.rule
        for name, table in stack.account.dynamodb.tables.items():
            make_uneven(table, random.Random(f"{seed} {name}"))

    def rule(self, operation, request, apply):
        """A process can die before or after any call."""
        self.tick()
        table = request.get("TableName") or next(iter(request.get("RequestItems", ())), "")
        if operation in WRITES and self.chance.random() < self.flaky:
            return self.fail(table, request, apply)
        reply = apply()
        self.tick()
        return reply

    def tick(self):
        self.stack.account.sleep(0.02)
        self.calls_to_live -= 1
        if self.calls_to_live < 0:
            raise Killed

    def fail(self, table, request, apply):
        if table.startswith("ledger"):
            # botocore sends the ledger's calls again by itself.
            self.faults["ledger reply lost"] += 1
            apply()
            return apply()
        kind = self.chance.choice(["throttled", "500", "reply lost", "unprocessed"])
        self.faults[kind] += 1
        if kind == "unprocessed" and "RequestItems" in request:
            first, *rest = request["RequestItems"][table]
            return apply(request | {"RequestItems": {table: [first]}}) | {"UnprocessedItems": {table: rest}}
        if kind == "reply lost":
            apply()
            raise ConnectionClosedError(endpoint_url="memory")
        if kind == "500":
            raise client_error("InternalServerError", "write", 500)
        raise client_error("ProvisionedThroughputExceededException", "write")

    def until_it_survives(self, step):
        """The planner gives up after three deaths, which `retry` then has to make up for."""
        while True:
            self.calls_to_live = self.chance.randrange(60) if self.chance.random() < 0.3 else inf
            try:
                return step()
            except Killed:
                self.faults["killed"] += 1
            finally:
                self.calls_to_live = inf

    def deliver(self, task):
        """Returns whether the task was answered."""
        seconds = self.chance.choice([6, 15, 900])
        try:
            self.until_it_survives(lambda: self.stack.invoke(task, seconds=seconds))
        except (Continue, Unfinished) as outcome:
            self.faults[type(outcome).__name__] += 1
            self.stack.account.sleep(1)
            return False
        return True

    def serve(self, queue, between=lambda: None):
        """Delivers tasks in any order, some twice and some never, and cancels a job now and then."""
        while queue:
            between()
            task = queue.pop(self.chance.randrange(len(queue)))
            fate = self.chance.choices(["delivered", "repeated", "lost", "cancelled"], [85, 10, 3, 2])[0]
            self.faults[fate] += 1
            if fate == "cancelled":
                self.stack.cancel(task.job)
            if fate != "lost" and (not self.deliver(task) or fate == "repeated"):
                queue.append(task)

    def run(self, events):
        """Side by side, with tasks repeated and lost, and jobs cancelled. Returns the reports."""
        running = [Execution(self.stack, event, self.until_it_survives) for event in events]
        executions = list(running)
        for _ in range(20_000):
            if not running:
                return [execution.report for execution in executions if execution.report]
            execution = self.chance.choice(running)
            fate = self.chance.choices(["delivered", "repeated", "lost", "cancelled"], [85, 10, 2, 2])[0]
            if execution.tasks:
                task = execution.tasks.pop(self.chance.randrange(len(execution.tasks)))
                self.faults[f"{task.chunk.kind} {fate}"] += 1
                if fate == "cancelled":
                    # Its other tasks are still delivered, as they would be.
                    execution.stop()
                if fate != "lost" and (not self.deliver(task) or fate == "repeated"):
                    execution.tasks.append(task)
            elif not execution.advance():
                running.remove(execution)
        raise AssertionError("a turn is stuck")
