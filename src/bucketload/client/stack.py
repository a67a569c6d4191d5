"""Defines `Stack`, through which commands and other programs work with a deployed stack's jobs."""

import secrets
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from botocore.exceptions import ClientError

from bucketload.client import uploads, waiting
from bucketload.client.changes import explaining_expiry, judgement_of
from bucketload.client.deployed_stack import DeployedStack, JobName, Started
from bucketload.client.errors import StackError, UsageError
from bucketload.client.feed_names import find_feed
from bucketload.client.feeds import FeedStatus, ScopePage, feed_status, feed_statuses, scope_page
from bucketload.client.job_list import newest_jobs
from bucketload.client.results import results, snapshot_results
from bucketload.client.uploads import LocalFile, OnBytes
from bucketload.jobs.plan.uploads import starts_no_job
from bucketload.ledger import transitions
from bucketload.ledger.job import Job, Status, Upload
from bucketload.ledger.refusals import why_busy, why_not_amend, why_not_approve, why_not_retry, why_not_undo
from bucketload.ledger.reports import listings
from bucketload.ledger.reports.report import Report, report
from bucketload.ledger.review.changes import ItemChange, examples, listed_changes
from bucketload.ledger.routes.direct import Phase
from bucketload.ledger.scopes.retirement import ScopeItems
from bucketload.ledger.undo import Spared, spared_items
from bucketload.reading.rejected import RejectedRecord

# Only the methods that need the sweep module import it, because it brings in Powertools, which is slow to import.
if TYPE_CHECKING:
    from bucketload.client.sweep import Repair

# `cancel` waits this long for the workers to stop. They notice within a second or two, but a dead one never says so.
LAST_COMMITS_SECONDS = 10


def _ignore(_: object) -> None:
    pass


def _refuse(job: Job, action: str, reason: str | None) -> None:
    if reason:
        raise StackError(f"job {job.id} cannot be {action}: {reason}")


