"""What a reviewed file is compared with, and what it leaves behind for the next file.

A snapshot has an index of its scope's items. Any other reviewed feed only counts them. The steps Shards and Judge
are the same for both, and ask the job's baseline wherever the two differ.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from bucketload.feeds import Feed
from bucketload.jobs.review.unmatched_rejects import find_unmatched, store_unmatched, stored_unmatched
from bucketload.jobs.services import Services
from bucketload.ledger.checkpoint import Checkpoint
from bucketload.ledger.erasure.erased_keys import ErasureList
from bucketload.ledger.job import Job
from bucketload.ledger.review.judgement import AppliedFile, IndexedFor, Retired
from bucketload.ledger.routes import route_of
from bucketload.ledger.scopes import index
from bucketload.ledger.scopes.known_scopes import add_scope
from bucketload.ledger.scopes.state import RETIRED, ScopeState
from bucketload.reading import Unreadable
from bucketload.review.findings import Count, Findings
from bucketload.review.guard.judged_file import JudgedFile


class Baseline:
    """The baseline of a reviewed feed that is no snapshot: the table itself, and a count of the feed's items."""

    # The settings that the entries of an index depend on, or None if there is no index.
    indexed_for: IndexedFor | None = None

    def __init__(self, services: Services, job: Job, feed: Feed) -> None:
        self.services, self.job, self.feed = services, job, feed
        self.route = route_of(services.ledger, job)
        self.scope = self.route.scope
        self.stored = self.scope.state()
        self.state = self.route.standing(self.stored)
        # An amendment holds only some of its file's rows. So it deletes nothing, and says nothing about the scope.
        self.is_partial = job.amends is not None

    def can_go_on_applying(self) -> bool:
        """Whether an earlier run was let through, and its differences still hold."""
        return self.job.was_let_through

    def why_too_late(self) -> str | None:
        """Returns why a job that cannot go on applying cannot compare afresh either."""
        return None

    def take_over(self) -> None:
        """Makes sure that no earlier job can still change the scope's state."""

    def layers(self) -> list[index.Generation]:
        """Returns the index and its overlays, in the order in which they count."""
        return []

    def fewest_shards(self) -> int:
        """Returns the number of shards that the job needs, however few keys it seems to have."""
        return 1

    def unmatched_since(self, reject_ids: bytes) -> frozenset[str]:
        """Returns the jobs whose missing items are kept because of unmatched rejects."""
        return frozenset()

    def changed_settings(self) -> Iterator[tuple[str, str]]:
        """Yields the reasons to hold a file because its feed's settings have changed since the last load."""
        yield from ()

    def notes(self, findings: Findings) -> Iterator[str]:
        yield from ()

    def record(self, file: JudgedFile, shards: Sequence[Checkpoint]) -> bool:
        """Makes the job the scope's last one. Returns False if another has taken the turn, after this one stopped."""
        # Of two jobs at once either may win. What the other has counted is lost, which can only hold a later file.
        self.scope.replace(self._state_after(file))
        self._list_again()
        return True

    def _list_again(self) -> None:
        """Lists a retired scope again. Its file may have been read while it was still listed."""
        if self.state.is_retired and self.job.kind.is_new_upload:
            # The file was accepted while the scope had its name, so it loads even if another has taken that since.
            with suppress(Unreadable):
                add_scope(self.scope.table, self.feed, self.services.now())

    def _state_after(self, file: JudgedFile) -> ScopeState:
        job, state = self.job, file.remember(self.state, self.job.place).but(applied=self.job.id)
        if self.is_partial:
            return state
        stamp = job.ordering.stamp(0) if job.ordering else ""
        last = AppliedFile(job=job.id, key=job.upload.key, stamp=stamp, at=int(job.started))
        return state.but(loads=state.loads + 1, last=last)


