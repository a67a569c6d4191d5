"""Defines `Stack`, through which commands and other programs work with a deployed stack's jobs."""

import secrets
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from datetime import date, datetime
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, Self, TextIO

from botocore.exceptions import ClientError

from bucketload.client import uploads, waiting
from bucketload.client.changes import explaining_expiry
from bucketload.client.deployed_stack import JobName, Started
from bucketload.client.differences.csv_file import write_changes_csv
from bucketload.client.differences.listing import ChangeSummary, changes_of, summary_of
from bucketload.client.differences.retirement_effects import RetirementEffects, retirement_effects
from bucketload.client.differences.undo_effects import UndoEffects, undo_effects
from bucketload.client.errors import StackError, UsageError
from bucketload.client.feed_names import find_feed
from bucketload.client.feeds import FeedStatus, ScopePage, feed_status, feed_statuses, scope_page
from bucketload.client.history.choices import HoldReason, hold_reasons, refusals
from bucketload.client.history.decisions import DecisionPage, cancel_job, check_seen, decision_page, decision_request
from bucketload.client.history.erasure import Erasure, ItemEraser
from bucketload.client.history.recent_jobs import recent_jobs
from bucketload.client.history.why import ItemHistory, item_history
from bucketload.client.inbox.rejects_file import write_rejects
from bucketload.client.inbox.repair import Repair
from bucketload.client.inbox.uploading_stack import UploadingStack, ignore
from bucketload.client.item_names import current_item, is_erased, name_item
from bucketload.client.job_list import newest_jobs
from bucketload.client.paging.changes import ChangeFilter, ChangePage, change_page
from bucketload.client.paging.downloads import Download, Listing, csv_blocks, prepare_download
from bucketload.client.paging.rejects import RejectPage, RejectReason, reject_page, reject_reasons
from bucketload.client.results import results, snapshot_results
from bucketload.client.uploads import LocalFile, OnBytes
from bucketload.ledger.decisions.decision import SeenJob
from bucketload.ledger.decisions.reruns import why_not_rerun
from bucketload.ledger.job import Job, Status
from bucketload.ledger.refusals import why_busy, why_not_amend, why_not_approve, why_not_retry, why_not_undo
from bucketload.ledger.reports import listings
from bucketload.ledger.reports.report import Report, report
from bucketload.ledger.review.changes import ItemChange
from bucketload.ledger.routes.direct import Phase
from bucketload.ledger.scopes.retirement import ScopeItems
from bucketload.ledger.undo import Spared, spared_items
from bucketload.reading.rejected import RejectedRecord

# `cancel` waits this long for the workers to stop. They notice within a second or two, but a dead one never says so.
LAST_COMMITS_SECONDS = 10


class JobTraits(NamedTuple):
    """What sort of job a job is.

    Args:
        activity: What it does, in a word such as "loading".
        is_undo: Whether it takes another job back.
        is_reviewed: Whether it compares its file with the table before it writes.
        is_snapshot: Whether its file replaces all of its feed's or scope's items.
        is_folder: Whether it loads a folder of parts.
    """

    activity: str
    is_undo: bool
    is_reviewed: bool
    is_snapshot: bool
    is_folder: bool


def _refuse(job: Job, action: str, reason: str | None) -> None:
    if reason:
        raise StackError(f"job {job.id} cannot be {action}: {reason}")


