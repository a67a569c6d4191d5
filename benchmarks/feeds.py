"""The feeds that the benchmarks deploy."""

import time

from bucketload import Feed


def slow(record: dict[str, str]) -> dict[str, str]:
    time.sleep(float(record["seconds"]))
    return record


FEEDS = [
    Feed(prefix=""),
    Feed(prefix="keyed/", key="id"),
    Feed(prefix="snapshot/", key="id", snapshot=True),
    Feed(prefix="slow/", handler=slow, chunk_records=1),
]
