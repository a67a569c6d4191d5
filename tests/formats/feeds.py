"""The feed of the stored jobs. A record that says so raises until $FIXED is set."""

import os

from bucketload import Feed, Reject


def handle(record):
    if record["do"] == "reject":
        raise Reject("told to")
    if record["do"] == "raise" and "FIXED" not in os.environ:
        raise RuntimeError("not fixed yet")
    return record


FEEDS = [Feed(prefix="stored/", key="id", handler=handle, chunk_records=2), Feed(prefix="plain/")]
