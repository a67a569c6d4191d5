"""Commits a task's progress to the ledger, and watches whether its job still runs."""

import math
import threading
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from typing import Protocol, TypeVar, cast

from bucketload.cost.usage import Usage
from bucketload.jobs.services import Services
from bucketload.jobs.worker.spending import Spending
from bucketload.ledger import transitions
from bucketload.ledger.checkpoint import Checkpoint
from bucketload.ledger.erasure.erased_keys import ErasedKeys
from bucketload.ledger.erasure.scrubbing import Scrubber
from bucketload.ledger.job import Job, is_current
from bucketload.ledger.routes import route_of
from bucketload.ledger.routes.direct import LEASE_SECONDS
from bucketload.ledger.tables.throttles import Patience
from bucketload.ledger.tasks import checkpoint_type
from bucketload.observe import for_log, logger
from bucketload.reading.rejected import RejectedRecord
from bucketload.records.batches import Watcher
from bucketload.records.chunks import TaskRef
from bucketload.records.progress import Progress
from bucketload.table.pacing.pacer import Pacer

C = TypeVar("C", bound=Checkpoint)

COMMIT_SECONDS = 2
WATCH_SECONDS = 1


class CommitLost(Exception):
    """Raised when another worker, given the same message, has committed first."""


class Buffer(Protocol):
    """Holds results in memory, which have to be stored before a commit counts their positions."""

    def is_due(self, seconds: float) -> bool:
        """Returns whether to commit, `seconds` after the last commit."""

    def store(self, checkpoint: Checkpoint, progress: Progress) -> Checkpoint:
        """Stores what it holds, and returns the checkpoint with the names of those objects."""

    def start_over(self) -> None:
        """Drops what it holds, because another worker's commit has won and has its own copy."""


