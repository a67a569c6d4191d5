"""Reads the lists of feeds and jobs that several pages show, each with a bound on its requests."""

from collections.abc import Iterable

from bucketload.client import FeedStatus, Report, StackError, Status
from bucketload.console.current import stack

# A file that was refused before it was read is on no list of its feed, so this many of the stack's are looked at.
FAILURES_READ = 50


def listed_feeds() -> list[FeedStatus] | None:
    """Returns the deployed feeds, or None in the first minutes after a deploy, before the stack has listed them."""
    try:
        return stack().feeds()
    except StackError:
        return None


def newest_failures() -> list[Report]:
    return list(stack().jobs(status=(Status.FAILED, Status.REFUSED), limit=FAILURES_READ))


def jobs_of(feed: FeedStatus, reports: Iterable[Report], limit: int) -> list[Report]:
    """Returns the newest of the reports that belong to a feed or a partner, each of them once."""
    name = feed.definition or feed.feed
    own = {one.job: one for one in reports if one.feed == name and feed.scope in (None, one.scope)}
    return sorted(own.values(), key=lambda one: one.started, reverse=True)[:limit]
