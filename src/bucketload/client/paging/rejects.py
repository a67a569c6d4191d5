"""Pages through a job's rejects task by task, and counts their reasons."""

from collections.abc import Iterator, Sequence
from functools import partial
from hashlib import sha256
from typing import NamedTuple

from bucketload.client.deployed_stack import DeployedStack
from bucketload.client.paging.cursors import MOST_ENTRIES, Piece, from_offset, page_of
from bucketload.ledger.checkpoint import Checkpoint
from bucketload.ledger.job import Job
from bucketload.ledger.reports.listings import review_checkpoints, with_parts
from bucketload.reading.rejected import RejectedRecord
from bucketload.records.reject_groups import OTHER_REASONS, RejectGroups, kind_of


class RejectPage(NamedTuple):
    """A page of a job's rejects.

    Args:
        rejects: The rejects. Under a filter there can be few or none, although later pages have more.
        next: The `after` of the next page, or None on the last.
    """

    rejects: list[RejectedRecord]
    next: str | None


class RejectReason(NamedTuple):
    """Rejects whose reasons differ only in their values.

    Args:
        id: What `reject_page` takes as `reason`. It is empty for the last group of a job with very many reasons.
        example: The reason of the first of them.
        rejects: How many of them were counted.
    """

    id: str
    example: str
    rejects: int


def _id_of(reason: str) -> str:
    return sha256(kind_of(reason).encode(errors="replace")).hexdigest()[:12]


def reject_pieces(
    stack: DeployedStack, job: Job, reason: str = "", *, with_records: bool = True
) -> list[Piece[RejectedRecord | None]]:
    ledger, store = stack.ledger, stack.store
    chunks = [one for one in ledger.checkpoints(job) if one.rejects]
    shards = [one for one in review_checkpoints(ledger, job) if one.rejects]
    if job.superseded_by or not (chunks or shards):
        return []

    def read(task: Checkpoint, columns: Sequence[str] | None) -> Iterator[RejectedRecord | None]:
        found = store.lists.rejects(task, columns) if with_records else store.lists.reasons(task)
        for reject in with_parts(store, job, iter(found)):
            yield reject if not reason or _id_of(reject.reason) == reason else None

    columns = store.plan(job.id).layout.columns if chunks else None
    tasks = [*((one, columns) for one in chunks), *((one, None) for one in shards)]
    return [Piece(str(task.rejects), from_offset(partial(read, task, names))) for task, names in tasks]


def reject_page(stack: DeployedStack, job: Job, reason: str, after: str, limit: int) -> RejectPage:
    return RejectPage(*page_of(reject_pieces(stack, job, reason), after, limit))


def reject_reasons(stack: DeployedStack, job: Job) -> list[RejectReason]:
    groups = RejectGroups()
    groups.add(page_of(reject_pieces(stack, job, with_records=False), "", MOST_ENTRIES)[0])
    return [
        RejectReason("" if group.reason == OTHER_REASONS else _id_of(group.reason), group.reason, group.count)
        for group in groups.commonest_first()
    ]
