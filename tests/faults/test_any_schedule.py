"""The job logic over random files, chunk sizes and faults. `make soak` tries many more seeds.

The steps are called from here, against the emulator's S3 and DynamoDB, in place of the state machine and the queue.
"""

import os
import random
import time
from collections import Counter
from itertools import count

import pytest

from bucketload import Feed, Reject
from bucketload.aws import Aws
from bucketload.callback.worker import Continue
from bucketload.jobs.finish import finish
from bucketload.jobs.ledger import Ledger
from bucketload.jobs.ledger_table import LedgerTable
from bucketload.jobs.models import ChunkTask, Status
from bucketload.jobs.plan import plan
from bucketload.jobs.process import Unfinished, process
from bucketload.jobs.report import rejects
from bucketload.jobs.services import Services
from bucketload.jobs.store import Store
from bucketload.observe import logger, metrics
from tests.support.faults import as_csv, merged, reference, rigged
from tests.support.proxy import Flaky

SEEDS = range(int(os.environ.get("SEEDS", "12")))
START = time.time()
BUCKET = "unwatched"


class Killed(BaseException):
    pass


class World:
    """One seed's dice, clock and faults."""

    def __init__(self, rig, seed):
        self.rig, self.chance, self.faults = rig, random.Random(seed), Counter()
        self.executions = (f"execution-{seed}-{number}" for number in count())
        # The budget's timeline is shared by all seeds, so each one's clock starts well after the last one's has ended.
        self.now, self.calls_to_live = START + seed * 3600, float("inf")
        self.raising = self.chance.choice([0, 0.05, 0.4])
        key, size = self.chance.choice(["id", "id", None]), self.chance.choice([1, 7, 25, 60, 500])
        self.feed = Feed(prefix=f"{seed}/", key=key, handler=self.handle, chunk_records=size, threads=1 + seed % 4)
        aws = Aws(rig.emulator.aws().session, rig.proxy.endpoint)
        aws.session.events.register("before-call", self.tick)
        aws.session.events.register("after-call", self.tick)
        outputs = rig.outputs
        ledger, store = Ledger(LedgerTable(aws.dynamodb, outputs["LedgerTable"])), Store(aws.s3, outputs["WorkBucket"])
        self.services = Services(
            aws, ledger, store, outputs["ResultsTable"], lambda: [self.feed], "", now=lambda: self.now
        )

    def tick(self, **_):
        """A process can die before or after any call."""
        self.now += 0.02
        self.calls_to_live -= 1
        if self.calls_to_live < 0:
            raise Killed

    def handle(self, record):
        self.now += 0.1
        if self.chance.random() < self.raising:
            self.faults["raised"] += 1
            raise ConnectionError
        if record.get("do") == "reject":
            raise Reject("told to")
        return None if record.get("do") == "skip" else record

    def until_it_survives(self, step):
        while True:
            self.calls_to_live = self.chance.randrange(60) if self.chance.random() < 0.3 else float("inf")
            try:
                return step()
            except Killed:
                self.faults["killed"] += 1
            finally:
                self.calls_to_live = float("inf")

    def records(self, name):
        size = self.chance.randrange(min(120, self.feed.chunk_records * 12))
        keys, orders = self.chance.randint(1, 100), ["", "", "", "", "reject", "skip"]
        return [
            {"id": f"k{self.chance.randrange(keys)}", "value": f"{name}-{index}", "do": self.chance.choice(orders)}
            for index in range(size)
        ]

    def begin(self, event):
        """Plan. Returns the execution, its job's id and its tasks."""
        execution = next(self.executions)
        planned = self.until_it_survives(lambda: plan(self.services, event, execution))
        job = self.services.ledger.job(planned["job"])
        chunks = self.services.store.manifest(job) if planned["next"] == "load" else []
        return execution, job.id, [ChunkTask(job=job.id, run=job.run, chunk=chunk) for chunk in chunks]

    def deliver(self, task):
        """Returns whether the task was answered."""
        ends = self.now + self.chance.choice([6, 15, 900])
        try:
            self.until_it_survives(lambda: process(self.services, task, lambda: ends - self.now))
        except (Continue, Unfinished) as outcome:
            self.faults[type(outcome).__name__] += 1
            return False
        return True


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    with rigged(tmp_path_factory.mktemp("switches")) as rig:
        rig.aws.s3.create_bucket(Bucket=BUCKET)
        rig.aws.s3.put_bucket_versioning(Bucket=BUCKET, VersioningConfiguration={"Status": "Enabled"})
        yield rig


