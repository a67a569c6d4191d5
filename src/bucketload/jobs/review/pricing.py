"""What a reviewed job will take, once its differences are known."""

from dataclasses import replace
from pathlib import Path

from bucketload.cost.estimate import ExpectedReview
from bucketload.cost.prices import Prices
from bucketload.cost.review_steps import usage_between_maps
from bucketload.cost.usage import Usage
from bucketload.feeds import Feed
from bucketload.jobs.budgets import LiveBudget
from bucketload.jobs.forecast import Forecast
from bucketload.jobs.services import Services
from bucketload.ledger.job import Job, Price
from bucketload.review.findings import Count, Findings


def price_differences(services: Services, job: Job, feed: Feed, findings: Findings) -> tuple[Price, str | None]:
    """The whole job's price with its exact writes, and why it is too dear or too slow, if it is.

    Earlier comparisons are left out, or each retry of a refused job would need a higher limit than it was told.
    """
    changes, units = findings.counts[Count.WRITES] + findings.counts[Count.DELETES], findings.counts[Count.UNITS]
    forecast = _forecast(services, job, feed, changes, units / max(changes, 1))
    prices, billed = Prices.load(Path.cwd()), units * (1 + len(job.indexes))
    if job.preview_of and not feed.reviewed:
        # The load that it previews takes the direct path.
        quote = replace(forecast, reads=None).quote(prices, job.upload.size, job.chunks or 0, billed)
    else:
        applied, review = _review_so_far(services, job)
        quote = forecast.quote(prices, job.upload.size, applied, billed, review)
    return job.price.but(record_units=round(forecast.record_units, 3), estimate=quote.estimate), quote.refusal


def apply_in_flight(services: Services, job: Job, feed: Feed, changes: int) -> int:
    return _forecast(services, job, feed, changes, job.record_units).in_flight


def _forecast(services: Services, job: Job, feed: Feed, changes: int, units: float) -> Forecast:
    writes, reads = LiveBudget(services, job, feed)(), LiveBudget(services, job, feed, reads=True)()
    return Forecast(feed, writes.reaching(job.indexes), services.sizing, changes, units, reads)


def _review_so_far(services: Services, job: Job) -> tuple[int, ExpectedReview]:
    """The number of shards that have changes, and what it has taken to find them."""
    ledger = services.ledger
    evaluated = [*ledger.checkpoints(job), *(ledger.checkpoints(job, "adopt") if job.scan_segments else ())]
    compared = ledger.checkpoints(job, "compare")
    applied = sum(any(output.changes for output in shard.outputs) for shard in compared)
    objects = sum(len(chunk.outputs) for chunk in evaluated)
    work = usage_between_maps(
        takes_turn=job.snapshot, evaluates=bool(evaluated), compared=len(compared), applied=applied, objects=objects
    ) + Usage(puts=job.chunks or 0)
    seconds = work.worker_seconds
    for tasks in filter(None, (evaluated, compared)):
        used = sum((task.usage for task in tasks), Usage())
        work += used
        seconds += used.worker_seconds / min(len(tasks), services.sizing.max_workers)
    return applied, ExpectedReview(work, seconds)
