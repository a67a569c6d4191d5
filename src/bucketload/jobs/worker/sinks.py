"""Puts together the sink that takes a job's changes to its table."""

from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from operator import attrgetter
from typing import Any

from bucketload.feeds import Feed
from bucketload.jobs.services import Services
from bucketload.jobs.worker.erasure_sink import ErasureSink
from bucketload.jobs.worker.group_owners import GroupOwners
from bucketload.jobs.worker.group_sink import GroupSink
from bucketload.jobs.worker.requests import request_for
from bucketload.jobs.worker.serving import Assignment
from bucketload.jobs.worker.table_sink import table_sink
from bucketload.jobs.worker.tombstone_sink import TombstoneSink
from bucketload.ledger.job import Job
from bucketload.ledger.tables.marks import Marks
from bucketload.ledger.tables.throttles import Patience
from bucketload.records.batches import Sink
from bucketload.table.items.changes import Change
from bucketload.table.requests.stamped import StampedWrite

# There are as many threads as the ledger's client has connections.
LEDGER_THREADS = 10


@contextmanager
def sink_for(
    assignment: Assignment, feed: Feed, unstamped: set[tuple[Any, ...]] | None = None
) -> Iterator[Sink[Change]]:
    """`unstamped` collects the keys of the puts that meet an item which no load has written."""
    services, job = assignment.services, assignment.job
    request = request_for(services, job, feed)
    with table_sink(assignment, feed, request) as table, ThreadPoolExecutor(LEDGER_THREADS) as pool:
        sink: Sink[Change] = table
        if isinstance(request, StampedWrite):
            request.unstamped = unstamped
            # A throttled ledger puts the brake on the table's budget, so that all workers ask less of it.
            patience = Patience(services.clock, assignment.deadline.seconds_to_write, table.pacer.throttled)
            marks = marks_for(services, job, pool, patience)
            sink = ErasureSink(
                assignment,
                table,
                marks.erased,
                key_of=lambda change: request.keys.encode(change.attributes),
                kind_of=attrgetter("kind"),
                may_have_created=request.may_have_created,
            )
            sink = TombstoneSink(sink, table, request, marks, leaves_tombstones=feed.deletes)
            if len(feed.key_names) == 2:
                sink = GroupSink(sink, table, request, marks, GroupOwners.of(assignment, feed, marks, pool))
        yield sink


def marks_for(services: Services, job: Job, pool: Executor, patience: Patience) -> Marks:
    is_deleting = partial(_is_deleting_deployed, services, job)
    return Marks(services.ledger, job, pool, patience, is_deleting)


def _is_deleting_deployed(services: Services, job: Job) -> bool:
    """Returns whether the job's feed has `deletes`, or another feed can delete whole items of its table."""
    return any(
        feed.for_label(job.scope) or (job.table and feed.table == job.table.name and not feed.merges)
        for feed in services.feeds()
        if feed.deletes
    )
