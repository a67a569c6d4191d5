"""Lists the deployed feeds in the ledger, and tells people when one becomes late and when it no longer is."""

from collections.abc import Sequence

from bucketload.feeds import Feed
from bucketload.jobs.ending.publishing import tell
from bucketload.jobs.late.former_feeds import FEEDS_A_CHECK, list_as_scope, replaced_by
from bucketload.jobs.late.late_scopes import TIME, check_scopes
from bucketload.jobs.late.unmarked_folders import check_folders
from bucketload.jobs.services import Services
from bucketload.ledger.scopes.deadlines import DeployedFeed, last_load, read_feed_list, store_deployed_feeds
from bucketload.ledger.scopes.scope import Scope
from bucketload.observe import logger


def check_deadlines(services: Services, topic_arn: str, stack: str) -> list[str]:
    """Returns the late feeds. A message is marked after it is sent, so a crash between the two repeats it."""
    table, now = services.ledger.table, services.now()
    stored = read_feed_list(table)
    known = {feed.name: feed for feed in (*stored.former, *stored.feeds)} if stored else {}
    names = {feed.label for feed in services.feeds()}
    gone = [feed for name, feed in known.items() if name not in names]
    listed = [_as_deployed(feed, known.get(feed.label), gone, now) for feed in services.feeds()]
    definitions = [feed for feed in listed if feed.has_scopes]
    replaced = [(definition, feed) for feed in gone if (definition := replaced_by(definitions, feed))]
    for definition, feed in replaced[:FEEDS_A_CHECK]:
        list_as_scope(table, definition, feed, now)
    former = tuple(feed for _, feed in replaced[FEEDS_A_CHECK:])
    checked = tuple(
        check_scopes(services, feed, names, topic_arn, stack)
        if feed.has_scopes and feed.schedule
        else _check(services, feed, topic_arn, stack)
        for feed in listed
    )
    if not stored or (checked, former) != (stored.feeds, stored.former):
        store_deployed_feeds(table, checked, former)
    if any(feed.folder for feed in services.feeds()):
        check_folders(services, definitions, topic_arn, stack)
    return [feed.name for feed in checked if feed.alarmed]


def _as_deployed(feed: Feed, known: DeployedFeed | None, gone: Sequence[DeployedFeed], now: float) -> DeployedFeed:
    """Returns a feed's entry in the list. A feed that replaces others with the same schedule carries theirs on."""
    matching = {"prefix": feed.prefix, "pattern": feed.pattern, "folder": feed.folder, "table": feed.table}
    new = DeployedFeed(name=feed.label, expected=feed.expected, timezone=feed.timezone, since=0).but(**matching)
    if known and known.has_schedule_of(new):
        return known.but(**matching)
    replaced = (one.since for one in gone if not known and new.has_schedule_of(one) and replaced_by([new], one))
    return new.but(since=min(replaced, default=round(now, 3)))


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
