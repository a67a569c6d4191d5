"""Hands a worker's items to the table, in batches that fit the time, and accounts for what that takes."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Generic

from bucketload.cost.usage import Usage
from bucketload.feeds import Feed
from bucketload.jobs.ending.explain import why_denied
from bucketload.jobs.worker.serving import Assignment
from bucketload.records.batches import BatchResults, Ending
from bucketload.table.pacing.pacer import Pacer
from bucketload.table.pacing.waiting import PacerWait
from bucketload.table.requests.request import Request, U
from bucketload.table.requests.writer import Writer

# These sizes are in write units. A batch holds no more than can be written in `WRITE_SECONDS`.
SMALLEST_BATCH, FIRST_BATCH, LARGEST_BATCH = 25, 200, 1000
WRITE_SECONDS = 4


@contextmanager
def table_sink(assignment: Assignment, feed: Feed, request: Request[U]) -> Iterator["TableSink[U]"]:
    budget, pacer = assignment.budget(feed)
    with ThreadPoolExecutor(request.threads) as pool:
        yield TableSink(assignment, Writer(request, pool, pacer, budget), request, pacer)


class TableSink(Generic[U]):
    """The sink that sends units to the table at the pace of its write budget."""

    def __init__(self, assignment: Assignment, writer: Writer[U], request: Request[U], pacer: Pacer) -> None:
        self._writer, self.pacer, self._clock = writer, pacer, assignment.services.clock
        self._checkpointer, self._deadline = assignment.checkpointer, assignment.deadline
        self._request, self.batch_units = request, FIRST_BATCH
        self.use, self.count_deleted = self._checkpointer.use, self._checkpointer.count_deleted

    def write(self, items: Sequence[U]) -> BatchResults:
        if not items:
            return BatchResults([])
        clock, checkpointer = self._clock, self._checkpointer
        waiting = PacerWait(self._deadline.seconds_to_write, checkpointer.stopped, clock.now, clock.sleep)
        began = clock.now()
        try:
            work = self._writer.write(items, waiting)
        except Exception:
            checkpointer.use(Usage(doubtful=1))
            raise
        ended = clock.now()

        rate = sum(item.units for item in items) / max(ended - began, 0.001)
        self.batch_units = max(SMALLEST_BATCH, min(int(rate * min(WRITE_SECONDS, self._deadline.step)), LARGEST_BATCH))
        usage = Usage(write_units=work.units, throttles=work.throttles.total(), doubtful=work.doubtful)
        checkpointer.use(usage.but(limits={work.limit or "workers": ended - began}, span=(began, ended)))
        if work.denial:
            checkpointer.halt_if_unwritten(why_denied(work.denial))
        return BatchResults(work.results, Ending.OUT_OF_TIME if work.throttles else Ending.after(waiting))

    def write_at_once(self, items: Sequence[U]) -> None:
        """Sends the few writes that put a race right. They wait for no budget, and go even if the job has stopped."""
        for item in items:
            _, consumed = self._request.send([item])
            self.use(Usage(write_units=consumed.table + sum(consumed.indexes.values()) if consumed else item.units))
