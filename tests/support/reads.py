"""A client for a stack in memory, and a count of what it reads."""

import threading
from collections import Counter
from contextlib import contextmanager
from datetime import UTC, datetime

from bucketload.client import Stack


def client_of(memory, **parameters):
    outputs = {"ResultsTable": memory.results, "LedgerTable": "ledger", "WorkBucket": "work", "InboxBucket": "inbox"}

    class OnItsClock(Stack):
        ledger = memory.ledger

    return OnItsClock("bucketload", memory.account, outputs, parameters, datetime.now(UTC))


@contextmanager
def counting_reads(memory):
    """Gives the counts of requests and bytes, and a list of the objects that were read."""
    counts, objects, lock, usual = Counter(), [], threading.Lock(), memory.account.rule

    def rule(operation, request, apply):
        with lock:
            counts["s3" if "Bucket" in request else "dynamodb"] += 1
            if operation == "get_object":
                objects.append(request["Key"])
                counts["bytes"] += len(memory.account.s3.buckets[request["Bucket"]][request["Key"]][-1][1])
        return apply()

    memory.account.rule = rule
    try:
        yield counts, objects
    finally:
        memory.account.rule = usual
