"""The route of a job that takes a load back."""

from collections.abc import Callable, Sequence

from bucketload.cost.review_steps import usage_between_maps
from bucketload.ledger import transitions
from bucketload.ledger.checkpoint import Checkpoint, Totals
from bucketload.ledger.job import Job, Status
from bucketload.ledger.routes.direct import Phase, Route, add_up
from bucketload.ledger.scopes import deadlines
from bucketload.records.progress import Counts
from bucketload.records.reject_groups import RejectGroups


class UndoRoute(Route):
    """The route of an undo: Plan, the turn if it undoes a snapshot, one Map that puts the items back, and Finish."""

    has_records = False

    @property
    def load(self) -> Job | None:
        """The job that is taken back, or None if it has expired."""
        return self.ledger.job(str(self.job.undoes))

    def phase(self) -> Phase:
        return Phase("preparing to undo") if self.job.chunks is None else self._records_phase("undoing changes")

    def verdict(self, counts: Counts, rejects: Callable[[], RejectGroups]) -> tuple[Status, str | None]:
        return Status.PARTIAL if counts.rejected else Status.SUCCEEDED, None

    def complete(self, totals: Totals) -> None:
        """Marks the load as undone, with the fixes that go with it, and makes the job before it the last one again."""
        load, scope = self.load, self.scope
        if load is None or load.undone_by != self.job.id:
            return
        while load.judgement and (state := scope.state()).applied == self.job.id:
            scope.replace(state.but(applied=load.judgement.earlier.applied))
        for one in (*self.ledger.fixes_without_key(load), load):
            transitions.end_undone(self.ledger, one, self.job)

    def update_deadline(self) -> None:
        """A load that is undone no longer meets a deadline."""
        if (load := self.load) and load.status is Status.UNDONE:
            deadlines.forget_load(self.scope, load)

    def _totals(self, tasks: Sequence[Checkpoint]) -> Totals:
        totals = add_up(self.job, tasks)
        steps = usage_between_maps(applied=len(tasks))
        return totals.but(
            usage=totals.usage + steps,
            spared=sum(output.changes for task in tasks for output in task.outputs),
            inexact=False,
        )
