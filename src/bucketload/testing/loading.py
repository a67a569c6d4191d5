"""Takes a file or some records through the reader and the record loop, into a table in memory."""

import io
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path
from typing import Any

import orjson

from bucketload import exact_json
from bucketload.clock import Clock
from bucketload.feeds import Feed, FeedError
from bucketload.feeds.dated import date_in
from bucketload.reading.rejected import RejectedRecord
from bucketload.records.batches import BatchResults, BatchSender, Watcher
from bucketload.records.destination import Destination, keyed_by
from bucketload.records.file_reading import FileReading
from bucketload.records.handler_stage import HandlerStage
from bucketload.records.preparer import Preparer
from bucketload.records.progress import Counts, Progress, SavedProgress
from bucketload.records.record_ids import RecordIds
from bucketload.review.index_entry import Entry
from bucketload.review.rules import DecisionRules
from bucketload.review.stored_changes import StoredChange, lines_of
from bucketload.table.items.attributes import encode_fields, to_json
from bucketload.table.items.changes import Change, OwnTable, merge_stamp, own_fields
from bucketload.table.items.ordering import Ordering, place
from bucketload.table.items.outcomes import Outcome
from bucketload.table.items.reserved_names import STAMP
from bucketload.table.items.table_shape import TableShape
from bucketload.testing.memory_table import Entries, Items, load_directly, load_reviewed

# This id is as long as a real one, since it is part of the size of an item without a key.
JOB_ID = "testing-00000000"


class LoadReport(Counts):
    """The counts and the notes of a load in a test."""

    read: int
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Loaded:
    """The result of a load in a test."""

    # The whole table after the load, without bucketload's own attributes.
    items: list[dict[str, Any]]
    rejects: list[RejectedRecord]
    report: LoadReport


def load(
    feed: Feed,
    source: str | PathLike[str] | Iterable[Mapping[str, Any]],
    *,
    items: Iterable[Mapping[str, Any]] = (),
    table: str | PathLike[str] | None = None,
) -> Loaded:
    """Loads a file, given by its path, or some records. Whatever the handler raises, other than `Reject`, is raised.

    Args:
        feed: The feed to load with.
        source: A file's path, or records as a JSON Lines file would hold them.
        items: What the table holds before the load.
        table: For a feed with an existing table, a file with the output of `aws dynamodb describe-table`.
    """
    now, shape = datetime.now(UTC).replace(microsecond=0), _shape(feed, table)
    feed = replace(keyed_by(feed, shape), threads=1)
    if isinstance(source, str | PathLike):
        key, content = feed.prefix + Path(source).name, Path(source).read_bytes()
        if feed.dated:
            date_in(key, feed.dated, now)
    else:
        key = feed.prefix + "records.jsonl"
        content = "".join(exact_json.dumps(dict(record)) + "\n" for record in source).encode()
        feed = _for_records(feed)
    reading, lines = FileReading.open(io.BytesIO(content), key, len(content), feed), io.BytesIO()
    contents = reading.stage(feed, lambda _, rows: lines.write(rows)).contents
    lines.seek(0)

    ordering = Ordering(place(int(now.timestamp()), 0, 0)) if feed.key else None
    stamp_name = merge_stamp(feed.label) if feed.merges else STAMP
    destination = Destination(
        job=JOB_ID,
        object_key=key,
        uploaded_at=now,
        conventions=contents.conventions,
        partition_prefix=JOB_ID,
        ordering=ordering,
        stamp_name=stamp_name,
        table=shape,
    )
    ids, collector = RecordIds(feed), _Collector()
    preparer = Preparer(destination, feed, reading.source.layout, ids if feed.snapshot else None)
    stage = HandlerStage(list(enumerate(lines)), feed, preparer)
    progress = Progress(SavedProgress(size=contents.read))
    # With no time to wait, RetryLater is raised like any other exception.
    BatchSender(stage, collector, collector, progress, Clock(), waited=math.inf).run(range(contents.read))

    stamp = ordering.stamp(0) if ordering else None
    rules = DecisionRules(feed, shape, feed.snapshot, JOB_ID.encode(), stamp_name, stamp, now.timestamp())
    stored, entries = _as_loaded_earlier(rules, ids, items)
    rejected = {one.encode() for reject in progress.new_rejects for one in ids.of_reject(reject)}
    # A reject that matches no item may stand for any of the absent ones, so all of those are kept.
    has_unmatched = rejected - {entry.record_id for entry in entries.values()}
    rules = replace(rules, rejected=rejected, unmatched_since={rules.job} if has_unmatched else ())
    changes = [StoredChange.of(line) for _, line in lines_of(collector.changes, rules.keys, rules.comparison)]
    ranks = {one: rank for rank, one in enumerate(rules.precedence.in_order({one.stamp.decode() for one in changes}))}
    changes.sort(key=lambda change: (ranks[change.stamp.decode()], int(change.ordinal)))
    after = load_reviewed(rules, changes, entries, stored) if feed.reviewed else load_directly(rules, changes, stored)
    prepared = progress.saved().counts
    counts = after.counts + Counts(skipped=prepared.skipped, rejected=prepared.rejected)
    report = LoadReport(read=contents.read, notes=contents.notes, **dict(counts))
    return Loaded([own_fields(item) for item in after.items.values()], progress.new_rejects, report)


def _as_loaded_earlier(
    rules: DecisionRules, ids: RecordIds, items: Iterable[Mapping[str, Any]]
) -> tuple[Items, Entries]:
    """Returns the table and the index as they would be if the feed had loaded these items before any other file."""
    feed, stamp, stored, entries = rules.feed, Ordering(place(0, 0, 0)).stamp(0), {}, {}
    own_table = OwnTable("given", feed.label, feed.key_names)
    for number, fields in enumerate(items):
        item = encode_fields(fields)[0] if rules.table else own_table.with_key(fields, number, 0)[0]
        key = rules.keys.encode(item)
        stored[key] = orjson.loads(to_json(item | {rules.stamp_name: {"S": stamp}}))
        if feed.snapshot:
            fingerprint = rules.comparison.fingerprint(item)
            entries[key] = Entry(key, fingerprint, stamp.encode(), record_id=ids.of_record(fields).encode())
    return stored, entries


def _shape(feed: Feed, file: str | PathLike[str] | None) -> TableShape | None:
    if not feed.table:
        return None
    if file is None:
        raise FeedError(
            f"the feed {feed.label!r} writes to the table {feed.table!r}. Save its description with "
            f'`aws dynamodb describe-table --table-name {feed.table} > table.json`, and give table="table.json"'
        )
    described = json.loads(Path(file).read_bytes())
    return TableShape.of(described["Table"], described.get("TimeToLiveDescription", {}))


def _for_records(feed: Feed) -> Feed:
    """Returns the feed without the settings that say how the feed's files are written."""
    names = "format encoding compression records delimiter quote escape columns header_line short_rows skip_rows"
    defaults: dict[str, Any] = {name: getattr(Feed, name) for name in [*names.split(), "trailer", "sheet"]}
    return replace(feed, **defaults)


class _Collector(Watcher):
    """Stands in for a task's sink and its watcher. It keeps the changes, and raises the first exception."""

    batch_units = 1000

    def __init__(self) -> None:
        self.changes: list[Change] = []

    def write(self, items: Sequence[Change]) -> BatchResults:
        self.changes += items
        return BatchResults([Outcome.STORED] * len(items))

    def deferred(self, line: int, error: BaseException) -> None:
        error.add_note(f"The record is on line {line}.")
        raise error
