"""Stores the counts of a scope's last loads, from which the guard learns. Each load is one item, `history#<job>`.

A job stores its counts when it is let through, and they count once it is complete. So a load that is held, that is
cancelled, or that fails and is never retried teaches nothing, and its item expires with the job.
"""

from bucketload.ledger.job import Job
from bucketload.ledger.review.judgement import Retired
from bucketload.ledger.scopes.scope import Scope
from bucketload.ledger.stored import Stored
from bucketload.review.guard.history import LOADS_LEARNED, LoadCounts

_PREFIX = "history#"


class ScopeHistory:
    """The complete loads of a scope, as they were when this object was made."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        complete = (item for item in scope.table.under(scope.pk, _PREFIX) if "expires" not in item)
        self._items = sorted(complete, key=lambda item: item["at"])

    def loads(self, retired: Retired | None = None) -> list[LoadCounts]:
        """Returns the loads that the guard learns from, oldest first. Those from before a retirement are left out."""
        items = (item for item in self._items[-LOADS_LEARNED:] if retired is None or item["at"] > retired.at)
        return [LoadCounts.model_validate_json(item["counts"]) for item in items]

    def add(self, job: Job, counts: LoadCounts, now: float) -> None:
        """Stores the counts of a job that is let through, and deletes those that are too old to be learned from."""
        item = {**dict(Stored()), "at": round(now * 1000), "counts": counts.model_dump_json(), "expires": job.expires}
        self._scope.put(_PREFIX + job.id, item)
        for old in self._items[:-LOADS_LEARNED]:
            self._scope.table.delete(self._scope.pk, old["sk"])


def learn_from(scope: Scope, job: Job) -> None:
    """Makes the counts of a job count, if it has stored any."""
    scope.table.try_update(scope.pk, _PREFIX + job.id, "REMOVE #expires", "attribute_exists(pk)")


def forget(scope: Scope, job: Job) -> None:
    scope.table.delete(scope.pk, _PREFIX + job.id)
