"""One call for each moment at which a job is priced. Only this module of the package asks which route a job takes."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from bucketload.cost.estimate import Estimate, ExpectedRun
from bucketload.cost.prices import Prices, Sizing
from bucketload.cost.usage import Usage
from bucketload.feeds import Feed
from bucketload.jobs.budgets import LiveBudget, budget_for, read_budget_for
from bucketload.jobs.forecasts.forecast import STAMPED_RATE, Forecast, Quote
from bucketload.jobs.forecasts.reviews import quote_review, review_so_far, undo_review
from bucketload.jobs.forecasts.task_sizes import RECORDS_IN_A_TASK
from bucketload.ledger.job import Job, Price
from bucketload.ledger.ledger import Ledger
from bucketload.ledger.undo import most_items
from bucketload.records.file_reading import StagedFile
from bucketload.records.sampling import RecordWeight

if TYPE_CHECKING:
    from bucketload.jobs.services import Services

# This share of a snapshot is taken to change, until Compare has counted.
USUAL_CHANGE = 0.02


class JobQuote(NamedTuple):
    """The price to store with a job, and the reason to refuse the job if it is too slow or too dear."""

    price: Price
    refusal: str | None


def forecast_without_stack(feed: Feed, described: Mapping[str, Any], sizing: Sizing) -> Forecast:
    """Returns a forecast that has no records yet, for a table as DescribeTable describes it."""
    reads = read_budget_for(feed, described) if feed.reviewed else None
    return Forecast(feed, budget_for(feed, described), sizing, reads=reads)


def quote_file(file: Forecast, prices: Prices, changing: float = 1, *, writing: bool = True) -> Quote:
    """Prices a file that has not been compared with the table. The last two arguments only bear on a review."""
    if file.reads is None:
        return file.quote(prices)
    return quote_review(file, prices, changing, writing=writing)


def quote_first_load(
    feed: Feed, described: Mapping[str, Any], sizing: Sizing, prices: Prices, staged: StagedFile, weight: RecordWeight
) -> Quote:
    """Prices a file for `check`, which does not know what the table holds."""
    file = _with_file(forecast_without_stack(feed, described, sizing), staged, weight)
    quote = quote_file(file, prices)
    # A snapshot is refused only if it would be even with nothing changed.
    return replace(quote, refusal=quote_file(file, prices, 0).refusal) if feed.snapshot else quote


def quote_staged_job(
    services: Services,
    job: Job,
    feed: Feed,
    prices: Prices,
    staged: StagedFile,
    weight: RecordWeight,
    staging: Usage | None,
) -> JobQuote:
    """Prices a job whose file the planner has read. `staging` is what the packs of a folder have used."""
    file = replace(_with_file(_live_forecast(services, job, feed), staged, weight), way_to_read=job.reads)
    has_index = job.snapshot and not job.amends and not job.follows_unindexed
    quote = quote_file(file, prices, USUAL_CHANGE if has_index else 1)
    # A reviewed job's writes are judged once they are counted. Here it is refused only if it could not even find them.
    refusal = quote_file(file, prices, 0 if has_index else 1, writing=False).refusal
    # The packs' seconds are left out, since the estimate has the time for reading already.
    packs = staging.but(worker_seconds=0) if staging else Usage()
    estimate = Estimate.of(replace(quote.load, other=quote.load.other + packs), quote.tariff)
    price = Price(record_units=round(weight.own, 3), indexes=tuple(weight.indexes), reads=job.reads, staging=staging)
    return JobQuote(price.but(tariff=quote.tariff, estimate=estimate), refusal)


def quote_differences(services: Services, job: Job, feed: Feed, changes: int, write_units: float) -> JobQuote:
    """Prices a whole reviewed job, now that Compare has counted its changes.

    Earlier comparisons are left out, or each retry of a refused job would need a higher limit than it was told.
    """
    units, prices = write_units / max(changes, 1), Prices.load(Path.cwd())
    forecast = _writing(_live_forecast(services, job, feed), job, changes, units)
    forecast = replace(forecast, file_bytes=job.upload.size)
    if job.preview_of and not feed.reviewed:
        # The load that it previews takes the direct route.
        quote = replace(forecast, chunks=job.chunks or 0, reads=None).quote(prices)
    else:
        workers = services.sizing.workers_for_a_job(has_scopes=feed.definition.has_scopes)
        applied, review = review_so_far(services.ledger, job, workers, takes_turn=job.snapshot)
        quote = replace(forecast, chunks=applied).quote(prices, review)
    return JobQuote(job.price.but(record_units=round(units, 3), estimate=quote.estimate), quote.refusal)


def tasks_in_flight(services: Services, job: Job, feed: Feed, records: int) -> int:
    """Returns how many tasks should run at once to write that many of a job's records."""
    return _writing(_live_forecast(services, job, feed), job, records, job.record_units).in_flight


