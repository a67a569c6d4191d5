"""The time that ten rows take on a running local stack, as a snapshot and as a direct load."""

import statistics
import time

from benchmarks import transitions
from benchmarks.publish import publish, table
from benchmarks.speed.measuring import figure, ratio
from tests.support.stacks import Deployed, deployed

PREFIXES = {"Direct load, with a key": "keyed/", "Snapshot": "snapshot/"}
ROWS, ROUNDS, LOOK_SECONDS, MOST_SECONDS = 10, 7, 0.02, 120


def _seconds(stack: Deployed, prefix: str, day: int) -> float:
    """Every day, one row is different."""
    key = f"{prefix}{day}.csv"
    content = "id,name\n" + "".join(f"{row},name {row or day}\n" for row in range(ROWS))
    began = time.monotonic()
    stack.put(key, content)
    while not (jobs := stack.jobs(key)) or jobs[0].status == "running":
        assert time.monotonic() < began + MOST_SECONDS, f"{key} has not ended"
        time.sleep(LOOK_SECONDS)
    seconds, report = time.monotonic() - began, stack.report(key)
    assert report["written"] + report["unchanged"] == ROWS, report
    return seconds


def main() -> None:
    with deployed(transitions.FEEDS) as stack:
        # The first round starts the functions.
        _, *rounds = [[_seconds(stack, prefix, day) for prefix in PREFIXES.values()] for day in range(1 + ROUNDS)]
    direct, snapshot = map(statistics.median, zip(*rounds, strict=True))
    row = ["Ten rows", figure(direct, 2), figure(snapshot, 2), ratio(snapshot, direct)]
    publish("reference/performance.md", "latency", table(["File", *PREFIXES, "Ratio"], [row]))
