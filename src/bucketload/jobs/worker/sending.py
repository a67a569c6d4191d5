"""Sends a task's units in batches, attempt after attempt, with the commits and the pauses between them."""

from bucketload.callback.tokens import PAUSES
from bucketload.jobs.budgets import handler_pacer
from bucketload.jobs.planned_feed import planned_feed
from bucketload.jobs.worker.checkpointer import CommitLost
from bucketload.jobs.worker.serving import Assignment
from bucketload.jobs.worker.suspects import run_with_care
from bucketload.ledger.routes import route_of
from bucketload.observe import logger
from bucketload.records.batches import BatchSender, Ended, Ending, Sink, UnitSource
from bucketload.records.chunks import ChunkRef
from bucketload.records.handler_stage import HandlerStage
from bucketload.records.preparer import Preparer
from bucketload.records.progress import Progress
from bucketload.records.record_ids import RecordIds
from bucketload.table.requests.request import U


def records_of(assignment: Assignment, chunk: ChunkRef) -> HandlerStage:
    """Fetches a chunk, and returns the source that runs its feed's model and handler on its records."""
    services, job, checkpointer = assignment.services, assignment.job, assignment.checkpointer
    header, rows = services.store.chunk(job, chunk)
    feed, checkpointer.columns = planned_feed(job, services.feeds(), header), header.layout.columns
    if pacer := handler_pacer(services, feed):
        checkpointer.pacers.append(pacer)
    ids = RecordIds(feed) if route_of(assignment.services.ledger, job).replaces_scope else None
    preparer = Preparer(job.destination, feed, header.layout, ids, header.starts(chunk))
    return HandlerStage(rows, feed, preparer, pacer, assignment.outage)


def send_in_batches(assignment: Assignment, source: UnitSource[U], sink: Sink[U]) -> Ended:
    """Sends the units of each position that the task's checkpoint has not counted yet."""
    checkpointer, deadline = assignment.checkpointer, assignment.deadline
    checkpointer.enter(deadline.seconds_left())
    while True:
        try:
            ended = _attempt(assignment, source, sink)
        except CommitLost:
            # To give way could strand the chunk, if the other worker dies. So both go on from its commit.
            logger.info("Another worker has the same chunk")
            if not deadline.may_start():
                return Ended(Ending.OUT_OF_TIME)
            continue
        if ended.reason is not Ending.PAUSED:
            return ended
        if paused := sit_out_pause(assignment):
            return paused
        checkpointer.enter(deadline.seconds_left())


def _attempt(assignment: Assignment, source: UnitSource[U], sink: Sink[U]) -> Ended:
    checkpointer, clock = assignment.checkpointer, assignment.services.clock
    checkpoint = checkpointer.checkpoint
    progress = Progress(checkpoint)
    sender = BatchSender(source, sink, checkpointer, progress, clock, assignment.deadline, checkpoint.waited)
    ended, suspects = run_with_care(sender, checkpointer) if checkpoint.deaths else (sender.run(checkpoint.left), ())
    checkpointer.leave(progress, suspects, ended.pause)
    return ended


def sit_out_pause(assignment: Assignment) -> Ended | None:
    """Sleeps through a handler's short pause. A longer one is returned, since the state machine waits for free."""
    services, checkpointer, deadline = assignment.services, assignment.checkpointer, assignment.deadline
    left = checkpointer.checkpoint.not_before - services.now()
    if left >= min(PAUSES) or (left > 0 and left + 2 * deadline.step >= deadline.seconds_to_wait()):
        checkpointer.note(None)
        return Ended(Ending.PAUSED, left)
    if left > 0:
        services.sleep(left)
    return None