def quote_undo(services: Services, job: Job, feed: Feed, tasks: int) -> tuple[JobQuote, int]:
    """Prices the undo of a job, and also returns how many of its tasks should run at once.

    Each item is read once, and is written once at most. Raises `PricesError`.
    """
    forecast = _writing(_live_forecast(services, job, feed, undoing=True), job, most_items(job), job.record_units)
    review = undo_review(job, tasks)
    quote = replace(forecast, chunks=tasks).quote(Prices.load(Path.cwd()), review)
    price = job.price.but(tariff=quote.tariff, estimate=quote.estimate, planner_seconds=0)
    return JobQuote(price, quote.refusal), quote.load.in_flight


def most_undo_usd(ledger: Ledger, job: Job) -> float | None:
    """Returns the most that undoing a job would cost at its stored prices, or None if it has none.

    The client asks this before it starts the undo. Workers that wait for a slow table add to the cost.
    """
    if job.tariff is None:
        return None
    usd = 0.0
    for one in (job, *ledger.fixes_without_key(job)):
        if one.reviewed:
            tasks = sum(bool(part.changes) for shard in ledger.checkpoints(one, "compare") for part in shard.outputs)
        else:
            tasks = math.ceil(one.read / RECORDS_IN_A_TASK)
        items, review = most_items(one), undo_review(one, tasks)
        units = items * one.record_units * (1 + len(one.indexes))
        usd += Estimate.of(ExpectedRun(items, 0, tasks, units, STAMPED_RATE, review), job.tariff).usd
    return usd


def _live_forecast(services: Services, job: Job, feed: Feed, *, undoing: bool = False) -> Forecast:
    """Returns a forecast that has no records yet, for the job's table as it is now."""
    writes = LiveBudget(services, job, feed)()
    reads = LiveBudget(services, job, feed, reads=True)() if job.reviewed or undoing else None
    return Forecast(feed, writes, services.sizing, reads=reads)


def _writing(empty: Forecast, job: Job, records: int, units: float) -> Forecast:
    """Adds a priced job's records to a forecast. Each is taken to reach every index that the job reaches."""
    budget, billed = empty.budget.reaching(job.indexes), units * (1 + len(job.indexes))
    return replace(empty, budget=budget, records=records, record_units=units, billed_units=billed)


def _with_file(empty: Forecast, staged: StagedFile, weight: RecordWeight) -> Forecast:
    """Adds the records of a file that has been read to a forecast."""
    file = replace(empty, records=staged.contents.read, file_bytes=staged.size, chunks=len(staged.chunks))
    budget = file.budget.reaching(weight.indexes)
    file = replace(file, budget=budget, record_units=weight.own, billed_units=weight.billed)
    if file.reads:
        return file
    items, deletes, groups = (count / max(weight.records, 1) for count in (weight.items, weight.deletes, weight.groups))
    return replace(file, items=items, deletes=deletes, groups=groups)
