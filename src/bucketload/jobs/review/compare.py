"""Compares one shard of a file's changes with the feed's index and with the table."""

import secrets
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import chain, filterfalse

from bucketload.cost.usage import Usage
from bucketload.feeds import Feed
from bucketload.jobs.review.marks.shard_marks import ShardMarks
from bucketload.jobs.review.read_rounds import ReadRounds
from bucketload.jobs.review.rejected_rows import with_rows
from bucketload.jobs.review.scans.segments import keys_if_few
from bucketload.jobs.worker.erasure_sink import delete_erased
from bucketload.jobs.worker.group_owners import GroupOwners
from bucketload.jobs.worker.serving import Assignment
from bucketload.jobs.worker.sinks import marks_for
from bucketload.ledger.erasure.scrubbing import Scrubber
from bucketload.ledger.review import differences
from bucketload.ledger.review.judgement import IndexedFor
from bucketload.ledger.review.shard_plan import ShardPlan, plan_name, reject_ids_name
from bucketload.ledger.routes import route_of
from bucketload.ledger.scopes import index
from bucketload.ledger.tables.merge_registry import MergeRegistry
from bucketload.ledger.tables.throttles import Patience
from bucketload.ledger.tables.undone_loads import UndoneLoads
from bucketload.ledger.tasks import CompareCheckpoint, ComparedPart, CompareTask
from bucketload.records.batches import Ended, Ending
from bucketload.review.decisions import Decisions
from bucketload.review.findings import Count
from bucketload.review.index_entry import TO_DELETE, Entry, line_of
from bucketload.review.latest_changes import LatestChanges
from bucketload.review.rules import DecisionRules
from bucketload.review.stored_changes import SCANNED, StoredChange, changes_in
from bucketload.table.items.attributes import Attributes
from bucketload.table.items.changes import stored_units
from bucketload.table.items.keys import KeyFormat, fraction_of
from bucketload.table.items.precedence import Precedence
from bucketload.table.pacing.pacer import Pacer
from bucketload.table.requests.reader import THREADS, Reader

# The differences are stored, and the checkpoint is committed, each time that they have reached this size.
PART_BYTES = 32 << 20
# Whatever `verify` says, a shard reads at least about this many of its unchanged items.
SMALLEST_SAMPLE = 100
# If more than this share and this number of the sampled items differ from the index, all items are read.
STRAY_SHARE, STRAYS = 0.02, 2
# This many objects are fetched side by side.
FETCHES = 12


@dataclass
class _Shard:
    """The file's last change and the index's entry for each key of one shard."""

    changes: dict[bytes, StoredChange]
    entries: dict[bytes, Entry]
    groups: dict[str, list[StoredChange]]
    repeated: int = 0
    # The keys whose items a scan has seen just as the index has them.
    confirmed: set[bytes] = field(default_factory=set)

    def without_scanned(self, lines: Iterable[StoredChange]) -> Iterator[StoredChange]:
        """Yields the lines that come from no scan, and notes what the others confirm."""
        for line in lines:
            if line.kind != SCANNED:
                yield line
            elif (
                (entry := self.entries.get(line.key))
                and entry.fingerprint == line.fingerprint
                and entry.expiry == line.expiry
            ):
                self.confirmed.add(entry.key)


