"""What a load would come to, with the same reader, model and item rules, and no AWS."""

import re
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import IO, Any

from bucketload.feeds import Feed, FeedError
from bucketload.jobs.attempt import OUTAGE
from bucketload.jobs.chunking import cut
from bucketload.jobs.key_census import Hot, KeyCensus, Repeated
from bucketload.jobs.models import Counts, Job, Status, Totals, Upload
from bucketload.jobs.records import Preparer, Reading, Rejection
from bucketload.jobs.report import Report
from bucketload.jobs.targets import keyed_by
from bucketload.observe import for_report
from bucketload.reading import Layout, Row, Unreadable, decode_row
from bucketload.table import stamps
from bucketload.table.items import Item, reserved
from bucketload.table.shape import TableShape
from bucketload.table.values import decode_fields

ITEMS_SHOWN = 3
LINES_SHOWN = 5
MAX_REASONS = 100
# Records that are tried to learn whether the key is in the file, or comes from the handler.
KEY_TRIAL = 100
NOT_RUN = "The handler was not run, so it may yet skip, reject or change records. --run-handler runs it."
NO_KEYS = "The handler computes the key, so keys were not checked."


@dataclass
class RejectGroup:
    """Rejects whose reasons differ only in their values."""

    # The first one's.
    reason: str
    count: int = 0
    lines: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class DryRun:
    report: Report
    sample: list[dict[str, Any]] = field(default_factory=list)
    reject_groups: list[RejectGroup] = field(default_factory=list)
    repeated_keys: list[Repeated] = field(default_factory=list)
    hot_keys: list[Hot] = field(default_factory=list)


def dry_run(path: Path, key: str, feed: Feed, table: TableShape | None, *, run_handler: bool) -> DryRun:
    now = time.time()
    upload = Upload(bucket="", key=key, version=None, etag="", size=path.stat().st_size, second=int(now))
    feed = keyed_by(feed, table)
    place = stamps.place(upload.second, 0, 0) if feed.key else ""
    job = Job(id="check", upload=upload, execution="", started=now, feed=feed.id, place=place, table=table)
    job = job.but(merges=feed.mode == "merge")
    with tempfile.TemporaryFile() as staged, closing(KeyCensus()) as census:
        try:
            job, layout = _stage(job, path, feed, staged)
        except Unreadable as error:
            return DryRun(Report.of(job.but(status=Status.REFUSED, error=f"{key}: {error}"), Totals()))
        if feed.handler and not run_handler:
            job, feed = _without_handler(job, feed, layout, list(islice(_rows(staged), KEY_TRIAL)))
        trial = _Trial(Preparer(job, feed, layout), census)
        trial.run(_rows(staged))
        if NO_KEYS in job.notes:
            trial.sample = [{name: item[name] for name in item if not reserved([name])} for item in trial.sample]
        groups = sorted(trial.groups.values(), key=lambda group: -group.count)
        return DryRun(trial.report(job), trial.sample, groups, census.repeated(len(feed.key_names) > 1), census.hot())


def _stage(job: Job, path: Path, feed: Feed, staged: IO[bytes]) -> tuple[Job, Layout]:
    """As in a load, the whole file is read before its first record is looked at."""
    read = 0
    with path.open("rb") as stream:
        reading = Reading.open(stream, job.upload, feed)
        for chunk, rows in cut(reading.rows(), feed.chunk_records):
            staged.write(rows)
            read += chunk.size
    return job.but(read=read, **reading.findings()), reading.source.layout


def _rows(staged: IO[bytes]) -> Iterator[Row]:
    staged.seek(0)
    return map(decode_row, staged)


def _without_handler(job: Job, feed: Feed, layout: Layout, first_rows: list[Row]) -> tuple[Job, Feed]:
    """Both without the handler, and without a key if it is the handler that gives records one."""

    def accepts_any(job: Job, feed: Feed) -> bool:
        preparer = Preparer(job, feed, layout)
        return any(not isinstance(preparer.prepare(row, 0), Rejection) for row in first_rows)

    unkeyed = (
        job.but(notes=(*job.notes, NOT_RUN, NO_KEYS), place="", table=None, merges=False),
        replace(feed, handler=None, key=None, table=None, mode=None, fields=None),
    )
    try:
        keyed = job.but(notes=(*job.notes, NOT_RUN)), replace(feed, handler=None)
    except FeedError:
        return unkeyed
    return unkeyed if not accepts_any(*keyed) and accepts_any(*unkeyed) else keyed


class _Trial:
    def __init__(self, preparer: Preparer, census: KeyCensus) -> None:
        self._preparer = preparer
        self._census = census
        self._counts: Counter[str] = Counter()
        self._error: str | None = None
        self.sample: list[dict[str, Any]] = []
        self.groups: dict[str, RejectGroup] = {}

    def run(self, rows: Iterable[Row]) -> None:
        raised_in_a_row = 0
        for ordinal, row in enumerate(rows):
            try:
                prepared = self._preparer.prepare(row, ordinal)
            except Exception as error:
                self._error = self._error or f"line {row[0]}: {for_report(error)}"
                raised_in_a_row += 1
                if raised_in_a_row >= OUTAGE:
                    return
                continue
            raised_in_a_row = 0
            if isinstance(prepared, Rejection):
                self._reject(row[0], prepared.reason)
            else:
                self._store(row[0], prepared)

    def report(self, job: Job) -> Report:
        counts = Counts(**self._counts)
        if self._error:
            job = job.but(status=Status.FAILED, error=f"{job.upload.key}, {self._error}")
        else:
            job = job.but(status=Status.PARTIAL if counts.rejected else Status.SUCCEEDED)
        return Report.of(job, Totals(counts=counts, unprocessed=job.read - counts.records))

    def _store(self, line: int, items: list[Item]) -> None:
        new = sum(item.stamp is None or self._census.add(item, line) for item in items)
        self._counts["items"] += new
        self._counts["written" if new else "superseded" if items else "skipped"] += 1
        self.sample += [decode_fields(item.attributes) for item in items[: ITEMS_SHOWN - len(self.sample)]]

    def _reject(self, line: int, reason: str) -> None:
        self._counts["rejected"] += 1
        kind = re.sub(r"""(['"]).*?\1|(?<!\w)\d[\d,.]*""", "", reason)
        if kind not in self.groups and len(self.groups) >= MAX_REASONS:
            kind = reason = "other reasons"
        group = self.groups.setdefault(kind, RejectGroup(reason))
        group.count += 1
        if len(group.lines) < LINES_SHOWN:
            group.lines.append(line)
