"""The deployed feeds, their loads, and the deadlines that follow from them.

pk            sk
feeds         deployed             the DeployedFeeds, as the scheduled check last saw them
feed#<feed>   loaded#<time>#<job>  a FeedLoad, or the note of a job that has ended the feed's deadlines
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from itertools import chain, takewhile
from typing import TYPE_CHECKING

from bucketload.feeds import Feed
from bucketload.feeds.schedule import Schedule
from bucketload.feeds.scopes.placeholders import Template, plain_name
from bucketload.frozen import Frozen
from bucketload.ledger.job import DAY, Job
from bucketload.ledger.scopes.scope import Scope
from bucketload.ledger.stored import Stored

# `check` imports this module, and starts much sooner without boto3.
if TYPE_CHECKING:
    from bucketload.ledger.ledger_table import LedgerTable

# A load is kept longer than its job, because the last load of a yearly feed matters until the second deadline after it.
LOAD_KEEP_DAYS = 750
# One read unit pays for about this many loads.
LOADS_IN_A_PAGE = 20


class FeedLoad(Stored):
    """A load that counts towards its scope's deadlines."""

    job: str
    # This field is not called `key`, because an index of the ledger uses that name.
    object_key: str
    finished: float
    # Whether the job is no load, but has ended the scope's deadlines until the next load.
    ends_deadlines: bool = False


class DeployedFeed(Frozen):
    """What the ledger knows of a deployed feed. The commands read it, since they cannot import the feeds file."""

    name: str
    prefix: str = ""
    pattern: str | None = None
    folder: bool = False
    # The name of its existing table. It is None for the stack's own table.
    table: str | None = None
    expected: str | None
    timezone: str
    # When the check first saw the feed with this schedule.
    since: float
    # The missed deadline that people have been told of, until the feed is no longer late.
    alarmed: float | None = None

    @property
    def schedule(self) -> Schedule | None:
        return Schedule(self.expected, self.timezone) if self.expected else None

    def as_feed(self) -> Feed:
        """Returns the feed with only the settings that match keys and labels."""
        return Feed(prefix=self.prefix, pattern=self.pattern, folder=self.folder, name=self.name or None)

    @property
    def has_scopes(self) -> bool:
        return bool(Template(self.prefix).names)

    def scope_values(self, label: str) -> dict[str, str] | None:
        """Returns the placeholders' values if the label is that of one of the feed's scopes."""
        values = _label_template(self.prefix, self.name).values_in(label) if self.has_scopes else None
        return values and {name: plain_name(value) for name, value in values.items()}

    def has_schedule_of(self, other: DeployedFeed) -> bool:
        return (self.expected, self.timezone) == (other.expected, other.timezone)

    def due(self, table: LedgerTable) -> float | None:
        """Return the deadline that needs the feed's next file, or None if the feed has no deadlines."""
        return first_unmet(Scope(table, self.name), self.schedule, self.since) if self.schedule else None


@cache
def _label_template(prefix: str, name: str) -> Template:
    return Feed(prefix=prefix, name=name).label_template


class DeployedFeeds(Stored):
    """The list of all deployed feeds, as one item of the ledger."""

    feeds: tuple[DeployedFeed, ...]
    # These are plain feeds that a feed with placeholders has replaced, and that have yet to be listed as its scopes.
    former: tuple[DeployedFeed, ...] = ()


def deployed_feeds(table: LedgerTable) -> tuple[DeployedFeed, ...] | None:
    """Returns the deployed feeds, or None until the scheduled check has listed them."""
    listed = read_feed_list(table)
    return listed.feeds if listed else None


def read_feed_list(table: LedgerTable) -> DeployedFeeds | None:
    item = table.get("feeds", "deployed")
    return DeployedFeeds.model_validate(item) if item else None


def store_deployed_feeds(
    table: LedgerTable, feeds: tuple[DeployedFeed, ...], former: tuple[DeployedFeed, ...] = ()
) -> None:
    """Stores the list. It holds nothing of a feed's scopes, so its size does not grow with their number."""
    table.put({"pk": "feeds", "sk": "deployed", **DeployedFeeds(feeds=feeds, former=former).model_dump()})


def last_load(scope: Scope) -> FeedLoad | None:
    return next((load for load in _loads(scope, 1) if not load.ends_deadlines), None)


def loaded_jobs(scope: Scope, page: int) -> Iterator[str]:
    """Yields the ids of the jobs that count towards a scope's deadlines, newest first, `page` to a request."""
    return (load.job for load in _loads(scope, page))


def has_history(scope: Scope) -> bool:
    """Whether any job has left something in the ledger for the scope."""
    return next(scope.table.under(scope.pk, Limit=1), None) is not None


def is_retired(scope: Scope) -> bool:
    """Whether a job has ended the scope's deadlines, and nothing has loaded since."""
    newest = next(_loads(scope, 1), None)
    return newest is not None and newest.ends_deadlines


def first_unmet(scope: Scope, schedule: Schedule, since: float) -> float | None:
    """Returns the deadline that needs the scope's next file, or None if its deadlines have been ended."""
    loads = _loads(scope, LOADS_IN_A_PAGE)
    newest = next(loads, None)
    if newest and newest.ends_deadlines:
        return None
    counted = takewhile(lambda load: not load.ends_deadlines, chain([newest] if newest else [], loads))
    return schedule.first_unmet((load.finished for load in counted), since)


def _loads(scope: Scope, page: int) -> Iterator[FeedLoad]:
    """Yield a feed's loads, newest first. Each request reads `page` of them."""
    return map(FeedLoad.model_validate, scope.table.under(scope.pk, "loaded#", ScanIndexForward=False, Limit=page))


def record_load(scope: Scope, job: Job) -> None:
    """Notes a job as its scope's latest load, unless it is not one that meets a deadline."""
    if job.finished and _meets_deadline(job):
        load = FeedLoad(job=job.id, object_key=job.key, finished=job.finished)
        scope.put(_load_key(job), {**load.model_dump(), "expires": int(job.finished) + LOAD_KEEP_DAYS * DAY})


def end_deadlines(scope: Scope, job: Job) -> None:
    """Ends a plain feed's deadlines until it loads again. `job` has ended, and `forget_load` for it takes this back."""
    note = FeedLoad(job=job.id, object_key=job.key, finished=job.finished or 0, ends_deadlines=True)
    scope.put(_load_key(job), note.model_dump())


def forget_load(scope: Scope, job: Job) -> None:
    scope.table.delete(scope.pk, _load_key(job))


def _load_key(job: Job) -> str:
    return f"loaded#{job.finished or 0:015.3f}#{job.id}"


def _meets_deadline(job: Job) -> bool:
    if job.feed is None or not job.status.complete or job.totals is None:
        return False
    if job.superseded_by or not job.kind.is_new_upload:
        return False
    counts = job.totals.counts
    return bool(counts.written or counts.unchanged or not counts.superseded)