def compare(assignment: Assignment, task: CompareTask) -> Ended:
    services, job, feed = assignment.services, assignment.job, assignment.feed()
    plan = ShardPlan.model_validate_json(services.store.get(plan_name(job, task.number)))
    budget, pacer = assignment.budget(feed, reads=True)
    with ThreadPoolExecutor(max(THREADS, FETCHES)) as pool:
        marks = marks_for(services, job, pool, Patience(services.clock, assignment.deadline.seconds_to_start))
        shard = _load(assignment, task.number, feed, plan, pool)
        rules = _rules(assignment, feed, plan, shard)
        reads = ReadRounds(assignment, Reader(services.wire, budget.table, rules.keys, pool, pacer, budget), pacer)
        if job.reads.seems_empty and not reads.has_one_turn:
            reads.all_keys = keys_if_few(assignment, pool, budget, pacer, reads.waiting)
        owners = GroupOwners.of(assignment, feed, marks, pool)
        marked = ShardMarks(marks, owners, rules, shard.groups, shard.changes)
        if owners and shard.groups and owners.halts_for(marked.most_keys_of_a_group):
            return Ended(Ending.STOPPED)
        return _Comparer(assignment, shard, marked, reads, feed.verify, plan.loads).run(pacer)


def _load(assignment: Assignment, number: int, feed: Feed, plan: ShardPlan, pool: Executor) -> _Shard:
    """Reads the shard's index entries and its changes. Only the last row of each key is kept."""
    bucket, job, shard = assignment.services.store, assignment.job, _Shard({}, {}, {})
    assert job.compared
    parts = [(layer, name) for layer, names in plan.index_parts for name in names]
    for layer, name in parts:
        found = index.entries(bucket.get(name), layer, number, job.compared.shards)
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
            # The feed's `id` has changed, so no reject can match the stored ids, and they are cleared. If the key has
            # changed too, this is not done: items under the old key are to be deleted whatever is rejected.
            shard.entries = {key: entry._replace(record_id=b"") for key, entry in shard.entries.items()}
    contents = (
        content
        for first in range(0, len(plan.ranges), FETCHES)
        for content in pool.map(lambda wanted: bucket.get_range(*wanted), plan.ranges[first : first + FETCHES])
    )
    lines = chain.from_iterable(map(changes_in, contents))
    latest = LatestChanges.of(shard.without_scanned(lines) if job.reads.scan else lines)
    shard.changes, shard.groups, adopted, shard.repeated = latest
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
        # The job's start stands in for the current time, because the time affects the order of the keys, and every
        # attempt has to take them in the same order.
        now=job.started,
        since_last_load=plan.since_last_load,
        rejected=rejected,
        keeps_absent=plan.keeps_absent,
        job=job.id.encode(),
        unmatched_since={since.encode() for since in plan.unmatched_since},
        counted_from=plan.counted_from,
        precedence=UndoneLoads(assignment.services.ledger, job).precedence,
        successors=_successors(assignment, feed) if job.retires and job.merges else {},
    )


def _successors(assignment: Assignment, feed: Feed) -> dict[str, bool]:
    """Returns the merges that may have taken a retired merge's fields over, as `DecisionRules` describes them."""
    services, job = assignment.services, assignment.job
    assert job.table
    registry = MergeRegistry(services.ledger.table, job.table)
    others = [
        one for one in services.feeds() if one.table == feed.table and one.merges and not one.for_label(job.scope)
    ]
    deployed = set(map(registry.name_for, others))
    return {name: name in deployed for name in registry.merges(others).overlapping(job.stamp_name)}


