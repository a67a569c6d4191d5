"""Works out from the ledger alone what a retirement has to delete, since its feed may no longer be deployed."""

from dataclasses import dataclass
from functools import cached_property

from bucketload.ledger.job import Job, Status
from bucketload.ledger.ledger import Ledger
from bucketload.ledger.routes import route_of
from bucketload.ledger.scopes.deadlines import last_load
from bucketload.ledger.scopes.index import Generation
from bucketload.ledger.scopes.scope import Scope
from bucketload.ledger.scopes.state import ScopeState


def retirement_key(label: str) -> str:
    """Returns the text that stands for a retirement wherever a load has its object key."""
    return f"retirement of {label}"


@dataclass(frozen=True)
class ScopeItems:
    """Says where the items of a scope are, and how they can be found."""

    ledger: Ledger
    label: str

    @cached_property
    def scope(self) -> Scope:
        return Scope(self.ledger.table, self.label)

    @cached_property
    def state(self) -> ScopeState:
        return self.scope.state()

    @cached_property
    def last_job(self) -> Job | None:
        """The scope's last complete load or, without one, the last job that it let through. It may have expired."""
        load = last_load(self.scope) or self.state.last
        return self.ledger.job(load.job) if load else None

    @property
    def index(self) -> Generation | None:
        """The scope's index, unless it is only the empty one that a retirement has left."""
        index = self.state.index
        return None if index and self.state.is_retired and index.settled else index

    @property
    def table(self) -> str | None:
        """The existing table that has the items, or None for the stack's own."""
        if self.index:
            return self.index.indexed_for.table
        return self.last_job.table.name if self.last_job and self.last_job.table else None

    @cached_property
    def has_unindexed_items(self) -> bool:
        was_snapshot = route_of(self.ledger, self.last_job).replaces_scope if self.last_job else self.index is not None
        return not was_snapshot or self.scope.has_unindexed_loads()

    @property
    def needs_scan(self) -> bool:
        return self.has_unindexed_items and self.table is None and not self._has_no_key

    @property
    def count(self) -> int | None:
        """The number of items that the index lists, or None if that may not be all of them."""
        is_exact = self.index and self.index.settled and not (self.state.overlays or self.has_unindexed_items)
        return self.index.items if self.index and is_exact else None

    @property
    def left_behind(self) -> str | None:
        """The sentence that says which items a retirement cannot find, if there may be any."""
        job = self.last_job
        if self._has_no_key:
            return (
                "Items that were loaded without a key stay, since they do not name their feed. "
                "`bucketload undo JOB` deletes those of one load."
            )
        if self.has_unindexed_items and (table := job.table.name if job and job.table else self.table):
            return (
                f"Items that were loaded into the table {table!r} without `snapshot` stay, since no index lists them. "
                "Delete them there yourself."
            )
        if self.index is None and job is None:
            return "No load of it is on record, so items without a key, or in an existing table, are not found."
        return None

    @property
    def _has_no_key(self) -> bool:
        return self.last_job is not None and not self.last_job.keyed

    def why_busy(self, retirement: str | None = None) -> str | None:
        """Returns why a retirement has to wait. `retirement` is the id of its job, once there is one.

        It waits for its scope's snapshots by taking the turn. Any other job could write an item just after it has
        compared. In an existing table, that could be the job of a feed that is taking the items over.
        """
        owner = self.index and self.index.indexed_for.owner
        for other in self.ledger.newest([Status.RUNNING]):
            if other.feed == self.label:
                is_in_the_way = not route_of(self.ledger, other).takes_turn
            else:
                is_another_partners = bool(owner and other.owner and other.owner.name != owner)
                is_in_the_way = bool(other.table and other.table.name == self.table and not is_another_partners)
            if is_in_the_way and other.id != retirement and other.status is Status.RUNNING:
                return f"job {other.id} is running, and may write the same items. Wait for that, or cancel it"
        return None
