"""Works out what a load would come to, with the same reader, model and item rules, but without AWS."""

import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any

from bucketload.clock import Clock
from bucketload.cost.prices import Prices, Sizing
from bucketload.feeds import Feed, FeedError
from bucketload.feeds.dated import date_in
from bucketload.jobs.check.columns import BLOCK_BYTES, FileProfile
from bucketload.jobs.check.key_census import KeyCensus, KeyFindings
from bucketload.jobs.check.local_objects import LocalObjects
from bucketload.jobs.check.trial import TrialRun
from bucketload.jobs.forecasts.forecast import Quote
from bucketload.jobs.forecasts.quotes import quote_first_load
from bucketload.ledger.checkpoint import Totals
from bucketload.ledger.job import ChosenFeed, Job, Status, Upload
from bucketload.ledger.reports.report import Report
from bucketload.ledger.reports.verdict import verdict
from bucketload.ledger.scopes.known_scopes import check_names
from bucketload.reading import Unreadable, decode_row
from bucketload.records.destination import keyed_by
from bucketload.records.feed_choice import AS_IT_IS, under_no_feed
from bucketload.records.file_reading import FileReading
from bucketload.records.folders.bookkeeping_files import BOOKKEEPING
from bucketload.records.folders.listing import check_totals, list_folder
from bucketload.records.folders.part_reading import PartReading
from bucketload.records.preparer import Preparer
from bucketload.records.reject_groups import RejectGroup
from bucketload.records.sampling import RecordWeight
from bucketload.table.items import ordering
from bucketload.table.items.attributes import decode_fields
from bucketload.table.items.reserved_names import reserved
from bucketload.table.items.table_shape import TableShape

# This id is as long as a real job's, since it is part of the size of an item without a key.
JOB_ID = "dry-run-00000000"
NOT_RUN = "The handler was not run, so it may yet skip, reject or change records. --run-handler runs it."
NO_KEYS = "The handler computes the key, so keys were not checked."
FIRST_LOAD = "The estimate is for a first load. `estimate --changing 2%` shows a later one."


@dataclass(frozen=True)
class DryRun:
    """All that `check` has found out about a file. For a file that could not be read, there is only the report."""

    report: Report
    # These are the first few items, as they would be stored.
    sample: list[dict[str, Any]] = field(default_factory=list)
    reject_groups: list[RejectGroup] = field(default_factory=list)
    keys: KeyFindings = field(default_factory=KeyFindings)
    quote: Quote | None = None
    profile: FileProfile | None = None


@dataclass(frozen=True)
class StackStandIn:
    """The settings, the prices and the table that a dry run uses in the place of a deployed stack."""

    # These two describe the feed's table, if that is an existing one. `described` is what DescribeTable returns.
    table: TableShape | None = None
    described: Mapping[str, Any] = field(default_factory=dict)
    sizing: Sizing = field(default_factory=Sizing)
    prices: Prices = field(default_factory=Prices.load)
    feeds: Sequence[Feed] = ()
    # This says whether a file under no feed is refused, as a stack does. Otherwise it is taken as it is.
    requires_feed: bool = False
    clock: Clock = field(default_factory=Clock)


def dry_run(
    source: Path | LocalObjects,
    key: str,
    feed: Feed,
    setting: StackStandIn,
    *,
    run_handler: bool,
    with_columns: bool = False,
) -> DryRun:
    """Tries a file, or a folder of parts. `key` is the file's object key, or that of the folder's marker."""
    now, path = time.time(), source if isinstance(source, Path) else source.paths[key]
    upload = Upload(bucket="", key=key, version=None, etag="", size=path.stat().st_size, second=int(now))
    feed = keyed_by(feed, setting.table)
    place = ordering.place(upload.second, 0, 0) if feed.key else ""
    job = Job(
        id=JOB_ID,
        upload=upload,
        execution="",
        started=now,
        **dict(ChosenFeed() if feed is AS_IT_IS else ChosenFeed.of(feed)),
        place=place,
        table=setting.table,
        merges=feed.merges,
    )
    with tempfile.TemporaryFile() as rows, ExitStack() as cleanup:
        try:
            if feed is AS_IT_IS and setting.requires_feed:
                raise under_no_feed(setting.feeds, key)
            check_names(feed)
            if feed.dated:
                date_in(feed.without_scope(key), feed.dated, datetime.fromtimestamp(now, UTC))
            with _reading(source, upload, feed, setting.feeds) as reading:
                staged = reading.stage(feed, lambda _, lines: rows.write(lines))
            if isinstance(source, LocalObjects):
                check_totals(feed.reviewed, staged.contents.read, staged.size)
        except (Unreadable, FeedError) as error:
            return DryRun(_refused(job, str(error)))
        job, layout = job.but(**dict(staged.contents)), reading.source.layout
        destination, tried_feed = job.destination, feed
        if not run_handler:
            destination, tried_feed = staged.sample.without_handler(destination, feed, layout)
        blind, keyless = tried_feed.handler != feed.handler, tried_feed.key != feed.key
        job = job.but(notes=(*job.notes, *[NOT_RUN] * blind, *[NO_KEYS] * keyless, *[FIRST_LOAD] * feed.snapshot))
        weight = RecordWeight(job.table, blind, job.read)
        census = cleanup.enter_context(closing(KeyCensus(job.read)))
        preparer = Preparer(destination, tried_feed, layout, starts=reading.starts)
        trial = TrialRun(tried_feed, preparer, census, weight, setting.clock, reading.starts)
        rows.seek(0)
        numbered = enumerate(rows)
        for chunk in staged.chunks:
            if not trial.run(list(islice(numbered, chunk.size))):
                break
        keys = census.findings(len(feed.key_names) > 1)
        trial.counts += keys.correction
        profile = FileProfile(layout, feed.nulls) if with_columns else None
        if profile:
            rows.seek(0)
            while lines := rows.readlines(BLOCK_BYTES):
                profile.add(list(map(decode_row, lines)))

    quote = quote_first_load(feed, setting.described, setting.sizing, setting.prices, staged, weight)
    job = job.but(estimate=quote.estimate)
    sample = [decode_fields(item.attributes) for item in trial.first_items]
    sample = [{name: item[name] for name in item if not (keyless and reserved([name]))} for item in sample]
    report = _refused(job, quote.refusal) if quote.refusal else _report(job, trial)
    return DryRun(report, sample, trial.rejects.commonest_first(), keys, quote, profile)


@contextmanager
def _reading(source: Path | LocalObjects, upload: Upload, feed: Feed, feeds: Sequence[Feed]) -> Iterator[FileReading]:
    if isinstance(source, Path):
        with source.open("rb") as stream:
            yield FileReading.open(stream, upload.key, upload.size, feed)
    else:
        folder = list_folder(source, source.part(upload.key), feed, feeds, lambda key: bool(BOOKKEEPING.search(key)))
        with closing(PartReading(source, folder, folder.parts, feed)) as reading:
            yield reading


def _refused(job: Job, reason: str) -> Report:
    return Report.of(job.but(status=Status.REFUSED, error=f"{job.upload.key}: {reason}", read=0), Totals())


def _report(job: Job, trial: TrialRun) -> Report:
    if trial.first_fault:
        fault, part = trial.first_fault
        job = job.but(status=Status.FAILED, error=f"{part or job.upload.key}, line {fault.line}: {fault.error}")
    else:
        status, error = verdict(trial.counts, lambda: trial.rejects)
        job = job.but(status=status, error=error and f"{job.upload.key}: {error}")
    return Report.of(job, Totals(counts=trial.counts, unprocessed=job.read - trial.counts.records))
