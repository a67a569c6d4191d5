"""A Lambda function that receives the event `Job Ended`, and walks that job's changes."""

import json
from collections import Counter
from functools import cache
from typing import Any

from bucketload.client import ItemChange, Stack


@cache
def stack_named(name: str) -> Stack:
    return Stack.find(name)


def handler(event: dict[str, Any], context: object) -> dict[str, int]:
    job, seen = event["detail"], Counter[str]()
    # A load has no changes if its feed has no review, or if a newer file was applied first.
    if job["kind"] == "undo" or job["changes"]:
        for change in stack_named(job["stack"]).changes(job["job"]):
            if change.change != "kept":
                react(job["job"], change)
                seen[change.change] += 1
    return dict(seen)


def react(job: str, change: ItemChange) -> None:
    """Put your own code here, such as dropping a cached page. An event can come twice, so make it safe to repeat."""
    print(json.dumps({"job": job, "change": change.change}))