class Stack(UploadingStack):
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

    def check_feed(self, name: str) -> None:
        """Raise `UsageError`, which says what does exist, unless a feed or scope of that name exists or has loaded."""
        find_feed(self.ledger.table, name)

    def has_scopes(self, name: str) -> bool:
        """Return whether a name stands for a whole feed with placeholders, and not for a plain feed or one scope."""
        return find_feed(self.ledger.table, name).has_scopes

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

    def recent_jobs(self, feed: str, limit: int = 30) -> list[Report]:
        """Return the reports of one feed's or scope's latest jobs, newest first, without reading any other's.

        They are its complete loads, its jobs with a key whose files were read, and a scope's newest job that has ended.

        Args:
            feed: The name or prefix of a plain feed or of one scope.
            limit: The most jobs to give.
        """
        return recent_jobs(self.ledger, feed, limit)

    def report(self, job: JobName) -> Report:
        """Return a job's status, counts and cost, as they stand now."""
        return report(self.ledger, self.job(job))

    def traits(self, job: JobName) -> JobTraits:
        """Return what sort of job it is, which decides what the other methods have to show for it."""
        job = self.job(job)
        route = self.route(job)
        return JobTraits(
            job.kind.activity, not route.has_records, route.compares_first, route.replaces_scope, bool(job.folder)
        )

    def log_lines(self) -> Iterator[str]:
        """Yield the lines of the functions' log, oldest first. They include whatever a handler has printed."""
        pages = self.aws.logs.get_paginator("filter_log_events").paginate(logGroupName=self.outputs["LogGroup"])
        return (line for page in pages for event in page["events"] for line in event["message"].splitlines())

    def rejects(self, job: JobName) -> Iterator[RejectedRecord]:
        """Return a job's rejects, in line order."""
        return listings.rejects(self.ledger, self.store, self.job(job))

    def write_rejects(self, job: JobName, path: Path) -> None:
        """Write the rejects that are not mended yet to a new .csv or .jsonl file, which `amend` takes once fixed."""
        write_rejects(self, self.job(job), path)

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
        """Return each item that a job changes, before and after, in no particular order.

        Args:
            job: A reviewed job or a preview, for the differences that it found, or an undo, for what it wrote.
        """
        return changes_of(self, self.job(job))

    def change_summary(self, job: JobName, examples: int = 3) -> ChangeSummary:
        """Return the counts of a job's changes by kind and by field, with some examples.

        Args:
            job: As for `changes`.
            examples: How many of each kind, at most.
        """
        return summary_of(self, self.job(job), examples)

    def write_changes(self, job: JobName, file: TextIO) -> int:
        """Write a job's changes as CSV whose cells stay text in a spreadsheet, and return the number of items.

        Args:
            job: As for `changes`.
            file: Open it with `newline=""`, and for Excel with `encoding="utf-8-sig"`.
        """
        return write_changes_csv(file, self.changes(job))

    def change_page(
        self,
        job: JobName,
        *,
        kind: str = "",
        field: str = "",
        key: Sequence[object] = (),
        containing: str = "",
        after: str = "",
        limit: int = 50,
    ) -> ChangePage:
        """Return a page of a job's changes. It reads a bounded amount, so go on until `next` is None.

        Args:
            job: As for `changes`.
            kind: Only changes of this kind.
            field: Only items in which this field differs.
            key: Only the item whose key has these values, as for `get`.
            containing: Only items with this text in a value of their key, whatever its letter case.
            after: The `next` of the page before, which had the same filters.
            limit: The most changes on the page.
        """
        return change_page(self, self.job(job), ChangeFilter(kind, field, containing), key, after, limit)

    def reject_page(self, job: JobName, *, reason: str = "", after: str = "", limit: int = 50) -> RejectPage:
        """Return a page of a job's rejects. It reads a bounded amount, so go on until `next` is None.

        Args:
            job: The job that rejected them.
            reason: Only those of the `RejectReason` with this `id`.
            after: The `next` of the page before.
            limit: The most rejects on the page.
        """
        return reject_page(self, self.job(job), reason, after, limit)

    def reject_reasons(self, job: JobName) -> list[RejectReason]:
        """Return the reasons of a job's rejects, commonest first. Of a large job it counts only the first rejects."""
        return reject_reasons(self, self.job(job))

    def csv_blocks(self, job: JobName, listing: Listing) -> Iterator[bytes]:
        """Yield a CSV file, whose cells stay text in a spreadsheet, block by block.

        Args:
            job: The job.
            listing: "changes" or "rejects".
        """
        return csv_blocks(self, self.job(job), listing)

    def prepare_download(self, job: JobName, listing: Listing, *, resume: str = "", seconds: float = 15) -> Download:
        """Write the file of `csv_blocks` to the work bucket, which keeps it for a day.

        Args:
            job: The job.
            listing: "changes" or "rejects".
            resume: The `resume` of the call before.
            seconds: The time after which this call stops, and leaves the rest to the next.
        """
        return prepare_download(self, self.job(job), listing, resume, seconds)

    def get(self, feed: str, *key: object) -> dict[str, Any] | None:
        """Return one item as it is now, from whichever table its feed writes to, or None if there is none.

        Args:
            feed: A feed's name or prefix, or a scope's own prefix or label.
            key: The one or two values of the key. Text can stand for a number, and in base64 for bytes.
        """
        return current_item(self, feed, key)

    def is_erased(self, feed: str, *key: object) -> bool:
        """Return whether a key was erased, so that no load can bring its item back.

        Args:
            feed: A feed's name or prefix, or a scope's own prefix or label.
            key: The one or two values of the key, as for `get`.
        """
        return is_erased(self, name_item(self, feed, key))

    def why(self, feed: str, *key: object) -> ItemHistory:
        """Return the changes that jobs have made to one item, and what else explains its value.

        Args:
            feed: A feed's name or prefix, or a scope's own prefix or label.
            key: The one or two values of the key, as for `get`.
        """
        return item_history(self, feed, key)

    def phase(self, job: JobName) -> Phase:
        """Return what a running job is doing, and how far it has come.

        Args:
            job: The running job.
        """
        return self.route(self.job(job)).phase()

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

    def retry(self, name: str, *, reason: str | None = None, seen: SeenJob | None = None) -> Started:
        """Start what is unfinished of a job.

        Args:
            name: A job's id, or an object key for its newest job.
            reason: Why, for the record of the decision.
            seen: The job's status and run as the person saw them. If it has changed since, nothing is done.
        """
        job = self.job(name)
        _refuse(job, "retried", why_not_retry(job, time.time(), self.ledger.retention))
        return Started(job.id, self.start(self._decided("retry", job, reason, seen)), job.upload, job.run)

    def approve(self, name: str, *, reason: str | None = None, seen: SeenJob | None = None) -> Started:
        """Start to apply a held job.

        Args:
            name: A job's id, or an object key for its newest job.
            reason: Why, for the record of the decision.
            seen: The job's status and run as the person saw them. If it has changed since, nothing is done.
        """
        job = self.job(name)
        _refuse(job, "approved", why_not_approve(job, time.time()))
        return Started(job.id, self.start(self._decided("approve", job, reason, seen)), job.upload, job.run)

    def check_undo(self, job: JobName) -> None:
        """Raise `StackError` if a job cannot be undone now.

        Args:
            job: The load to take back.
        """
        job = self.job(job)
        _refuse(job, "undone", why_not_undo(self.ledger, job) or why_busy(self.ledger, job))

    def undo_effects(self, job: JobName) -> UndoEffects:
        """Return what undoing a job would do, and what it would cost."""
        return undo_effects(self.ledger, self.job(job))

    def undo(
        self,
        name: str,
        notify: Callable[[str], None] = ignore,
        *,
        reason: str | None = None,
        seen: SeenJob | None = None,
    ) -> Started:
        """Start a new job that takes a load back, and wait until that job exists.

        Args:
            name: A job's id, or an object key for its newest job.
            notify: Called with a message that explains a long wait.
            reason: Why, for the record of the decision.
            seen: The job's status, run and fixes as the person saw them. If it has changed since, nothing is done.
        """
        job = self.job(name)
        self.check_undo(job)
        _refuse(job, "undone", seen.why_more_fixes(len(self.ledger.fixes_without_key(job))) if seen else None)
        return self._start_new_job(self._decided("undo", job, reason, seen), notify)

    def items_to_retire(self, feed: str) -> RetirementEffects:
        """Look up a feed or a scope, check that it can be retired now, and return what that would do.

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
        return retirement_effects(items, self.ledger.retention.undo_days)

    def retire(self, feed: str, notify: Callable[[str], None] = ignore, *, reason: str | None = None) -> Started:
        """Start a job that deletes a feed's or a scope's items and ends its deadlines, and wait until that job exists.

        Args:
            feed: The name or prefix of a feed or of one scope. The feed may have been renamed or removed.
            notify: Called with a message that explains a long wait.
            reason: Why, for the record of the decision.
        """
        label = self.items_to_retire(feed).label
        return self._start_new_job({"retire": label, "decision": decision_request(self, reason).model_dump()}, notify)

    def rerun(
        self,
        job: JobName,
        notify: Callable[[str], None] = ignore,
        *,
        reason: str | None = None,
        seen: SeenJob | None = None,
    ) -> Started:
        """Start a job that loads a job's file again with today's feed, in its original place in upload order.

        It waits until the new job exists. That job is refused if it could not be exact.

        Args:
            job: A complete or undone load.
            notify: Called with a message that explains a long wait.
            reason: Why, for the record of the decision.
            seen: The job's status and run as the person saw them. If it has changed since, nothing is done.
        """
        job = self.job(job)
        _refuse(job, "rerun", why_not_rerun(job))
        return self._start_new_job(self._decided("rerun", job, reason, seen), notify)

    def acting_as(self, person: str) -> Self:
        """Return this stack with its decisions made in a person's name. They keep the caller's AWS identity too.

        Args:
            person: Somebody whom the caller has authenticated, such as an email address.
        """
        return replace(self, person=person)

    def waiting_at_most(self, seconds: float) -> Self:
        """Return this stack with a limit on each wait for a job to start, after which it raises `NotStartedYet`."""
        return replace(self, most_wait=seconds)

    def hold_reasons(self, job: JobName) -> list[HoldReason]:
        """Return why a job is held, with the counts of the loads before it. The list is empty unless it is held."""
        return hold_reasons(self.job(job))

    def refusals(self, job: JobName) -> dict[str, str | None]:
        """Return why "approve", "discard", "retry" and "undo" are not possible now. A possible one has None."""
        return refusals(self.ledger, self.job(job))

    def audit(
        self, feed: str | None = None, *, since: date | None = None, after: str = "", limit: int = 100
    ) -> DecisionPage:
        """Return a page of decisions, newest first.

        Args:
            feed: Only those of this feed or scope.
            since: Only those from this day on, in UTC.
            after: The `next` of the page before.
            limit: The most decisions on the page, up to 1,000.
        """
        return decision_page(self, feed, since, after, limit)

    def _decided(self, action: str, job: Job, reason: str | None, seen: SeenJob | None) -> dict[str, Any]:
        """Return the input of the execution that records a decision about a job, and carries it out."""
        check_seen(job, seen)
        return {action: job.id, "decision": decision_request(self, reason, seen).model_dump()}

    def _start_new_job(self, event: dict[str, Any], notify: Callable[[str], None]) -> Started:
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
        with explaining_expiry(undo, self.ledger.retention):
            yield from spared_items(self.ledger, self.store, undo)

    def cancel(self, name: str, *, reason: str | None = None, seen: SeenJob | None = None) -> Report:
        """Stop a job's writes or discard a held job, and return its report.

        Args:
            name: A job's id, or an object key for its newest job.
            reason: Why, for the record of the decision.
            seen: The job's status and run as the person saw them. If it has changed since, nothing is done.
        """
        job = self.job(name)
        check_seen(job, seen)
        if job.status in (Status.HELD, Status.RUNNING):
            found, job = job, cancel_job(self, job, decision_request(self, reason, seen))
            if found.status is Status.HELD and job.run == found.run:
                # A held job has no execution to stop and no workers to wait for.
                return report(self.ledger, job)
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

    def erase(self, feed: str, *key: object, lift: bool = False, reason: str | None = None) -> Erasure:
        """Delete an item for good, keep its key out of later jobs, and return where copies remain. It can be repeated.

        Args:
            feed: A feed's name or prefix, or a scope's own prefix or label.
            key: The one or two values of the key, as for `get`.
            lift: Let an erased key load again, instead of erasing it.
            reason: Why. The record of the decision keeps it for good, so it should not name a person.
        """
        eraser = ItemEraser(self, name_item(self, feed, key), decision_request(self, reason))
        return eraser.lift() if lift else eraser.erase()

    def sweep(self, days: int | None = None, *, dry_run: bool = False) -> Iterator[Repair]:
        """Start objects that never got a job, and fail jobs whose execution is gone, as the iteration goes on.

        Args:
            days: How far back to look. None looks back to the stack's creation, as far as jobs are kept.
            dry_run: Only list what would be done.
        """
        # The module is imported only here, because it brings in Powertools, which is slow to import.
        from bucketload.client.sweep import sweep

        return sweep(self, days, dry_run=dry_run)

    def wait_for_start(self, started: Started, notify: Callable[[str], None] = ignore) -> Job:
        """Wait until an execution has started its job.

        Args:
            started: What `start_job`, `preview`, `amend`, `retry`, `approve`, `undo` or `retire` gave.
            notify: Called with a message that explains a long wait.
        """

        def find() -> Job | None:
            job = self.ledger.job(started.job)
            if job is None or started.previous_run is None:
                return job
            # A run that somebody else's decision has started is not this one's.
            return job if started.execution in (job.execution, *(one.execution for one in job.decisions)) else None

        return waiting.wait_for_start(self, started.execution, find, notify)

    def wait(self, job: JobName, on_progress: Callable[[Report], None] = ignore) -> Report:
        """Wait until a job has ended, and return its report.

        Args:
            job: The job to wait for.
            on_progress: Called with each report of the running job.
        """
        return waiting.wait_for_end(self, self.job(job), on_progress)
