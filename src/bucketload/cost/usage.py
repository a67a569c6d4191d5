"""The one type for work, whether a job has used it or an estimate expects it."""

from collections import Counter

from pydantic import Field

from bucketload.frozen import Frozen


class Usage(Frozen):
    """The capacity, time and calls that some work takes, even if its records were never counted as done."""

    # These are the capacity units of the feed's table.
    write_units: float = 0
    read_units: float = 0
    # These are calls to S3, beyond those that `Tariff.bill` adds for each run and each invocation.
    puts: int = 0
    gets: int = 0
    # These are the ledger's capacity units for tombstones and for groups' marks.
    ledger_writes: float = 0
    ledger_reads: float = 0
    throttles: int = 0
    # This counts the writes that may have been applied although they ended in an error.
    doubtful: int = 0
    # This counts the writes to the ledger by which workers shared out the table's budget.
    budget_writes: int = 0
    worker_seconds: float = 0
    invocations: int = 0
    # This counts the invocations that followed a failed attempt.
    retries: int = 0
    transitions: int = 0
    # Each key names something that held the work back, and its value is the seconds for which it did.
    limits: dict[str, float] = Field(default_factory=dict)
    # These are the times at which the first write began and the last one ended.
    span: tuple[float, float] | None = None

    def __add__(self, other: "Usage") -> "Usage":
        moments = [*(self.span or ()), *(other.span or ())]
        limits = Counter(self.limits) + Counter(other.limits)
        # Sums are kept to the microsecond, so that the commits of two workers differ. That matters because a worker
        # that reads back exactly what it sent takes its own commit to have won.
        return Usage(
            **{name: round(value + getattr(other, name), 6) for name, value in self if isinstance(value, int | float)},
            limits={name: round(seconds, 3) for name, seconds in limits.items()},
            span=(round(min(moments), 3), round(max(moments), 3)) if moments else None,
        )
