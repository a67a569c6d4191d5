"""From work to dollars, the same for an estimate and for a job that has run."""

from pydantic import BaseModel, ConfigDict

from bucketload.cost.prices import Prices, Sizing
from bucketload.cost.usage import Usage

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

    def bill(
        self, usage: Usage, *, runs: int = 0, planner_seconds: float = 0, budget_counted: bool = True
    ) -> dict[str, float]:
        """Returns the dollars for each AWS service.

        Each of the `runs` of the state machine adds its fixed costs. If the ledger writes for the budget were not
        counted, as in an estimate, they are taken to be a share of the table's units.
        """
        calls, seconds = usage.invocations, usage.worker_seconds
        writes = usage.ledger_writes + runs * RUN_WRITES + calls * INVOCATION_WRITES + seconds * WRITES_A_WORKER_SECOND
        reads = usage.ledger_reads + runs * RUN_READS + calls * INVOCATION_READS + seconds * READS_A_WORKER_SECOND
        units = usage.write_units + usage.read_units
        writes += usage.budget_writes if budget_counted else units * WRITES_A_UNIT
        other_gb_seconds = (planner_seconds * PLANNER_MB + runs * FINISH_SECONDS * FINISH_MB) / 1024
        return {
            "DynamoDB": usage.write_units * self.write_unit + usage.read_units * self.read_unit,
            "Ledger": writes * self.ledger_write + reads * self.ledger_read,
            "Lambda": (seconds * self.worker_gb + other_gb_seconds) * self.gb_second
            + (calls + 2 * runs) * self.request,
            "Step Functions": usage.transitions * self.transition,
            "SQS": calls * self.message,
            # A run also puts two manifests and the layout, and lists twice, which is priced as a put.
            "S3": (5 * runs + usage.puts) * self.put + (calls + 3 * runs + usage.gets) * self.get,
        }


def dollars(amount: float) -> str:
    """With enough digits to tell small bills apart."""
    return f"${amount:,.2f}" if amount >= 10 or not amount else f"${amount:.{4 if amount >= 0.001 else 6}f}"
