"""A job's budgets, for its writes, for its reads and for its handler's calls."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from botocore.exceptions import BotoCoreError, ClientError

from bucketload.feeds import Feed
from bucketload.ledger.job import Job
from bucketload.ledger.tables.timeline import LedgerTimeline
from bucketload.table.pacing.auto_scaling import describe_scaling
from bucketload.table.pacing.budget import Budget, Scalings
from bucketload.table.pacing.capacity import READS, WRITES, Capacity
from bucketload.table.pacing.pacer import Pacer, Timeline

# `check` imports this module, and starts much sooner without boto3 and Powertools.
if TYPE_CHECKING:
    from bucketload.jobs.services import Services

DESCRIBE_SECONDS = 30
# An API counts calls over short windows, so a late handler hardly catches up.
HANDLER_GRACE = 0.05
# Only loads write to the stack's own table, but the application reads it.
OWN_TABLE_READ_SHARE = 0.9


def budget_for(feed: Feed, described: Mapping[str, Any], scalings: Scalings | None = None) -> Budget:
    """Returns a feed's budget for writes.

    By default a load may use all of the stack's own table, but only a share of another, which has traffic of its own.
    """
    return Budget.of(described, feed.write_share or (None if feed.table else 1), feed.write_limit, scalings)


def read_budget_for(feed: Feed, described: Mapping[str, Any], scalings: Scalings | None = None) -> Budget:
    """Returns a feed's budget for reads. The `scalings` must be those of the table's reads."""
    share = feed.read_share or (None if feed.table else OWN_TABLE_READ_SHARE)
    return Budget.of(described, share, None, scalings, READS)


class LiveBudget:
    """A job's budget that follows the table as it grows or is changed. Calling it returns the current budget."""

    def __init__(self, services: Services, job: Job, feed: Feed, *, reads: bool = False) -> None:
        self._side, self._budget_for = (READS, read_budget_for) if reads else (WRITES, budget_for)
        self.table = job.table.name if job.table else services.results_table
        self._services, self._feed = services, feed
        self._scalings: Scalings | None = None
        self._read()

    def __call__(self) -> Budget:
        if self._services.now() - self._read_at > DESCRIBE_SECONDS:
            with suppress(ClientError, BotoCoreError):
                self._read()
        return self._budget

    def _read(self) -> None:
        self._read_at = self._services.now()
        aws = self._services.aws
        described = aws.dynamodb.describe_table(TableName=self.table)["Table"]
        if self._scalings is None and not Capacity.of(described, side=self._side).on_demand:
            self._scalings = describe_scaling(aws, described, self._side)
        self._budget = self._budget_for(self._feed, described, self._scalings)


def write_pacer(services: Services, feed: Feed, budget: LiveBudget) -> Pacer:
    ledger = services.ledger.table
    cap = (LedgerTimeline(ledger, f"feed#{feed.label}"), feed.write_limit) if feed.write_limit else None
    return Pacer(LedgerTimeline(ledger, f"table#{budget.table}"), lambda: budget().units, services.now, cap=cap)


def read_pacer(services: Services, budget: LiveBudget) -> Pacer:
    return Pacer(LedgerTimeline(services.ledger.table, f"reads#{budget.table}"), lambda: budget().units, services.now)


def handler_pacer(services: Services, feed: Feed) -> Pacer | None:
    if not (rate := feed.records_per_second):
        return None
    return call_pacer(LedgerTimeline(services.ledger.table, f"handler#{feed.label}"), rate, services.now)


def call_pacer(timeline: Timeline, rate: float, now: Callable[[], float]) -> Pacer:
    """Returns a pacer for calls to a handler, at `rate` records a second."""
    return Pacer(timeline, lambda: rate, now, grace=HANDLER_GRACE, kept_units=0)
