"""Works out how each deployed feed stands."""

from datetime import UTC, datetime

from bucketload.client.errors import StackError
from bucketload.frozen import Frozen
from bucketload.ledger.job import Job, Status
from bucketload.ledger.ledger import Ledger
from bucketload.ledger.scopes.deadlines import DeployedFeed, deployed_feeds, last_load
from bucketload.ledger.scopes.scope import Scope


class FeedStatus(Frozen):
    """A deployed feed's last load, next deadline and held jobs, as `bucketload feeds` lists them."""

    feed: str
    expected: str | None
    timezone: str
    # These three are the time at which the last load ended, its job and its object key.
    last_load: datetime | None
    last_job: str | None
    last_key: str | None
    # This is the next deadline that still needs a file.
    next_deadline: datetime | None
    late: bool
    # This is the first deadline that the feed has missed.
    late_since: datetime | None
    # These are the ids of the feed's held jobs, newest first.
    held: tuple[str, ...]


def feed_statuses(ledger: Ledger) -> list[FeedStatus]:
    """Returns each feed's status, in the order of the feeds file as the stack's scheduled check last saw it.

    Args:
        ledger: The stack's ledger.
    """
    feeds = deployed_feeds(ledger.table)
    if feeds is None:
        raise StackError(
            "the stack has not listed its feeds yet, which it does within five minutes of a deploy. "
            "If it is older than that, read the log of its LateFunction"
        )
    held = [job for job in ledger.newest([Status.HELD]) if job.status is Status.HELD]
    return [_status(ledger, feed, held) for feed in feeds]


def _status(ledger: Ledger, feed: DeployedFeed, held: list[Job]) -> FeedStatus:
    last, now = last_load(Scope(ledger.table, feed.name)), ledger.now()
    due = feed.due(ledger.table)
    late = due is not None and due < now
    return FeedStatus(
        feed=feed.name,
        expected=feed.expected,
        timezone=feed.timezone,
        last_load=_time(last.finished if last else None),
        last_job=last.job if last else None,
        last_key=last.object_key if last else None,
        next_deadline=_time(feed.schedule.after(now) if late and feed.schedule else due),
        late=late,
        late_since=_time(due if late else None),
        held=tuple(job.id for job in held if job.feed == feed.name),
    )


def _time(moment: float | None) -> datetime | None:
    return None if moment is None else datetime.fromtimestamp(moment, UTC)
