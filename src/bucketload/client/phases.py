"""What a running job is doing, and how far it has come with that."""

from typing import NamedTuple

from bucketload.ledger.job import Job
from bucketload.ledger.ledger import Ledger
from bucketload.ledger.reports.report import add_up


class Phase(NamedTuple):
    """One phase of a job.

    Args:
        name: What the job is doing, and what it counts.
        done: How many of those are done.
        total: How many there are. None if there is nothing to count.
    """

    name: str
    done: int = 0
    total: int | None = None


def phase_of(ledger: Ledger, job: Job) -> Phase:
    if job.chunks is None:
        return Phase("preparing to undo" if job.undoes else "staging parts" if job.folder else "reading")
    if job.undoes:
        return Phase("undoing changes", job.read - add_up(job, ledger.checkpoints(job)).unprocessed, job.read)
    if (judgement := job.current_judgement) and judgement.applying:
        applied = sum(shard.size - shard.unprocessed for shard in ledger.checkpoints(job, "apply"))
        return Phase("applying changes", applied, judgement.writes + judgement.deletes)
    if job.compared and job.compared.run == job.run:
        compared = sum(not shard.unprocessed for shard in ledger.checkpoints(job, "compare"))
        return Phase("comparing shards", compared, job.compared.shards)
    left = add_up(job, ledger.checkpoints(job)).unprocessed
    if left or not job.reviewed:
        return Phase("evaluating records" if job.reviewed else "loading records", job.read - left, job.read)
    if job.scan_segments:
        scanned = sum(not segment.unprocessed for segment in ledger.checkpoints(job, "adopt"))
        if scanned < job.scan_segments:
            return Phase("finding the feed's earlier items")
    return Phase("waiting for its turn" if job.snapshot and not job.preview_of else "comparing")
