"""Lists a stack's jobs, newest first, in an order in which a listing can be taken up again."""

import math
from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from itertools import groupby
from operator import attrgetter

from bucketload.client.errors import UsageError
from bucketload.client.feed_names import read_feed_name
from bucketload.ledger.job import Job, Status
from bucketload.ledger.ledger import Ledger
from bucketload.ledger.read_ahead import read_ahead


def newest_jobs(
    ledger: Ledger,
    status: str | Collection[str],
    feed: str | None,
    since: datetime | None,
    before: datetime | None,
    after: Job | None,
) -> Iterator[Job]:
    """Does the work of `Stack.jobs`, which describes the arguments. They are checked before the first job is read."""
    asked = {status} if isinstance(status, str) else set(status)
    if unknown := asked - set(Status):
        raise UsageError(f"there is no status {unknown.pop()!r}. There are: {', '.join(Status)}")
    wanted = [one for one in Status if not asked or one in asked]
    named = None if feed is None else read_feed_name(ledger.table, feed)
    end = min(_seconds(before) if before else math.inf, after.started + 1 if after else math.inf)
    started = ledger.newest(wanted, _seconds(since) if since else 0, end, read_ahead)
    chosen = (job for job in started if job.status in wanted and (named is None or named.has_job(job)))
    # The ledger gives jobs that started at the same moment in any order.
    together = (sorted(jobs, key=attrgetter("id"), reverse=True) for _, jobs in groupby(chosen, attrgetter("started")))
    return (job for jobs in together for job in jobs if not after or (job.started, job.id) < (after.started, after.id))


def _seconds(moment: datetime) -> float:
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
