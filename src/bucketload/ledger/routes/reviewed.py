"""The two routes on which a file is compared with the table and judged before its first write."""

from collections.abc import Sequence

from bucketload.cost.review_steps import usage_around_regrouping, usage_between_maps
from bucketload.cost.usage import Usage
from bucketload.ledger.checkpoint import Checkpoint, Totals
from bucketload.ledger.job import Job
from bucketload.ledger.reports.verdict import all_rejected
from bucketload.ledger.routes.direct import Phase, Route, add_up
from bucketload.ledger.scopes import history
from bucketload.ledger.scopes.future_dates import give_way
from bucketload.ledger.scopes.state import ScopeState
from bucketload.ledger.tasks import ApplyCheckpoint
from bucketload.records.progress import Counts


class ReviewedRoute(Route):
    """The route of a reviewed feed, and of any preview: Plan, Evaluate, Shards, Compare, Judge, Apply and Finish."""

    writing_tasks, compares_first = "apply", True

    def phase(self) -> Phase:
        job = self.job
        if job.chunks is None:
            return super().phase()
        if (judgement := job.current_judgement) and judgement.applying:
            applied = sum(shard.size - shard.unprocessed for shard in self.ledger.checkpoints(job, "apply"))
            return Phase("applying changes", applied, judgement.writes + judgement.deletes)
        if job.compared and job.compared.run == job.run:
            return Phase("comparing shards", self._tasks_done("compare"), job.compared.shards)
        if (evaluating := self._records_phase("evaluating records")).done < job.read:
            return evaluating
        if job.scan_segments and self._tasks_done("adopt") < job.scan_segments:
            return Phase("finding the feed's earlier items")
        return Phase("waiting for its turn" if self.takes_turn else "comparing")

    def is_committed(self) -> bool:
        return self.job.was_let_through

    def is_finished(self, totals: Totals) -> bool:
        job, judgement = self.job, self.job.current_judgement
        # A snapshot with no records still has its deletes.
        needs_judgement = (job.read or self.replaces_scope) and not all_rejected(totals.counts, job.read)
        has_passed = judgement is not None and (judgement.applying or bool(job.preview_of and not job.halt))
        unwritten = judgement.unwritten if judgement and judgement.applying else 0
        has_marked = unwritten == sum(task.size - task.unprocessed for task in self._marking())
        return super().is_finished(totals) and has_marked and (has_passed or not needs_judgement)

    def complete(self, totals: Totals) -> None:
        if self.job.was_let_through:
            history.learn_from(self.scope, self.job)

    def _totals(self, tasks: Sequence[Checkpoint]) -> Totals:
        ledger, job = self.ledger, self.job
        applied = ledger.checkpoints(job, "apply") if job.current_judgement else []
        usage = self._usage([*tasks, *ledger.scans(job)], [*applied, *self._marking()])
        return _reviewed_totals(job, add_up(job, tasks).but(usage=usage), applied)

    def _usage(self, evaluated: Sequence[Checkpoint], applied: Sequence[Checkpoint]) -> Usage:
        """Adds up what all runs have used, in the Maps and between them. A job that was held has compared twice."""
        job = self.job
        runs = (job.but(compared=job.compared.but(run=run)) for run in range(1, job.run + 1) if job.compared)
        compared = [shard for in_run in runs for shard in self.ledger.checkpoints(in_run, "compare")]
        checkpoints = (*evaluated, *compared, *applied)
        usage = sum((checkpoint.usage for checkpoint in checkpoints), Usage())
        for run in {checkpoint.run for checkpoint in checkpoints}:
            usage += usage_between_maps(
                takes_turn=self.takes_turn,
                evaluates=any(chunk.run == run for chunk in evaluated),
                compared=sum(shard.run == run for shard in compared),
                applied=sum(shard.run == run for shard in applied),
                objects=sum(len(chunk.outputs) for chunk in evaluated),
            )
        regrouped = self.ledger.checkpoints(job, "regroup") if job.may_regroup else ()
        around = [usage_around_regrouping(takes_turn=self.takes_turn) for _ in {task.run for task in regrouped}]
        return sum((*around, *(task.usage for task in regrouped)), usage)

    def _marking(self) -> Sequence[Checkpoint]:
        """Returns the checkpoints of the tasks that leave groups' marks. Most jobs have none, and need no request."""
        judgement = self.job.current_judgement
        return self.ledger.checkpoints(self.job, "mark") if judgement and judgement.unwritten else ()

    def _tasks_done(self, kind: str) -> int:
        return sum(not task.unprocessed for task in self.ledger.checkpoints(self.job, kind))


