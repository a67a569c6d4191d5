"""The route of a job that retires a scope."""

from bucketload.ledger import transitions
from bucketload.ledger.checkpoint import Totals
from bucketload.ledger.routes.reviewed import SnapshotRoute
from bucketload.ledger.scopes import deadlines
from bucketload.ledger.scopes.known_scopes import remove_scope
from bucketload.ledger.scopes.retired_feed import retired_feed


class RetirementRoute(SnapshotRoute):
    """The route of a snapshot without records, at whose end the scope loses its name and its deadlines."""

    def gives_way(self) -> bool:
        """A retirement that a newer file has overtaken is refused, so that it does not seem to have succeeded."""
        state = self.standing(self.scope.state())
        if state.last and state.is_past(self.job):
            reason = f"the newer {state.last.key} has been applied. Run `retire` again if its items are to go too"
            transitions.refuse(self.ledger, self.job, reason)
            return True
        return False

    def complete(self, totals: Totals) -> None:
        super().complete(totals)
        if not self._has_loaded_since():
            remove_scope(self.ledger.table, retired_feed(self.job))

    def update_deadline(self) -> None:
        if self.job.status.complete and not self._has_loaded_since():
            deadlines.end_deadlines(self.scope, self.job)

    def _has_loaded_since(self) -> bool:
        """Whether a newer file has loaded meanwhile. Only a feed that takes no turns can do that."""
        load = deadlines.last_load(self.scope)
        job = self.ledger.job(load.job) if load else None
        return job is not None and job.upload.second > self.job.upload.second
