"""What a job will take: the chunks to keep in flight, the time and the money."""

import math
from dataclasses import dataclass, replace

from bucketload.cost.bill import Tariff, dollars
from bucketload.cost.estimate import Estimate, ExpectedReview, ExpectedRun
from bucketload.cost.prices import Prices, Sizing
from bucketload.cost.usage import Usage
from bucketload.feeds import Feed
from bucketload.records.file_reading import StagedFile
from bucketload.records.sampling import RecordWeight
from bucketload.table.pacing.budget import Budget
from bucketload.table.pacing.capacity import PARTITION_WRITES, Step

# Records a second for a worker with the default memory: about half of what benchmarks/speed/tasks.py finds, which
# leaves room for TLS and slower cores. Lambda gives CPU in proportion to memory, and Python uses one core at most.
BATCHED_RATE, STAMPED_RATE = 8000, 1500
ONE_CORE_MB = 1769
# Unless the feed says how long its handler takes. This errs towards one that calls something over a network.
HANDLER_SECONDS = 0.05
# A put looks for a tombstone before its write, and with a consistent read after it if it has created its item.
# Which puts create is not known beforehand, so all are taken to.
TOMBSTONE_READS = 0.5 + 1
# A load that would take longer is refused, unless its feed asks for that pace.
LONGEST_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Quote:
    """An estimate, and what it was made from."""

    estimate: Estimate
    # Why it is too slow or too dear, if it is.
    refusal: str | None
    load: ExpectedRun
    tariff: Tariff
    budget: Budget
    prices: Prices


@dataclass(frozen=True)
class Forecast:
    feed: Feed
    budget: Budget
    sizing: Sizing
    records: int
    # The table's own write units for the average record.
    record_units: float
    # The budget for reads, if the job is reviewed.
    reads: Budget | None = None
    # For the average record, where the handler has been run.
    items: float = 1
    deletes: float = 0
    groups: float = 0

    @property
    def ramp(self) -> list[Step]:
        at_most = (self._handler_limit or math.inf) * self._units
        return list(self.budget.ramp(max(self.records, 1) * self._units, at_most))

    @property
    def in_flight(self) -> int:
        """Enough to use the budget, and none that would only sleep."""
        worker_rate = self._worker_rate
        if self.feed.handler and not self.feed.handler_seconds and not self.reads:
            worker_rate = min(worker_rate, self.feed.threads * (self.feed.batch or 1) / HANDLER_SECONDS)
        peak = self.ramp[-1].rate
        workers = peak / self._units / worker_rate
        if len(self.feed.key_names) == 2 and not self.reads:
            # In a sorted file a chunk may hold one partition key, and two chunks the same one.
            workers = max(workers, 1.5 * peak / PARTITION_WRITES)
        # The extra one covers the gap between one chunk's end and the next one's start.
        return min(math.ceil(workers) + 1, self.sizing.max_workers)

    def quote(
        self, prices: Prices, file_bytes: int, chunks: int, write_units: float, review: ExpectedReview | None = None
    ) -> Quote:
        load = ExpectedRun(
            self.records, file_bytes, chunks, write_units, self.in_flight, self.ramp, self._worker_rate, review
        )
        load = replace(load, marks=self._marks)
        tariff = Tariff.of(prices, self.sizing, self._write_unit_price(prices), self._read_unit_price(prices))
        estimate = Estimate.of(load, tariff)
        # Slowness comes first, since workers that wait for days may be what makes a load dear.
        refusal = _why_reads_too_slow(review) or self._why_too_slow(load) or _why_too_dear(estimate, self.sizing)
        return Quote(estimate, refusal, load, tariff, self.budget, prices)

    @property
    def _marks(self) -> Usage:
        """A delete writes a tombstone. A group writes its mark, and reads it again."""
        # A merge has a tombstone of its own, and gives way to that of the whole item too.
        places = (2 if self.feed.mode in ("merge", "update") else 1) if self.feed.deletes else 0
        looks = (self.items - self.deletes) * places * TOMBSTONE_READS
        writes = self.deletes * bool(places) + self.groups
        return Usage(ledger_writes=self.records * writes, ledger_reads=self.records * (looks + self.groups))

    def _write_unit_price(self, prices: Prices) -> float:
        table = self.budget.table
        price = sum(prices.write_unit(kind, on_demand=table.on_demand) for kind in self.budget.table_classes)
        # Auto scaling buys more capacity than is used.
        return price / table.scaling.target if table.scaling else price

    def _read_unit_price(self, prices: Prices) -> float:
        if self.reads is None:
            return 0
        # Only the stack's own region is read.
        table = self.reads.table
        price = prices.read_unit(self.budget.table_classes[0], on_demand=table.on_demand)
        return price / table.scaling.target if table.scaling else price

    def _why_too_slow(self, load: ExpectedRun) -> str | None:
        feed, seconds, units = self.feed, load.writing_seconds, self.records * self._units
        chosen = max(units / (feed.write_limit or math.inf), self.records / (self._handler_limit or math.inf))
        # The extra tenth is for a table that first has to grow to the feed's pace.
        if seconds <= max(LONGEST_SECONDS, chosen * 1.1):
            return None
        if seconds > sum(step.seconds for step in self.ramp):
            remedy = "Raise the parameter MaxWorkers" + (
                " or the feed's threads" if feed.handler and not self.reads else ""
            )
        else:
            remedy = self._capacity_to_raise(math.ceil(units / LONGEST_SECONDS / self.budget.share))
        rate = math.floor(units / seconds)
        instead = f". To accept the wait instead, set write_limit={rate} on its feed" if rate else ""
        return (
            f"it would take about {seconds / 3600:,.0f} hours, and the limit is {LONGEST_SECONDS // 3600}. "
            f"{remedy}, and retry the job{instead}"
        )

    def _capacity_to_raise(self, needed: int) -> str:
        capacity, index = self.budget.tightest, self.budget.tightest_index
        if capacity.on_demand:
            setting = "maximum write throughput" if capacity.now == capacity.maximum else "warm write throughput"
        else:
            setting = "write capacity" + (" (with auto scaling, its minimum)" if capacity.scaling else "")
        owner = f"the index {index}" if index else "the table"
        return (
            f"A load may use {self.budget.share:.0%} of {capacity.now:,.0f} write units a second. "
            f"Raise the {setting} of {owner} to {needed:,} or more"
        )

    @property
    def _units(self) -> float:
        return max(self.record_units, 0.01)

    @property
    def _handler_limit(self) -> float | None:
        """In a review the handler has run before the first write, and does not hold the writes back."""
        return None if self.reads else self.feed.records_per_second

    @property
    def _worker_rate(self) -> float:
        writing = (STAMPED_RATE if self.feed.key else BATCHED_RATE) * worker_speed(self.sizing)
        return writing if self.reads else with_handler(self.feed, writing)


