"""Says what an undo would do, as plain data that can be shown before somebody decides."""

from dataclasses import dataclass

from bucketload.jobs.forecasts.quotes import most_undo_usd
from bucketload.ledger.job import Job
from bucketload.ledger.ledger import Ledger
from bucketload.ledger.review.judgement import ChangeCounts
from bucketload.ledger.undo import only_lost


@dataclass(frozen=True)
class UndoEffects:
    """What undoing a job would do.

    Args:
        superseded_by: The newer file that won before this one was applied. If there is one, no item changes.
        changes: The changes that are taken back. It is None for a load without a key, whose items are all deleted.
        fixes: The ids of the amendments whose items are deleted with those of a load without a key.
        most_usd: About the most that the undo costs, unless it has to wait for the table.
    """

    superseded_by: str | None
    changes: ChangeCounts | None
    fixes: tuple[str, ...]
    most_usd: float | None


def undo_effects(ledger: Ledger, job: Job) -> UndoEffects:
    return UndoEffects(
        superseded_by=job.superseded_by if only_lost(job) else None,
        changes=job.current_judgement.changes if job.keyed and job.current_judgement else None,
        fixes=tuple(one.id for one in ledger.fixes_without_key(job)),
        most_usd=most_undo_usd(ledger, job),
    )
