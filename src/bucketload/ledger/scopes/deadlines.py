"""The deployed feeds, their loads, and the deadlines that follow from them.

pk            sk
feeds         deployed             the DeployedFeeds, as the scheduled check last saw them
feed#<feed>   loaded#<time>#<job>  a FeedLoad
"""

from collections.abc import Iterator

from bucketload.feeds.schedule import Schedule
from bucketload.frozen import Frozen
from bucketload.ledger.job import DAY, Job
from bucketload.ledger.ledger_table import LedgerTable
from bucketload.ledger.scopes.scope import Scope
from bucketload.ledger.stored import Stored

# Longer than a job is kept: the last load of a yearly feed matters until the second deadline after it.
LOAD_KEEP_DAYS = 750
# About as many as one read unit pays for.
LOADS_IN_A_PAGE = 20


class FeedLoad(Stored):
    job: str
    # Not `key`, which an index of the ledger uses.
    object_key: str
    finished: float


class DeployedFeed(Frozen):
    name: str
    prefix: str = ""
    pattern: str | None = None
    folder: bool = False
    expected: str | None
    timezone: str
    # When the check first saw the feed with this schedule.
    since: float
    # The missed deadline that people have been told of, until the feed is no longer late.
    alarmed: float | None = None

    @property
    def schedule(self) -> Schedule | None:
        return Schedule(self.expected, self.timezone) if self.expected else None

    def due(self, table: LedgerTable) -> float | None:
        """Return the deadline that needs the feed's next file, or None if the feed has no schedule."""
        if (schedule := self.schedule) is None:
            return None
        return schedule.first_unmet(
            (load.finished for load in _loads(Scope(table, self.name), LOADS_IN_A_PAGE)), self.since
        )


class DeployedFeeds(Stored):
    feeds: tuple[DeployedFeed, ...]


def deployed_feeds(table: LedgerTable) -> tuple[DeployedFeed, ...] | None:
    """None until the check has run."""
    item = table.get("feeds", "deployed")
    return DeployedFeeds.model_validate(item).feeds if item else None


def store_deployed_feeds(table: LedgerTable, feeds: tuple[DeployedFeed, ...]) -> None:
    table.put({"pk": "feeds", "sk": "deployed", **DeployedFeeds(feeds=feeds).model_dump()})


def last_load(scope: Scope) -> FeedLoad | None:
    return next(_loads(scope, 1), None)


def _loads(scope: Scope, page: int) -> Iterator[FeedLoad]:
    """Yield a feed's loads, newest first. Each request reads `page` of them."""
    return map(FeedLoad.model_validate, scope.table.under(scope.pk, "loaded#", ScanIndexForward=False, Limit=page))


def record_load(scope: Scope, job: Job) -> None:
    """Does nothing for a job that does not meet a deadline."""
    if job.finished and _meets_deadline(job):
        load = FeedLoad(job=job.id, object_key=job.key, finished=job.finished)
        scope.put(_load_key(job), {**load.model_dump(), "expires": int(job.finished) + LOAD_KEEP_DAYS * DAY})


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
