"""Estimates of what a load will cost, and of how long it will take."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from bucketload.cost.bill import CHUNK_TRANSITIONS, RUN_TRANSITIONS, Tariff, map_transitions
from bucketload.cost.usage import Usage
from bucketload.frozen import Frozen

PLANNER_BYTES_A_SECOND, PLANNER_START_SECONDS = 45e6, 0.5
# A worker spends this long on a chunk, apart from its writes.
CHUNK_SECONDS = 0.1
POLL_SECONDS, POLL_TRANSITIONS = 5, 3


@dataclass(frozen=True)
class ExpectedReview:
    """All that a reviewed job or an undo is expected to take between planning and its first write."""

    usage: Usage
    seconds: float
    # Each pair is a number of seconds, and the read units a second that the budget allows for that long.
    # There are none once the reads are done.
    ramp: Sequence[tuple[float, float]] = ()


@dataclass(frozen=True)
class ExpectedRun:
    """The size and the pace that one run of a job is expected to have. An `Estimate` is worked out from it."""

    # With a review, `records` are the changes that it lets through, and `chunks` are the shards that have any.
    records: int
    file_bytes: int
    chunks: int
    # These are the units that DynamoDB bills, with those of the indexes.
    write_units: float
    # One worker can write this many records a second.
    worker_rate: float
    review: ExpectedReview | None = None
    in_flight: int = 1
    # Each pair is a number of seconds, and the write units a second that the budget allows for that long.
    ramp: Sequence[tuple[float, float]] = ()
    # This is any further work, such as that for tombstones, for groups' marks and for a folder's packs.
    other: Usage = field(default_factory=Usage)

    @property
    def writing_seconds(self) -> float:
        return max(sum(seconds for seconds, _ in self.ramp), self.records / self.worker_rate / self.workers)

    @property
    def planner_seconds(self) -> float:
        return PLANNER_START_SECONDS + self.file_bytes / PLANNER_BYTES_A_SECOND

    @property
    def workers(self) -> int:
        return max(min(self.in_flight, self.chunks), 1)

    @property
    def usage(self) -> Usage:
        writing = self.other + Usage(
            write_units=self.write_units,
            worker_seconds=self.writing_seconds * self.workers + self.chunks * CHUNK_SECONDS,
            invocations=self.chunks,
            transitions=RUN_TRANSITIONS + map_transitions(self.chunks),
            # Each chunk is put in S3. A review counts those puts in its own usage.
            puts=0 if self.review else self.chunks,
        )
        return writing + self.review.usage if self.review else writing


class Estimate(Frozen):
    """The dollars and the seconds that a job is expected to take."""

    usd: float
    seconds: float
    usd_by_service: dict[str, float]

    @classmethod
    def of(cls, load: ExpectedRun, tariff: Tariff) -> "Estimate":
        bill = tariff.bill(load.usage, runs=1, planner_seconds=load.planner_seconds, budget_counted=False)
        seconds = round(load.planner_seconds + (load.review.seconds if load.review else 0) + load.writing_seconds, 1)
        return cls(usd=round(sum(bill.values()), 8), seconds=seconds, usd_by_service=rounded(bill))


def rounded(bill: dict[str, float]) -> dict[str, float]:
    return {service: round(amount, 8) for service, amount in bill.items()}


def with_polling(load: ExpectedRun, tariff: Tariff) -> float:
    """Returns the load's dollars if all chunks were queued at once, each with a branch that checks on it every 5 s."""
    turns = sum(
        math.ceil(load.writing_seconds * done / load.chunks / POLL_SECONDS) for done in range(1, load.chunks + 1)
    )
    return Estimate.of(load, tariff).usd + turns * POLL_TRANSITIONS * tariff.transition


def with_a_task_per_record(load: ExpectedRun, tariff: Tariff) -> float:
    """Returns the least that the load would cost if each record had its own child, message and invocation."""
    each = CHUNK_TRANSITIONS * tariff.transition + tariff.message + tariff.request
    return Estimate.of(load, tariff).usd + (load.records - load.chunks) * each
