"""The direct route, on which each record goes straight into the table. The other routes build on it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from bucketload.cost.usage import Usage
from bucketload.ledger.checkpoint import Checkpoint, Totals
from bucketload.ledger.job import Job, Status
from bucketload.ledger.ledger import Ledger
from bucketload.ledger.reports.verdict import verdict
from bucketload.ledger.scopes import deadlines
from bucketload.ledger.scopes.scope import Scope
from bucketload.ledger.scopes.state import ScopeState
from bucketload.records.progress import Counts
from bucketload.records.reject_groups import RejectGroups

# A worker writes only within this many seconds of having seen that its job is running.
LEASE_SECONDS = 10
# After this many seconds, the last request of such a worker has been answered or has timed out.
WORKERS_STOPPED_SECONDS = LEASE_SECONDS + 10


class Phase(NamedTuple):
    """What a running job is doing, and how far it has come. `total` is None if there is nothing to count."""

    name: str
    done: int = 0
    total: int | None = None


@dataclass(frozen=True)
class Route:
    """One job on its route: Plan, one Map that loads the chunks, and Finish.

    A route knows its phases, its totals, how it ends, and whether it waits for its scope's turn.
    """

    ledger: Ledger
    job: Job
    takes_turn: bool = False

    # The kind of the tasks that write to the table, as their checkpoints are named.
    writing_tasks: ClassVar[str] = "load"
    # Whether the job has a file of its own, whose records it counts.
    has_records: ClassVar[bool] = True
    # Whether the whole file is compared with the table before the first write.
    compares_first: ClassVar[bool] = False
    # Whether the file is all of its scope's data, so that the items which it lacks are deleted.
    replaces_scope: ClassVar[bool] = False

    @property
    def scope(self) -> Scope:
        return Scope.of(self.ledger.table, self.job)

    @property
    def load(self) -> Job | None:
        """The job that has loaded the file. Only for an undo is that another job."""
        return self.job

    def standing(self, state: ScopeState) -> ScopeState:
        """Returns the state of the scope by which the job is ordered and judged."""
        return state

    def gives_way(self) -> bool:
        """Whether a newer file has made the job needless. If so, the job is marked as superseded or refused."""
        return False

    def phase(self) -> Phase:
        if self.job.chunks is None:
            return Phase("staging parts" if self.job.folder else "reading")
        return self._records_phase("loading records")

    def totals(self) -> Totals:
        if self.job.chunks is None:
            return Totals()
        totals = self._totals(self.ledger.checkpoints(self.job) if self.job.chunks else [])
        waits = self.ledger.checkpoints(self.job, "turn") if self.takes_turn else ()
        return totals.but(usage=sum((wait.usage for wait in waits), totals.usage))

    def has_written(self) -> bool:
        """Whether its workers have committed any write."""
        return self.ledger.has_written(self.job, self.writing_tasks)

    def may_have_written(self) -> bool:
        """Whether it has written, or had a worker whose writes may not have been counted."""
        return any(one.may_have_written for one in self.ledger.checkpoints(self.job, self.writing_tasks))

    def is_committed(self) -> bool:
        """Whether the job may have changed the table, so that it can no longer be planned afresh or forgotten."""
        return self.may_have_written()

    def wait_for_workers(self, stopped: float, sleep: Callable[[float], None]) -> None:
        """Waits until no worker can still write for the job, which was stopped at the time `stopped`.

        A worker that has died leaves its checkpoint marked as active, so the wait has a time limit.
        """
        while self.ledger.now() < stopped + WORKERS_STOPPED_SECONDS and any(
            one.active for one in self.ledger.checkpoints(self.job, self.writing_tasks)
        ):
            sleep(0.5)

    def is_finished(self, totals: Totals) -> bool:
        """Whether the job has done all of its work."""
        return not (totals.unprocessed or totals.changes_left)

    def verdict(self, counts: Counts, rejects: Callable[[], RejectGroups]) -> tuple[Status, str | None]:
        """Returns the final status of a finished job, and its error if it has one."""
        return verdict(counts, rejects)

    def complete(self, totals: Totals) -> None:
        """Does what has to be done just before a finished job gets its final status. It can be repeated."""

    def update_deadline(self) -> None:
        """Tells the scope's deadline about the job, which has ended."""
        deadlines.record_load(self.scope, self.job)

    def _totals(self, tasks: Sequence[Checkpoint]) -> Totals:
        return add_up(self.job, tasks)

    def _records_phase(self, name: str) -> Phase:
        left = add_up(self.job, self.ledger.checkpoints(self.job)).unprocessed
        return Phase(name, self.job.read - left, self.job.read)


def add_up(job: Job, checkpoints: Sequence[Checkpoint]) -> Totals:
    """Adds up a job's checkpoints.

    `unprocessed` comes from how far each task has got, and not from the counts. So Finish can check that the two add
    up to the number of records that were read.
    """
    further_deleted = sum(checkpoint.further_deleted for checkpoint in checkpoints)
    not_begun = job.read - sum(checkpoint.size for checkpoint in checkpoints)
    return Totals(
        counts=sum((checkpoint.counts for checkpoint in checkpoints), Counts(deleted=further_deleted)),
        usage=sum((checkpoint.usage for checkpoint in checkpoints), Usage()),
        unprocessed=not_begun + sum(checkpoint.unprocessed for checkpoint in checkpoints),
        erased=sum(checkpoint.erased for checkpoint in checkpoints),
        inexact=any(checkpoint.inexact for checkpoint in checkpoints),
    )
