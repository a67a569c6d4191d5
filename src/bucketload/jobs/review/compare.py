"""Compares one shard of a file's changes with the feed's index and with the table."""

import math
import secrets
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, filterfalse

from bucketload.cost.usage import Usage
from bucketload.feeds import Feed
from bucketload.jobs.budgets import LiveBudget
from bucketload.jobs.review.marked import ShardMarks
from bucketload.jobs.worker.serving import Assignment
from bucketload.jobs.worker.sinks import marks_for
from bucketload.ledger.checkpoint import Output
from bucketload.ledger.review import differences
from bucketload.ledger.review.judgement import IndexedFor
from bucketload.ledger.review.shard_plan import ShardPlan, plan_name, reject_ids_name
from bucketload.ledger.scopes import index
from bucketload.ledger.tables.throttles import Patience
from bucketload.ledger.tables.undone_loads import UndoneLoads
from bucketload.records.batches import Ended, Ending
from bucketload.review.decisions import Decisions
from bucketload.review.findings import Count
from bucketload.review.index_entry import TO_DELETE, Entry, line_of
from bucketload.review.latest_changes import LatestChanges
from bucketload.review.rules import DecisionRules
from bucketload.review.stored_changes import StoredChange, changes_in
from bucketload.table.items.attributes import MAX_ITEM_BYTES, Attributes
from bucketload.table.items.keys import KeyFormat, fraction_of
from bucketload.table.items.portions import portions
from bucketload.table.items.precedence import Precedence
from bucketload.table.items.unparsed import Unparsed
from bucketload.table.pacing.pacer import Pacer
from bucketload.table.pacing.waiting import PacerWait
from bucketload.table.requests.reader import THREADS, IsKnown, Read, Reader

PART_BYTES = 32 << 20
# Keys that are read together: what the budget gives in a few seconds, and no more than memory holds.
MOST_READS, READ_SECONDS, MOST_READ_UNITS = 3000, 2, 6000
# They count only if all are read in time. So it begins with one key, whatever that costs, and grows by this factor.
FIRST_READS, READS_GROWTH = 1, 10
# The JSON of the items that are read together, and also of their changes, is limited to this size. Items may be far
# larger than those before them, and then the reading stops at the limit, and starts again with fewer keys.
MOST_READ_BYTES = 16 << 20
# Under this many units a second, the turn after a 400 KB item may not come within the same invocation.
SLOW_RATE = 10
# Whatever `verify` says, a shard reads at least about this many of its unchanged items.
SMALLEST_SAMPLE = 100
# More differences than these in the sample are no strays, and all items are read.
STRAY_SHARE, STRAYS = 0.02, 2
# Objects that are fetched side by side.
FETCHES = 12


@dataclass
class _Shard:
    changes: dict[bytes, StoredChange]
    entries: dict[bytes, Entry]
    groups: dict[str, list[StoredChange]]


def compare(assignment: Assignment) -> Ended:
    services, job, feed = assignment.services, assignment.job, assignment.feed()
    plan = ShardPlan.model_validate_json(services.store.get(plan_name(job, assignment.chunk.number)))
    budget = LiveBudget(services, job, feed, reads=True)
    pacer = budget.pacer()
    assignment.checkpointer.work_with(None, [pacer])
    with ThreadPoolExecutor(max(THREADS, FETCHES)) as pool:
        marks = marks_for(services, job, pool, Patience(services.clock, assignment.deadline.seconds_to_start))
        shard = _load(assignment, feed, plan, pool)
        rules = _rules(assignment, feed, plan, shard)
        reader = Reader(services.wire, budget.table, rules.keys, pool, pacer, budget)
        comparer = _Comparer(
            assignment, shard, ShardMarks(marks, rules, shard.groups), reader, _share(feed, shard), plan.loads
        )
        return comparer.run(pacer)


