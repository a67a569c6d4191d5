"""What is remembered of a reviewed feed from one load to the next. None of it expires, but for held jobs.

pk            sk
feed#<feed>   state         a FeedState
feed#<feed>   held#<job>    a job that is held
feed#<feed>   unindexed     a load has gone past the feed's index
feed#<feed>   turn, waiting#<job>    see turns.py
"""

from dataclasses import dataclass

from bucketload.ledger.job import Job
from bucketload.ledger.ledger import Ledger
from bucketload.ledger.ledger_table import LedgerTable
from bucketload.ledger.review.judgement import Earlier, Load
from bucketload.ledger.scopes.index import Generation
from bucketload.ledger.stored import Stored
from bucketload.table.items.ordering import Ordering

# A file is known as a copy for this many loads.
LOADS_REMEMBERED = 400


class FeedState(Stored):
    # Raised by whoever takes the turn, so that an earlier holder can no longer change the state.
    revision: int = 0
    loads: int = 0
    last: Load | None = None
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

    def without(self, job: Job) -> "FeedState":
        """Returns the state as it was before `job`, which is the last one that was let through."""
        assert job.judgement
        return self.but(**dict(job.judgement.earlier), files=self.files if job.amends else self.files[:-1])

    def is_past(self, job: Job) -> bool:
        """Whether a newer file than the job's has been applied."""
        if self.last is None or self.last.job == job.first_job or job.ordering is None:
            return False
        return Ordering.is_later(self.last.stamp, job.ordering.stamp(0))


def state_for(ledger: Ledger, job: Job, state: FeedState) -> FeedState:
    """Returns the state by which a snapshot's job is ordered and judged.

    A load becomes the feed's last one before its first write. If it has then stopped with nothing written, it must
    not supersede an older file, and so it is left out.
    """
    if not (job.snapshot and state.last) or state.applied != state.last.job or state.applied == job.first_job:
        return state
    last = ledger.job(state.last.job)
    if last is None or last.judgement is None or last.status.complete:
        return state
    return state if any(one.may_have_written for one in ledger.checkpoints(last, "apply")) else state.without(last)


@dataclass(frozen=True)
class FeedStates:
    table: LedgerTable
    feed: str

    @property
    def pk(self) -> str:
        return f"feed#{self.feed}"

    def get(self) -> FeedState:
        return FeedState.model_validate(self.table.get(self.pk, "state") or {})

    def replace(self, state: FeedState) -> FeedState | None:
        """Stores the next revision. None if the stored one is no longer the state's."""
        new = state.but(revision=state.revision + 1)
        item = {"pk": self.pk, "sk": "state", **new.model_dump()}
        stored = self.table.put(item, "attribute_not_exists(pk) OR revision = :seen", seen=state.revision)
        return new if stored or self.get() == new else None

    def settle(self, job: Job) -> None:
        """All changes of the job are applied. Should the next job have begun, it does without knowing that."""
        state = self.get()
        if state.index and state.index.job == job.id:
            item = {"pk": self.pk, "sk": "state", **state.but(index=state.index.but(settled=True)).model_dump()}
            self.table.put(item, "revision = :seen", seen=state.revision)

    def note_unindexed_load(self) -> None:
        if self.get().index:
            self.table.put({"pk": self.pk, "sk": "unindexed"})

    def has_unindexed_loads(self) -> bool:
        return self.table.get(self.pk, "unindexed") is not None

    def forget_unindexed_loads(self) -> None:
        self.table.delete(self.pk, "unindexed")

    def hold(self, job: Job) -> None:
        self.table.put({"pk": self.pk, "sk": f"held#{job.id}", "job": job.id, "expires": job.expires})

    def held(self) -> list[str]:
        """Returns the ids of the jobs that were held. Some may have been approved or cancelled since."""
        return [entry["job"] for entry in self.table.under(self.pk, "held#")]

    def release(self, job_id: str) -> None:
        self.table.delete(self.pk, f"held#{job_id}")
