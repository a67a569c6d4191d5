"""Takes a file or some records through the reader and the record loop, into a table in memory."""

import io
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path
from typing import Any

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
from bucketload.review.guard.history import LOADS_LEARNED
from bucketload.review.guard.judged_file import JudgedFile
from bucketload.review.rules import DecisionRules
from bucketload.review.stored_changes import StoredChange, lines_of
from bucketload.table.items.changes import Change, merge_stamp, own_fields
from bucketload.table.items.ordering import Ordering, place
from bucketload.table.items.outcomes import Outcome
from bucketload.table.items.reserved_names import STAMP
from bucketload.table.items.table_shape import TableShape
from bucketload.testing.feed_state import FeedState
from bucketload.testing.memory_table import AfterLoad, load_directly, load_reviewed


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
    # The reasons for which a stack would hold the file. `items` and `report` are as if it had been approved.
    held: list[str]
    # The other fields are for bucketload's own use: what the next load starts from, and what the guard has judged.
    shape: TableShape | None = field(repr=False, compare=False)
    # Each scope's state is under its label. The one that loaded last comes last, and has the current table.
    states: dict[str, FeedState] = field(repr=False, compare=False)
    judged: JudgedFile = field(repr=False, compare=False)


def load(
    feed: Feed,
    source: str | PathLike[str] | Iterable[Mapping[str, Any]],
    *,
    items: Iterable[Mapping[str, Any]] = (),
    table: str | PathLike[str] | None = None,
    after: Loaded | None = None,
    scope: Mapping[str, str] | None = None,
) -> Loaded:
    """Loads a file, given by its path, or some records. Whatever the handler raises, other than `Reject`, is raised.

    Args:
        feed: The feed to load with.
        source: A file's path, or records as a JSON Lines file would hold them.
        items: What the table holds before the load.
        table: For a feed with an existing table, a file with the output of `aws dynamodb describe-table`.
        after: The result of the feed's load before this one, in place of `items`. It is left as it is.
        scope: For a feed with placeholders, their values, such as {"supplier": "acme"}. By default they come from
            the file's folders if its path has the feed's prefix, or else from `after`, or else each is "example".
    """
    if after and items:
        raise ValueError("give either items or after, since the earlier result already says what the table holds")
    if after and (other := after.judged.feed.definition.label) != feed.label:
        raise ValueError(f"after is a result of the feed {other!r}. To start from its items, give items=result.items")
    earlier_shape = after.shape if after and table is None else None
    if feed.has_scopes or scope:
        feed = feed.for_scope(_scope_values(feed, source, after, scope))
    return load_into(earlier_shape or _shape(feed, table), feed, source, items, after)


def _scope_values(feed: Feed, source: object, after: Loaded | None, given: Mapping[str, str] | None) -> dict[str, str]:
    template = feed.prefix_template
    if given is not None:
        if set(given) != set(template.names) or not all(value and "/" not in value for value in given.values()):
            raise ValueError(f"scope needs a folder's name for each placeholder of {feed.prefix!r}, not {given!r}")
        return dict(given)
    parts = Path(source).parts if isinstance(source, str | PathLike) else ()
    # The shortest end of the path that fits is taken, since the folders above it may fit by chance.
    in_path = (template.values_at_start_of("/".join(parts[start:])) for start in reversed(range(len(parts))))
    is_telling = feed.prefix.count("/") > len(template.names)
    found = next(filter(None, in_path), None) if is_telling else None
    return found or (after.judged.feed.scope if after else dict.fromkeys(template.names, "example"))