class Stack(DeployedStack):
    """A deployed stack, with all that the commands can do to its jobs.

    Get one with `Stack.find`. A method that cannot do what it is asked raises `StackError`.
    """

    def feeds(self) -> list[FeedStatus]:
        """Return how each deployed feed stands. One with placeholders has the counts of its scopes."""
        return feed_statuses(self.ledger)

    def feed(self, name: str) -> FeedStatus:
        """Return how one feed or one scope stands.

        Args:
            name: A feed's name or prefix, or a scope's own prefix or label.
        """
        return feed_status(self.ledger, name)

    def scopes(
        self, feed: str, *, search: str = "", attention: bool = False, after: str = "", limit: int | None = 100
    ) -> ScopePage:
        """Return a page of a feed's scopes, in the order of their names.

        Args:
            feed: The name or prefix of a feed with placeholders.
            search: Only scopes whose values hold this text, whatever their letter case and spaces.
            attention: Only scopes that are late or held, or whose newest job has failed or was refused.
            after: The `next` of the page before.
            limit: The most scopes on the page. None gives all of them.
        """
        return scope_page(self.ledger, feed, search=search, attention=attention, after=after, limit=limit)

    def jobs(
        self,
        *,
        status: str | Collection[str] = (),
        feed: str | None = None,
        since: datetime | None = None,
        before: datetime | None = None,
        after: JobName | None = None,
        limit: int | None = None,
    ) -> Iterator[Report]:
        """Return the reports of jobs, newest first. Previews are left out.

        Args:
            status: Only jobs with this status, or with one of these.
            feed: Only jobs of this feed or scope.
            since: Only jobs started at or after this time. A time without a zone is in UTC.
            before: Only jobs started before this time.
            after: The last job of the page before.
            limit: The most jobs to give.
        """
        found = newest_jobs(self.ledger, status, feed, since, before, self.job(after) if after else None)
        return (report(self.ledger, job) for job in islice(found, limit))

    def report(self, job: JobName) -> Report:
        """Return a job's status, counts and cost, as they stand now."""
        return report(self.ledger, self.job(job))

    def rejects(self, job: JobName) -> Iterator[RejectedRecord]:
        """Return a job's rejects, in line order."""
        return listings.rejects(self.ledger, self.store, self.job(job))

    def unprocessed(self, job: JobName) -> Iterator[RejectedRecord]:
        """Return the records that a job has left, each with its last exception as the reason."""
        return listings.unprocessed(self.ledger, self.store, self.job(job))

    def results(self, job: JobName) -> Iterator[dict[str, Any]]:
        """Return the items that a job has in its table now. A snapshot's include those that it found unchanged.

        Args:
            job: The job that wrote them.
        """
        job = self.job(job)
        route = self.route(job)
        if not route.has_records:
            raise StackError(
                f"job {job.id} has no items: it is the undo of job {job.undoes}. "
                f"`bucketload changes {job.id}` lists what it has spared"
            )
        if job.status is Status.UNDONE or job.retires or not job.kind.has_effect:
            return iter(())
        if route.replaces_scope:
            return snapshot_results(self.aws.dynamodb, self.outputs["ResultsTable"], job, self.ledger, self.store)
        return results(self.aws.dynamodb, self.outputs["ResultsTable"], job)

    def changes(self, job: JobName) -> Iterator[ItemChange]:
        """Yield every difference that a job has found between its file and the table, in no particular order.

        Args:
            job: A reviewed job or a preview.
        """
        job = self.job(job)
        judgement_of(self.route(job))
        with explaining_expiry(job):
            yield from listed_changes(self.ledger, self.store, job)

    def change_examples(self, job: JobName, each: int) -> dict[str, list[ItemChange]]:
        """Return a few differences of each kind that a job has.

        Args:
            job: A reviewed job or a preview.
            each: How many of each kind, at most.
        """
        job = self.job(job)
        judgement_of(self.route(job))
        with explaining_expiry(job):
            return examples(self.ledger, self.store, job, each)

    def phase(self, job: JobName) -> Phase:
        """Return what a running job is doing, and how far it has come.

        Args:
            job: The running job.
        """
        return self.route(self.job(job)).phase()

    def upload(self, files: Sequence[LocalFile], on_bytes: OnBytes = None) -> Iterator[Upload]:
        """Upload files to the inbox, one at each step of the iteration.

        Args:
            files: Of two files that hold the same record keys, the later one wins.
            on_bytes: Called with the size of each piece that is sent.
        """
        bucket = self.outputs["InboxBucket"]
        if self.parameters.get("ExistingBucket"):
            raise StackError(
                f"the stack {self.name!r} watches the existing bucket {bucket}, which bucketload never writes to. "
                "Put the file there with `aws s3 cp`, and follow it with `bucketload status KEY --watch`"
            )
        self._check_keys(files)
        previous = ""
        for file in files:
            if file.key < previous:
                # Of two uploads in one second the greater key wins, which here would be the earlier file.
                time.sleep(1)
            previous = file.key
            yield uploads.send(self.aws, bucket, file, on_bytes)

    def preview(self, file: LocalFile, on_bytes: OnBytes = None) -> Started:
        """Start a job that works out what a file would change, and writes nothing to the table.

        Args:
            file: The file, and the key that it would have in the inbox.
            on_bytes: Called with the size of each piece that is sent.
        """
        self._check_keys([file])
        copy = file._replace(key=f"previews/{secrets.token_hex(8)}/{file.path.name}")
        return self.start_job(uploads.send(self.aws, self.outputs["WorkBucket"], copy, on_bytes), preview=file.key)

    def preview_folder(self, files: Sequence[LocalFile], marker: str, on_bytes: OnBytes = None) -> Started:
        """Start a job that works out what a folder of parts would change, and writes nothing to the table.

        Args:
            files: The parts and after them the markers, with the keys that they would have in the inbox.
            marker: The key of the marker that would start the folder's job.
            on_bytes: Called with the size of each piece that is sent.
        """
        self._check_keys(files)
        root, bucket = f"previews/{secrets.token_hex(8)}/", self.outputs["WorkBucket"]
        sent = {
            file.key: uploads.send(self.aws, bucket, file._replace(key=root + file.key), on_bytes) for file in files
        }
        return self.start_job(sent[marker], preview=marker)

    def _check_keys(self, files: Sequence[LocalFile]) -> None:
        """Raise `UsageError` if the stack would start no job for one of the files."""
        watched = self.parameters.get("WatchedPrefix", "")
        if outside := [file.key for file in files if not file.key.startswith(watched)]:
            raise UsageError(f"{outside[0]} is not under {watched}, which the stack watches. Give --prefix")
        if ignored := [file.key for file in files if not file.is_bookkeeping and starts_no_job(file.key, self.ignored)]:
            raise UsageError(f"{ignored[0]} fits the stack's parameter IgnoredObjects, so it would start no job")

    def job_to_amend(self, name: str) -> Job:
        """Look up a job, and check that its rejects can be amended.

        Args:
            name: A job's id, or an object key for its newest job.
        """
        job = self.job(name)
        _refuse(job, "amended", why_not_amend(job, time.time()))
        return job

    def amend(self, job: Job, path: Path, on_bytes: OnBytes = None) -> Started:
        """Load a file as fixes for a job's rejects.

        Args:
            job: What `job_to_amend` gave.
            path: The file of fixed records.
            on_bytes: Called with the size of each piece that is sent.
        """
        file = LocalFile(path, f"amendments/{job.id}/{secrets.token_hex(4)}/{path.name}")
        # In the work bucket, no event can start the file as an upload of its own.
        return self.start_job(uploads.send(self.aws, self.outputs["WorkBucket"], file, on_bytes), amends=job.id)

    def retry(self, name: str) -> Started:
        """Start what is unfinished of a job.

        Args:
            name: A job's id, or an object key for its newest job.
        """
        job = self.job(name)
        _refuse(job, "retried", why_not_retry(job, time.time()))
        return Started(job.id, self.start({"retry": job.id}), job.upload, job.run)

    def approve(self, name: str) -> Started:
        """Start to apply a held job.

        Args:
            name: A job's id, or an object key for its newest job.
        """
        job = self.job(name)
        _refuse(job, "approved", why_not_approve(job, time.time()))
        return Started(job.id, self.start({"approve": job.id}), job.upload, job.run)

    def check_undo(self, job: Job) -> None:
        """Raise `StackError` if a job cannot be undone now.

        Args:
            job: The load to take back.
        """
        _refuse(job, "undone", why_not_undo(self.ledger, job) or why_busy(self.ledger, job))

    def undo(self, name: str, notify: Callable[[str], None] = _ignore) -> Started:
        """Start a new job that takes a load back, and wait until that job exists.

        Args:
            name: A job's id, or an object key for its newest job.
            notify: Called with a message that explains a long wait.
        """
        job = self.job(name)
        self.check_undo(job)
        return self._start_new_job({"undo": job.id}, notify)

    def items_to_retire(self, feed: str) -> ScopeItems:
        """Look up a feed or a scope, check that it can be retired now, and return what is known of its items.

        Args:
            feed: The name or prefix of a feed or of one scope. The feed may have been renamed or removed.
        """
        named = find_feed(self.ledger.table, feed)
        if named.has_scopes:
            raise UsageError(
                f"the feed {named.label!r} has placeholders, and is retired one scope at a time. "
                "Give one scope's prefix, which has its folder's name in place of each placeholder"
            )
        items = ScopeItems(self.ledger, named.label)
        if reason := items.why_busy():
            raise StackError(f"{named.label} cannot be retired: {reason}")
        return items

    def retire(self, feed: str, notify: Callable[[str], None] = _ignore) -> Started:
        """Start a job that deletes a feed's or a scope's items and ends its deadlines, and wait until that job exists.

        Args:
            feed: The name or prefix of a feed or of one scope. The feed may have been renamed or removed.
            notify: Called with a message that explains a long wait.
        """
        return self._start_new_job({"retire": self.items_to_retire(feed).label}, notify)

    def _start_new_job(self, event: dict[str, str], notify: Callable[[str], None]) -> Started:
        """Start a job that has no upload of its own, and wait until it exists, since only then is its id known."""
        execution = self.start(event)
        job = waiting.wait_for_start(self, execution, lambda: self.ledger.linked(execution), notify)
        return Started(job.id, execution, job.upload)

    def spared(self, undo: JobName) -> Iterator[Spared]:
        """Yield the items that an undo has left as they are, in whole or part, because they changed after the load.

        Args:
            undo: The undo's own job.
        """
        undo = self.job(undo)
        with explaining_expiry(undo):
            yield from spared_items(self.ledger, self.store, undo)

    def cancel(self, name: str) -> Report:
        """Stop a job's writes or discard a held job, and return its report.

        Args:
            name: A job's id, or an object key for its newest job.
        """
        from bucketload.client.sweep import end_from_command

        job = self.job(name)
        if job.status is Status.HELD:
            # A held job has no execution to stop and no workers to wait for.
            if discarded := end_from_command(self, job, Status.CANCELLED, "discarded on request"):
                return report(self.ledger, discarded)
            job = self.job(job.id)
        if job.status is Status.RUNNING:
            job = transitions.cancel(self.ledger, job) or self.job(job.id)
        if job.status is not Status.CANCELLED:
            raise StackError(f"job {job.id} cannot be cancelled: its status is {job.status}")
        # The ledger is what stops the workers. Stopping the execution only saves handing out the other chunks.
        try:
            self.aws.states.stop_execution(executionArn=job.execution, cause="bucketload cancel")
        except ClientError:
            if (self.execution(job.execution) or {}).get("status") == "RUNNING":
                raise
        deadline, kind = time.monotonic() + LAST_COMMITS_SECONDS, self.route(job).writing_tasks
        while time.monotonic() < deadline and any(chunk.active for chunk in self.ledger.checkpoints(job, kind)):
            time.sleep(0.3)
        return report(self.ledger, job)

    def sweep(self, days: int | None = None, *, dry_run: bool = False) -> Iterator["Repair"]:
        """Start objects that never got a job, and fail jobs whose execution is gone, as the iteration goes on.

        Args:
            days: How far back to look. None looks back to the stack's creation, as far as jobs are kept.
            dry_run: Only list what would be done.
        """
        from bucketload.client.sweep import sweep

        return sweep(self, days, dry_run=dry_run)

    def wait_for_start(self, started: Started, notify: Callable[[str], None] = _ignore) -> Job:
        """Wait until an execution has started its job.

        Args:
            started: What `start_job`, `preview`, `amend`, `retry`, `approve`, `undo` or `retire` gave.
            notify: Called with a message that explains a long wait.
        """

        def find() -> Job | None:
            job = self.ledger.job(started.job)
            return job if job and (started.previous_run is None or job.run > started.previous_run) else None

        return waiting.wait_for_start(self, started.execution, find, notify)

    def wait(self, job: JobName, on_progress: Callable[[Report], None] = _ignore) -> Report:
        """Wait until a job has ended, and return its report.

        Args:
            job: The job to wait for.
            on_progress: Called with each report of the running job.
        """
        return waiting.wait_for_end(self, self.job(job), on_progress)
