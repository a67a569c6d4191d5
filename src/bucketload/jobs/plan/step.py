"""The first step: claim an upload, have it staged, and list the chunks that are left to do."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bucketload.cost.prices import Prices, PricesError
from bucketload.error_text import for_report
from bucketload.feeds import Feed, FeedError
from bucketload.jobs.ending.end import JobEnding, end_job
from bucketload.jobs.ending.explain import STOPPED, failure_words
from bucketload.jobs.forecasts.quotes import quote_staged_job, tasks_in_flight
from bucketload.jobs.next_state import FINISH, go_to, map_over
from bucketload.jobs.plan import amendments
from bucketload.jobs.plan.claim import claim
from bucketload.jobs.plan.folders.planning import PacksLeft, stage_folder
from bucketload.jobs.plan.reads import choose_reads
from bucketload.jobs.plan.retirements import stage_retirement
from bucketload.jobs.plan.staging import stage
from bucketload.jobs.plan.target import choose_target, why_table_replaced
from bucketload.jobs.plan.uploads import NotYetVisible
from bucketload.jobs.planned_feed import FeedChanged, planned_feed
from bucketload.jobs.services import Services
from bucketload.ledger import transitions
from bucketload.ledger.decisions import reruns
from bucketload.ledger.job import Job, Status
from bucketload.ledger.refusals import why_busy, why_not_undo
from bucketload.ledger.reports.verdict import all_rejected
from bucketload.ledger.review.scan_plan import MOST_SEGMENTS
from bucketload.ledger.routes.direct import add_up
from bucketload.ledger.scopes.future_dates import check_date
from bucketload.ledger.scopes.known_scopes import add_scope, check_scope
from bucketload.ledger.scopes.retirement import ScopeItems
from bucketload.ledger.tasks import AdoptTask, AnyTask, ScanTask
from bucketload.observe import logger
from bucketload.reading import Unreadable
from bucketload.records.chunks import MAX_CHUNKS, in_working_order

# The state machine cannot always tell a crash from a throttle, so the planner counts its own tries.
MAX_READINGS = 3


def plan(services: Services, event: Mapping[str, Any], execution: str) -> dict[str, Any]:
    """Returns what the state machine does next: `stage`, `load`, `evaluate`, `shards`, `finish` or `ignore`."""
    job = claim(services, event, execution)
    if job is None:
        logger.info("Nothing to load: a repeated event, or an object that is not ours")
        return {"next": "ignore"}
    logger.append_keys(job=job.id)
    if job.status is Status.RUNNING and services.ledger.has_ended(execution):
        end_job(services, job, JobEnding(Status.CANCELLED, STOPPED))
        return {"next": "ignore"}
    if not services.route(job).has_records:
        return _plan_undo(services, job)
    if job.status is Status.RUNNING and job.chunks is not None and job.halt is None:
        job = _resume(services, job) or job
    if job.status is Status.RUNNING and job.chunks is None and job.halt is None:
        try:
            job = _read(services, job) or job
        except PacksLeft as packs:
            return _stage_packs(services, job, packs, tried=event.get("next") == "stage")
    route = services.route(job)
    # A snapshot with no records still has its deletes.
    has_work = job.chunks is not None and (job.chunks or route.replaces_scope)
    if job.status is not Status.RUNNING or job.halt or not has_work or route.gives_way():
        return FINISH | {"job": job.id}

    done = {checkpoint.number for checkpoint in services.ledger.checkpoints(job) if not checkpoint.unprocessed}
    left = in_working_order([chunk for chunk in services.store.manifest(job) if chunk.number not in done])
    logger.info("Planned", records=job.read, chunks=len(left))
    if not route.compares_first:
        in_flight = tasks_in_flight(services, job, _feed(services, job), sum(chunk.size for chunk in left))
        return map_over(services, job, "load", left, in_flight)
    tasks: list[AnyTask] = [*_scans(services, job), *(chunk.but(kind="evaluate") for chunk in left)]
    return (
        map_over(services, job, "evaluate", tasks, services.sizing.max_workers)
        if tasks
        else go_to(services, job, "shards")
    )


def _plan_undo(services: Services, undo: Job) -> dict[str, Any]:
    """Refuses an undo that is not allowed, so that it need not wait for its turn first. It is checked again then."""
    ledger = services.ledger
    job = services.route(undo).load
    if job and (reason := why_not_undo(ledger, job, undo.id) or why_busy(ledger, job, undo.id)):
        transitions.refuse(ledger, undo, f"job {job.id} cannot be undone: {reason}")
        return FINISH | {"job": undo.id}
    if undo.chunks and (reason := why_table_replaced(services, undo)):
        transitions.refuse(ledger, undo, reason)
        return FINISH | {"job": undo.id}
    return go_to(services, undo, "shards")


def _stage_packs(services: Services, job: Job, left: PacksLeft, *, tried: bool) -> dict[str, Any]:
    """Starts the Map that stages a folder's packs. If that Map has run already, it fails the job instead."""
    if not tried:
        return map_over(services, job, "stage", left.tasks, services.sizing.max_workers)
    number, key = min(left.first_parts.items())
    cause = failure_words(services.ledger.failures(job).get(number))
    parts = sum(task.size for task in left.tasks)
    transitions.fail_reading(services.ledger, job, f"{parts:,} parts were not staged, from {key} on: {cause}")
    return FINISH | {"job": job.id}


