"""Finds the rows of records that are rejected after Evaluate, when only their changes are at hand."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from bucketload.cost.usage import Usage
from bucketload.jobs.worker.serving import Assignment
from bucketload.reading import decode_row
from bucketload.reading.rejected import RejectedRecord
from bucketload.records.chunks import ChunkRef
from bucketload.records.preparer import for_list


def with_rows(assignment: Assignment, rejects: Sequence[RejectedRecord]) -> Iterator[list[RejectedRecord]]:
    """Yields the rejects with their rows, those of one staged chunk at a time. Each record comes once."""
    store, job = assignment.services.store, assignment.job
    reasons = {reject.ordinal: reject.reason for reject in rejects if reject.line}
    by_table = {reject.ordinal for reject in rejects if reject.line and reject.by_table}
    # The delete of an absent item comes from no record, and has the line 0.
    if without_record := [reject for reject in rejects if not reject.line]:
        yield without_record
    for chunk in store.manifest(job) if reasons else ():
        if any(_may_hold(chunk, reject) for reject in rejects):
            header, rows = store.chunk(job, chunk)
            assignment.checkpointer.use(Usage(gets=1))
            names_read = header.terms.names_read if header.terms else None
            wanted = ((ordinal, decode_row(row)) for ordinal, row in rows if ordinal in reasons)
            found = [for_list(row, ordinal, reasons[ordinal], header.layout, names_read) for ordinal, row in wanted]
            if found:
                yield [replace(reject, by_table=reject.ordinal in by_table) for reject in found]


def _may_hold(chunk: ChunkRef, reject: RejectedRecord) -> bool:
    """Either number can tell. An amendment has the ordinals of the file that it fixes, and a folder's lines restart."""
    has_ordinal = chunk.first <= reject.ordinal < chunk.first + chunk.size
    return has_ordinal or chunk.first_line <= reject.line <= chunk.last_line