def load(world, events):
    """Deliver every job's tasks in any order, some twice and some never, cancel now and then, and retry to the end."""
    chance, ledger, reports = world.chance, world.services.ledger, {}
    pending = dict(enumerate(events))
    while pending:
        runs = {index: world.begin(pending[index]) for index in chance.sample(list(pending), len(pending))}
        queue = [task for _, _, tasks in runs.values() for task in tasks]
        while queue:
            task = queue.pop(chance.randrange(len(queue)))
            fate = chance.choices(["delivered", "repeated", "lost", "cancelled"], [85, 10, 3, 2])[0]
            world.faults[fate] += 1
            if fate == "cancelled":
                ledger.change(ledger.job(task.job), status=Status.CANCELLED)
            if fate != "lost" and (not world.deliver(task) or fate == "repeated"):
                queue.append(task)
        for index, (execution, job, _) in runs.items():
            reports[index] = world.until_it_survives(lambda e=execution: finish(world.services, e, None))
            merged(reports[index])
            pending[index] = {"retry": job}
            if Status(reports[index]["status"]).complete:
                del pending[index]
    return [reports[index] for index in range(len(events))]


def check(rig, seed):
    world = World(rig, seed)
    files, events = [], []
    for name in sorted(world.chance.choices("abc", k=world.chance.randint(1, 3))):
        files.append(world.records(f"{name}{len(files)}"))
        key = f"{world.feed.prefix}{name}.csv"
        put = rig.aws.s3.put_object(Bucket=BUCKET, Key=key, Body=as_csv(files[-1]))
        found = {"key": key, "etag": put["ETag"], "version-id": put["VersionId"]}
        events.append({"time": "2026-01-01T00:00:00Z", "detail": {"bucket": {"name": BUCKET}, "object": found}})
    flaky = Flaky(world.chance, world.chance.choice([0, 0.1]), ("throttled", "500", "unprocessed", "reply lost"))
    with rig.proxy.using(flaky):
        reports = load(world, events)

    table, all_books = reference(files, by="id" if world.feed.key else "value")
    if world.feed.key:
        assert rig.fields(world.feed.prefix, by="id") == table, f"seed {seed}"
    else:
        assert {k: v for report in reports for k, v in rig.fields(report["job"], by="value").items()} == table
    assert [merged(report) for report in reports] == [+counts for counts in all_books], f"seed {seed}"
    for records, report in zip(files, reports, strict=True):
        listed = rejects(rig.stack.ledger, rig.stack.store, rig.stack.job(report["job"]))
        expected = [line for line, record in enumerate(records, 2) if record["do"] == "reject"]
        assert [reject["line"] for reject in listed] == expected, f"seed {seed}"
    return world.faults + flaky.faults


def test_the_table_and_the_books_always_match_the_reference(rig, monkeypatch):
    monkeypatch.setattr(logger, "warning", lambda *_, **__: None)
    monkeypatch.setattr(logger, "info", lambda *_, **__: None)
    monkeypatch.setattr(metrics, "add_metric", lambda *_: None)
    faults = sum((check(rig, seed) for seed in SEEDS), Counter())
    print(f"{len(SEEDS)} seeds: {dict(faults)}")
    kinds = {"raised", "killed", "Continue", "Unfinished", "repeated", "lost", "cancelled", "reply lost", "500"}
    assert kinds <= set(faults)