def _load(assignment: Assignment, feed: Feed, plan: ShardPlan, pool: Executor) -> _Shard:
    """Only the last row of each key is kept."""
    bucket, job, shard = assignment.services.store, assignment.job, _Shard({}, {}, {})
    assert job.compared
    parts = [(layer, name) for layer, names in plan.index_parts for name in names]
    for layer, name in parts:
        found = index.entries(bucket.get(name), layer, assignment.chunk.number, job.compared.shards)
        shard.entries |= {entry.key: entry for entry in found}
    if plan.generation:
        was, now = plan.generation.indexed_for, IndexedFor.of(feed)
        # A load that went past the index may have changed any item.
        if job.follows_unindexed or was.but(id=()) != now.but(id=()):
            shard.entries = {key: entry._replace(fingerprint=b"") for key, entry in shard.entries.items()}
        if was.key != now.key and job.table:
            # Only a table that was made anew has other keys, and it has none of the old items.
            shard.entries = {}
        elif was.key == now.key and was.id != now.id:
            # No reject could match an old id. Items under an old key are meant to go, rejected or not.
            shard.entries = {key: entry._replace(record_id=b"") for key, entry in shard.entries.items()}
    contents = (
        content
        for first in range(0, len(plan.ranges), FETCHES)
        for content in pool.map(lambda wanted: bucket.get_range(*wanted), plan.ranges[first : first + FETCHES])
    )
    shard.changes, shard.groups, adopted = LatestChanges.of(chain.from_iterable(map(changes_in, contents)))
    for key in adopted:
        shard.entries[key] = shard.entries.get(key, Entry(key, b"", b""))._replace(fingerprint=b"")
    if job.table and any(key.type != "S" for key in job.table.keys):
        for key in filterfalse(KeyFormat.of(job.table).fits, shard.entries.keys() - shard.changes.keys()):
            del shard.entries[key]
    assignment.checkpointer.use(Usage(gets=len(plan.ranges) + len(parts) + 1))
    return shard


def _rules(assignment: Assignment, feed: Feed, plan: ShardPlan, shard: _Shard) -> DecisionRules:
    job, rejected = assignment.job, set()
    if plan.has_rejects and not plan.keeps_absent:
        absent = {entry.record_id for key, entry in shard.entries.items() if key not in shard.changes}
        ids = assignment.services.store.lines(reject_ids_name(job)) if absent else ()
        rejected = absent.intersection(ids)
    return DecisionRules(
        feed=feed,
        table=job.table,
        snapshot=job.snapshot,
        stamp_name=job.stamp_name,
        stamp=job.ordering.stamp(0) if job.ordering else None,
        # Not the clock: every attempt has to take the keys in the same order.
        now=job.started,
        since_last_load=plan.since_last_load,
        rejected=rejected,
        keeps_absent=plan.keeps_absent,
        job=job.id.encode(),
        unmatched_since={since.encode() for since in plan.unmatched_since},
        counted_from=plan.counted_from,
        precedence=UndoneLoads(assignment.services.ledger, job).precedence,
    )


def _share(feed: Feed, shard: _Shard) -> float:
    return feed.verify and max(feed.verify, SMALLEST_SAMPLE / max(len(shard.entries), 1))


