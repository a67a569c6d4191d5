"""Commits a chunk's books to the ledger, and watches whether its job still runs."""

import threading
from contextlib import suppress
from operator import itemgetter

from botocore.exceptions import BotoCoreError, ClientError

from bucketload.jobs.models import Checkpoint, ChunkRef, Job, Status, Usage
from bucketload.jobs.services import Services
from bucketload.jobs.spending import Spending
from bucketload.jobs.tally import Tally

COMMIT_SECONDS = 2
WATCH_SECONDS = 1


class Overtaken(Exception):
    """Another worker, given the same message, has committed first."""


class Books:
    def __init__(self, services: Services, job: Job, chunk: ChunkRef, attempt: int) -> None:
        self._services = services
        self._job = job
        self._committed_at = self._watched_at = self._metered_at = services.now()
        self._stopped = False
        self._watching = threading.Lock()
        self.spending = Spending(services, job)
        new = Checkpoint(number=chunk.number, size=chunk.size)
        self.checkpoint = services.ledger.checkpoint(job, chunk.number) or new
        # A new message is a transition, and so is the start of the chunk's child execution.
        transitions = (attempt == 1) + (self.checkpoint.run != job.run)
        self._usage = Usage(invocations=1, retries=int(attempt > 1), transitions=transitions)
        self.spending.add(self._usage)

    def enter(self, seconds: float) -> None:
        """Mark the chunk as being worked on. If it already is, some writes will be done a second time."""
        seen = self.checkpoint
        if seen.active:
            # A worker that died has told nobody what it spent. It cannot have had more time than this one.
            self.spending.add(Usage(worker_seconds=seconds))
        inexact = seen.inexact or (seen.active and bool(self._job.place))
        entered = seen.but(active=True, deaths=seen.deaths + seen.active, inexact=inexact, error=None)
        with suppress(Overtaken):
            self._commit(entered.but(revision=seen.revision + 1))

    def use(self, usage: Usage) -> None:
        """It goes into the next commit that succeeds, with the time that has passed."""
        now = self._services.now()
        usage = usage.but(worker_seconds=now - self._metered_at)
        self._metered_at = now
        self._usage += usage
        self.spending.add(usage)

    def commit_if_due(self, tally: Tally) -> None:
        if self._services.now() - self._committed_at >= COMMIT_SECONDS:
            self.commit(tally, active=True)

    def commit(self, tally: Tally, *, active: bool, pause: float = 0) -> None:
        """Rejects are stored first, so that the ledger never counts one that cannot be read."""
        checkpoint = tally.after(self.checkpoint).but(active=active)
        if pause:
            checkpoint = checkpoint.but(
                not_before=round(self._services.now() + pause, 3), waited=checkpoint.waited + pause
            )
        if tally.new_rejects:
            checkpoint = checkpoint.but(rejects=self._store_rejects(tally))
        self._commit(checkpoint)
        tally.new_rejects.clear()

    def note(self, error: str | None) -> None:
        """Keep what this worker has used, and an error that belongs to no one record."""
        with suppress(Overtaken):
            self._commit(self.checkpoint.but(revision=self.checkpoint.revision + 1, error=error))

    def refuse_if_unwritten(self, reason: str) -> None:
        """Stop the whole job, unless it has written something. Then the cause is a new one, and may pass."""
        ledger = self._services.ledger
        if not (self._usage.write_units or ledger.has_written(self._job)):
            ledger.change(self._job, halt=reason, refusal=reason)
            self._stopped = True

    def stopped(self) -> bool:
        """Whether the job was cancelled, halted or has ended. It can be called from any thread, at any rate."""
        now = self._services.now()
        if now - self._watched_at >= WATCH_SECONDS and self._watching.acquire(blocking=False):
            try:
                self._watched_at = now
                self._stopped = self._stopped or not is_current(self._services.ledger.job(self._job.id), self._job.run)
            finally:
                self._watching.release()
        return self._stopped or self.spending.exceeded

    def _store_rejects(self, tally: Tally) -> str:
        store = self._services.store
        try:
            earlier = store.rejects(self.checkpoint.rejects) if self.checkpoint.rejects else []
        except ClientError:
            # Whoever commits deletes the object that the commit replaces.
            latest = self._services.ledger.checkpoint(self._job, self.checkpoint.number)
            if latest is None or latest == self.checkpoint:
                raise
            self.checkpoint = latest
            raise Overtaken from None
        rejects = sorted([*earlier, *tally.new_rejects], key=itemgetter("line", "ordinal"))
        return store.put_rejects(self._job, self.checkpoint.number, rejects)

    def _commit(self, checkpoint: Checkpoint) -> None:
        ledger = self._services.ledger
        before = self.checkpoint
        self.use(Usage())
        waited = checkpoint.waited if before.run == self._job.run else 0
        checkpoint = checkpoint.but(usage=before.usage + self._usage, run=self._job.run, waited=waited)
        if ledger.commit(self._job, checkpoint):
            self.checkpoint = checkpoint
        else:
            # If only the reply was lost, this is the very checkpoint that was sent.
            self.checkpoint = ledger.checkpoint(self._job, before.number) or before
        self._committed_at = self._services.now()
        for name in {before.rejects, checkpoint.rejects} - {self.checkpoint.rejects}:
            with suppress(ClientError, BotoCoreError):
                if name:
                    self._services.store.delete(name)
        if self.checkpoint != checkpoint:
            raise Overtaken
        self._usage = Usage()


def is_current(job: Job | None, run: int) -> bool:
    return job is not None and job.status is Status.RUNNING and job.run == run and job.halt is None
