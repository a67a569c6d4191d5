"""The second step: put the records of one chunk into the table, or on the reject list."""

import gc
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from typing import Any

from aws_lambda_powertools.metrics import MetricUnit

from bucketload.callback.messages import Invalid
from bucketload.callback.tokens import PAUSES
from bucketload.callback.worker import Continue
from bucketload.jobs import targets
from bucketload.jobs.attempt import Attempt
from bucketload.jobs.books import Books, Overtaken, is_current
from bucketload.jobs.chunking import spread
from bucketload.jobs.handlers import Deadline
from bucketload.jobs.models import Checkpoint, ChunkTask, Job
from bucketload.jobs.pacing import LiveBudget, handler_pacer, write_pacer
from bucketload.jobs.records import Preparer, planned_feed
from bucketload.jobs.rounds import Chunk
from bucketload.jobs.services import Services
from bucketload.observe import for_report, logger, metrics
from bucketload.table.writer import Writer

CROWDED_SECONDS = 60
# A round is some 15,000 small objects with no cycle among them. At its default the collector walks them all, twice.
OBJECTS_BETWEEN_COLLECTIONS = 50_000


class Unfinished(Exception):
    """Some records are left for the next attempt. The ledger has the reason."""


def process(services: Services, task: ChunkTask, seconds_left: Callable[[], float], attempt: int = 1) -> dict[str, Any]:
    """Returns the task's result once there is nothing more to do."""
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    job = services.ledger.job(task.job)
    if job is None:
        raise Invalid("the ledger has no such job")
    if not is_current(job, task.run):
        return {"stopped": True}
    books = Books(services, job, task.chunk, attempt)
    before = books.checkpoint
    out_of_time = False
    if before.unprocessed:
        try:
            out_of_time = _work(services, job, task, books, Deadline.of(seconds_left))
        except Continue:
            raise
        except Exception as error:
            with suppress(Exception):
                books.note(for_report(error))
            raise
        finally:
            _record_metrics(before, books.checkpoint)
            books.spending.report()
    after = books.checkpoint
    if not after.unprocessed:
        logger.info("The chunk is done", **after.counts.model_dump())
        return after.counts.model_dump()
    if books.stopped():
        return {"stopped": True}
    if out_of_time and after.unprocessed < before.unprocessed:
        raise Continue(f"{after.unprocessed} records are left")
    if not after.faults:
        books.note("the table took no write before the function's time ran out")
    raise Unfinished


def _work(services: Services, job: Job, task: ChunkTask, books: Books, deadline: Deadline) -> bool:
    """Returns whether time ran out."""
    _sit_out_pause(services, books, deadline)
    feed = planned_feed(job, services.feeds())
    header, staged = services.store.chunk(job, task.chunk.number)
    rows = list(zip(header.ordinals or count(task.chunk.first), staged, strict=False))
    if header.spread:
        rows = spread(rows)
    budget = LiveBudget(services, job, feed)
    request = targets.request(services.wire, services.results_table, job, feed)
    preparer = Preparer(job, feed, header.layout)
    unprocessed = books.checkpoint.unprocessed
    books.enter(deadline.seconds_left())
    with ThreadPoolExecutor(request.threads) as pool:
        writer = Writer(request, pool, write_pacer(services, feed, budget), budget)
        chunk = Chunk(books, preparer, writer, rows, deadline, services.now)
        paced = handler_pacer(services, feed)
        while True:
            attempt = Attempt(chunk, feed, paced)
            try:
                out_of_time = attempt.run()
            except Overtaken:
                # To give way could strand the chunk, if the other worker dies. So both go on from its commit.
                logger.info("Another worker has the same chunk")
                if not deadline.may_start():
                    return True
                continue
            if attempt.missed_turn and not books.stopped():
                # With no turn at all, others have booked far ahead, and to ask again at once would only spin.
                pause = CROWDED_SECONDS if books.checkpoint.unprocessed == unprocessed else 0
                raise Continue("its turn at the budget is still to come", pause)
            if not attempt.pause or books.stopped():
                return out_of_time
            _sit_out_pause(services, books, deadline)
            books.enter(deadline.seconds_left())


def _sit_out_pause(services: Services, books: Books, deadline: Deadline) -> None:
    """A short pause is slept. A longer one is left to the state machine, where waiting is free."""
    left = books.checkpoint.not_before - services.now()
    if left >= min(PAUSES) or (left > 0 and left + 2 * deadline.step >= deadline.seconds_to_wait()):
        books.note(None)
        raise Continue("its handler has asked for a pause", pause=left)
    time.sleep(max(left, 0))


def _record_metrics(before: Checkpoint, after: Checkpoint) -> None:
    for name, value in after.counts:
        if name != "items":
            metrics.add_metric(f"Records{name.title()}", MetricUnit.Count, value - getattr(before.counts, name))
    metrics.add_metric("WriteUnits", MetricUnit.Count, after.usage.write_units - before.usage.write_units)
    metrics.add_metric("WritesThrottled", MetricUnit.Count, after.usage.throttles - before.usage.throttles)
