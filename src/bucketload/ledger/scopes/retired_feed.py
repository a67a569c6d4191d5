"""Makes the feed with which a retirement runs. It comes from the job, so that no deploy can change it."""

from dataclasses import dataclass
from typing import Any

from bucketload.feeds import Feed
from bucketload.feeds.feed import FeedOfScope
from bucketload.ledger.job import Job


@dataclass(frozen=True, kw_only=True)
class _Definition(Feed):
    """The definition of a retired feed, which has only its name and its placeholders."""

    def __post_init__(self) -> None:
        """Checks nothing, since the name was checked when its feed was deployed."""


@dataclass(frozen=True, kw_only=True)
class _RetiredFeed(FeedOfScope):
    """A snapshot feed without files, which has the label of the retired scope."""

    @property
    def label(self) -> str:
        return self.prefix


def retired_feed(job: Job, deployed: Feed | None = None) -> Feed:
    """Returns the feed of a retirement. If its feed is still `deployed`, it keeps to that feed's budgets."""
    assert job.retirement
    stored, values = job.retirement.indexed_for, job.scope_values or {}
    placeholders = "".join(f"{{{name}}}/" for name in job.retirement.placeholders)
    budgets = ("write_limit", "write_share", "read_share") if deployed and deployed.table == stored.table else ()
    settings: dict[str, Any] = {name: getattr(deployed, name) for name in budgets}
    settings |= {"key": stored.key, "mode": stored.mode, "fields": stored.owned or None, "id": stored.id}
    return _RetiredFeed(
        prefix=job.scope,
        declared=_Definition(prefix=placeholders, name=job.feed_name),
        values=tuple(values.items()),
        table=stored.table,
        snapshot=True,
        **settings,
    )
