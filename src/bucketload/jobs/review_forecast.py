"""What a reviewed job will take, before its differences are known."""

import math
from dataclasses import dataclass

from bucketload.cost.bill import CHUNK_TRANSITIONS
from bucketload.cost.estimate import CHUNK_SECONDS, ExpectedReview
from bucketload.cost.prices import Prices, Sizing
from bucketload.cost.review_steps import usage_between_maps
from bucketload.cost.usage import Usage
from bucketload.feeds import Feed
from bucketload.jobs.forecast import Forecast, Quote, with_handler, worker_speed
from bucketload.jobs.shard_count import shard_count
from bucketload.records.file_reading import StagedFile
from bucketload.records.sampling import RecordWeight
from bucketload.table.pacing.budget import Budget

# The share of a snapshot that is taken to change, until Compare has counted.
USUAL_CHANGE = 0.02
# For a worker with the default memory, about what benchmarks/snapshots.py finds: records a second in Evaluate, and in
# Compare keys that the index settles, and items that are read.
EVALUATE_RATE, INDEX_RATE, READ_RATE = 30_000, 90_000, 30_000
S3_BYTES_A_SECOND = 80e6
# What a stored change has beside its values: the key, the stamp, the fingerprint and the types.
CHANGE_BYTES = 250
# As in Compare; a test ties them together.
SMALLEST_SAMPLE = 100
# A read unit covers 4 KB, and a write unit 1 KB.
WRITE_UNITS_IN_A_READ = 4


@dataclass(frozen=True)
class ReviewForecast:
    feed: Feed
    writes: Budget
    reads: Budget
    sizing: Sizing
    records: int
    file_bytes: int
    chunks: int
    # Write units for the average record: the table's own, and with those of its indexes.
    record_units: float
    billed_units: float

    @classmethod
    def of(
        cls, feed: Feed, writes: Budget, reads: Budget, sizing: Sizing, staged: StagedFile, weight: RecordWeight
    ) -> "ReviewForecast":
        """For a file that has been read."""
        size = (staged.contents.read, staged.size, len(staged.chunks))
        return cls(feed, writes.reaching(weight.indexes), reads, sizing, *size, weight.own, weight.billed)

    def quote(self, prices: Prices, changing: float = 1, *, writing: bool = True) -> Quote:
        """`changing` is the share of the records that differ from the index. Without `writing`, it is a preview."""
        changed = round(self.records * changing)
        written = changed if writing else 0
        forecast = Forecast(self.feed, self.writes, self.sizing, written, self.record_units, self.reads)
        applied = min(self._shards, written)
        review = self._review(changed, applied)
        return forecast.quote(prices, self.file_bytes, applied, written * self.billed_units, review)

    def _review(self, changed: int, applied: int) -> ExpectedReview:
        feed, shards, most = self.feed, self._shards, self.sizing.max_workers
        unchanged = self.records - changed
        verified = min(unchanged, feed.verify and max(unchanged * feed.verify, shards * SMALLEST_SAMPLE))
        # Without a key there is no item to read. An unchanged one is read at half the price.
        read = changed if feed.key else 0
        units = (read + verified / 2) * math.ceil(self.record_units / WRITE_UNITS_IN_A_READ)
        ramp = list(self.reads.ramp(units, math.inf))

        speed, transfer = worker_speed(self.sizing), self._stored_bytes / S3_BYTES_A_SECOND
        evaluators, comparers = max(min(most, self.chunks), 1), min(most, shards)
        evaluating = max(
            (self.records / with_handler(feed, EVALUATE_RATE * speed) + 2 * transfer) / evaluators,
            self.records / (feed.records_per_second or math.inf),
        )
        comparing = max(
            ((self.records / INDEX_RATE + (read + verified) / READ_RATE) / speed + transfer) / comparers,
            sum(step.seconds for step in ramp),
        )
        tasks = self.chunks + shards
        steps = usage_between_maps(
            takes_turn=feed.snapshot, evaluates=True, compared=shards, applied=applied, objects=self.chunks
        )
        work = Usage(
            read_units=units,
            worker_seconds=evaluating * evaluators + comparing * comparers + tasks * CHUNK_SECONDS,
            invocations=tasks,
            transitions=tasks * CHUNK_TRANSITIONS,
            # Each chunk is put in S3, and so is what Evaluate makes of it.
            # A shard stores its findings and its index, and if it has changes, those and the items as they were.
            puts=2 * self.chunks + shards * (1 + feed.snapshot) + 2 * min(shards, changed),
            # Each shard reads its plan, its index, and a range of each chunk's object.
            gets=shards * (1 + feed.snapshot + self.chunks),
        )
        return ExpectedReview(work + steps, evaluating + comparing + steps.worker_seconds, ramp)

    @property
    def _stored_bytes(self) -> float:
        return self.file_bytes + self.records * CHANGE_BYTES

    @property
    def _shards(self) -> int:
        return shard_count(self.records, self._stored_bytes)
