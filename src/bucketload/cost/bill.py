"""From work to dollars, the same for an estimate and for a job that has run."""

from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict

from bucketload.cost.prices import Prices, Sizing

# As in the template; a test ties them to it.
PLANNER_MB, FINISH_MB = 1769, 512
FINISH_SECONDS = 1
# Plan, the Map, Finish, two choices and the last state, and the start.
RUN_TRANSITIONS = 7
# A child's start, and its task.
CHUNK_TRANSITIONS = 2

# The ledger's share, as benchmarks/bill.py counts it. The job's own item is over 1 KB and in two indexes.
# The writes for a unit are the budget's, where they were not counted: a large budget takes fewer, a small one more.
RUN_WRITES, RUN_READS, INVOCATION_WRITES, INVOCATION_READS = 16, 10, 3, 2
WRITES_A_WORKER_SECOND, READS_A_WORKER_SECOND, WRITES_A_UNIT = 0.5, 1, 0.002


@dataclass(frozen=True)
class Work:
    write_units: float = 0
    worker_seconds: float = 0
    invocations: int = 0
    transitions: int = 0
    chunks: int = 0
    runs: int = 0
    planner_seconds: float = 0
    # Ledger writes for the budget. None if they were not counted, as in an estimate: a share is then assumed.
    budget_writes: int | None = None
    read_units: float = 0
    # Calls to S3 beyond those of each run, chunk and invocation.
    puts: int = 0
    gets: int = 0
    # Units for tombstones and groups' marks.
    ledger_writes: float = 0
    ledger_reads: float = 0

    def __add__(self, other: "Work") -> "Work":
        pairs = ((name, mine, getattr(other, name)) for name, mine in vars(self).items())
        sums: dict[str, Any] = {name: None if None in both else sum(both) for name, *both in pairs}
        return Work(**sums)


class Tariff(BaseModel):
    """It is stored with a job, so that the job's bill never changes afterwards."""

    model_config = ConfigDict(frozen=True)

    # In all of the table's regions together.
    write_unit: float
    ledger_write: float
    ledger_read: float
    gb_second: float
    worker_gb: float
    request: float
    transition: float
    message: float
    put: float
    get: float
    # Of the feed's table. Only a review reads it.
    read_unit: float = 0

    @classmethod
    def of(cls, prices: Prices, sizing: Sizing, write_unit: float, read_unit: float = 0) -> "Tariff":
        return cls(
            write_unit=write_unit,
            read_unit=read_unit,
            ledger_write=prices.dynamodb_million_writes / 1e6,
            ledger_read=prices.dynamodb_million_reads / 1e6,
            gb_second=getattr(prices, f"lambda_gb_second_{sizing.architecture}"),
            worker_gb=sizing.processor_memory_mb / 1024,
            request=prices.lambda_million_requests / 1e6,
            transition=prices.thousand_transitions / 1e3,
            # Sent, received, hidden and deleted.
            message=4 * prices.sqs_million_requests / 1e6,
            put=prices.s3_thousand_puts / 1e3,
            get=prices.s3_thousand_gets / 1e3,
        )

    def bill(self, work: Work) -> dict[str, float]:
        """Dollars by service."""
        runs, calls, seconds = work.runs, work.invocations, work.worker_seconds
        writes = work.ledger_writes + runs * RUN_WRITES + calls * INVOCATION_WRITES + seconds * WRITES_A_WORKER_SECOND
        reads = work.ledger_reads + runs * RUN_READS + calls * INVOCATION_READS + seconds * READS_A_WORKER_SECOND
        units = work.write_units + work.read_units
        writes += units * WRITES_A_UNIT if work.budget_writes is None else work.budget_writes
        other_gb_seconds = (work.planner_seconds * PLANNER_MB + runs * FINISH_SECONDS * FINISH_MB) / 1024
        return {
            "DynamoDB": work.write_units * self.write_unit + work.read_units * self.read_unit,
            "Ledger": writes * self.ledger_write + reads * self.ledger_read,
            "Lambda": (seconds * self.worker_gb + other_gb_seconds) * self.gb_second
            + (calls + 2 * runs) * self.request,
            "Step Functions": work.transitions * self.transition,
            "SQS": calls * self.message,
            # A run also puts two manifests and the layout, and lists twice, which is priced as a put.
            "S3": (work.chunks + 5 * runs + work.puts) * self.put + (calls + 3 * runs + work.gets) * self.get,
        }


def dollars(amount: float) -> str:
    """With enough digits to tell small bills apart."""
    return f"${amount:,.2f}" if amount >= 10 or not amount else f"${amount:.{4 if amount >= 0.001 else 6}f}"