class SnapshotRoute(ReviewedRoute):
    """The reviewed route for a file that is all of its scope's data. It waits for its turn, and keeps an index."""

    replaces_scope = True

    def standing(self, state: ScopeState) -> ScopeState:
        """Returns the scope's state, without its last load if that load has stopped with nothing written.

        A load is recorded as the last one before its first write. One that never wrote must not supersede older files.
        """
        if state.last is None or state.applied != state.last.job or state.applied == self.job.first_job:
            return state
        last = self.ledger.job(state.last.job)
        if last is None or last.judgement is None or last.status.complete:
            return state
        return state if ReviewedRoute(self.ledger, last).may_have_written() else state.without(last)

    def gives_way(self) -> bool:
        state = self.standing(self.scope.state())
        if state.last and state.is_past(self.job):
            give_way(self.ledger, self.job, state.last)
            return True
        return False

    def complete(self, totals: Totals) -> None:
        """Lets the next load trust the index for what this one has written, if every change went in."""
        super().complete(totals)
        judgement, counts = self.job.current_judgement, totals.counts
        if judgement and judgement.applying and (counts.items, counts.deleted) == (judgement.writes, judgement.deletes):
            self.scope.settle(self.job)


def _reviewed_totals(job: Job, evaluated: Totals, applied: Sequence[ApplyCheckpoint]) -> Totals:
    """Works out the books from the judgement and from how far Apply has come.

    In Apply a position is one change, and in each shard the records' changes come before the deletes.
    """
    if job.superseded_by:
        return evaluated.but(counts=Counts(superseded=job.read), unprocessed=0)
    seen, judgement = evaluated.counts, job.current_judgement
    if judgement is None:
        counts = Counts(skipped=seen.skipped, rejected=seen.rejected)
        return evaluated.but(counts=counts, unprocessed=job.read - counts.records)

    done = sum((checkpoint.counts for checkpoint in applied), Counts())
    writes_done = sum(min(one.offset, one.writes) - sum(at < one.writes for at in one.deferred) for one in applied)
    deletes_done = done.records - writes_done
    if job.preview_of:
        writes_done, deletes_done = judgement.writes, judgement.deletes
        done = Counts(written=writes_done + deletes_done, items=writes_done, deleted=judgement.changes.deleted)
    # Apply counts changes, but the report counts records. If a record has several changes, which can be in different
    # shards, the records' counts below are estimates, and only their sum is exact.
    unprocessed = min(judgement.to_write, judgement.writes - writes_done)
    rejected = min(done.rejected, judgement.to_write - unprocessed)
    # `lost` counts the records' changes that a later stamp kept out. The changes that stored no item also include
    # the records' own deletes, so the number is capped by how many were superseded.
    lost = min(writes_done - done.items - done.rejected - done.skipped, done.superseded)
    skipped = 0 if judgement.several else done.skipped
    written = judgement.to_write - unprocessed - rejected - (0 if judgement.several else lost + skipped)
    counts = Counts(
        written=written,
        unchanged=judgement.unchanged,
        skipped=seen.skipped + judgement.skipped + skipped,
        rejected=seen.rejected + judgement.rejected + rejected,
        items=done.items,
        deleted=deletes_done - (done.superseded - lost) if job.snapshot else done.deleted,
    )
    return evaluated.but(
        counts=counts.but(superseded=job.read - counts.records - unprocessed),
        unprocessed=unprocessed,
        changes_left=judgement.writes + judgement.deletes - writes_done - deletes_done,
        erased=evaluated.erased + judgement.erased + sum(one.erased for one in applied),
        inexact=judgement.several and bool(lost or done.skipped),
    )
