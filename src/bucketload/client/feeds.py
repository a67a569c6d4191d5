"""Works out how each deployed feed and each of its scopes stands. Scopes are read in pages, never one by one."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import cached_property
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

from bucketload.client.errors import StackError, UsageError
from bucketload.client.feed_names import NOT_LISTED_YET, find_feed
from bucketload.frozen import Frozen
from bucketload.ledger.job import DAY, KEEP_DAYS, Status
from bucketload.ledger.ledger import Ledger
from bucketload.ledger.read_ahead import read_ahead
from bucketload.ledger.scopes import known_scopes, summaries
from bucketload.ledger.scopes.deadlines import DeployedFeed, FeedLoad, deployed_feeds, last_load
from bucketload.ledger.scopes.known_scopes import EndedJob, KnownScope
from bucketload.ledger.scopes.scope import Scope

# A feed's status holds this many of the scopes that need attention. `scope_page` gives all of them.
ATTENTION_SHOWN = 10


class ScopeCounts(Frozen):
    """How many scopes a feed has, and how many of them have each kind of trouble."""

    total: int
    late: int
    held: int
    # These are the scopes whose newest job has failed or was refused.
    failed: int
    # These are the scopes with at least one of the three.
    need_attention: int


class FeedStatus(Frozen):
    """The last load, next deadline and held jobs of a deployed feed or of one scope, as `bucketload feeds` lists them.

    A feed with placeholders has the last load, the first deadlines and all the held jobs of its scopes.
    """

    # This is the feed's name, or the scope's label.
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
    # Only a scope has these: its feed's name, its values, and its newest job if that has failed or was refused.
    definition: str | None = None
    scope: dict[str, str] | None = None
    failed_job: str | None = None
    failed_status: Status | None = None
    # Only a feed with placeholders has these: its counts, and the first of its scopes that need attention.
    scopes: ScopeCounts | None = None
    attention: tuple["FeedStatus", ...] = ()

    @property
    def needs_attention(self) -> bool:
        return bool(self.late or self.held or self.failed_job)


class ScopePage(Frozen):
    """Some of a feed's scopes, in the order of their names."""

    scopes: tuple[FeedStatus, ...]
    # This is the `after` that gives the next page. It is None on the last page.
    next: str | None


def feed_statuses(ledger: Ledger) -> list[FeedStatus]:
    """Returns each feed's status, in the order of the feeds file as the stack's scheduled check last saw it.

    Args:
        ledger: The stack's ledger.
    """
    return _Statuses(ledger).of_feeds()


def feed_status(ledger: Ledger, name: str) -> FeedStatus:
    """Returns the status of one feed or of one scope.

    Args:
        ledger: The stack's ledger.
        name: The name or prefix of a feed, or the label or prefix of a scope.
    """
    statuses, named = _Statuses(ledger), find_feed(ledger.table, name)
    if named.feed is None:
        raise StackError(f"{named.label!r} is not among the deployed feeds. `bucketload jobs --feed` lists its jobs")
    definition = statuses.deployed[named.feed.definition.label]
    if named.feed.scope:
        scope = known_scopes.known_scope(ledger.table, named.feed) or known_scopes.refused(ledger.table, named.feed)
        # A scope that was retired has no entry, and no deadlines.
        last = last_load(Scope(ledger.table, named.label)) if scope is None else None
        return statuses.of_scope(definition, scope or KnownScope(label=named.label, since=0, last=last))
    if named.has_scopes:
        return statuses.of_definition(definition)
    return next(status for status in statuses.of_feeds() if status.feed == named.label)


def scope_page(
    ledger: Ledger, name: str, *, search: str = "", attention: bool = False, after: str = "", limit: int | None = None
) -> ScopePage:
    """Returns a page of a feed's scopes. See `Stack.scopes` for the arguments."""
    statuses, named = _Statuses(ledger), find_feed(ledger.table, name)
    if not named.has_scopes:
        raise UsageError(f"{named.label!r} has no scopes. Give a feed whose prefix has a placeholder")
    if limit is not None and limit < 1:
        raise UsageError(f"a page has at least one scope, so limit cannot be {limit}")
    feed = statuses.deployed[named.label]
    listed = statuses.scopes(feed, search, after)
    wanted = ((place, scope) for place, scope, standing in listed if standing.needs_attention or not attention)
    page = list(islice(wanted, limit))
    scopes = tuple(statuses.of_scope(feed, scope) for _, scope in page)
    return ScopePage(scopes=scopes, next=page[-1][0] if next(wanted, None) else None)


class _Standing(NamedTuple):
    """The deadlines and troubles of a feed or scope. It is far quicker to make than a status, so counts use it."""

    next_deadline: float | None
    late_since: float | None
    held: tuple[str, ...]
    failed: EndedJob | None = None

    @property
    def needs_attention(self) -> bool:
        return bool(self.late_since or self.held or self.failed)


