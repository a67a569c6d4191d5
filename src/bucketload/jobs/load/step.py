"""Runs a task of a direct load: puts the records of one chunk into the table, or on the reject list."""

from bucketload.jobs.budgets import handler_pacer
from bucketload.jobs.planned_feed import planned_feed
from bucketload.jobs.worker.record_loop import send_in_batches, sit_out_pause
from bucketload.jobs.worker.serving import Assignment
from bucketload.jobs.worker.sinks import sink_for
from bucketload.records.batches import Ended
from bucketload.records.chunks import ChunkRef
from bucketload.records.handler_stage import HandlerStage
from bucketload.records.preparer import Preparer


def load(assignment: Assignment, chunk: ChunkRef) -> Ended:
    if paused := sit_out_pause(assignment):
        return paused
    services, job = assignment.services, assignment.job
    header, rows = services.store.chunk(job, chunk)
    feed = planned_feed(job, services.feeds(), header)
    calls = handler_pacer(services, feed)
    with sink_for(assignment, feed) as (sink, writes):
        assignment.checkpointer.work_with(header.layout.columns, [writes, calls] if calls else [writes])
        preparer = Preparer(job.destination, feed, header.layout, starts=header.starts(chunk))
        return send_in_batches(assignment, HandlerStage(rows, feed, preparer, calls, assignment.outage), sink)
