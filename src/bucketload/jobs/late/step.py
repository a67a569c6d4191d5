"""Lists the deployed feeds in the ledger, and tells people when one becomes late and when it no longer is."""

from bucketload.feeds import Feed
from bucketload.jobs.ending.publishing import tell
from bucketload.jobs.late.unmarked_folders import check_folders
from bucketload.jobs.services import Services
from bucketload.ledger.scopes.deadlines import DeployedFeed, deployed_feeds, last_load, store_deployed_feeds
from bucketload.ledger.scopes.scope import Scope
from bucketload.observe import logger

TIME = "%a %Y-%m-%d %H:%M %Z"


def check_deadlines(services: Services, topic_arn: str, stack: str) -> list[str]:
    """Returns the late feeds. A message is marked after it is sent, so a crash between the two repeats it."""
    stored = deployed_feeds(services.ledger.table)
    known = {feed.name: feed for feed in stored or ()}
    listed = (_as_deployed(feed, known.get(feed.label), services.now()) for feed in services.feeds())
    checked = tuple(_check(services, feed, topic_arn, stack) for feed in listed)
    if checked != stored:
        store_deployed_feeds(services.ledger.table, checked)
    if any(feed.folder for feed in services.feeds()):
        check_folders(services, topic_arn, stack)
    return [feed.name for feed in checked if feed.alarmed]


def _as_deployed(feed: Feed, known: DeployedFeed | None, now: float) -> DeployedFeed:
    if not known or (known.expected, known.timezone) != (feed.expected, feed.timezone):
        known = DeployedFeed(name=feed.label, expected=feed.expected, timezone=feed.timezone, since=round(now, 3))
    return known.but(prefix=feed.prefix, pattern=feed.pattern, folder=feed.folder)


def _check(services: Services, feed: DeployedFeed, topic_arn: str, stack: str) -> DeployedFeed:
    if (schedule := feed.schedule) is None:
        return feed
    due = feed.due(services.ledger.table)
    missed = due if due and due < services.now() else None
    if missed == feed.alarmed:
        return feed
    status = "late" if missed else "cleared"
    news = f"has loaded no file for its deadline of {schedule.local(missed):{TIME}}" if missed else "is no longer late"
    last = last_load(Scope(services.ledger.table, feed.name))
    loaded = f"{last.object_key} at {schedule.local(last.finished):{TIME}}, job {last.job}" if last else "none"
    # A CloudWatch alarm could not name the feed, and would say nothing of a second feed while the first is late.
    message = (
        f"The feed {feed.name!r} of the stack {stack} {news}.\nLast load: {loaded}.\n"
        "`bucketload jobs --feed FEED` shows whether a file came and was held, was refused or failed."
    )
    tell(services.aws, topic_arn, status, feed.name, feed.name, message)
    logger.info("Deadline", feed=feed.name, status=status)
    return feed.but(alarmed=missed)
