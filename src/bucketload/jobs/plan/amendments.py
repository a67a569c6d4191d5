"""A file of fixes for an earlier job. It takes that job's feed, its decisions and its place in upload order."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from io import BufferedReader
from posixpath import basename, dirname, join

from bucketload.feeds import Feed
from bucketload.feeds.model.fields import Fields
from bucketload.feeds.model.terms import Terms
from bucketload.feeds.survey.file_survey import Survey
from bucketload.feeds.unread import covers
from bucketload.jobs.services import Services
from bucketload.ledger.bucket.work_bucket import FilePlan
from bucketload.ledger.job import Amends, Job, Status, Target
from bucketload.ledger.ledger import Ledger
from bucketload.ledger.refusals import why_not_amend
from bucketload.reading import Layout, Row, Unreadable
from bucketload.reading.amendment_files import ROW, AmendmentFile, check_upload_not_rejects, is_amendment_file
from bucketload.reading.names import fold
from bucketload.reading.partitions import with_path_values
from bucketload.records.file_reading import FileContents, FileReading
from bucketload.table.items import ordering

HEAD_BYTES = 4096
# A file may have this many fixes, since their ordinals are held in memory.
MOST_FIXES = 5_000_000


def has_fixes(ledger: Ledger, job_id: str, but: str = "") -> bool:
    """Whether an amendment of the job, other than `but`, may have written something."""
    return any(one.id != but and one.status is not Status.REFUSED for one in ledger.amendments(job_id))


def job_to_amend(services: Services, name: str) -> Job:
    if (job := services.ledger.job(name)) is None:
        raise Unreadable(f"there is no job {name!r} to amend")
    return job


def inherit(services: Services, job: Job, name: str) -> Target:
    """Returns the target of the job that is amended. An amendment of an amendment counts with the first job."""
    amended = job_to_amend(services, name)
    if reason := why_not_amend(amended, services.now()):
        raise Unreadable(f"job {name} cannot be amended: {reason}")
    # An amendment that has no place numbers its records afresh, so it is a first job itself.
    first = amended.amends if amended.amends and amended.place else None
    first = first or Amends(
        job=amended.id, upload=amended.first_upload, read=amended.read, number=0, unkeyed=not amended.place
    )
    number = services.ledger.count_for_amendments(first.job, "amendments", 1, amended.expires)
    if number >= ordering.AMENDMENTS:
        raise Unreadable(f"a job can be amended {ordering.AMENDMENTS - 1:,} times. Upload this file without --amends")
    amends = first.but(number=number)
    services.ledger.link_amendment(job, amends)
    # Fixes have stamps even without a key, so that of two for one record the later wins.
    place = amended.place or ordering.place(first.upload.second, 0, 0)
    return amended.target.but(
        amends=amends,
        place=place,
        # Fixes without a key can do no harm that a review would show.
        reviewed=amended.reviewed and not amends.unkeyed,
        folder=False,
        follows_unindexed=False,
        scan_segments=0,
        table_replaced=False,
    )


def open_reading(services: Services, stream: BufferedReader, job: Job, feed: Feed) -> FileReading:
    """Opens a job's file, as a file of fixes if the job is an amendment."""
    if job.amends:
        return Amendment(services, stream, job, feed)
    check_upload_not_rejects(job.key, stream.peek(HEAD_BYTES)[:HEAD_BYTES])
    return FileReading.open(stream, job.key, job.upload.size, feed)


class Amendment(FileReading):
    """The reading of a file of fixes: either the edited output of `rejects --out`, or a file in the feed's own form."""

    def __init__(self, services: Services, stream: BufferedReader, job: Job, feed: Feed) -> None:
        assert job.amends
        self._ledger, self._job, self._first = services.ledger, job, job.amends
        self._conventions = job_to_amend(services, job.amends.job).conventions
        plan = services.store.plan(job.amends.job)
        original = plan.layout_read
        self._follows_fixes = job.amends.unkeyed and has_fixes(services.ledger, job.amends.job, but=job.id)
        self._given: deque[int | None] = deque()
        self._ordinals: deque[int | None] = deque()
        self._seen: set[int] = set()
        # Amendments are uploaded to another folder, but take the path fields of the file that they fix.
        key = join(dirname(job.amends.upload.key), basename(job.upload.key))
        if is_amendment_file(stream.peek(HEAD_BYTES)[:HEAD_BYTES]):
            rejects_file = AmendmentFile(stream, job.upload.key, original)
            source, self._given = rejects_file.source, rejects_file.ordinals
            _check_nothing_is_missing(plan, feed, source.layout)
            if source.layout.columns is None:
                source = with_path_values(source, key, feed.read_options())
        else:
            source = FileReading.open(stream, key, job.upload.size, feed).source
            source = replace(source, layout=replace(source.layout, delimiter=original.delimiter))
        super().__init__(source, Survey(feed, source.layout))

    def rows(self) -> Iterator[Row]:
        for row in self.source.rows:
            ordinal = self._given.popleft() if self._given else None
            if self._first.unkeyed and (ordinal is None or ordinal in self._seen):
                ordinal = None
                if self._follows_fixes:
                    raise Unreadable(
                        f"line {row[0]}: the row has no {ROW} of its own. The job has fixes already and its feed has "
                        "no key, so the record might be stored twice. Fix the file that `rejects --out` writes, or "
                        "upload new records without --amends"
                    )
            if ordinal is not None:
                self._seen.add(ordinal)
            if len(self._seen) > MOST_FIXES:
                raise Unreadable(f"line {row[0]}: a file of fixes can hold {MOST_FIXES:,} records. Split it")
            self._ordinals.append(ordinal)
            yield row

    def ordinals(self, count: int) -> list[int] | None:
        """Returns the ordinals of the next rows. A new row comes after the original file's, and after earlier fixes."""
        known = [self._ordinals.popleft() for _ in range(count)]
        added = self._ledger.count_for_amendments(self._first.job, "rows", count, self._job.expires)
        return [new if old is None else old for new, old in enumerate(known, self._first.read + added - count)]

    def fixes(self) -> list[int]:
        return sorted(self._seen)

    def findings(self) -> FileContents:
        note = f"Amends job {self._first.job}, and has its place in upload order."
        return FileContents(conventions=self._conventions, notes=(note, *super().findings().notes))


def _check_nothing_is_missing(plan: FilePlan, feed: Feed, fixes: Layout) -> None:
    """Refuses fixes that lack a column which the feed reads now, since a default would take its place."""
    if plan.terms is None or plan.terms.names_read is None:
        return
    then, now = plan.terms.names_read, Terms.of(feed).names_read
    may_read_any = now is None or bool(feed.model and feed.extra_columns is None and Fields(feed.model).reshapes)
    if plan.layout.columns is None:
        missing = may_read_any or not covers(then, now)
    else:
        left_out = set(map(fold, plan.layout.columns)) - set(map(fold, fixes.columns or ()))
        missing = any(may_read_any or name in (now or ()) for name in left_out) or not all(
            covers(inside, (now or {}).get(name, inside)) for name, inside in then.items()
        )
    if missing:
        raise Unreadable(
            "the feed may read columns that were left out of the rejects. Send the fixed rows in the form of the "
            "original file. If a model validator reads no column beside the model's own, set extra_columns=[]"
        )
