"""What is remembered of a reviewed scope from one load to the next."""

from bucketload.ledger.job import Job
from bucketload.ledger.review.judgement import AppliedFile, Earlier, Retired
from bucketload.ledger.scopes.index import Generation
from bucketload.ledger.stored import Stored
from bucketload.review.guard.history import Remembered
from bucketload.table.items.precedence import Precedence

# Among the digests of a scope's files, this stands for a retirement. The earlier ones are kept for its undo.
RETIRED = "retired"


class ScopeState(Stored, Remembered):
    """The last load and the index of a scope, and what it remembers, in one item that changes as a whole."""

    # Whoever takes the turn raises the revision, so that an earlier holder can no longer change the state.
    revision: int = 0
    loads: int = 0
    last: AppliedFile | None = None
    retired: Retired | None = None
    # The job that was last let through: a load, an amendment, or an undo until it is complete.
    applied: str | None = None
    index: Generation | None = None
    # Entries that undos have laid over the index, in the order in which they count.
    overlays: tuple[Generation, ...] = ()

    @property
    def as_earlier(self) -> Earlier:
        return Earlier(**{name: getattr(self, name) for name in Earlier.model_fields})

    @property
    def is_retired(self) -> bool:
        """Whether no file has been let through since a retirement."""
        return bool(self.last and self.retired and self.last.job == self.retired.job)

    @property
    def since_retirement(self) -> Remembered:
        """What the guard remembers, without the files from before the last retirement."""
        starts = [place + 1 for place, digest in enumerate(self.files) if digest == RETIRED]
        return self.but(files=self.files[max(starts, default=0) :])

    def was_retired_after(self, job: Job) -> bool:
        return self.retired is not None and job.first_upload.second <= self.retired.second

    def without(self, job: Job) -> "ScopeState":
        """Returns the state as it was before `job`, which is the last one that was let through."""
        assert job.judgement
        is_listed = job.kind.is_new_upload or job.retires or job.reruns
        return self.but(**dict(job.judgement.earlier), files=self.files[:-1] if is_listed else self.files)

    def is_past(self, job: Job) -> bool:
        """Whether a newer file than the job's has been applied."""
        if self.last is None or self.last.job == job.first_job or job.ordering is None:
            return False
        return Precedence.is_later(self.last.stamp, job.ordering.stamp(0))