class _Statuses:
    """Makes statuses for one moment, and reads only once what they have in common."""

    def __init__(self, ledger: Ledger) -> None:
        feeds = deployed_feeds(ledger.table)
        if feeds is None:
            raise StackError(NOT_LISTED_YET)
        self._ledger, self._now = ledger, ledger.now()
        self.deployed = {feed.name: feed for feed in feeds}
        self._next_deadlines = {feed.name: feed.schedule.after(self._now) for feed in feeds if feed.schedule}

    def of_feeds(self) -> list[FeedStatus]:
        table, feeds = self._ledger.table, self.deployed.values()
        statuses = {feed.name: self.of_definition(feed) for feed in feeds if feed.has_scopes}
        of_scopes = {job for status in statuses.values() for job in status.held}
        others = filter(None, read_ahead(self._ledger.job, (job for job in self._held if job not in of_scopes)))
        held = [job for job in others if job.status is Status.HELD and job.kind.has_effect]
        for feed in feeds:
            if not feed.has_scopes:
                own = [job.id for job in held if job.feed == feed.name]
                standing = self._standing(feed, feed.due(table), own)
                statuses[feed.name] = _status(feed, last_load(Scope(table, feed.name)), standing)
        return [statuses[name] for name in self.deployed]

    def of_definition(self, feed: DeployedFeed) -> FeedStatus:
        scopes = [(scope, standing) for _, scope, standing in self.scopes(feed)]
        troubled = [(scope, standing) for scope, standing in scopes if standing.needs_attention]
        troubles = [standing for _, standing in troubled]
        counts = ScopeCounts(
            total=len(scopes),
            late=sum(one.late_since is not None for one in troubles),
            held=sum(bool(one.held) for one in troubles),
            failed=sum(one.failed is not None for one in troubles),
            need_attention=len(troubles),
        )
        together = _Standing(
            next_deadline=min(filter(None, (standing.next_deadline for _, standing in scopes)), default=None),
            late_since=min(filter(None, (one.late_since for one in troubles)), default=None),
            held=self._still_held([job for one in troubles for job in one.held]),
        )
        last = max((scope.last for scope, _ in scopes if scope.last), key=attrgetter("finished"), default=None)
        attention = tuple(self.of_scope(feed, scope) for scope, _ in troubled[:ATTENTION_SHOWN])
        return _status(feed, last, together).but(scopes=counts, attention=attention)

    def scopes(
        self, feed: DeployedFeed, search: str = "", after: str = ""
    ) -> Iterator[tuple[str, KnownScope, _Standing]]:
        """Yields each scope with its place in the list. A plain feed that stands in for one is left out."""
        for place, scope in known_scopes.entries(self._ledger.table, feed.as_feed(), after, search):
            if scope.label not in self.deployed:
                yield place, scope, self._standing_of(feed, scope)

    def of_scope(self, feed: DeployedFeed, scope: KnownScope) -> FeedStatus:
        status = _status(feed, scope.last, self._standing_of(feed, scope))
        return status.but(feed=scope.label, definition=feed.name, scope=feed.scope_values(scope.label))

    def _standing_of(self, feed: DeployedFeed, scope: KnownScope) -> _Standing:
        failed = scope.newest if scope.newest and scope.newest.has_failed else None
        return self._standing(feed, summaries.due(feed, scope), scope.held, failed)

    def _standing(
        self, feed: DeployedFeed, due: float | None, held: Sequence[str], failed: EndedJob | None = None
    ) -> _Standing:
        if due is not None and due < self._now:
            return _Standing(self._next_deadlines[feed.name], due, self._still_held(held), failed)
        return _Standing(due, None, self._still_held(held), failed)

    def _still_held(self, jobs: Sequence[str]) -> tuple[str, ...]:
        """Returns those of the jobs that are held now, newest first."""
        return tuple(sorted((job for job in jobs if job in self._held), key=lambda job: -self._held[job]))

    @cached_property
    def _held(self) -> dict[str, float]:
        """When each job that is held now was started, by its id. This reads the ledger's index, and not the jobs."""
        entries = self._ledger.table.query("#status = :held", {"IndexName": "by-status"}, held=Status.HELD)
        oldest = self._now - KEEP_DAYS * DAY
        return {entry["pk"]: float(entry["started"]) for entry in entries if entry["started"] > oldest}


def _status(feed: DeployedFeed, last: FeedLoad | None, standing: _Standing) -> FeedStatus:
    return FeedStatus(
        feed=feed.name,
        expected=feed.expected,
        timezone=feed.timezone,
        last_load=_time(last.finished if last else None),
        last_job=last.job if last else None,
        last_key=last.object_key if last else None,
        next_deadline=_time(standing.next_deadline),
        late=standing.late_since is not None,
        late_since=_time(standing.late_since),
        held=standing.held,
        failed_job=standing.failed.job if standing.failed else None,
        failed_status=standing.failed.status if standing.failed else None,
    )


def _time(moment: float | None) -> datetime | None:
    return None if moment is None else datetime.fromtimestamp(moment, UTC)
