"""Tells people which scopes of a feed have become late, and which no longer are, in one message each.

    pk            sk
    feeds         told#<hash of the feed's name>    the missed deadline of each scope that people have been told of

That is one item for all of a feed's scopes, so a night on which all of them are late costs one write.
"""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from bucketload.error_text import counted
from bucketload.jobs.ending.publishing import tell
from bucketload.jobs.services import Services
from bucketload.ledger.scopes import summaries
from bucketload.ledger.scopes.deadlines import DeployedFeed
from bucketload.ledger.scopes.known_scopes import known_scopes
from bucketload.observe import logger

TIME = "%a %Y-%m-%d %H:%M %Z"
# SNS takes 256 KB, which includes the subject, the attributes and the lines around the names.
MOST_NAME_BYTES = 240_000


def check_scopes(
    services: Services, feed: DeployedFeed, plain: Collection[str], topic_arn: str, stack: str
) -> DeployedFeed:
    """Checks the scopes of a feed with a schedule, and returns the feed with the first deadline that one has missed.

    `plain` has the names of the deployed feeds. One that stands in for a scope has deadlines of its own.
    """
    assert feed.schedule
    table, now = services.ledger.table, services.now()
    stored = table.get("feeds", _told_key(feed))
    told: dict[str, int] = stored["missed"] if stored else {}
    missed: dict[str, int] = {}
    late: dict[int, list[str]] = defaultdict(list)
    cleared: list[str] = []
    for scope in known_scopes(table, feed.as_feed()):
        if scope.label in plain:
            continue
        due, digest = summaries.due(feed, scope), _digest(scope.label)
        if due and due < now:
            missed[digest] = int(due)
            if missed[digest] != told.get(digest, scope.alarmed):
                late[int(due)].append(scope.label)
        elif digest in told:
            cleared.append(scope.label)
    if late:
        groups = {
            f"No file for the deadline of {feed.schedule.local(due):{TIME}}:": late[due]
            for due in sorted(late, reverse=True)
        }
        _tell(services, feed, "late", "that missed a deadline", groups, topic_arn, stack)
    if cleared:
        _tell(services, feed, "cleared", "no longer late", {"No longer late:": cleared}, topic_arn, stack)
    if missed != told:
        table.put({"pk": "feeds", "sk": _told_key(feed), "missed": missed})
    return feed.but(alarmed=min(missed.values(), default=None))


def _tell(
    services: Services,
    feed: DeployedFeed,
    status: str,
    news: str,
    groups: Mapping[str, Sequence[str]],
    topic_arn: str,
    stack: str,
) -> None:
    """Sends one message that names the scopes under each heading, as far as they fit."""
    count = sum(map(len, groups.values()))
    lines = [f"The feed {feed.name!r} of the stack {stack} has {counted(count, 'scope')} {news}."]
    room, named = MOST_NAME_BYTES, 0
    for heading, labels in groups.items():
        for number, label in enumerate(labels):
            # The quotes keep a partner's name from passing for a line of the message.
            name = repr("/".join((feed.scope_values(label) or {}).values()))
            line = name if number else f"\n{heading}\n{name}"
            room -= len(line.encode()) + 1
            if room >= 0:
                lines.append(line)
                named += 1
    if named < count:
        lines.append(f"and {count - named:,} more")
    lines.append("\n`bucketload feeds FEED --attention` lists the scopes that are late or held, or whose job failed.")
    tell(services.aws, topic_arn, status, feed.name, feed.name, "\n".join(lines))
    logger.info("Deadline", feed=feed.name, status=status, scopes=count)


def _told_key(feed: DeployedFeed) -> str:
    return f"told#{_digest(feed.name)}"


def _digest(name: str) -> str:
    """Returns 14 characters for a name, so that the deadlines of 10,000 scopes fit in an item of 400 KB."""
    return hashlib.sha256(name.encode()).hexdigest()[:14]