def worker_speed(sizing: Sizing) -> float:
    """Against a worker with the default memory."""
    return min(sizing.processor_memory_mb, ONE_CORE_MB) / Sizing().processor_memory_mb


def with_handler(feed: Feed, rate: float) -> float:
    """A worker's records a second, if the feed says how long its handler takes."""
    return min(rate, feed.threads * (feed.batch or 1) / feed.handler_seconds) if feed.handler_seconds else rate


def quote_for(
    feed: Feed, budget: Budget, sizing: Sizing, prices: Prices, staged: StagedFile, weight: RecordWeight
) -> Quote:
    """For a file that has been read."""
    read = staged.contents.read
    forecast = Forecast(feed, budget.reaching(weight.indexes), sizing, read, weight.own)
    items, deletes, groups = (count / max(weight.records, 1) for count in (weight.items, weight.deletes, weight.groups))
    forecast = replace(forecast, items=items, deletes=deletes, groups=groups)
    return forecast.quote(prices, staged.size, len(staged.chunks), weight.billed * read)


def _why_reads_too_slow(review: ExpectedReview | None) -> str | None:
    seconds = sum(seconds for seconds, _ in review.ramp) if review else 0
    if review is None or seconds <= LONGEST_SECONDS:
        return None
    return (
        f"reading its items would take about {seconds / 3600:,.0f} hours, at {review.ramp[-1][1]:,.1f} read units a "
        f"second, and the limit is {LONGEST_SECONDS // 3600}. Raise the table's read capacity or the feed's "
        "read_share, and retry the job"
    )


def _why_too_dear(estimate: Estimate, sizing: Sizing) -> str | None:
    if estimate.usd <= sizing.max_cost_per_file:
        return None
    return (
        f"it would cost about {dollars(estimate.usd)}, and the limit is {dollars(sizing.max_cost_per_file)}. "
        "Raise the parameter MaxCostPerFile, deploy, and retry the job"
    )
