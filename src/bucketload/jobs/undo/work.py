"""The most that an undo does, for its price."""

import math

from bucketload.cost.estimate import ExpectedReview
from bucketload.cost.review_steps import usage_between_maps
from bucketload.cost.usage import Usage
from bucketload.jobs.review_forecast import WRITE_UNITS_IN_A_READ
from bucketload.ledger.job import Job
from bucketload.ledger.undo import most_items


def most_work(job: Job, tasks: int) -> tuple[float, ExpectedReview]:
    """The write units, and the work besides writing. Each item is read once, and at most written once."""
    items = most_items(job)
    steps = usage_between_maps(takes_turn=job.snapshot, applied=tasks)
    reading = Usage(read_units=items * math.ceil(job.record_units / WRITE_UNITS_IN_A_READ))
    return items * job.record_units * (1 + len(job.indexes)), ExpectedReview(steps + reading, steps.worker_seconds)
