"""Feeds that misbehave when a record tells them to. Files in $SWITCHES steer them, and record what they did."""

import ctypes
import os
import sqlite3
import time
from pathlib import Path

from bucketload import Feed, Reject

SWITCHES = Path(os.environ["SWITCHES"])
# It can be used only on the thread that made it.
DATABASE = sqlite3.connect(":memory:")


def first_time(name):
    try:
        (SWITCHES / name).touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def obey(record, context):
    with (SWITCHES / f"calls-{context.job}").open("a") as calls:
        calls.write(f"{context.line}\n")
    order, _, switch = record.get("do", "").partition(" ")
    if order == "reject":
        raise Reject("told to")
    if order == "skip":
        return None
    if order == "sleep":
        time.sleep(float(switch))
    if order == "die" and first_time(switch):
        os._exit(1)
    if order == "kill":
        os._exit(1)
    if order == "alone":
        DATABASE.execute("select 1")
    if order == "freeze" and first_time(switch):
        # This holds the interpreter's lock, so nothing in the function can answer before its timeout.
        ctypes.PyDLL(None).sleep(60)
    if order == "raise-until" and not (SWITCHES / switch).exists():
        raise ConnectionError("the partner's API is down")
    while order == "wait-for" and not (SWITCHES / switch).exists():
        time.sleep(0.05)
    if order == "shout":
        raise ValueError("é" * 1_000_000)
    return record


class PlannerTrap(Feed):
    """Only the planner asks for these options, and only once it has its claim."""

    def read_options(self):
        if self.prefix == "dies-once/" and first_time("planner-died"):
            os._exit(1)
        if self.prefix == "dies/" and not (SWITCHES / "planner-fixed").exists():
            os._exit(1)
        return super().read_options()


FEEDS = [
    Feed(prefix=""),
    *(Feed(prefix=f"keyed{n}/", key="id", handler=obey, chunk_records=50, threads=4) for n in range(30)),
    Feed(prefix="whole/", key="id", handler=obey, threads=2),
    Feed(prefix="single/", key="id", handler=obey, threads=1),
    Feed(prefix="unkeyed/", handler=obey, chunk_records=100),
    Feed(prefix="receipted/", handler=obey, receipts=True),
    PlannerTrap(prefix="dies-once/", key="id", handler=obey),
    PlannerTrap(prefix="dies/", key="id", handler=obey),
]
