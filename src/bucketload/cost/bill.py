"""Turns usage into dollars, in the same way for an estimate and for a job that has run."""

from bucketload.cost.prices import Prices, Sizing
from bucketload.cost.usage import Usage
from bucketload.frozen import Frozen

# These are the functions' sizes in the template. A test ties them to it.
PLANNER_MB, FINISH_MB = 1769, 512
FINISH_SECONDS = 1
# Each run has a transition for its start, Plan, the Map, Finish, two choices and the last state.
RUN_TRANSITIONS = 7
# Each chunk has a transition for the start of its child execution, and one for its task.
CHUNK_TRANSITIONS = 2

# These are the ledger's units, as benchmarks/bill.py counts them. The job's own item is over 1 KB and in two indexes.
# WRITES_A_UNIT stands in for the budget's writes where they were not counted. A large budget takes fewer of those,
# and a small one takes more.
RUN_WRITES, RUN_READS, INVOCATION_WRITES, INVOCATION_READS = 16, 10, 3, 2
WRITES_A_WORKER_SECOND, READS_A_WORKER_SECOND, WRITES_A_UNIT = 0.5, 1, 0.002


class Tariff(Frozen):
    """The price in dollars of one unit of each thing that a job uses.

    It is stored with the job, so that the job's bill never changes afterwards.
    """

    # This is the price of a write to the feed's table, in all of the table's regions together.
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
    # This is the price of a read of the feed's table, which only a review or an undo makes.
    read_unit: float = 0

    @classmethod
    def of(cls, prices: Prices, sizing: Sizing, write_unit: float, read_unit: float) -> "Tariff":
        return cls(
            write_unit=write_unit,
            read_unit=read_unit,
            ledger_write=prices.dynamodb_million_writes / 1e6,
            ledger_read=prices.dynamodb_million_reads / 1e6,
            gb_second=getattr(prices, f"lambda_gb_second_{sizing.architecture}"),
            worker_gb=sizing.processor_memory_mb / 1024,
            request=prices.lambda_million_requests / 1e6,
            transition=prices.thousand_transitions / 1e3,
            # A message takes four requests: it is sent, received, hidden and deleted.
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


def map_transitions(tasks: int) -> int:
    """Returns the transitions of a Map's tasks. A lone task adds none, since its state takes the place of the Map."""
    return 0 if tasks == 1 else tasks * CHUNK_TRANSITIONS


def dollars(amount: float) -> str:
    """Formats an amount with enough digits to tell small bills apart."""
    return f"${amount:,.2f}" if amount >= 10 or not amount else f"${amount:.{4 if amount >= 0.001 else 6}f}"
