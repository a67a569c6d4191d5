"""Puts one loader through one scenario, on a local stack behind the capacity gate."""

import csv
import io
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import ClientError

from benchmarks import contenders
from benchmarks.capacity_feeds import FEEDS
from tests.support.faults import Rig, rigged
from tests.support.gate import Gate, Traffic
from tests.support.stacks import eventually

PRODUCT = "bucketload"
LOADERS = (PRODUCT, *contenders.CONTENDERS)
WORKERS = 8
LONGEST_RUN = 300
LIVE_BATCH = 4

Rows = list[dict[str, str]]


@dataclass(frozen=True)
class Scenario:
    name: str
    prefix: str
    files: Sequence[Rows]
    capacity: int
    per_key: int | None = None
    # Units a second that an application writes meanwhile. The table is then an existing one.
    live: int = 0
    # From and until which second after the first write the capacity is halved.
    halved: tuple[float, float] | None = None

    @property
    def budget(self) -> float:
        return self.capacity / 2 if self.live else self.capacity


@dataclass(frozen=True)
class Run:
    scenario: Scenario
    loader: str
    load: Traffic
    live: Traffic
    # When each capacity began.
    capacities: Sequence[tuple[float, float]]
    missing: int
    budget_writes: int
    failed_jobs: int

    @property
    def began(self) -> float:
        return float(self.load.writes[0].at)

    @property
    def rate(self) -> float:
        return float(self.load.accepted.units / self.load.seconds)


def run(scenario: Scenario, loaders: Sequence[str] = LOADERS) -> Iterator[Run]:
    def prepare(aws: Any) -> dict[str, str]:
        shop = aws.dynamodb.create_table(
            TableName="shop",
            KeySchema=[{"AttributeName": "id", "KeyType": "HASH"}],
            AttributeDefinitions=[{"AttributeName": "id", "AttributeType": "S"}],
            ProvisionedThroughput={"ReadCapacityUnits": 1, "WriteCapacityUnits": scenario.capacity},
        )
        return {"ExistingTableArns": shop["TableDescription"]["TableArn"]}

    feeds = Path(__file__).with_name("capacity_feeds.py")
    # With one attempt, a single failed one would reach the dead-letter queue.
    with rigged(feeds.parent, feeds, prepare=prepare, MaxWorkers=WORKERS, MaxAttempts=1) as rig:
        results = rig.outputs["ResultsTable"]
        rig.aws.dynamodb.update_table(TableName=results, OnDemandThroughput={"MaxWriteRequestUnits": scenario.capacity})
        table = "shop" if scenario.live else results
        for loader in loaders:
            yield _run(rig, table, scenario, loader)


def _run(rig: Rig, table: str, scenario: Scenario, loader: str) -> Run:
    gate = Gate(rig.aws.dynamodb, table, scenario.capacity, per_key=scenario.per_key, keep=True)
    failed_jobs = 0
    with rig.proxy.using(gate), _meanwhile(lambda done: _disturb(rig, gate, scenario, done)):
        if loader == PRODUCT:
            failed_jobs = _upload(rig, gate, scenario)
        else:
            contenders.load(loader, rig.proxy.endpoint, gate.name, _parts(scenario), WORKERS)
    stored = {item["id"]["S"] for item in gate.items.values()}
    missing = sum(row["id"] not in stored for rows in scenario.files for row in rows)
    load, live = gate.traffic(), gate.traffic("live")
    return Run(scenario, loader, load, live, gate.capacities, missing, gate.budget_writes, failed_jobs)


def _upload(rig: Rig, gate: Gate, scenario: Scenario) -> int:
    """Returns the number of jobs that failed, as any with a dead-lettered chunk does."""
    keys = [f"{scenario.prefix}{number}.csv" for number in range(len(scenario.files))]
    for key, rows in zip(keys, scenario.files, strict=True):
        text = io.StringIO()
        writer = csv.DictWriter(text, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
        rig.put(key, text.getvalue())
    # Asking the emulator for reports would take processor time from the load, so watch the gate until it is quiet.
    eventually(lambda: (writes := gate.traffic().writes) and time.monotonic() - writes[-1].at > 2, "quiet", LONGEST_RUN)
    return sum(rig.report(key)["status"] != "succeeded" for key in keys)


def _parts(scenario: Scenario) -> list[contenders.Items]:
    """The same rows in the same chunks as the product cuts, with the table's keys."""
    size = next(feed.chunk_records for feed in FEEDS if feed.prefix == scenario.prefix)
    assert size

    def item(row: dict[str, str]) -> dict[str, str]:
        return row if scenario.live else {"_pk": row.get("device", row["id"]), "_sk": row["id"], **row}

    return [[item(row) for row in rows[at : at + size]] for rows in scenario.files for at in range(0, len(rows), size)]


@contextmanager
def _meanwhile(work: Callable[[threading.Event], None]) -> Iterator[None]:
    done = threading.Event()
    thread = threading.Thread(target=work, args=[done])
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def _disturb(rig: Rig, gate: Gate, scenario: Scenario, done: threading.Event) -> None:
    if scenario.live:
        _write_live(rig.proxy.endpoint, gate.name, scenario.live, done)
    elif scenario.halved:
        eventually(lambda: gate.log or done.is_set(), "the first write")
        start, end = scenario.halved
        for seconds, capacity in ((start, scenario.capacity / 2), (end - start, scenario.capacity)):
            if not done.wait(seconds):
                gate.set_capacity(capacity)


def _write_live(endpoint: str, table: str, rate: int, done: threading.Event) -> None:
    """An application that writes evenly and does not retry. The gate counts its throttles."""
    config = Config(retries={"total_max_attempts": 1}, user_agent_extra="caller/live")
    client = boto3.Session().client("dynamodb", endpoint_url=endpoint, config=config)
    began = time.monotonic()
    for first in range(0, rate * LONGEST_RUN, LIVE_BATCH):
        if done.wait(max(began + first / rate - time.monotonic(), 0)):
            return
        puts: list[Any] = [{"PutRequest": {"Item": {"id": {"S": f"live{first + n}"}}}} for n in range(LIVE_BATCH)]
        with suppress(ClientError):
            client.batch_write_item(RequestItems={table: puts})
