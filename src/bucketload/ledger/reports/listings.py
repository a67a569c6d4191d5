"""Lists a job's rejects and its unprocessed records in line order, holding only a few chunks in memory."""

import heapq
from base64 import b64decode
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from operator import attrgetter
from typing import Any

from bucketload.ledger.bucket.work_bucket import WorkBucket
from bucketload.ledger.checkpoint import Checkpoint
from bucketload.ledger.job import Job
from bucketload.ledger.ledger import Ledger
from bucketload.ledger.read_ahead import read_ahead
from bucketload.ledger.review import differences
from bucketload.ledger.routes import route_of
from bucketload.ledger.tasks import ApplyCheckpoint
from bucketload.reading import decode_row
from bucketload.reading.rejected import RejectedRecord
from bucketload.records.folders.starts import part_of
from bucketload.records.preparer import for_list
from bucketload.review.stored_changes import StoredChange
from bucketload.table.items.attributes import decode_fields

NOT_TRIED = "not tried, or there was no time to write it"


def rejects(ledger: Ledger, store: WorkBucket, job: Job) -> Iterator[RejectedRecord]:
    mended = _mended(ledger, store, job)
    for reject in with_parts(store, job, _listed(ledger, store, job)):
        yield replace(reject, mended_by=mended[reject.ordinal]) if reject.ordinal in mended else reject


def rejects_by_task(ledger: Ledger, store: WorkBucket, job: Job) -> Iterator[RejectedRecord]:
    """Yields the rejects of the file's records, and reads only one task's list at a time. It marks none as mended."""

    def each_once() -> Iterator[RejectedRecord]:
        columns = store.plan(job.id).layout.columns
        for chunk in ledger.checkpoints(job):
            yield from store.lists.rejects(chunk, columns)
        seen = set()
        for shard in review_checkpoints(ledger, job):
            for reject in store.lists.rejects(shard, None):
                # The delete of an absent item comes from no record, and has the line 0.
                if reject.line and reject.ordinal not in seen:
                    seen.add(reject.ordinal)
                    yield reject

    return with_parts(store, job, each_once())


def unprocessed(ledger: Ledger, store: WorkBucket, job: Job) -> Iterator[RejectedRecord]:
    """Yields the records that are left, in the form of rejects whose reason is the last exception."""
    return with_parts(store, job, _left(ledger, store, job))


def with_parts(store: WorkBucket, job: Job, records: Iterator[RejectedRecord]) -> Iterator[RejectedRecord]:
    if not (job.folder and job.chunks):
        return records
    starts = store.plan(job.id).parts
    return (replace(record, part=part_of(starts, record.ordinal)) for record in records)


def _left(ledger: Ledger, store: WorkBucket, job: Job) -> Iterator[RejectedRecord]:
    if not job.chunks or job.status.complete or job.undone_by or not route_of(ledger, job).has_records:
        return
    if job.current_judgement:
        yield from _not_applied(ledger, store, job)
        return
    checkpoints = {checkpoint.number: checkpoint for checkpoint in ledger.checkpoints(job)}
    for chunk in store.manifest(job):
        checkpoint = checkpoints.get(chunk.number) or Checkpoint(number=chunk.number, size=chunk.size)
        if not checkpoint.unprocessed:
            continue
        header, rows = store.chunk(job, chunk)
        faults = store.lists.faults(checkpoint)
        names_read = header.terms.names_read if header.terms else None
        found = []
        for position in checkpoint.left:
            ordinal, row = rows[position]
            reason = faults[position].error if position in faults else checkpoint.error or NOT_TRIED
            listed = for_list(decode_row(row), ordinal, reason, header.layout, names_read)
            # Without the terms it is not known which columns the feed reads, so the record is withheld.
            found.append(listed if header.terms else replace(listed, record=None))
        yield from sorted(found, key=_order(job))


def _not_applied(ledger: Ledger, store: WorkBucket, job: Job) -> Iterator[RejectedRecord]:
    """Yields the changes that Apply has not written, shard by shard. Each has its item in place of the record."""
    applied = {checkpoint.number: checkpoint for checkpoint in ledger.checkpoints(job, "apply")}
    for shard in ledger.checkpoints(job, "compare"):
        checkpoint = applied.get(shard.number)
        if checkpoint and not checkpoint.unprocessed:
            continue
        of_records, _ = differences.writes(store, job.id, shard)
        checkpoint = checkpoint or ApplyCheckpoint(number=shard.number, size=len(of_records))
        faults = store.lists.faults(checkpoint)
        for position in (position for position in checkpoint.left if position < len(of_records)):
            change = StoredChange.of(of_records[position])
            reason = faults[position].error if position in faults else checkpoint.error or NOT_TRIED
            item = decode_fields(change.attributes, b64decode)
            yield RejectedRecord(int(change.line), int(change.ordinal), reason, item)


def _listed(ledger: Ledger, store: WorkBucket, job: Job) -> Iterator[RejectedRecord]:
    if job.superseded_by:
        return iter(())
    chunks = [checkpoint for checkpoint in ledger.checkpoints(job) if checkpoint.rejects]
    columns = store.plan(job.id).layout.columns if chunks else None
    shards, by_line = review_checkpoints(ledger, job), _order(job)
    found = enumerate(reject for shard in shards for reject in store.lists.rejects(shard, None))
    refused = sorted({(one.ordinal, one.line or -place): one for place, one in found}.values(), key=by_line)
    # Only two chunks are read ahead, since the rejects of one can take hundreds of megabytes.
    listed = chain.from_iterable(read_ahead(lambda chunk: store.lists.rejects(chunk, columns), chunks, 2))
    return heapq.merge(listed, refused, key=by_line) if refused else listed


def review_checkpoints(ledger: Ledger, job: Job) -> list[Checkpoint]:
    """Returns the checkpoints that list what a review rejects in Compare or Apply. A record can be in several."""
    return [*ledger.checkpoints(job, "compare"), *ledger.checkpoints(job, "apply")] if job.current_judgement else []


def _order(job: Job) -> Callable[[RejectedRecord], Any]:
    """Returns the sort key of rejects. Lines restart in each part, and an amendment has the first job's ordinals."""
    return attrgetter("ordinal") if job.folder else attrgetter("line", "ordinal")


def _mended(ledger: Ledger, store: WorkBucket, job: Job) -> dict[int, str]:
    """Returns, for the ordinal of each mended reject, the last amendment that has loaded a fix for it."""
    mended: dict[int, str] = {}
    for amendment in ledger.amendments(job.first_job):
        if amendment.amendment_number > job.amendment_number and amendment.status.complete:
            still_wrong = {reject.ordinal for reject in _listed(ledger, store, amendment)}
            mended |= dict.fromkeys(set(store.plan(amendment.id).fixes) - still_wrong, amendment.id)
    return mended
