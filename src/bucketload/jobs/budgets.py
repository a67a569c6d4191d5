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

    def pacer(self) -> Pacer:
        """Returns a pacer that shares this budget with all other workers on the table, and keeps to `write_limit`."""
        ledger, limit = self._services.ledger.table, self._budget.write_limit
        name = f"reads#{self.table}" if self._side is READS else f"table#{self.table}"
        cap = (LedgerTimeline(ledger, f"feed#{self._feed.definition.label}"), limit) if limit else None
        return Pacer(LedgerTimeline(ledger, name), lambda: self().units, self._services.now, cap=cap)

    def _read(self) -> None:
        self._read_at = self._services.now()
        aws = self._services.aws
        described = aws.dynamodb.describe_table(TableName=self.table)["Table"]
        if self._scalings is None and not Capacity.of(described, side=self._side).on_demand:
            self._scalings = describe_scaling(aws, described, self._side)
        self._budget = self._budget_for(self._feed, described, self._scalings)


def handler_pacer(services: Services, feed: Feed) -> Pacer | None:
    """Returns the pacer that all of a feed's workers share for calls to its handler, if it limits them."""
    return call_pacer(LedgerTimeline(services.ledger.table, f"handler#{feed.definition.label}"), feed, services.now)


def call_pacer(timeline: Timeline, feed: Feed, now: Callable[[], float]) -> Pacer | None:
    """Returns a pacer that holds a feed's handler to `records_per_second`, or None if that is not set."""
    rate = feed.records_per_second
    return Pacer(timeline, lambda: rate, now, grace=HANDLER_GRACE, kept_units=0) if rate else None
