"""Records the loads that were undone. Their stamps can still be on items, and any upload may overwrite those.

pk              sk
undone#<table>  <upload>    its job. It does not expire, since the stamps do not
"""

from dataclasses import dataclass
from functools import cached_property

from bucketload.ledger.job import Job
from bucketload.ledger.ledger import Ledger
from bucketload.table.items.ordering import upload_of
from bucketload.table.items.precedence import Precedence


@dataclass
class UndoneLoads:
    """The undone loads of a job's table. The ledger is read once, when the first stamp is asked about."""

    ledger: Ledger
    job: Job

    def add(self) -> None:
        """Records the job itself as undone."""
        if self.job.ordering:
            upload = upload_of(self.job.ordering.stamp(0))
            self.ledger.table.put({"pk": self._pk, "sk": upload, "job": self.job.id})

    @property
    def precedence(self) -> Precedence:
        """The rule for who wins in the table, in which the stamps of these loads beat nothing."""
        return Precedence(lambda stamp: upload_of(stamp) in self._jobs)

    def job_of(self, stamp: str) -> str | None:
        return self._jobs.get(upload_of(stamp))

    @cached_property
    def _jobs(self) -> dict[str, str]:
        return {entry["sk"]: entry["job"] for entry in self.ledger.table.under(self._pk)}

    @property
    def _pk(self) -> str:
        return f"undone#{self.job.table.name if self.job.table else ''}"
