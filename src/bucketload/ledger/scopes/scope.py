"""A scope is the unit that has an index, a turn, a history and a deadline.

A plain feed is one scope. A feed with placeholders has one for each partner, which `known_scopes.py` lists.

The ledger holds these items for it. Only the notes of held jobs expire.

    pk             sk
    feed#<scope>   state         its ScopeState
    feed#<scope>   held#<job>    a job that is held
    feed#<scope>   unindexed     a load has written items without adding them to the index
    feed#<scope>   ...           see turns.py, deadlines.py, history.py and future_dates.py
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from bucketload.ledger.job import Job
from bucketload.ledger.scopes.state import ScopeState

# `check` imports this module, and starts much sooner without boto3.
if TYPE_CHECKING:
    from bucketload.ledger.ledger_table import LedgerTable


@dataclass(frozen=True)
class Scope:
    """Reads and writes one scope's items in the ledger."""

    table: LedgerTable
    name: str
    # A preview sees its scope as a load would, but its writes to the scope are dropped.
    is_read_only: bool = False

    @classmethod
    def of(cls, table: LedgerTable, job: Job) -> Scope:
        return cls(table, job.scope, is_read_only=not job.kind.has_effect)

    @property
    def pk(self) -> str:
        return f"feed#{self.name}"

    def put(self, sk: str, item: Mapping[str, Any], condition: str | None = None, **values: Any) -> bool:
        """Stores one of the scope's items. Returns False if the condition does not hold."""
        return self.is_read_only or self.table.put({**item, "pk": self.pk, "sk": sk}, condition, **values)

    def state(self) -> ScopeState:
        return ScopeState.model_validate(self.table.get(self.pk, "state") or {})

    def replace(self, state: ScopeState) -> ScopeState | None:
        """Stores the state as the next revision, and returns it. Returns None if somebody has stored another since."""
        new = state.but(revision=state.revision + 1)
        stored = self.put(
            "state", new.model_dump(), "attribute_not_exists(pk) OR revision = :seen", seen=state.revision
        )
        return new if stored or self.state() == new else None

    def settle(self, job: Job) -> None:
        """Notes that all changes in the job's index are applied, unless the next job has begun without knowing that."""
        state = self.state()
        if state.index and state.index.job == job.id:
            settled = state.but(index=state.index.but(settled=True))
            self.put("state", settled.model_dump(), "revision = :seen", seen=state.revision)

    def note_unindexed_load(self, *, has_placeholders: bool = False) -> None:
        """Leaves a note for the next snapshot. A plain feed's first snapshot looks for earlier items without one."""
        if has_placeholders or self.state().index:
            self.put("unindexed", {})

    def has_unindexed_loads(self) -> bool:
        return self.table.get(self.pk, "unindexed") is not None

    def forget_unindexed_loads(self) -> None:
        self.table.delete(self.pk, "unindexed")

    def hold(self, job: Job) -> None:
        self.put(f"held#{job.id}", {"job": job.id, "expires": job.expires})

    def held(self) -> list[str]:
        """Returns the ids of the jobs that were held. Some may have been approved or cancelled since."""
        return [entry["job"] for entry in self.table.under(self.pk, "held#")]

    def release(self, job_id: str) -> None:
        self.table.delete(self.pk, f"held#{job_id}")
