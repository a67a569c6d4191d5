"""Works out which feed or scope a person means by the argument FEED.

That can be a feed's name or prefix, or a scope's own prefix or label, each with or without its last slash. The list of
deployed feeds is up to five minutes old, so a name that it lacks is also looked for among all that has ever loaded.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import islice

from bucketload.client.errors import UsageError
from bucketload.feeds import Feed
from bucketload.feeds.scopes.placeholders import stored_name
from bucketload.ledger.job import Job, Status
from bucketload.ledger.ledger import Ledger
from bucketload.ledger.ledger_table import LedgerTable
from bucketload.ledger.read_ahead import read_ahead
from bucketload.ledger.scopes.deadlines import deployed_feeds, has_history
from bucketload.ledger.scopes.known_scopes import known_scope, known_scopes, refused
from bucketload.ledger.scopes.scope import Scope

NAMES_SHOWN = 10
# Until the stack has listed its feeds, their names are taken from this many of the newest jobs.
JOBS_SEARCHED = 100
NOT_LISTED_YET = (
    "the stack has not listed its feeds yet, which it does within five minutes of a deploy. "
    "If it is older than that, read the log of its LateFunction"
)


@dataclass(frozen=True)
class NamedFeed:
    """The feed, or the one scope of a feed, that a name stands for.

    Args:
        label: The label under which its items and its state are stored. For a whole feed with placeholders, which
            has no items of its own, this is the feed's name.
        feed: The deployed feed or its scope, with only the settings that match keys. `feed.definition` is the feed as
            the feeds file has it. It is None for a feed that was renamed or removed, or is not listed yet.
        exists: Whether it is a deployed feed, or a scope or former feed of which the ledger holds something.
    """

    label: str
    feed: Feed | None
    exists: bool = True

    @property
    def has_scopes(self) -> bool:
        """Whether it is a whole feed with placeholders, and not one of its scopes."""
        return self.feed is not None and self.feed.has_scopes

    def has_job(self, job: Job) -> bool:
        """Whether the job is one of its own. A feed's jobs include those that its scopes had as plain feeds."""
        if self.label in (job.feed, job.definition):
            return True
        return bool(self.feed and self.has_scopes and self.feed.label_template.values_in(job.scope))


def find_feed(table: LedgerTable, name: str) -> NamedFeed:
    """Returns the feed or scope of that name. Raises `UsageError`, which says what there is, if there is none."""
    named = read_feed_name(table, name)
    if not named.exists:
        raise UsageError(why_unknown(table, name))
    return named


def read_feed_name(table: LedgerTable, name: str) -> NamedFeed:
    """Returns what a name stands for, even if no such feed or scope exists. Raises `UsageError` if it fits several."""
    feeds = [one.as_feed() for one in deployed_feeds(table) or ()]
    spellings = [name] if name.endswith("/") else [name, f"{name}/"]
    deployed = [feed for spelling in spellings for feed in _feeds_named(feeds, spelling)]
    for feed in deployed:
        if not feed.scope or _has_loaded(table, feed.label) or known_scope(table, feed) or refused(table, feed):
            return NamedFeed(feed.label, feed)
    for label in dict.fromkeys([*spellings, *map(stored_name, spellings)]):
        if _has_loaded(table, label):
            return NamedFeed(label, None)
    return NamedFeed(deployed[0].label, deployed[0], exists=False) if deployed else NamedFeed(name, None, exists=False)


def why_unknown(table: LedgerTable, name: str) -> str:
    """Returns the message for a name that stands for nothing. It lists the feeds or scopes with the nearest names."""
    if scope := read_feed_name(table, name).feed:
        feed, labels = scope.definition.label, [one.label for one in known_scopes(table, scope.definition)]
        return f"the feed {feed!r} has no scope {name!r}. {_nearest(scope.label, labels)}"
    if (deployed := deployed_feeds(table)) is None:
        unknown, loaded = f"no feed or scope {name!r} has loaded a file, and {NOT_LISTED_YET}", _lately_loaded(table)
        nearest = ", ".join(map(repr, get_close_matches(name, loaded, NAMES_SHOWN, cutoff=0)))
        return f"{unknown}. These have loaded a file: {nearest}" if loaded else unknown
    return (
        f"the stack has no feed or scope {name!r}. {_nearest(name, [one.name for one in deployed])}. "
        "A new feed is listed within five minutes of its deploy"
    )


def _feeds_named(feeds: Sequence[Feed], name: str) -> Iterator[Feed]:
    """Yields the feeds and scopes that a name can mean. Labels come before prefixes, and feeds before scopes."""
    yield from (feed for feed in feeds if feed.label == name)
    yield from _at_most_one([feed for feed in feeds if feed.prefix == name], name)
    definitions = [feed for feed in feeds if feed.has_scopes]
    yield from filter(None, (feed.for_label(name) for feed in definitions))
    found = ((feed, feed.prefix_template.values_in(name)) for feed in definitions)
    yield from _at_most_one([feed.for_scope(values) for feed, values in found if values], name)


def _at_most_one(feeds: list[Feed], prefix: str) -> list[Feed]:
    if len(feeds) > 1 and prefix not in (feed.label for feed in feeds):
        names = ", ".join(repr(feed.label) for feed in feeds)
        raise UsageError(f"several feeds have the prefix {prefix!r}. Give one of their names: {names}")
    return feeds


def _has_loaded(table: LedgerTable, label: str) -> bool:
    return bool(label) and has_history(Scope(table, label))


def _lately_loaded(table: LedgerTable) -> set[str]:
    """Returns the labels of the feeds and scopes that the newest complete jobs have loaded."""
    jobs = Ledger(table).newest([Status.SUCCEEDED, Status.PARTIAL], 0, math.inf, read_ahead)
    return {job.feed for job in islice(jobs, JOBS_SEARCHED) if job.feed and job.kind.has_effect}


def _nearest(name: str, names: Sequence[str]) -> str:
    if len(names) <= NAMES_SHOWN:
        return f"It has {', '.join(map(repr, names)) or 'none'}"
    nearest = ", ".join(map(repr, get_close_matches(name, names, NAMES_SHOWN, cutoff=0)))
    return f"Of the {len(names):,} that `bucketload feeds` can list, the nearest are {nearest}"