def _scans(services: Services, job: Job) -> list[AnyTask]:
    """Returns the scans that are left. They share a Map with the chunks, so their numbers come after those."""
    if job.reads.scan and not job.was_let_through:
        first = MAX_CHUNKS + job.run * MOST_SEGMENTS
        return [ScanTask(number=first + one, segment=one, size=1) for one in range(job.reads.scan.segments)]
    scans = [AdoptTask(number=MAX_CHUNKS + segment, segment=segment, size=1) for segment in range(job.scan_segments)]
    done = {one.number for one in services.ledger.checkpoints(job, "adopt") if not one.unprocessed} if scans else ()
    return [scan for scan in scans if scan.number not in done]


def _resume(services: Services, job: Job) -> Job | None:
    """Decides whether a job that is staged already goes on as planned, is planned afresh, or is halted."""
    ledger, checkpoints = services.ledger, services.ledger.checkpoints(job)
    try:
        services.feeds()
    except FeedError as error:
        return transitions.refuse(ledger, job, str(error))
    try:
        _feed(services, job)
        change = why_table_replaced(services, job)
    except FeedChanged as error:
        change = str(error)
    if all_rejected(add_up(job, checkpoints).counts, job.read):
        has_written = any(checkpoint.usage.write_units for checkpoint in checkpoints)
        change = "some of its records are stored already, so a retry cannot read it afresh. Upload it again"
    else:
        has_written = services.route(job).is_committed()
    if change and not has_written and not amendments.has_fixes(ledger, job.id):
        return transitions.replan(ledger, job)
    if reason := change or (job.retires and ScopeItems(ledger, job.scope).why_busy(job.id)):
        return transitions.refuse(ledger, job, reason)
    # A file with a future date may have been applied while this job was held, or after it had failed.
    too_late = _why_too_late(services, job, _feed(services, job))
    return transitions.refuse_for(ledger, job, too_late) if too_late else job


def _feed(services: Services, job: Job) -> Feed:
    return planned_feed(job, services.feeds(), services.store.plan(job.id))


def _why_too_late(services: Services, job: Job, feed: Feed) -> Unreadable | None:
    """Returns why a retirement, a rerun or a future date shuts the job out. A snapshot's route sees to its own."""
    if reason := reruns.why_inexact(services.ledger, job):
        return Unreadable(reason)
    route, is_of_older_upload = services.route(job), job.run > 1 or job.first_job != job.id
    if is_of_older_upload and not route.replaces_scope and route.scope.state().was_retired_after(job):
        return Unreadable("its feed has been retired since it was uploaded. Upload it again if it should load")
    return check_date(services.ledger, job, feed, has_written=lambda other: services.route(other).has_written())


def _read(services: Services, job: Job) -> Job | None:
    """Reads the job's file. Returns the job once it is staged or refused, or None if it was cancelled meanwhile."""
    ledger = services.ledger
    if job.readings >= MAX_READINGS:
        cause = job.error or f"the planner crashed or ran out of time on each of {MAX_READINGS} tries. See its log"
        return transitions.fail_reading(ledger, job, cause)
    try:
        if job.upload.unreadable:
            raise Unreadable(job.upload.unreadable)
        if job.retires:
            return stage_retirement(services, job)
        feed, target = choose_target(services, job)
        begun = transitions.begin_reading(ledger, job, target)
        if begun and (reason := _why_too_late(services, begun, feed)):
            raise reason
        return begun and _stage_and_price(services, begun, feed)
    except (Unreadable, FeedError, PricesError) as error:
        logger.warning("Refused")
        return transitions.refuse_for(ledger, job, error)
    except (NotYetVisible, PacksLeft):
        # The state machine calls again, so this is none of the planner's own tries.
        transitions.postpone_reading(ledger, job)
        raise
    except Exception as error:
        transitions.fail_reading(ledger, job, for_report(error))
        raise


def _stage_and_price(services: Services, job: Job, feed: Feed) -> Job | None:
    began = services.now()
    # In Lambda, the working folder is the one with the feeds file.
    prices = Prices.load(Path.cwd())
    staged, layout, staging = stage_folder(services, job, feed) if job.folder else (*stage(services, job, feed), None)
    weight = staged.sample.weigh(job.but(**dict(staged.contents)).destination, feed, layout)
    reads, notes = choose_reads(services, job, feed, prices, staged, weight.own)
    price, refusal = quote_staged_job(services, job.but(reads=reads), feed, prices, staged, weight, staging)
    price = price.but(planner_seconds=round(services.now() - began, 3))
    if refusal := refusal or reruns.why_rows_moved(services.ledger, job, staged.contents.read):
        return transitions.refuse(services.ledger, job, refusal, price)
    is_new = job.kind.has_effect and check_scope(services.ledger.table, feed)
    if is_new and not services.route(job).scope.state().was_retired_after(job):
        add_scope(services.ledger.table, feed, services.now())
    contents = staged.contents.but(notes=(*staged.contents.notes, *notes))
    return transitions.stage(services.ledger, job, contents, price)