class IndexBaseline(Baseline):
    """The baseline of a snapshot: the index of the keys that its scope has loaded."""

    indexed_for: IndexedFor

    def __init__(self, services: Services, job: Job, feed: Feed) -> None:
        super().__init__(services, job, feed)
        self.indexed_for = IndexedFor.of(feed)

    def can_go_on_applying(self) -> bool:
        return self.job.was_let_through and self.stored.index is not None and self.stored.index.job == self.job.id

    def why_too_late(self) -> str | None:
        is_last_again = self.stored.applied == self.job.id
        return "a later load has been applied and undone since. Upload the file again" if is_last_again else None

    def take_over(self) -> None:
        while (taken := self.scope.replace(self.stored)) is None:
            self.stored = self.scope.state()
        self.stored, self.state = taken, self.route.standing(taken)

    def layers(self) -> list[index.Generation]:
        generation = self.state.index
        # The keys of another table mean nothing in this one. In the stack's own table every key has the same form.
        if generation is None or generation.indexed_for.table != self.feed.table:
            return []
        table, key = generation.indexed_for.table, generation.indexed_for.key
        layers = (generation, *self.state.overlays)
        return [one for one in layers if one.indexed_for.table == table and (not table or one.indexed_for.key == key)]

    def unmatched_since(self, reject_ids: bytes) -> frozenset[str]:
        if not (reject_ids or self.is_partial):
            return frozenset()
        bucket, job, layers = self.services.store, self.job, self.layers()
        first_seen = stored_unmatched(bucket, self.state)
        if not self.is_partial:
            has_same_ids = layers and layers[0].indexed_for.id == self.indexed_for.id
            first_seen = find_unmatched(bucket, job, self.state, first_seen, reject_ids, layers if has_same_ids else ())
        if first_seen and not self.scope.is_read_only:
            store_unmatched(bucket, job, first_seen)
        return frozenset().union(*first_seen.values())

    def changed_settings(self) -> Iterator[tuple[str, str]]:
        if self.state.index is None or (self.state.is_retired and self.state.index.settled):
            return
        old, new, items = self.state.index.indexed_for, self.indexed_for, self.state.index.items
        if self.job.table_replaced and new.table:
            # In the stack's own table, a scan finds such items by their keys.
            yield (
                "restored",
                f"the table {new.table!r} was restored or created again since the last load. Items that only a backup "
                "has brought back are not in the feed's index, and would stay for good. Load the last file from "
                "before the backup first, and approve that one. If the table began empty, approve this file",
            )
        if old.table != new.table:
            where = f"the table {old.table!r}" if old.table else "the stack's own table"
            yield "table", f"the feed's table has changed: its {items:,} items in {where} would stay there for good"
            if ErasureList.of(self.scope.table, old.table, self.job.scope).entries():
                yield "erased", f"the keys that were erased in {where} are not kept out of the new table"
        elif old.key != new.key:
            yield "key", f"the feed's key has changed from {', '.join(old.key)} to {', '.join(new.key)}"
        elif bool(old.owned) != bool(new.owned):
            effect = "lose only the feed's fields" if new.owned else "be deleted whole, with others' attributes"
            yield "mode", f"the feed's mode has changed from {old.mode} to {new.mode}: absent items would {effect}"
        elif dropped := [name for name in old.owned if name not in new.owned]:
            yield "owned", f"the feed no longer owns {', '.join(dropped)}, which would stay on its items for good"

    def notes(self, findings: Findings) -> Iterator[str]:
        if self.is_partial:
            return
        counts = findings.counts
        if count := counts[Count.KEPT]:
            yield (
                f"Deletes are put off for {count:,} absent items, which `changes` lists as kept. They went missing "
                "when a reject appeared that matches no item, so it may be any of them. They go once that reject is "
                "gone. If the handler computes the keys, set id= on the feed."
            )
        if (count := counts[Count.PROTECTED]) == 1:
            yield "1 item stays as it was, because its record is among the rejects."
        elif count:
            yield f"{count:,} items stay as they were, because their records are among the rejects."
        if (count := counts[Count.SPARED]) == 1:
            yield "1 absent item is not deleted, because another upload has written it since."
        elif count:
            yield f"{count:,} absent items are not deleted, because another upload has written them since."
        if self.job.table and self.job.follows_unindexed and not self.job.table_replaced:
            yield (
                "Items that this feed wrote to the table while it was not a snapshot are not known. "
                "Those that this file lacks are never deleted."
            )

    def record(self, file: JudgedFile, shards: Sequence[Checkpoint]) -> bool:
        job, state, bucket = self.job, self._state_after(file), self.services.store
        assert job.compared
        if state.index and (state.index.job, state.index.run) == (job.id, job.run):
            return True
        # After an amendment or a retirement, the scope's next file still has to notice a restore.
        is_whole_file = not (self.is_partial or job.retires)
        generation = index.Generation(
            feed=self.scope.name,
            job=job.id,
            run=job.run,
            shards=job.compared.shards,
            items=file.findings.counts[Count.AFTER],
            indexed_for=self.indexed_for,
            table_id=job.table_id if job.table_id and is_whole_file else state.index.table_id if state.index else "",
        )
        index.put_shards(bucket, generation, [[output.name for output in shard.outputs] for shard in shards])
        # The old generations are listed first, so that nothing of a later holder of the turn is among them. The last
        # one stays, since a preview may be reading it.
        in_use = tuple(one.folder for one in (generation, state.index, *state.overlays) if one)
        unused = [name for name in bucket.names(index.feed_folder(self.scope.name)) if not name.startswith(in_use)]
        if state.revision != job.compared.revision or not self.scope.replace(state.but(index=generation, overlays=())):
            return False
        bucket.delete(unused)
        self._list_again()
        if job.follows_unindexed:
            self.scope.forget_unindexed_loads()
        return True


class RetirementBaseline(IndexBaseline):
    """The baseline of a retirement, which leaves its scope as if that had never had a file."""

    def fewest_shards(self) -> int:
        # An index does not count the items that a stopped job has yet to delete, or that an undo has brought back.
        return max((layer.shards for layer in self.layers()), default=1)

    def _state_after(self, file: JudgedFile) -> ScopeState:
        job = self.job
        retired = Retired(job=job.id, second=job.upload.second, at=round(self.services.now() * 1000))
        state = super()._state_after(file)
        return state.but(retired=retired, files=(*state.files[:-1], RETIRED), attributes=(), widespread=(), items=0)


def baseline_of(services: Services, job: Job, feed: Feed) -> Baseline:
    if job.retires:
        return RetirementBaseline(services, job, feed)
    return (IndexBaseline if job.snapshot else Baseline)(services, job, feed)
