"""The pace at which a job can write, and the time and money that follow from it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from bucketload.cost.bill import Tariff
from bucketload.cost.estimate import Estimate, ExpectedReview, ExpectedRun
from bucketload.cost.prices import Prices, Sizing
from bucketload.cost.usage import Usage
from bucketload.feeds import Feed
from bucketload.jobs.forecasts.refusals import why_reads_too_slow, why_too_dear, why_writes_too_slow
from bucketload.ledger.review.scan_plan import Reads
from bucketload.table.pacing.budget import Budget
from bucketload.table.pacing.capacity import PARTITION_WRITES, Capacity, RampStep

# A worker with the default memory is taken to write this many records a second, without a key and with one. That is
# about half of what benchmarks/speed/tasks.py finds, which leaves room for TLS and slower cores.
BATCHED_RATE, STAMPED_RATE = 8000, 1500
# Lambda gives CPU in proportion to memory. Python uses one core at most, so more memory than this adds no speed.
ONE_CORE_MB = 1769
# A call to a handler is taken to last this long, unless the feed says otherwise. It suits one that uses the network.
HANDLER_SECONDS = 0.05
# A put looks for a tombstone before its write, and again with a consistent read if it has created its item.
# Nobody knows beforehand which puts will create an item, so both reads are counted for all of them.
TOMBSTONE_READS = 0.5 + 1


@dataclass(frozen=True)
class Quote:
    """An estimate, together with what it was made from."""

    estimate: Estimate
    # This says why the job is too slow or too dear to run. It is None if the job may run.
    refusal: str | None
    load: ExpectedRun
    tariff: Tariff
    budget: Budget
    prices: Prices


@dataclass(frozen=True)
class Forecast:
    """Some records to be written, with the feed, the budgets and the workers that decide how fast that goes."""

    feed: Feed
    budget: Budget
    sizing: Sizing
    records: int = 0
    # The average record takes this many of the table's own write units.
    record_units: float = 1
    file_bytes: int = 0
    chunks: int = 0
    # The average record is billed this many write units, with those of the indexes. None means `record_units`.
    billed_units: float | None = None
    # This is the budget for reads. It is None for a direct load, which reads nothing and calls the handler as it
    # writes. In any other job the handler has run before the first write, so it does not hold the writes back.
    reads: Budget | None = None
    # This says whether a snapshot scans its table.
    way_to_read: Reads = field(default_factory=Reads)
    # The average record gives this many items, deletes and groups. They are known where the handler has been run.
    items: float = 1
    deletes: float = 0
    groups: float = 0

    @property
    def in_flight(self) -> int:
        """The number of tasks to run at once: enough to use the budget, and none that would only sleep."""
        worker_rate = self._worker_rate
        if self.feed.handler and not self.feed.handler_seconds and not self.reads:
            worker_rate = self.with_handler(worker_rate, HANDLER_SECONDS)
        peak = self._ramp[-1].rate
        workers = peak / self._units / worker_rate
        if len(self.feed.key_names) == 2 and not self.reads:
            # In a sorted file a chunk may hold one partition key, and two chunks may hold the same one.
            workers = max(workers, 1.5 * peak / PARTITION_WRITES)
        # The extra task covers the gap between one chunk's end and the next one's start.
        return min(math.ceil(workers) + 1, self.most_workers)

    @property
    def most_workers(self) -> int:
        return self.sizing.workers_for_a_job(has_scopes=self.feed.definition.has_scopes)

    @property
    def worker_speed(self) -> float:
        """A worker's speed, as a multiple of that of a worker with the default memory."""
        return min(self.sizing.processor_memory_mb, ONE_CORE_MB) / Sizing().processor_memory_mb

    def with_handler(self, rate: float, call_seconds: float | None) -> float:
        """Lowers a worker's records a second to what the handler allows, if the time of one call is known."""
        return min(rate, self.feed.threads * (self.feed.batch or 1) / call_seconds) if call_seconds else rate

    def quote(self, prices: Prices, review: ExpectedReview | None = None) -> Quote:
        """Prices the writes, together with the review that comes before them, if there is one."""
        units = self.records * (self.billed_units or self.record_units)
        load = ExpectedRun(
            self.records,
            self.file_bytes,
            self.chunks,
            units,
            self._worker_rate,
            review,
            self.in_flight,
            self._ramp,
            self._marks,
        )
        # Every replica bills each write, but only the stack's own region is read.
        classes = self.budget.table_classes
        read_unit = _unit_price(prices, "read", self.reads.table, classes[:1]) if self.reads else 0
        tariff = Tariff.of(prices, self.sizing, _unit_price(prices, "write", self.budget.table, classes), read_unit)
        estimate = Estimate.of(load, tariff)
        # Slowness comes first, since workers that wait for days may be what makes a load dear.
        refusal = (
            why_reads_too_slow(review)
            or why_writes_too_slow(
                load,
                self.feed,
                self.budget,
                self.records * self._units,
                self._handler_limit,
                calls_handler=not self.reads,
            )
            or why_too_dear(estimate, self.sizing)
        )
        return Quote(estimate, refusal, load, tariff, self.budget, prices)

    @property
    def _marks(self) -> Usage:
        """The extra requests of deletes and groups. A delete writes a tombstone. A group writes and reads a mark."""
        # A merge has a tombstone of its own, and gives way to that of the whole item too.
        places = (2 if self.feed.merges else 1) if self.feed.deletes else 0
        looks = (self.items - self.deletes) * places * TOMBSTONE_READS
        # In an existing table, a partner's group also reads and writes a claim, and reads each of its items.
        claims = self.groups if self.feed.scope and self.feed.table else 0
        groups, reads = self.groups + claims, self.items if claims else 0
        writes = self.deletes * bool(places) + groups
        return Usage(
            ledger_writes=self.records * writes,
            ledger_reads=self.records * (looks + groups),
            read_units=self.records * reads,
        )

    @property
    def _ramp(self) -> list[RampStep]:
        return list(self.budget.ramp(max(self.records, 1) * self._units, self._handler_limit * self._units))

    @property
    def _units(self) -> float:
        return max(self.record_units, 0.01)

    @property
    def _handler_limit(self) -> float:
        """The most records a second that the feed's limit on its handler lets all workers write."""
        return math.inf if self.reads else self.feed.records_per_second or math.inf

    @property
    def _worker_rate(self) -> float:
        writing = (STAMPED_RATE if self.feed.key else BATCHED_RATE) * self.worker_speed
        return writing if self.reads else self.with_handler(writing, self.feed.handler_seconds)


def _unit_price(prices: Prices, side: Literal["write", "read"], table: Capacity, classes: Sequence[str]) -> float:
    price = sum(prices.table_unit(side, table_class, on_demand=table.on_demand) for table_class in classes)
    # Auto scaling buys more capacity than is used.
    return price / table.scaling.target if table.scaling else price
