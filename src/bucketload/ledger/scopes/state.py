"""What is remembered of a reviewed scope from one load to the next."""

from bucketload.ledger.job import Job
from bucketload.ledger.review.judgement import AppliedFile, Earlier
from bucketload.ledger.scopes.index import Generation
from bucketload.ledger.stored import Stored
from bucketload.table.items.precedence import Precedence

# A file is known as a copy for this many loads.
LOADS_REMEMBERED = 400


class ScopeState(Stored):
    """The last load, the index and the history of a scope, in one item that changes as a whole."""

    # Whoever takes the turn raises the revision, so that an earlier holder can no longer change the state.
    revision: int = 0
    loads: int = 0
    last: AppliedFile | None = None
    # The job that was last let through: a load, an amendment, or an undo until it is complete.
    applied: str | None = None
    index: Generation | None = None
    # Entries that undos have laid over the index, in the order in which they count.
    overlays: tuple[Generation, ...] = ()
    # The kinds of widespread change that the last load made, such as "changes:price".
    widespread: tuple[str, ...] = ()
    # Digests of the names of the attributes that the feed has written, or has been allowed to erase.
    attributes: tuple[str, ...] = ()
    # Unless the feed is a snapshot: how many items it is known to have, and the place in upload order of the first
    # load that was counted. An item from before that is counted when a file first names it.
    items: int = 0
    counted_from: str = ""
    # The digests of the files that were loaded, oldest first.
    files: tuple[str, ...] = ()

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