class _Comparer:
    """A position is a key. First come those that need a consistent read, then the verified share, then the rest."""

    def __init__(
        self, assignment: Assignment, shard: _Shard, marked: ShardMarks, reader: Reader, share: float, loads: int
    ) -> None:
        self._marked, rules = marked, marked.rules
        self._assignment, self._shard, self._rules, self._reader = assignment, shard, rules, reader
        services, self._part, self._most_reads = assignment.services, Decisions(rules), MOST_READS
        stopped = assignment.checkpointer.stopped
        self._waiting = PacerWait(assignment.deadline.seconds_to_start, stopped, services.now, services.sleep)
        # Of the keys that are being taken: how much JSON their items may have, how much they had, and if it was more.
        self._may_hold, self._held, self._was_too_large = math.inf, 0, False
        self._checkpoint = assignment.checkpointer.checkpoint
        share = share if self._checkpoint.verified_share is None else self._checkpoint.verified_share
        self._checkpoint = self._checkpoint.but(verified_share=share)
        self._position, self._strays = self._checkpoint.offset, self._checkpoint.strays
        self._units, self._has_one_turn = 0.0, False
        # The part's entries that leave the index without a delete, which an undo has to put back.
        self._dropped: list[bytes] = []

        doubtful, sampled, others = [], [], []
        for key, change in shard.changes.items():
            if not rules.seems_unchanged(change, shard.entries.get(key)):
                doubtful.append(key)
            elif share >= 1 or (fraction_of(key) - loads * share) % 1 < share:
                sampled.append(key)
            else:
                others.append(key)
        kept: list[bytes] = []
        for key, entry in shard.entries.items():
            if key not in shard.changes:
                (kept if entry.fingerprint and rules.keeps(entry) else doubtful).append(key)
        self._sampled = len(sampled)
        self._groups = [doubtful, sampled, others, kept]
        self._size = sum(map(len, self._groups))

    def run(self, pacer: Pacer) -> Ended:
        start, ended = 0, Ending.ALL_TRIED
        self._has_one_turn = pacer.rate() < SLOW_RATE
        # The methods are not kept in an attribute: that cycle would keep the shard in memory after its task.
        for keys, take in zip(self._groups, (self._doubtful, self._verify, self._other, self._kept), strict=True):
            reads = FIRST_READS
            while ended is Ending.ALL_TRIED and (some := self._next_keys(keys, self._position - start, reads)):
                units_before, self._held, self._was_too_large = self._units, 0, False
                # One key is read whatever it takes, or the shard could never be finished.
                self._may_hold = MOST_READ_BYTES if len(some) > 1 else math.inf
                taken = not self._waiting.over() and take(some)
                if self._was_too_large:
                    reads, self._most_reads = FIRST_READS, min(MOST_READ_BYTES // MAX_ITEM_BYTES, len(some) // 2)
                    continue
                if not taken:
                    ended = Ending.NO_BUDGET if self._waiting.missed else Ending.OUT_OF_TIME
                    break
                self._position, self._has_one_turn = self._position + len(some), False
                self._part.findings.counts[Count.BEFORE] += len(self._shard.entries.keys() & some)
                each = (self._units - units_before) / len(some)
                affordable = int(min(pacer.rate() * READ_SECONDS, MOST_READ_UNITS) / each) if each else MOST_READS
                fitting = len(some) * MOST_READ_BYTES // (2 * self._held) if self._held else MOST_READS
                reads = max(1, min(reads * READS_GROWTH, affordable, fitting, self._most_reads))
                if self._part.size >= PART_BYTES:
                    self._save()
            start += len(keys)
        pacer.settle()
        self._save()
        return Ended(ended)

    def _next_keys(self, keys: Sequence[bytes], first: int, most: int) -> list[bytes]:
        """Returns the keys to take together. Their changes are copied into the part, so their size is limited too."""
        changes = self._shard.changes

        def size_of(key: bytes) -> int:
            return len(changes[key].item) if key in changes else 0

        return next(portions(keys[first : first + most], size_of, MOST_READ_BYTES), [])

    def _doubtful(self, keys: Sequence[bytes]) -> bool:
        """Like the others, it returns whether it had the time. If not, it has taken none of the keys."""
        marked, changes = self._marked, [self._shard.changes[key] for key in keys if key in self._shard.changes]
        beaten, deletes = marked.look_up(changes)
        deletes = [delete for delete in deletes if delete.key not in self._shard.changes]
        found = self._read([*keys, *(one.key for one in deletes)] if self._rules.stamp else [], consistent=True).items
        if found is None:
            return False
        beaten |= marked.deleted_later(changes, found)
        self._assignment.checkpointer.use(marked.marks.take_usage())
        self._decide([key for key in keys if key not in beaten], found)
        for delete in deletes:
            self._part.replaced_by_group(delete, found.get(delete.key))
        return True

    def _decide(self, keys: Sequence[bytes], found: Mapping[bytes, Attributes]) -> None:
        for key in keys:
            entry = self._shard.entries.get(key)
            # An item that was in doubt and is not there must not make a mass delete look small.
            self._part.findings.counts[Count.BEFORE] -= bool(entry and not entry.fingerprint and key not in found)
            if change := self._shard.changes.get(key):
                self._part.present(change, entry, found.get(key))
            elif entry:
                entries = len(self._part.entries)
                self._part.absent(entry, found.get(key))
                if len(self._part.entries) == entries:
                    self._dropped.append(line_of(entry._replace(intent=entry.intent or TO_DELETE)))

    def _verify(self, keys: Sequence[bytes]) -> bool:
        # A key that had to be read twice might never be done, so a slow invocation's first read is a consistent one.
        found, same, *_ = self._read(keys, consistent=self._has_one_turn, is_known=self._is_as_indexed)
        if found is None:
            return False
        differing = [key for key in keys if key not in same]
        # The cheap read may have been stale, and what is stored as the item's past must not be.
        writes = len(self._part.writes)
        if self._has_one_turn:
            self._decide(differing, found)
        else:
            del found
            if not self._doubtful(differing):
                return False
        self._strays += len(self._part.writes) - writes
        return self._trust([key for key in keys if key in same] if differing else keys)

    def _other(self, keys: Sequence[bytes]) -> bool:
        widespread = self._strays > max(STRAYS, STRAY_SHARE * self._sampled)
        return self._verify(keys) if widespread else self._trust(keys)

    def _trust(self, keys: Sequence[bytes]) -> bool:
        changes, entries, is_later = [], [], Precedence.is_later_row
        for key in keys:
            change, entry = self._shard.changes[key], self._shard.entries[key]
            # An amendment does not beat a later row of its own file.
            if is_later(entry.row_stamp, change.stamp) and Precedence.same_file(
                entry.row_stamp.decode(), change.stamp.decode()
            ):
                self._part.kept(entry)
            else:
                changes.append(change)
                entries.append(entry)
        self._part.unchanged(changes, entries)
        return True

    def _kept(self, keys: Sequence[bytes]) -> bool:
        for key in keys:
            self._part.kept(self._shard.entries[key])
        return True

    def _is_as_indexed(self, key: bytes, stored: Attributes) -> bool:
        comparison, entry = self._rules.comparison, self._shard.entries[key]
        return comparison.expiry(stored) == int(entry.expiry) and (
            comparison.fingerprint(stored) == entry.fingerprint
            or not comparison.differing(stored, self._shard.changes[key].attributes)
        )

    def _read(self, keys: Sequence[bytes], *, consistent: bool, is_known: IsKnown | None = None) -> Read:
        if not keys:
            return Read(Unparsed(dict), set(), 0, 0)
        now = self._assignment.services.now
        began = now()
        read = self._reader.read(
            keys, self._waiting, consistent=consistent, is_known=is_known, most_bytes=self._may_hold
        )
        self._held, self._was_too_large = max(self._held, read.items.size if read.items else 0), read.is_too_large
        self._units += read.units
        limits = {"read capacity" if self._waiting.waited else "workers": now() - began}
        self._assignment.checkpointer.use(Usage(read_units=read.units, throttles=read.throttles, limits=limits))
        return read

    def _save(self) -> None:
        """The part is stored first, so that the ledger never lists one that cannot be read."""
        job, bucket, part = self._assignment.job, self._assignment.services.store, self._part
        outputs = self._checkpoint.outputs
        if self._position > self._checkpoint.offset:
            name = f"{job.run}-{self._checkpoint.number}-{secrets.token_hex(4)}"
            objects = {differences.object_name(job.id, name, "findings"): part.findings.to_json()}
            if part.writes:
                objects[differences.object_name(job.id, name, "writes")] = b"".join(part.writes)
                objects[differences.object_name(job.id, name, "before")] = b"".join(part.before)
            if part.kept_items:
                objects[differences.object_name(job.id, name, differences.KEPT)] = b"".join(part.kept_items)
            if (part.writes or self._dropped) and job.snapshot and not job.preview_of:
                in_doubt = part.entries_in_doubt + self._dropped
                objects[differences.object_name(job.id, name, "entries")] = index.content_of(in_doubt)
            if job.snapshot and not job.preview_of:
                objects[index.generation_folder(job.feed or "", job.id, job.run) + name] = index.content_of(
                    part.entries
                )
            for key, content in objects.items():
                bucket.put(key, content)
            self._assignment.checkpointer.use(Usage(puts=len(objects)))
            kept, dropped = len(part.kept_items), len(self._dropped)
            outputs += (Output(name=name, changes=len(part.writes), size=part.size, kept=kept, dropped=dropped),)
        checkpoint = self._checkpoint.but(size=self._size, offset=self._position, strays=self._strays, outputs=outputs)
        self._assignment.checkpointer.save(checkpoint)
        self._checkpoint, self._part = self._assignment.checkpointer.checkpoint, Decisions(self._rules)
        self._dropped = []