def load_into(
    shape: TableShape | None,
    feed: Feed,
    source: str | PathLike[str] | Iterable[Mapping[str, Any]],
    items: Iterable[Mapping[str, Any]] = (),
    after: Loaded | None = None,
) -> Loaded:
    """Does what `load` does, for a table whose description has been read. None stands for the stack's own table."""
    states = dict(after.states) if after else {}
    now, number = datetime.now(UTC).replace(microsecond=0), sum(state.loads for state in states.values())
    # The id is as long as a real one, since it is part of the size of an item without a key.
    job, upload_place = f"testing-{number:08}", place(int(now.timestamp()), number, 0)
    feed = replace(keyed_by(feed, shape), threads=1)
    if isinstance(source, str | PathLike):
        key, content = feed.prefix + Path(source).name, Path(source).read_bytes()
        if feed.dated:
            date_in(feed.without_scope(key), feed.dated, now)
    else:
        key = feed.prefix + "records.jsonl"
        content = "".join(exact_json.dumps(dict(record)) + "\n" for record in source).encode()
        feed = _for_records(feed)
    reading, lines = FileReading.open(io.BytesIO(content), key, len(content), feed), io.BytesIO()
    contents = reading.stage(feed, lambda _, rows: lines.write(rows), reviewed=feed.reviewed).contents
    lines.seek(0)

    ordering = Ordering(upload_place) if feed.key else None
    stamp_name = merge_stamp(feed.definition.label) if feed.merges else STAMP
    destination = Destination(
        job=job,
        object_key=key,
        uploaded_at=now,
        conventions=contents.conventions,
        partition_prefix=job,
        ordering=ordering,
        stamp_name=stamp_name,
        table=shape,
    )
    ids, collector = RecordIds(feed), _Collector()
    preparer = Preparer(destination, feed, reading.source.layout, ids if feed.snapshot else None)
    rows = list(enumerate(lines))
    stage = HandlerStage(rows, feed, preparer)
    progress = Progress(SavedProgress(size=contents.read))
    # With no time to wait, RetryLater is raised like any other exception.
    BatchSender(stage, collector, collector, progress, Clock(), waited=math.inf).run(range(contents.read))

    stamp = ordering.stamp(0) if ordering else None
    rules = DecisionRules(feed, shape, feed.snapshot, job.encode(), stamp_name, stamp, now.timestamp())
    last = next(reversed(states.values()), None) or FeedState.with_items(rules, ids, items)
    state = replace(states.pop(feed.label, FeedState()), items=last.items) if after else last
    rejected = [one.encode() for reject in progress.new_rejects for one in ids.of_reject(reject)]
    unmatched = state.unmatched_after(rejected, job) if feed.snapshot else {}
    rules = replace(
        rules,
        rejected=set(rejected),
        unmatched_since={one.encode() for jobs in unmatched.values() for one in jobs},
        counted_from=state.remembered.counted_from,
    )
    applied, prepared = _apply(rules, collector.changes, state), progress.saved().counts
    counts = applied.counts + Counts(skipped=prepared.skipped, rejected=prepared.rejected)
    report = LoadReport(read=contents.read, notes=contents.notes, **dict(counts))
    file = JudgedFile(
        feed=feed,
        read=contents.read,
        rejected=counts.rejected,
        skipped=prepared.skipped,
        findings=applied.findings,
        digest=contents.digest,
        first_load=not (state.loads or state.entries),
        remembered=state.remembered,
        history=state.history,
    )
    history = (*state.history, *filter(None, [file.lesson()]))[-LOADS_LEARNED:]
    remembered = file.remember(state.remembered, upload_place)
    new_state = FeedState(applied.items, applied.entries, state.loads + 1, remembered, history, unmatched)
    # A stack neither judges nor remembers a file without records, unless it is a snapshot.
    is_load = bool(contents.read or feed.snapshot)
    reasons = {reject.ordinal: reject.reason for reject in applied.rejects}
    of_others = (preparer.reject(ordinal, rows[ordinal][1], reason) for ordinal, reason in reasons.items())
    return Loaded(
        items=[own_fields(item) for item in applied.items.values()],
        rejects=sorted([*progress.new_rejects, *of_others], key=lambda reject: reject.ordinal),
        report=report,
        held=list(file.reasons().values()) if feed.reviewed and is_load else [],
        shape=shape,
        states=states | {feed.label: new_state if is_load else state},
        judged=file,
    )


def _apply(rules: DecisionRules, prepared: Sequence[Change], state: FeedState) -> AfterLoad:
    changes = [StoredChange.of(line) for _, line in lines_of(prepared, rules.keys, rules.comparison)]
    # The stamps keep the file's order, in which they are nearly sorted. A set would take ten times the comparisons.
    stamps = dict.fromkeys(one.stamp.decode() for one in changes)
    ranks = {one: rank for rank, one in enumerate(rules.precedence.in_order(stamps))}
    changes.sort(key=lambda change: (ranks[change.stamp.decode()], int(change.ordinal)))
    if rules.feed.reviewed:
        return load_reviewed(rules, changes, state.entries, state.items)
    return load_directly(rules, changes, state.items)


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
    names += " reader trailer sheet member positions position_unit"
    defaults: dict[str, Any] = {name: getattr(Feed, name) for name in names.split()}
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
