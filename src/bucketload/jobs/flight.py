"""How many of a job's chunks are in flight: enough to use its budget, and none that would only sleep."""

import math

from bucketload.feeds import Feed
from bucketload.table.budget import Budget
from bucketload.table.capacity import PARTITION_WRITES

# Records a second for one worker, a little below what benchmarks/processor.py measures.
BATCHED_RATE, STAMPED_RATE = 8000, 1000
# Nobody knows how long a handler takes. This errs towards one that calls something over a network.
HANDLER_SECONDS = 0.05


def chunks_in_flight(feed: Feed, budget: Budget, records: int, units_per_record: float, max_workers: int) -> int:
    worker_rate: float = STAMPED_RATE if feed.key else BATCHED_RATE
    if feed.handler:
        worker_rate = min(worker_rate, feed.threads / HANDLER_SECONDS)
    at_most = (feed.records_per_second or math.inf) * units_per_record
    peak = max(step.rate for step in budget.ramp(max(records, 1) * units_per_record, at_most))
    workers = peak / units_per_record / worker_rate
    if len(feed.key_names) == 2:
        # In a sorted file a chunk may hold one partition key, and two chunks the same one.
        workers = max(workers, 1.5 * peak / PARTITION_WRITES)
    # The extra one covers the gap between one chunk's end and the next one's start.
    return min(math.ceil(workers) + 1, max_workers)
