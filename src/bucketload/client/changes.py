"""Explains why a job has no differences to show: it was never compared with the table, or they have expired."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from botocore.exceptions import ClientError

from bucketload.aws import error_code
from bucketload.client.errors import StackError
from bucketload.ledger.bucket.retention import LEAST_HISTORY_DAYS, Retention
from bucketload.ledger.job import DAY, Job, Status
from bucketload.ledger.review.judgement import Judgement
from bucketload.ledger.routes.direct import Route


def judgement_of(route: Route) -> Judgement:
    """Returns the judgement of the route's job. If the job has none, it raises a `StackError` that says why."""
    job = route.job
    if not route.has_records:
        reason = f"it is an undo. Job {job.undoes} has the changes that it takes back"
    elif job.superseded_by:
        reason = f"the newer {job.superseded_by} was applied first, so it changes nothing"
    elif job.current_judgement:
        return job.current_judgement
    elif job.chunks is not None and not route.compares_first:
        reason = (
            "it was loaded without a review. Set review=True on its feed, "
            "or run `bucketload preview FILE` before a load"
        )
    elif job.status is Status.RUNNING:
        reason = f"it has not been compared with the table yet. `bucketload status {job.id} --watch` follows it"
    else:
        reason = f"it was never compared with the table. Its status is {job.status}"
        reason += f" ({job.error})" if job.error else ""
    raise StackError(f"job {job.id} has no changes to show: {reason}")


@contextmanager
def explaining_expiry(job: Job, retention: Retention) -> Iterator[None]:
    """Raises `StackError` if the block finds that the job's differences or spared items have expired."""
    try:
        yield
    except ClientError as error:
        # HistoryDays may have been lower than it is now.
        may_have_expired = time.time() >= job.started + LEAST_HISTORY_DAYS * DAY
        # To somebody who may not list the bucket, S3 denies access to an object that is gone.
        if error_code(error) not in ("NoSuchKey", "AccessDenied") or not may_have_expired:
            raise
        raise StackError(
            f"the changes of job {job.id} have expired: they are kept for {retention.history_days} days. "
            f"`bucketload status {job.id}` still has their counts"
        ) from None
