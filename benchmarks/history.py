"""What `why` reads after 45 nightly snapshots, counted on the stack in memory with everything scaled down.

With `--local`, it times the command on a local stack instead.
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.publish import publish, table
from benchmarks.snapshot_runs import scaled_down
from bucketload import Feed
from bucketload.observe import logger
from tests.support.memory.stack import MemoryStack
from tests.support.reads import client_of, counting_reads
from tests.support.stacks import deployed

NIGHTS, ITEMS, SCALE, CHANGED = 45, 1_000_000, 1000, 0.02
LOCAL_NIGHTS = 3
FEEDS = 'from bucketload import Feed\nFEEDS = [Feed(prefix="in/", key="id", snapshot=True)]\n'


def night(number: int) -> str:
    """Returns a night's file. Its items take about 200 bytes, and the first 2% of them change every night."""
    rows = ITEMS // SCALE
    return "id,price,text\n" + "".join(f"{n},{number if n < rows * CHANGED else 0},{'x' * 140}\n" for n in range(rows))


def count() -> None:
    stack = MemoryStack(Feed(prefix="in/", key="id", snapshot=True))
    with scaled_down(SCALE):
        reports = [stack.load(f"in/{number}.csv", night(number)) for number in range(NIGHTS)]
    assert {report["status"] for report in reports} == {"succeeded"}
    rows = []
    for name, key, changes in (("every night", "0", NIGHTS), ("never since the first", "999", 1)):
        with counting_reads(stack) as (counts, _):
            assert len(client_of(stack).why("in/", key).changes) == changes
        rows.append([name, f"{counts['dynamodb']}", f"{counts['s3']}", f"{counts['bytes'] * SCALE / 1e6:.0f} MB"])
    header = ["The item has changed", "DynamoDB requests, counted", "S3 requests, counted", "Read from S3, modelled"]
    publish("guides/history.md", "why", table(header, rows))


def time_locally() -> None:
    with TemporaryDirectory() as folder:
        feeds = Path(folder, "feeds.py")
        feeds.write_text(FEEDS)
        with deployed(feeds) as stack:
            for number in range(LOCAL_NIGHTS):
                stack.load(f"in/{number}.csv", night(number))
            began = time.monotonic()
            done = stack.cli("why", "in/", "0")
            print(f"{done.stdout}{done.stderr}`why` took {time.monotonic() - began:.1f} s")
            done.check_returncode()


def main() -> None:
    logger.setLevel("ERROR")
    (time_locally if "--local" in sys.argv else count)()


if __name__ == "__main__":
    main()
