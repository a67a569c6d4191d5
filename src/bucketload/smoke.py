"""Defines the feeds for the files of `make smoke`. A stack has them only if its feeds file adds them:

from bucketload.smoke import SMOKE_FEEDS

FEEDS = [..., *SMOKE_FEEDS]
"""

import time
from typing import Any

from bucketload import Feed

PREFIX = "bucketload-smoke/"
SLOW_SECONDS = 0.5


def _take_time(record: dict[str, Any]) -> dict[str, Any]:
    time.sleep(SLOW_SECONDS)
    return record


def _fail_if_told(record: dict[str, Any]) -> dict[str, Any]:
    if record["fail"] == "yes":
        raise RuntimeError("the smoke test fails this record on purpose")
    return record


SMOKE_FEEDS = [
    Feed(prefix=f"{PREFIX}plain/"),
    Feed(prefix=f"{PREFIX}keyed/", key="id"),
    # One chunk of this feed outlasts Lambda's longest timeout, which is 900 s.
    Feed(prefix=f"{PREFIX}slow/", handler=_take_time, threads=1, chunk_records=2000),
    Feed(prefix=f"{PREFIX}failing/", handler=_fail_if_told),
    # Each test takes new partners, so that no run finds the items or the history of an earlier one.
    Feed(prefix=f"{PREFIX}snapshot/{{partner}}/", key="id", snapshot=True),
]
