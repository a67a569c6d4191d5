"""What a job will take: the chunks to keep in flight, the time and the money."""

import math
from dataclasses import dataclass

from bucketload.cost.bill import Tariff, dollars
from bucketload.cost.estimate import Estimate, Load
from bucketload.cost.prices import Prices, Sizing
from bucketload.feeds import Feed
from bucketload.table.budget import Budget
from bucketload.table.capacity import PARTITION_WRITES, Step

# Records a second for a worker with the default memory: about what benchmarks/processor.py finds with a key, and
# somewhat less without. Lambda gives CPU in proportion to memory, and Python uses one core of it at most.
BATCHED_RATE, STAMPED_RATE = 8000, 1000
ONE_CORE_MB = 1769
# Unless the feed says how long its handler takes. This errs towards one that calls something over a network.
HANDLER_SECONDS = 0.05


@dataclass(frozen=True)
class Quote:
    """An estimate, and what it was made from."""

    estimate: Estimate
    # Why it is too dear, if it is.
    refusal: str | None
    load: Load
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

    @property
    def ramp(self) -> list[Step]:
        at_most = (self.feed.records_per_second or math.inf) * self._units
        return list(self.budget.ramp(max(self.records, 1) * self._units, at_most))

    @property
    def in_flight(self) -> int:
        """Enough to use the budget, and none that would only sleep."""
        worker_rate = self._worker_rate
        if self.feed.handler and not self.feed.handler_seconds:
            worker_rate = min(worker_rate, self.feed.threads / HANDLER_SECONDS)
        peak = self.ramp[-1].rate
        workers = peak / self._units / worker_rate
        if len(self.feed.key_names) == 2:
            # In a sorted file a chunk may hold one partition key, and two chunks the same one.
            workers = max(workers, 1.5 * peak / PARTITION_WRITES)
        # The extra one covers the gap between one chunk's end and the next one's start.
        return min(math.ceil(workers) + 1, self.sizing.max_workers)

    def quote(self, prices: Prices, file_bytes: int, chunks: int, write_units: float) -> Quote:
        load = Load(self.records, file_bytes, chunks, write_units, self.in_flight, self.ramp, self._worker_rate)
        tariff = Tariff.of(prices, self.sizing, on_demand=self.budget.table.on_demand)
        estimate = Estimate.of(load, tariff)
        return Quote(estimate, _why_too_dear(estimate, self.sizing), load, tariff, self.budget, prices)

    @property
    def _units(self) -> float:
        return max(self.record_units, 0.01)

    @property
    def _worker_rate(self) -> float:
        memory = min(self.sizing.processor_memory_mb, ONE_CORE_MB) / Sizing().processor_memory_mb
        writing = (STAMPED_RATE if self.feed.key else BATCHED_RATE) * memory
        return min(writing, self.feed.threads / self.feed.handler_seconds) if self.feed.handler_seconds else writing


def _why_too_dear(estimate: Estimate, sizing: Sizing) -> str | None:
    if estimate.usd <= sizing.max_cost_per_file:
        return None
    return (
        f"it would cost about {dollars(estimate.usd)}, and the limit is {dollars(sizing.max_cost_per_file)}. "
        "Raise the parameter MaxCostPerFile, deploy, and retry the job"
    )
