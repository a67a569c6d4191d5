"""The first step: claim an upload, have it staged, and list the chunks that are left to do."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bucketload.cost.prices import Prices, PricesError
from bucketload.feeds import Feed, FeedError
from bucketload.jobs import amendments, targets
from bucketload.jobs.announce import announce
from bucketload.jobs.chunking import spread
from bucketload.jobs.claim import claim
from bucketload.jobs.finish import STOPPED
from bucketload.jobs.forecast import Forecast
from bucketload.jobs.models import Job, Status
from bucketload.jobs.order import place_of
from bucketload.jobs.pacing import LiveBudget
from bucketload.jobs.records import AS_IT_IS, feed_for, planned_feed
from bucketload.jobs.services import Services
from bucketload.jobs.staging import stage
from bucketload.observe import for_report, logger, shorten
from bucketload.reading import Unreadable

# The state machine cannot always tell a crash from a throttle, so the planner counts its own tries.
MAX_READINGS = 3


def plan(services: Services, event: Mapping[str, Any], execution: str) -> dict[str, Any]:
    """Returns what the state machine does next: `load`, `finish` or `ignore`."""
    job = claim(services, event, execution)
    if job is None:
        logger.info("Nothing to load: a repeated event, or an object that is not ours")
        return {"next": "ignore"}
    logger.append_keys(job=job.id)
    if job.status is Status.RUNNING and services.ledger.has_ended(execution):
        error = f"{job.upload.key}: {STOPPED}"
        if ended := services.ledger.change(
            job, status=Status.CANCELLED, error=error, finished=round(services.now(), 3)
        ):
            announce(services, ended)
        return {"next": "ignore"}
    if job.status is Status.RUNNING and job.chunks is None and job.refusal is None:
        job = _read(services, job) or job
    if job.status is not Status.RUNNING or not job.chunks:
        return {"next": "finish", "job": job.id}
    done = {checkpoint.number for checkpoint in services.ledger.checkpoints(job) if not checkpoint.unprocessed}
    left = spread([chunk for chunk in services.store.manifest(job) if chunk.number not in done])
    logger.info("Planned", records=job.read, chunks=len(left))
    return {
        "next": "load",
        "in_flight": _in_flight(services, job, sum(chunk.size for chunk in left)),
        "job": job.id,
        "run": job.run,
        "manifest": services.store.put_manifest(job, left, f"run-{job.run}"),
        "expires": str(job.expires),
    }


def _in_flight(services: Services, job: Job, records: int) -> int:
    feed = planned_feed(job, services.feeds())
    budget = LiveBudget(services, job, feed)().reaching(job.indexes)
    return Forecast(feed, budget, services.sizing, records, job.record_units).in_flight


def _read(services: Services, job: Job) -> Job | None:
    """The job once it is staged or refused, or None if it was cancelled meanwhile."""
    ledger = services.ledger
    if job.readings >= MAX_READINGS:
        cause = job.error or f"the planner crashed or ran out of time on each of {MAX_READINGS} tries. See its log"
        return ledger.change(job, error=cause)
    try:
        if job.upload.unreadable:
            raise Unreadable(job.upload.unreadable)
        feed, settled = _settle(services, job)
        begun = ledger.change(job, readings=job.readings + 1, error=None, **settled)
        return begun and ledger.change(begun, **_stage_and_price(services, begun, feed))
    except (Unreadable, FeedError, PricesError) as error:
        logger.warning("Refused")
        return ledger.change(job, refusal=shorten(str(error), 2000))
    except Exception as error:
        ledger.change(job, error=for_report(error))
        raise


def _stage_and_price(services: Services, job: Job, feed: Feed) -> dict[str, Any]:
    began = services.now()
    # In Lambda, the working folder is the one with the feeds file.
    prices = Prices.load(Path.cwd())
    staged = stage(services, job, feed)
    job = job.but(**staged.fields)
    weight = staged.sample.weigh(job, feed, staged.layout)
    budget = LiveBudget(services, job, feed)().reaching(weight.indexes)
    forecast = Forecast(feed, budget, services.sizing, job.read, weight.own)
    quote = forecast.quote(prices, staged.size, job.chunks or 0, weight.billed * job.read)
    priced = {"tariff": quote.tariff, "estimate": quote.estimate, "planner_seconds": round(services.now() - began, 3)}
    if quote.refusal:
        return priced | {"refusal": quote.refusal}
    return priced | staged.fields | {"record_units": round(weight.own, 3), "indexes": tuple(weight.indexes)}


def _settle(services: Services, job: Job) -> tuple[Feed, dict[str, Any]]:
    """The job's feed, and the fields that say where its items go and whom they beat."""
    if job.asked_to_amend:
        inherited = {} if job.amends else amendments.inherit(services, job.asked_to_amend)
        return planned_feed(job.but(**inherited), services.feeds()), inherited
    feed = feed_for(services.feeds(), job.upload.key)
    if feed is AS_IT_IS and services.shares_bucket:
        raise Unreadable("it matches no feed")
    table = targets.describe(services.aws.dynamodb, feed.table, services.table_arns) if feed.table else None
    keyed = targets.keyed_by(feed, table)
    return keyed, {
        "feed": None if feed is AS_IT_IS else feed.id,
        "place": (job.place or place_of(services.ledger.table, job)) if keyed.key else "",
        "table": table,
        "merges": feed.mode == "merge",
    }
