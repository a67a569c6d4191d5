"""Runs a task of a direct load: puts the records of one chunk into the table, or on the reject list."""

from bucketload.jobs.worker.sending import records_of, send_in_batches, sit_out_pause
from bucketload.jobs.worker.serving import Assignment
from bucketload.jobs.worker.sinks import sink_for
from bucketload.records.batches import Ended
from bucketload.records.chunks import ChunkRef


def load(assignment: Assignment, chunk: ChunkRef) -> Ended:
    if paused := sit_out_pause(assignment):
        return paused
    records = records_of(assignment, chunk)
    with sink_for(assignment, records.feed) as sink:
        return send_in_batches(assignment, records, sink)
