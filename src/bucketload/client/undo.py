"""What an undo would cost, before it is started."""

import math

from bucketload.cost.estimate import Estimate, ExpectedRun
from bucketload.jobs.forecast import STAMPED_RATE
from bucketload.jobs.undo.begin import RECORDS_IN_A_TASK
from bucketload.jobs.undo.work import most_work
from bucketload.ledger.job import Job
from bucketload.ledger.ledger import Ledger
from bucketload.ledger.undo import most_items


def most_usd(ledger: Ledger, job: Job) -> float | None:
    """At the prices stored with the job, if it has any. Workers that wait for a slow table add to it."""
    if job.tariff is None:
        return None
    usd = 0.0
    for one in (job, *ledger.fixes_without_key(job)):
        tasks = _tasks(ledger, one)
        units, other_work = most_work(one, tasks)
        load = ExpectedRun(
            most_items(one), 0, tasks, units, in_flight=1, ramp=(), worker_rate=STAMPED_RATE, review=other_work
        )
        usd += Estimate.of(load, job.tariff).usd
    return usd


def _tasks(ledger: Ledger, job: Job) -> int:
    if job.reviewed:
        return sum(bool(part.changes) for shard in ledger.checkpoints(job, "compare") for part in shard.outputs)
    return math.ceil(job.read / RECORDS_IN_A_TASK)
