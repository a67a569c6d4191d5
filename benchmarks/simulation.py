"""The real budget, pacer and number of chunks in flight, against a modelled table on a simulated clock."""

import heapq
from collections import Counter
from collections.abc import Callable, Generator
from dataclasses import dataclass, field

from benchmarks.publish import publish, table
from bucketload import Feed
from bucketload.cost.prices import Sizing
from bucketload.jobs.budgets import DESCRIBE_SECONDS, budget_for
from bucketload.jobs.forecasts.forecast import BATCHED_RATE, Forecast
from bucketload.jobs.worker.table_sink import LARGEST_BATCH
from bucketload.records.chunks import CHUNK_RECORDS
from bucketload.table.pacing.budget import Budget
from bucketload.table.pacing.pacer import Brake, Pacer

# From one chunk's last write to the next one's first: the callback, a child execution, the queue and a read from S3.
CHUNK_GAP = 0.5
LEDGER_SECONDS = 0.005


@dataclass
class MemoryTimeline:
    free_at: float = 0
    brake: Brake = field(default_factory=Brake)
    writes: int = 0

    def reserve(self, seconds: float, earliest: float, latest: float) -> float | None:
        start = max(self.free_at, earliest)
        if start > latest:
            return None
        self.writes += 1
        self.free_at = start + seconds
        return start

    def apply(self, brake: Brake) -> None:
        self.writes += 1
        self.brake = brake


class NewTable:
    """AWS's rules for a new on-demand table, written apart from the product's own. It banks one second."""

    def __init__(self) -> None:
        self.per_second: Counter[int] = Counter()
        self.throttled = 0
        self._peak, self._minutes_seen = 0.0, 0
        self._tokens, self._filled_at = 0.0, 0.0

    def capacity(self, now: float) -> float:
        while (self._minutes_seen + 1) * 60 <= now - 1800:
            start = self._minutes_seen * 60
            self._peak = max(self._peak, sum(self.per_second[start + second] for second in range(60)) / 60)
            self._minutes_seen += 1
        return min(max(4000, 2 * self._peak), 40_000)

    def write(self, now: float, units: int) -> bool:
        capacity = self.capacity(now)
        self._tokens, self._filled_at = min(self._tokens + (now - self._filled_at) * capacity, capacity), now
        if self._tokens < units:
            self.throttled += units
            return False
        self._tokens -= units
        self.per_second[int(now)] += units
        return True


def shortest_seconds(records: int) -> float:
    seconds, rate = 0.0, 4000
    while records > rate * 1800 and rate < 40_000:
        seconds, records, rate = seconds + 1800, records - rate * 1800, min(rate * 2, 40_000)
    return seconds + records / rate


class Simulation:
    """A worker is a generator of the moments at which it next acts."""

    def __init__(self) -> None:
        self.now = 0.0

    def run(self, workers: list[Generator[float]]) -> None:
        queue = [(self.now, number) for number in range(len(workers))]
        while queue:
            self.now, number = heapq.heappop(queue)
            if (then := next(workers[number], None)) is not None:
                heapq.heappush(queue, (max(then, self.now), number))

    def spend(
        self, pacer: Pacer, units: int, batch: int, speed: float, write: Callable[[float, int], bool]
    ) -> Generator[float]:
        """Write that many units, round by round, no faster than `speed`."""
        while units:
            in_hand = min(units, LARGEST_BATCH)
            units -= in_hand
            pacer.expect(in_hand)
            while in_hand:
                size = min(batch, in_hand)
                yield pacer.turn(size) or 0
                if write(self.now, size):
                    in_hand -= size
                else:
                    pacer.throttled()
                yield self.now + size / speed


@dataclass(frozen=True)
class Outcome:
    seconds: float
    in_flight: int
    throttled: int
    ledger_writes: int
    busiest_ledger_second: int


def load(records: int, batch: int = 25) -> Outcome:
    clock, target, timeline, feed = Simulation(), NewTable(), MemoryTimeline(), Feed(prefix="")
    chunks = iter(range(records // CHUNK_RECORDS))
    ledger: Counter[int] = Counter()

    def describe() -> Budget:
        return budget_for(feed, {"WarmThroughput": {"WriteUnitsPerSecond": target.capacity(clock.now)}})

    def worker() -> Generator[float]:
        budget, read_at = describe(), clock.now

        def rate() -> float:
            nonlocal budget, read_at
            if clock.now - read_at > DESCRIBE_SECONDS:
                budget, read_at = describe(), clock.now
            return budget.units

        for _ in chunks:
            yield clock.now + CHUNK_GAP
            pacer, seen = Pacer(timeline, rate, lambda: clock.now), timeline.writes
            for moment in clock.spend(pacer, CHUNK_RECORDS, batch, BATCHED_RATE, target.write):
                asked = timeline.writes - seen
                ledger[int(clock.now)] += asked
                yield max(moment, clock.now + asked * LEDGER_SECONDS)
                seen = timeline.writes

    in_flight = Forecast(feed, describe(), Sizing(), records, 1).in_flight
    clock.run([worker() for _ in range(in_flight)])
    assert target.per_second.total() == records
    return Outcome(clock.now, in_flight, target.throttled, timeline.writes, max(ledger.values()))


def main() -> None:
    records = 100_000_000
    outcome, shortest = load(records), shortest_seconds(records)
    rows = [
        ["Shortest time that the rules allow", f"{shortest:,.0f} s"],
        ["The pacer's time", f"{outcome.seconds:,.0f} s, {outcome.seconds / shortest - 1:.1%} more"],
        ["Chunks in flight", f"{outcome.in_flight}"],
        ["Writes throttled", f"{outcome.throttled / records:.3%}"],
        ["Ledger writes for the budget", f"{outcome.ledger_writes / records:.2%} of the write units"],
        ["Most of those in one second", f"{outcome.busiest_ledger_second}, of a partition's 1,000"],
    ]
    publish("reference/capacity.md", "simulation", table(["100 million records into a new table", "Modelled"], rows))


if __name__ == "__main__":
    main()
