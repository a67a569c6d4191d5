"""Checks that the differences which an undo reads are still stored, and will be for long enough."""

from bucketload.jobs.services import Services
from bucketload.ledger.job import Job
from bucketload.ledger.review.differences import are_stored


def has_lost_differences(services: Services, job: Job) -> bool:
    """Whether some of the job's differences have expired, or are about to. A job without any has lost none."""
    shards = services.ledger.checkpoints(job, "compare")
    if not any(output.changes or output.unwritten for shard in shards for output in shard.outputs):
        return False
    in_time = services.ledger.retention.can_work_from(job, services.now())
    return not (in_time and are_stored(services.store, job.id, shards))


def why_expired(services: Services, job: Job) -> str | None:
    """Returns why the job's own differences are of no use to an undo, or None if they are."""
    if not has_lost_differences(services, job):
        return None
    return (
        f"its differences have expired, or will within a day. HistoryDays is {services.ledger.retention.history_days}, "
        "and raising it brings none back. Upload a file with the right rows instead"
    )
