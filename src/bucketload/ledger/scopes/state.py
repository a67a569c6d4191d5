"""What is remembered of a reviewed scope from one load to the next."""

from bucketload.ledger.job import Job
from bucketload.ledger.review.judgement import AppliedFile, Earlier
from bucketload.ledger.scopes.index import Generation
from bucketload.ledger.stored import Stored
from bucketload.review.guard.history import Remembered
from bucketload.table.items.precedence import Precedence


class ScopeState(Stored, Remembered):
    """The last load and the index of a scope, and what it remembers, in one item that changes as a whole."""

    # Whoever takes the turn raises the revision, so that an earlier holder can no longer change the state.
    revision: int = 0
    loads: int = 0
    last: AppliedFile | None = None
    # The job that was last let through: a load, an amendment, or an undo until it is complete.
    applied: str | None = None
    index: Generation | None = None
    # Entries that undos have laid over the index, in the order in which they count.
    overlays: tuple[Generation, ...] = ()

    @property
    def as_earlier(self) -> Earlier:
        return Earlier(**{name: getattr(self, name) for name in Earlier.model_fields})

    def without(self, job: Job) -> "ScopeState":
        """Returns the state as it was before `job`, which is the last one that was let through."""
        assert job.judgement
        return self.but(**dict(job.judgement.earlier), files=self.files[:-1] if job.kind.is_new_upload else self.files)

    def is_past(self, job: Job) -> bool:
        """Whether a newer file than the job's has been applied."""
        if self.last is None or self.last.job == job.first_job or job.ordering is None:
            return False
        return Precedence.is_later(self.last.stamp, job.ordering.stamp(0))