class _Comparer:
    """Decides what becomes of each key of a shard, and stores those decisions in parts.

    A position is a key. First come the keys that need a consistent read, then the sample of unchanged keys that is
    verified, then the other unchanged keys, and last those whose items are kept without a row.
    """

    def __init__(
        self, assignment: Assignment, shard: _Shard, marked: ShardMarks, reads: ReadRounds, verify: float, loads: int
    ) -> None:
        self._marked, rules = marked, marked.rules
        self._assignment, self._shard, self._rules, self._reads = assignment, shard, rules, reads
        self._part, self._erased = Decisions(rules), marked.marks.erased
        assert isinstance(assignment.checkpointer.checkpoint, CompareCheckpoint)
        self._checkpoint = assignment.checkpointer.checkpoint
        if (share := self._checkpoint.verified_share) is None:
            share = verify and max(verify, SMALLEST_SAMPLE / max(len(shard.entries), 1))
        self._checkpoint = self._checkpoint.but(verified_share=share)
        self._position, self._strays = self._checkpoint.offset, self._checkpoint.strays
        if not self._position:
            self._part.findings.counts[Count.REPEATED] = shard.repeated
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
        start = 0
        # The methods are not kept in an attribute: that cycle would keep the shard in memory after its task.
        for keys, take in zip(self._groups, (self._doubtful, self._verify, self._other, self._kept), strict=True):
            for some in self._reads.take_all(keys, self._position - start, self._size_of, take):
                self._position += len(some)
                self._part.findings.counts[Count.BEFORE] += len(self._shard.entries.keys() & some)
                if self._part.size >= PART_BYTES:
                    self._save()
            start += len(keys)
            if self._position < start:
                break
        pacer.settle()
        self._save()
        return Ended(Ending.after(self._reads.waiting) if self._position < self._size else Ending.ALL_TRIED)

    def _size_of(self, key: bytes) -> int:
        changes = self._shard.changes
        return len(changes[key].item) if key in changes else 0

    def _doubtful(self, keys: Sequence[bytes], found: Mapping[bytes, Attributes] | None = None) -> bool:
        """Decides keys whose items have to be read consistently. `found` has the items if that has been done.

        Like `_verify`, `_other` and `_kept`, it returns whether it had the time. If not, it has taken none of the keys.
        """
        marked, keys = self._marked, self._marked.in_whole_groups(keys)
        changes = [self._shard.changes[key] for key in keys if key in self._shard.changes]
        from_marks = marked.look_up(changes)
        other_keys = [one.key for one in chain(from_marks.deletes, from_marks.overtaken if marked.owners else ())]
        wanted = list(dict.fromkeys([*keys, *other_keys])) if self._rules.stamp else []
        if (found is None or other_keys) and (found := self._reads.read(wanted, consistent=True).items) is None:
            return False
        if isinstance(refused_groups := marked.refused([*changes, *from_marks.overtaken], found), Ending):
            return False
        deleted_later = marked.deleted_later(changes, found) - from_marks.beaten
        self._assignment.checkpointer.use(marked.marks.take_usage())
        decided = marked.decide_groups(self._part, changes, from_marks, refused_groups, deleted_later, found)
        self._decide([key for key in keys if key not in decided and key not in deleted_later], found)
        return True

    def _without_erased(self, keys: Sequence[bytes]) -> Sequence[bytes]:
        """Decides the erased keys, and returns the others. Erased keys keep their positions, so attempts agree."""
        if not self._erased:
            return keys
        others = []
        for key in keys:
            if key in self._erased:
                self._part.erased(self._shard.changes.get(key), self._shard.entries.get(key))
            else:
                others.append(key)
        return others

    def _erase_again(self, keys: Sequence[bytes], found: Mapping[bytes, Attributes]) -> None:
        """Deletes the erased items that a backup has brought back. They are no differences, so no undo keeps them."""
        job = self._assignment.job
        if job.table_replaced and job.kind.has_effect:
            for key in filter(self._erased.__contains__, found.keys() & keys):
                delete_erased(self._assignment, key, stored_units(found[key]), only_if_loaded=True)

    def _decide(self, keys: Sequence[bytes], found: Mapping[bytes, Attributes]) -> None:
        self._erase_again(keys, found)
        for key in self._without_erased(keys):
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
        # So is the read of an item that a whole scan has not confirmed, since that has most likely changed.
        compared = self._assignment.job.compared
        consistent = self._reads.has_one_turn or (compared is not None and compared.by == "scan")
        confirmed = self._shard.confirmed
        # The scan may have seen an item that was erased afterwards, and that may now load again.
        if confirmed and self._erased:
            confirmed -= {key for key in keys if self._erased.was_lifted(key)}
        unconfirmed = list(filterfalse(confirmed.__contains__, keys))
        found, same, *_ = self._reads.read(unconfirmed, consistent=consistent, is_known=self._is_as_indexed)
        if found is None:
            return False
        differing = [key for key in unconfirmed if key not in same]
        # An eventually consistent read can be stale, and an undo puts back the item that is stored here. So the keys
        # that differ are read again consistently, unless the first read was consistent.
        writes = len(self._part.writes)
        if self._reads.has_one_turn:
            self._decide(differing, found)
        else:
            found = found if consistent else None
            if not self._doubtful(differing, found):
                return False
        self._strays += len(self._part.writes) - writes
        return self._trust(list(filterfalse(set(differing).__contains__, keys)) if differing else keys)

    def _other(self, keys: Sequence[bytes]) -> bool:
        widespread = self._strays > max(STRAYS, STRAY_SHARE * self._sampled)
        if widespread:
            return self._verify(keys)
        # The index may still list an item that was erased, and that may now load again.
        if self._erased and (lifted := set(filter(self._erased.was_lifted, keys))):
            return self._doubtful(sorted(lifted)) and self._trust([key for key in keys if key not in lifted])
        return self._trust(keys)

    def _trust(self, keys: Sequence[bytes]) -> bool:
        changes, entries, is_later = [], [], Precedence.is_later_row
        for key in self._without_erased(keys):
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
        for key in self._without_erased(keys):
            self._part.kept(self._shard.entries[key])
        return True

    def _is_as_indexed(self, key: bytes, stored: Attributes) -> bool:
        comparison, entry = self._rules.comparison, self._shard.entries[key]
        if self._rules.lacks_mark(stored):
            return False
        return comparison.expiry(stored) == int(entry.expiry) and (
            comparison.fingerprint(stored) == entry.fingerprint
            or not comparison.differing(stored, self._shard.changes[key].attributes)
        )

    def _save(self) -> None:
        """Stores the part and then commits, so that the ledger never lists one that cannot be read."""
        job, bucket, part = self._assignment.job, self._assignment.services.store, self._part
        outputs = self._checkpoint.outputs
        if self._position > self._checkpoint.offset:
            name = f"{job.run}-{self._checkpoint.number}-{secrets.token_hex(4)}"
            by_kind = {"findings": part.findings.to_json()}
            if part.writes:
                by_kind |= {"writes": b"".join(part.writes), "before": b"".join(part.before)}
            if part.kept_items:
                by_kind[differences.KEPT] = b"".join(part.kept_items)
            if part.unwritten:
                by_kind[differences.UNWRITTEN] = b"".join(part.unwritten)
            keeps_index = route_of(self._assignment.services.ledger, job).takes_turn
            if keeps_index and (part.writes or self._dropped):
                by_kind["entries"] = index.content_of(part.entries_in_doubt + self._dropped)
            objects = {differences.object_name(job.id, name, kind): content for kind, content in by_kind.items()}
            if keeps_index:
                folder = index.generation_folder(job.feed or "", job.id, job.run)
                objects[folder + name] = index.content_of(part.entries)
            scrubber = Scrubber(bucket, job, self._erased)
            scrubber.store(objects)
            self._assignment.checkpointer.use(Usage(puts=len(objects)))
            counts = {"kept": len(part.kept_items), "dropped": len(self._dropped), "unwritten": len(part.unwritten)}
            outputs += (ComparedPart(name=name, changes=len(part.writes), size=part.size, **counts),)
            for rejects in with_rows(self._assignment, part.rejects):
                listed = scrubber.lists.add_rejects(job, self._checkpoint, rejects, None)
                self._checkpoint = self._checkpoint.but(rejects=listed)
        self._assignment.checkpointer.use(self._erased.take_usage())
        checkpoint = self._checkpoint.but(size=self._size, offset=self._position, strays=self._strays, outputs=outputs)
        self._checkpoint, self._part = self._assignment.checkpointer.save(checkpoint), Decisions(self._rules)
        self._dropped = []
