"""The second step: put the records of one chunk into the table, or on the reject list."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from aws_lambda_powertools.metrics import MetricUnit

from bucketload.callback.messages import Invalid
from bucketload.callback.worker import Continue
from bucketload.feeds import Feed, FeedError
from bucketload.jobs.attempt import Attempt
from bucketload.jobs.books import Books, Overtaken, is_current
from bucketload.jobs.handlers import Deadline
from bucketload.jobs.models import ChunkTask, Counts, Job
from bucketload.jobs.records import AS_IT_IS, Preparer
from bucketload.jobs.services import Services
from bucketload.observe import for_report, logger, metrics
from bucketload.table.requests import BatchPut, StampedPut
from bucketload.table.writer import Writer

WRITE_THREADS = 16


class Unfinished(Exception):
    """Some records are left for the next attempt. The ledger has the reason."""


def process(services: Services, task: ChunkTask, seconds_left: Callable[[], float]) -> dict[str, Any]:
    """Returns the task's result once there is nothing more to do."""
    logger.append_keys(job=task.job, chunk=task.chunk.number)
    job = services.ledger.job(task.job)
    if job is None:
        raise Invalid("the ledger has no such job")
    if not is_current(job, task.run):
        return {"stopped": True}
    books = Books(services, job, task.chunk)
    before = books.checkpoint
    out_of_time = False
    if before.unprocessed:
        try:
            out_of_time = _work(services, job, task, books, Deadline.of(seconds_left))
        except Exception as error:
            with suppress(Exception):
                books.note(for_report(error))
            raise
    after = books.checkpoint
    _record_metrics(before.counts, after.counts)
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
    feed = _feed_of(job, services.feeds())
    layout, staged = services.store.chunk(job, task.chunk.number)
    rows = list(enumerate(staged, task.chunk.first))
    request = (StampedPut if job.place else BatchPut)(services.aws.dynamodb_without_retries, services.results_table)
    preparer = Preparer(job, feed, layout)
    books.enter()
    with ThreadPoolExecutor(WRITE_THREADS) as pool:
        while True:
            threads = feed.threads if feed.handler else None
            try:
                return Attempt(books, preparer, Writer(request, pool), rows, threads, deadline).run()
            except Overtaken:
                # To give way could strand the chunk, if the other worker dies. So both go on from its commit.
                logger.info("Another worker has the same chunk")
                if not deadline.may_start():
                    return True


def _feed_of(job: Job, feeds: Sequence[Feed]) -> Feed:
    """The feed that the job was planned for, as it is deployed now."""
    if job.feed is None:
        return AS_IT_IS
    feed = next((feed for feed in feeds if feed.id == job.feed), None)
    if feed is None or bool(feed.key_names) != bool(job.place):
        raise FeedError(
            f"the feed {job.feed!r} was removed, or has gained or lost its key, since this job was planned. "
            "Restore it and retry, or upload the file again"
        )
    return feed


def _record_metrics(before: Counts, after: Counts) -> None:
    for name, value in after:
        if name != "items":
            metrics.add_metric(f"Records{name.title()}", MetricUnit.Count, value - getattr(before, name))