class Checkpointer(Watcher):
    """One worker's hold on one task: it commits the checkpoint, meters the work and notices when the job stops."""

    def __init__(self, services: Services, job: Job, chunk: TaskRef, attempt: int, *, lone: bool) -> None:
        self._services, self._job, self._kind = services, job, chunk.kind
        # The work sets this if it holds results that each commit has to store.
        self.buffer: Buffer | None = None
        # Work whose rejects lack their rows sets this function, which yields them with their rows, in portions.
        self.with_rows: Callable[[list[RejectedRecord]], Iterable[list[RejectedRecord]]] = lambda rejects: [rejects]
        self._committed_at = self._watched_at = self._seen_running_at = self._metered_at = services.now()
        self._stopped = self._logged = self._entered = False
        self._further_deleted = 0
        self._watching = threading.Lock()
        self.spending = Spending(services, job)
        # Whatever the task stores of records or items goes through this, which leaves out the erased ones.
        self.scrubber = Scrubber(services.store, job, ErasedKeys(services.ledger.table, job, Patience(services.clock)))
        # The file's columns spare each stored reject its names.
        self.columns: Sequence[str] | None = None
        # The work adds its pacers, whose writes to the ledger are metered.
        self.pacers: list[Pacer] = []
        new = checkpoint_type(chunk.kind)(number=chunk.number, size=chunk.size)
        self.checkpoint = services.ledger.checkpoint(job, chunk.number, chunk.kind) or new
        if self.checkpoint.run != job.run:
            after_retry = tuple(record.but(may_start_again=True) for record in self.checkpoint.partly_written)
            self.checkpoint = self.checkpoint.but(partly_written=after_retry)
        # A new message is a transition, and so is the start of the chunk's child execution. A lone task has no child,
        # and its first message is counted already, in place of the Map.
        is_first = self.checkpoint.run != job.run
        transitions = int(attempt == 1 and not is_first) if lone else (attempt == 1) + is_first
        self._usage = Usage(invocations=1, retries=int(attempt > 1), transitions=transitions)
        self.spending.add(self._usage)

    def enter(self, seconds: float) -> None:
        """Marks the task as being worked on. If it already is, some writes will be done a second time."""
        if self.checkpoint.active:
            # A worker that died has told nobody what it spent. It cannot have had more time than this one.
            self.spending.add(Usage(worker_seconds=seconds))
        # An undo believes what Apply has found, unless the checkpoint shows that a second worker was there.
        while not self._mark_active() and self._kind == "apply":
            logger.info("Another worker has entered the same shard")
        self._entered = True
        if self._kind in ("apply", "restore") or not self._job.place:
            # Either this worker sees that its job has ended, or whoever passes the turn on sees this worker.
            self._watched_at = self._seen_running_at = -math.inf

    def _mark_active(self) -> bool:
        """Commits the checkpoint as active. Returns False if another worker has committed first."""
        seen = self.checkpoint
        inexact = seen.inexact or (seen.active and bool(self._job.place))
        try:
            self._commit(seen.but(active=True, deaths=seen.deaths + seen.active, inexact=inexact, error=None))
        except CommitLost:
            return False
        return True

    def use(self, usage: Usage) -> None:
        """Adds the usage, and the time that has passed, to the next commit that succeeds."""
        now = self._services.now()
        budget_writes = sum(pacer.take_ledger_writes() for pacer in self.pacers)
        usage = usage.but(worker_seconds=now - self._metered_at, budget_writes=budget_writes)
        self._metered_at = now
        self._usage += usage
        self.spending.add(usage)

    def count_deleted(self, items: int) -> None:
        """Adds deleted items that the progress does not count to the next commit."""
        self._further_deleted += items

    def gathered(self, seconds: float, limit: str) -> None:
        self.use(Usage(limits={limit: seconds}))

    def deferred(self, line: int, error: BaseException) -> None:
        if not self._logged:
            self._logged = True
            logger.warning("A record is deferred", line=line, error=for_log(error))

    def settled(self, progress: Progress) -> None:
        seconds = self._services.now() - self._committed_at
        if self.buffer.is_due(seconds) if self.buffer else seconds >= COMMIT_SECONDS:
            self.commit(progress, self.checkpoint.suspects)

    def commit(self, progress: Progress, suspects: Collection[int]) -> None:
        self._commit_progress(progress, self.checkpoint.but(active=True, suspects=tuple(suspects)))

    def leave(self, progress: Progress, suspects: Collection[int], pause: float) -> None:
        """Makes the last commit of an attempt, which marks the task as no longer being worked on."""
        checkpoint = self.checkpoint.but(active=False, suspects=tuple(suspects))
        if pause:
            self.use(Usage(limits={"the handler": pause}))
            not_before = round(self._services.now() + pause, 3)
            checkpoint = checkpoint.but(not_before=not_before, waited=checkpoint.waited + pause)
        self._commit_progress(progress, checkpoint)
        self._entered = False

    def save(self, checkpoint: C) -> C:
        """Commits the checkpoint of work that sends no batches, and returns it as stored. Raises `CommitLost`."""
        self._commit(checkpoint.but(error=None))
        return cast(C, self.checkpoint)

    def note(self, error: str | None) -> None:
        """Commits what this worker has used, and an error that belongs to no single record."""
        checkpoint = self.checkpoint.but(error=error)
        if self._entered:
            # This worker is alive, so the next need not look for what killed it. But it may have uncounted writes.
            checkpoint = checkpoint.but(active=False, inexact=checkpoint.inexact or bool(self._job.place))
        with suppress(CommitLost):
            self._commit(checkpoint)

    def renew_attempts(self) -> bool:
        """Returns whether the task deserves new attempts, which it does only once at each offset.

        That is so if its workers have died but got further each time, and some records are still untried.
        """
        seen = self.checkpoint
        if not (seen.active and seen.renewed_at < seen.offset < seen.size):
            return False
        with suppress(CommitLost):
            self._commit(seen.but(renewed_at=seen.offset))
        return True

    def halt(self, reason: str) -> None:
        """Stops the whole job, which counts as refused if it has written nothing."""
        transitions.refuse(self._services.ledger, self._job, reason)
        self._stopped = True

    def halt_if_unwritten(self, reason: str) -> None:
        """Stops the job unless it has written something. In that case the cause is a new one, and may pass."""
        if not (self._usage.write_units or route_of(self._services.ledger, self._job).has_written()):
            self.halt(reason)

    def stopped(self) -> bool:
        """Returns whether the job was cancelled, halted or has ended. Any thread can call it, at any rate."""
        now = self._services.now()
        # One thread looks while the others go on, but only for as long as the last look vouches for them.
        overdue = now - self._seen_running_at >= LEASE_SECONDS
        if (overdue or now - self._watched_at >= WATCH_SECONDS) and self._watching.acquire(blocking=overdue):
            try:
                if not self._stopped and now - self._seen_running_at >= WATCH_SECONDS:
                    self._watched_at = now
                    self._stopped = not is_current(self._services.ledger.job(self._job.id), self._job.run)
                    self._seen_running_at = now
            finally:
                self._watching.release()
        return self._stopped or self.spending.exceeded

    def _commit_progress(self, progress: Progress, checkpoint: Checkpoint) -> None:
        """Stores the rejects and faults and then commits, so that the ledger never counts an unreadable one."""
        lists, job = self._services.store.lists, self._job
        progress.skip_erased(self.scrubber.is_erased)
        checkpoint = checkpoint.but(**dict(progress.saved()))
        if self.buffer:
            checkpoint = self.buffer.store(checkpoint, progress)
        for rejects in self.with_rows(progress.new_rejects) if progress.new_rejects else ():
            checkpoint = checkpoint.but(rejects=self.scrubber.lists.add_rejects(job, checkpoint, rejects, self.columns))
        if progress.new_faults:
            checkpoint = checkpoint.but(all_faults=lists.add_faults(job, checkpoint, progress.new_faults))
        self._commit(checkpoint)
        progress.new_rejects.clear()
        progress.new_faults.clear()

    def _commit(self, checkpoint: Checkpoint) -> None:
        ledger, before = self._services.ledger, self.checkpoint
        self.use(self.scrubber.erased.take_usage())
        checkpoint = checkpoint.but(
            v=Checkpoint.model_fields["v"].default,
            revision=before.revision + 1,
            usage=before.usage + self._usage,
            further_deleted=before.further_deleted + self._further_deleted,
            run=self._job.run,
            waited=checkpoint.waited if before.run == self._job.run else 0,
        )
        if ledger.commit(self._job, checkpoint, self._kind):
            self.checkpoint = checkpoint
        else:
            # If only the reply was lost, this is the very checkpoint that was sent.
            self.checkpoint = ledger.checkpoint(self._job, before.number, self._kind) or before
        self._committed_at = self._services.now()
        if self.checkpoint != checkpoint:
            if self.buffer:
                self.buffer.start_over()
            raise CommitLost
        self._usage, self._further_deleted = Usage(), 0
