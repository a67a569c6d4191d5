"""The loads that were taken back. Their stamps can still be on items, and stand for nothing.

pk              sk
undone#<table>  <upload>    its job. It does not expire, since the stamps do not
"""

from dataclasses import dataclass
from functools import cached_property

from bucketload.ledger.job import Job
from bucketload.ledger.ledger import Ledger
from bucketload.table.items.ordering import Ordering


@dataclass
class UndoneLoads:
    """Those of a job's table. The ledger is read once, when the first stamp is asked about."""

    ledger: Ledger
    job: Job

    def add(self) -> None:
        if self.job.ordering:
            upload = Ordering.upload_of(self.job.ordering.stamp(0))
            self.ledger.table.put({"pk": self._pk, "sk": upload, "job": self.job.id})

    def is_void(self, stamp: str) -> bool:
        return self.job_of(stamp) is not None

    def job_of(self, stamp: str) -> str | None:
        return self._jobs.get(Ordering.upload_of(stamp))

    @cached_property
    def _jobs(self) -> dict[str, str]:
        entries = self.ledger.table.query("pk = :pk", {"ConsistentRead": True}, pk=self._pk)
        return {entry["sk"]: entry["job"] for entry in entries}

    @property
    def _pk(self) -> str:
        return f"undone#{self.job.table.name if self.job.table else ''}"
