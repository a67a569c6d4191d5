"""Serves one invocation for a task of any kind: opens its checkpoint, runs its work and chooses its answer."""

import gc
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from aws_lambda_powertools.metrics import MetricUnit

from bucketload.callback.messages import Invalid
from bucketload.callback.worker import Continue
from bucketload.error_text import for_report
from bucketload.feeds import Feed
from bucketload.jobs.budgets import LiveBudget
from bucketload.jobs.planned_feed import FeedChanged, planned_feed
from bucketload.jobs.services import Services
from bucketload.jobs.worker.checkpointer import Checkpointer, CommitLost
from bucketload.ledger.checkpoint import Checkpoint
from bucketload.ledger.job import Job, is_current
from bucketload.ledger.tasks import TaskMessage
from bucketload.observe import logger, metrics
from bucketload.records.batches import OUTAGE, Ended, Ending
from bucketload.records.deadline import Deadline
from bucketload.table.pacing.pacer import Pacer
from bucketload.table.pacing.waiting import PacerWait

# A task waits this long in the state machine when its requests are throttled, or the budget is booked far ahead.
CROWDED_SECONDS = 60
# A batch is some 15,000 small objects with no cycle among them. At its default the collector walks them all, twice.
OBJECTS_BETWEEN_COLLECTIONS = 50_000


class Unfinished(Exception):
    """Raised when some records are left for the next attempt. The ledger has the reason."""


@dataclass(frozen=True)
class Assignment:
    """The services, the job and the limits that the function for a task works with."""

    services: Services
    job: Job
    checkpointer: Checkpointer
    deadline: Deadline
    # How many handler exceptions in a row end an attempt.
    outage: float

    def feed(self) -> Feed:
        """Returns the job's feed, for a task that has no chunk whose header could say what was planned."""
        return planned_feed(self.job, self.services.feeds(), self.services.store.plan(self.job.id))

    def budget(self, feed: Feed, *, reads: bool = False) -> tuple[LiveBudget, Pacer]:
        """Returns the job's write budget or its read budget, with a pacer for it that the checkpointer meters."""
        budget = LiveBudget(self.services, self.job, feed, reads=reads)
        self.checkpointer.pacers.append(pacer := budget.pacer())
        return budget, pacer

    def waiting(self) -> PacerWait:
        """Returns a way to wait for a budget that leaves the time to store what the work has found."""
        return PacerWait(
            self.deadline.seconds_to_start, self.checkpointer.stopped, self.services.now, self.services.sleep
        )


def current_job(services: Services, task: TaskMessage) -> Job | None:
    """Returns the task's job, or None if the task's run has been stopped or has ended."""
    job = services.ledger.job(task.job)
    if job is None:
        raise Invalid("the ledger has no such job")
    return job if is_current(job, task.run) else None


def serve(
    services: Services,
    task: TaskMessage,
    seconds_left: Callable[[], float],
    attempt: int,
    work: Callable[[Assignment, Any], Ended],
) -> dict[str, Any]:
    """Returns the task's result once there is nothing more to do."""
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    if (job := current_job(services, task)) is None:
        return {"stopped": True}
    checkpointer = Checkpointer(services, job, task.chunk, attempt, lone=task.lone)
    before = checkpointer.checkpoint
    ended = Ended(Ending.ALL_TRIED)
    if attempt == services.max_attempts > 1 and checkpointer.renew_attempts():
        raise Continue("some records kill their workers, and others are still to be tried")
    if before.unprocessed:
        # The last attempt tries every record, so that a long run of bad ones cannot keep the rest out.
        outage = OUTAGE if attempt < services.max_attempts else math.inf
        try:
            ended = work(Assignment(services, job, checkpointer, Deadline.of(seconds_left), outage), task.chunk)
        except FeedChanged as change:
            checkpointer.halt(str(change))
        except CommitLost:
            ended = Ended(Ending.OUT_OF_TIME)
        except Exception as error:
            with suppress(Exception):
                checkpointer.note(for_report(error))
            raise
        finally:
            _record_metrics(before, checkpointer.checkpoint, counts_records=task.chunk.kind == "load")
            # A sink and its checkpointer refer to each other. The collector would let several tasks' changes pile up.
            checkpointer.buffer, checkpointer.pacers = None, []
            checkpointer.spending.report()

    after = checkpointer.checkpoint
    if not after.unprocessed:
        logger.info("The chunk is done", **after.counts.model_dump())
        return after.counts.model_dump()
    if checkpointer.stopped():
        return {"stopped": True}
    made_progress = after.is_ahead_of(before)
    match ended.reason:
        case Ending.PAUSED:
            raise Continue("its handler has asked for a pause", ended.pause)
        case Ending.NO_BUDGET:
            # If the task made no progress, other workers have booked the budget far ahead, so it pauses first.
            raise Continue("its turn at the budget is still to come", 0 if made_progress else CROWDED_SECONDS)
        case Ending.OUT_OF_TIME | Ending.OUTAGE if made_progress:
            raise Continue(f"{after.unprocessed} records are left")
    if not after.faults:
        checkpointer.note("the table took no request before the function's time ran out")
    raise Unfinished


def _record_metrics(before: Checkpoint, after: Checkpoint, *, counts_records: bool) -> None:
    for name, value in after.counts:
        if name in ("written", "superseded", "skipped", "rejected") and counts_records:
            metrics.add_metric(f"Records{name.title()}", MetricUnit.Count, value - getattr(before.counts, name))
    metrics.add_metric("WriteUnits", MetricUnit.Count, after.usage.write_units - before.usage.write_units)
    metrics.add_metric("WritesThrottled", MetricUnit.Count, after.usage.throttles - before.usage.throttles)
