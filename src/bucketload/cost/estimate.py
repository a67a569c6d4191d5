"""What a load will cost, and how long it will take."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from pydantic import BaseModel, ConfigDict

from bucketload.cost.bill import CHUNK_TRANSITIONS, RUN_TRANSITIONS, Tariff
from bucketload.cost.usage import Usage

PLANNER_BYTES_A_SECOND, PLANNER_START_SECONDS = 45e6, 0.5
# A worker's time for a chunk apart from its writes.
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

    records: int
    file_bytes: int
    chunks: int
    # As DynamoDB bills them, indexes included.
    write_units: float
    in_flight: int
    # Seconds, and write units a second, as the budget allows them.
    ramp: Sequence[tuple[float, float]]
    # Records a second that one worker can take.
    worker_rate: float
    # With a review, `records` are the changes that it lets through, and `chunks` the shards that have any.
    review: ExpectedReview | None = None
    # What tombstones and groups' marks take.
    marks: Usage = field(default_factory=Usage)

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
        writing = self.marks + Usage(
            write_units=self.write_units,
            worker_seconds=self.writing_seconds * self.workers + self.chunks * CHUNK_SECONDS,
            invocations=self.chunks,
            transitions=RUN_TRANSITIONS + self.chunks * CHUNK_TRANSITIONS,
            # Each chunk is put in S3. A review counts those puts in its own usage.
            puts=0 if self.review else self.chunks,
        )
        return writing + self.review.usage if self.review else writing


class Estimate(BaseModel):
    model_config = ConfigDict(frozen=True)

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
    """The same load if each chunk had a branch that checks on it every 5 s, and all were queued at the start."""
    turns = sum(
        math.ceil(load.writing_seconds * done / load.chunks / POLL_SECONDS) for done in range(1, load.chunks + 1)
    )
    return Estimate.of(load, tariff).usd + turns * POLL_TRANSITIONS * tariff.transition


def with_a_task_per_record(load: ExpectedRun, tariff: Tariff) -> float:
    """The least that it would cost: the same load, and a child, a message and an invocation for each record."""
    each = CHUNK_TRANSITIONS * tariff.transition + tariff.message + tariff.request
    return Estimate.of(load, tariff).usd + (load.records - load.chunks) * each
