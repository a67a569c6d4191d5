"""Stops a job whose real spend passes the limit. An estimate cannot see a handler's time, or its extra items."""

from bucketload.cost.bill import dollars
from bucketload.cost.usage import Usage
from bucketload.jobs.services import Services
from bucketload.ledger import transitions
from bucketload.ledger.job import Job

# A worker reports each time it has spent this share of the limit, and when it ends.
REPORT_SHARE = 0.01


class Spending:
    """Adds what one worker spends to its job's sum.

    Each run has the whole limit, since a retry is somebody's decision to spend more.
    """

    def __init__(self, services: Services, job: Job) -> None:
        self._services, self._job = services, job
        self._limit = services.sizing.max_cost_per_file
        self._unreported = 0.0
        self.exceeded = False

    def add(self, usage: Usage) -> None:
        assert self._job.tariff
        self._unreported += sum(self._job.tariff.bill(usage).values())
        if self._unreported >= self._limit * REPORT_SHARE:
            self.report()

    def report(self) -> None:
        if not self._unreported:
            return
        ledger, job = self._services.ledger, self._job
        spent = ledger.spend(job, round(self._unreported, 10))
        self._unreported = 0
        if spent > self._limit and not self.exceeded:
            self.exceeded = True
            transitions.halt(
                ledger,
                job,
                f"stopped after spending {dollars(spent)}, which is above the limit of {dollars(self._limit)}. "
                "Retry the job to spend that much again, or first raise the parameter MaxCostPerFile",
            )
