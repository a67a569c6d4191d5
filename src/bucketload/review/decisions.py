"""Decides what becomes of each key, given its row, its entry in the index and the stored item."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from bucketload.reading.rejected import RejectedRecord
from bucketload.review.difference import Difference, DifferenceKind
from bucketload.review.findings import Count, Findings, RecordOutcome
from bucketload.review.index_entry import NOT_OWNED, TO_DELETE, TO_WRITE, Entry, line_of
from bucketload.review.rules import DecisionRules
from bucketload.review.stored_changes import IN_GROUP, ONE_OF_SEVERAL, StoredChange
from bucketload.table.items.attributes import Attributes, to_json
from bucketload.table.items.changes import stamp_in, stamps_on, stored_units, write_units
from bucketload.table.items.precedence import Precedence
from bucketload.table.items.reserved_names import OWNER, STAMP

# These differences come from the file. The others only put right what has happened to the table.
_OF_THE_FILE = {DifferenceKind.ADDED, DifferenceKind.CHANGED, DifferenceKind.DELETED}


@dataclass
class Decisions:
    """Decides keys one by one, and gathers their differences, their new entries and the counts."""

    rules: DecisionRules
    findings: Findings = field(default_factory=Findings)
    # These three hold lines that are ready to store. `ledger/review/differences.py` describes them.
    writes: list[bytes] = field(default_factory=list)
    before: list[bytes] = field(default_factory=list)
    entries: list[bytes] = field(default_factory=list)
    # The items that are kept because of unmatched rejects, as lines of JSON.
    kept_items: list[bytes] = field(default_factory=list)
    # The changes of groups that are not written, as lines without their items. Their groups' marks still list them.
    unwritten: list[bytes] = field(default_factory=list)
    # The records that are rejected because their items are another partner's. The rejects lack their rows.
    rejects: list[RejectedRecord] = field(default_factory=list)
    # The bytes in `writes`, `before`, `kept_items` and `unwritten`.
    size: int = 0

    @property
    def entries_in_doubt(self) -> list[bytes]:
        """The lines of the entries that have an intent, which is the last part of a line."""
        return [line for line in self.entries if not line.endswith(b"\t\n")]

    def unchanged(self, changes: Sequence[StoredChange], entries: Sequence[Entry]) -> None:
        """Records keys that need no write. Each entry has to hold its item's stamp and expiry time.

        It takes many keys at once, since nearly all keys of a snapshot are unchanged.
        """
        self.findings.counts[Count.COMPARED] += len(changes)
        self.findings.counts[Count.AFTER] += len(changes)
        self._record(changes, RecordOutcome.UNCHANGED)
        self.entries += [
            line_of((new.key, new.fingerprint, old.stamp, new.stamp, new.record_id, old.expiry, b"", b""))
            for new, old in zip(changes, entries, strict=True)
        ]

    def present(self, change: StoredChange, entry: Entry | None, stored: Attributes | None) -> None:
        """Decides a key for which the file has a row."""
        rules, comparison, stamp = self.rules, self.rules.comparison, change.stamp.decode()
        if rules.owner and rules.owner.is_kept_from(stored, change.attributes):
            self.refused(change)
            return
        # The row may lose to the stored item. An amendment's row may also lose to a later row of its own file.
        rivals = [stamp_in(stored, name) for name in {rules.stamp_name, STAMP}] if stored else []
        rivals += [entry.row_stamp.decode()] if entry and Precedence.same_file(entry.row_stamp.decode(), stamp) else []
        if rules.precedence.winner(rivals, stamp):
            if entry:
                self._keep(self._resolved(entry._replace(missing_since=b""), stored))
            self.not_written(change)
            return
        self._count_item(stored)
        if change.removes:
            # A delete is applied even if there is nothing to delete, because it has to leave its tombstone.
            how = DifferenceKind.DELETED if self._has_fields(stored) else DifferenceKind.SAME
            self._record([change], RecordOutcome.WRITTEN)
            self._differ(Difference(how, change, stored), Count.WRITES)
            return
        if stored is None and rules.feed.mode == "update":
            self._record([change], RecordOutcome.SKIPPED)
            self.not_written(change)
            return

        known = entry and self._resolved(entry, stored)
        as_before = entry is not None and entry.fingerprint == change.fingerprint
        wanted = change.attributes
        self.findings.see_names(wanted)
        if stored is None:
            how = DifferenceKind.REPAIRED if as_before else DifferenceKind.ADDED
        else:
            expiry = comparison.expiry(stored)
            differing = comparison.differing(stored, wanted)
            is_equal = not differing and not rules.needs_new_expiry(expiry, int(change.expiry))
            if rules.snapshot and is_equal and not self._needs_stamp(known, stored):
                self.unchanged([change], [Entry(change.key, b"", self._latest(stored).encode(), expiry=b"%d" % expiry)])
                return
            self.findings.counts[Count.COMPARED] += 1
            self.findings.counts[Count.CLAIMED] += rules.snapshot and known is None and self._is_claim(stored)
            for name in differing:
                self.findings.of_field(name).see(stored.get(name), wanted.get(name))
            if comparison.owned is None:
                self._see_erased(entry, stored, wanted)
                if rules.snapshot and STAMP in stored and self._needs_stamp(known, stored):
                    self.findings.taken_over.append(change.key.decode())
            unaltered = DifferenceKind.REPAIRED if rules.snapshot and not is_equal else DifferenceKind.SAME
            how = DifferenceKind.CHANGED if differing and not as_before else unaltered
        self._record([change], RecordOutcome.WRITTEN)
        self._differ(Difference(how, change, stored), Count.WRITES, entry)
        owned_since = known.stamp if known else NOT_OWNED
        new = Entry(change.key, change.fingerprint, owned_since, change.stamp, change.record_id, change.expiry)
        self._keep(new._replace(intent=TO_WRITE))

    def not_written(self, change: StoredChange) -> None:
        """Lists a change that is not written if it belongs to a group, since the group's mark has to list it."""
        if change.flag.endswith(IN_GROUP):
            bare = change._replace(fingerprint=b"", record_id=b"", expiry=b"0", units=b"1", item=b"{}")
            self.unwritten.append(bare.as_line() + b"\n")
            self.size += len(self.unwritten[-1])

    def refused(self, change: StoredChange) -> None:
        """Rejects the record of a change whose key is another partner's."""
        assert self.rules.owner
        self._record([change], RecordOutcome.REJECTED)
        self.rejects.append(RejectedRecord(int(change.line), int(change.ordinal), self.rules.owner.refusal, None))

    def erased(self, change: StoredChange | None, entry: Entry | None) -> None:
        """Records a key whose item was erased. Its record is skipped, and the key leaves the index."""
        self.findings.counts[Count.BEFORE] -= entry is not None
        if change:
            self.findings.counts[Count.ERASED] += 1
            self._record([change], RecordOutcome.SKIPPED)

    def kept(self, entry: Entry) -> None:
        """Records an item that stays in the table and in the index, although the file does not write it."""
        self.findings.counts[Count.PROTECTED] += 1
        self._keep(entry if self.rules.keeps_absent else entry._replace(missing_since=b""))

    def absent(self, entry: Entry, stored: Attributes | None) -> None:
        """Decides a key that is in the index, and for which the file has no row."""
        rules, known = self.rules, self._resolved(entry, stored)
        if stored is None or known is None or (rules.owner and rules.owner.is_kept_from(stored)):
            return
        if rules.keeps(entry):
            self.kept(known)
            return
        if (known.missing_since or rules.job) in rules.unmatched_since:
            self.findings.counts[Count.KEPT] += 1
            self.findings.counts[Count.NEWLY_KEPT] += not known.missing_since
            self._keep(known._replace(missing_since=known.missing_since or rules.job))
            self.kept_items.append(to_json(stored) + b"\n")
            self.size += len(self.kept_items[-1])
            return
        assert rules.stamp
        since = known.stamp.decode() if rules.table else rules.stamp
        # An item that another upload has written since it was last the feed's is no longer the feed's to delete.
        if Precedence.is_later(self._latest(stored, but=rules.stamp_name), since) or rules.is_taken_over(stored, since):
            self.findings.counts[Count.SPARED] += 1
        elif self._has_fields(stored):
            change = rules.delete(entry.key, rules.stamp.encode())
            self._differ(Difference(DifferenceKind.DELETED, change, stored), Count.DELETES, entry)
            if rules.comparison.owned is None and rules.table:
                self.findings.taken_over.append(entry.key.decode())
            self.entries.append(line_of(known._replace(missing_since=b"", intent=TO_DELETE)))

    def replaced_by_group(self, delete: StoredChange, stored: Attributes | None) -> bool:
        """Decides an item that an earlier group has left, and that the file's group lacks. Returns whether it goes."""
        stamp = stamp_in(stored, self.rules.stamp_name)
        if self.rules.owner and self.rules.owner.is_kept_from(stored):
            return False
        if not (stamp and self._has_fields(stored)) or Precedence.is_later(stamp, delete.stamp.decode()):
            return False
        self._count_item(stored)
        self._differ(Difference(DifferenceKind.DELETED, delete, stored), Count.DELETES)
        return True

    def _is_claim(self, stored: Attributes) -> bool:
        """Returns whether a partner replaces an item that a plain feed has loaded, or a plain feed a partner's item.

        The plain feed may have been another partner's, before both became scopes of one feed.
        """
        if self.rules.owner is None:
            return OWNER in stored and self.rules.comparison.owned is None
        if OWNER in stored or any(name in stored for name in self.rules.owner.values):
            return False
        is_merge = self.rules.stamp_name != STAMP
        return self._has_fields(stored) and any((name != STAMP) == is_merge for name in stamps_on(stored))

    def _count_item(self, stored: Attributes | None) -> None:
        """Counts an item from before the feed's reviews. A feed without an index knows only the items it meets."""
        if not self.rules.snapshot and self._has_fields(stored):
            stamp, counted_from = stamp_in(stored, self.rules.stamp_name), self.rules.counted_from
            self.findings.counts[Count.UNCOUNTED] += not counted_from or Precedence.uploaded_before(stamp, counted_from)

    def _see_erased(self, entry: Entry | None, stored: Attributes, wanted: Attributes) -> None:
        """Counts the attributes that a replace would erase, also those that are not compared."""
        if erased := [name for name in stored if name not in wanted and not name.startswith(STAMP)]:
            comparison = self.rules.comparison
            is_own = entry is not None and comparison.fingerprint(stored) == entry.fingerprint
            for name in erased:
                self.findings.of_field(name).erased += 1
                self.findings.of_field(name).erased_from_own += is_own and name not in comparison.ignored

    def _has_fields(self, stored: Attributes | None) -> bool:
        """Returns whether a delete would remove anything."""
        owned = self.rules.comparison.owned
        return stored is not None and (owned is None or any(name in stored for name in owned))

    def _needs_stamp(self, known: Entry | None, stored: Attributes) -> bool:
        """Returns whether the feed is taking the item over, and so has to write it even if it is unchanged.

        The new stamp lets an undo give the item back, and makes its old feed leave it alone.
        """
        if self.rules.table is None:
            return False
        if self.rules.lacks_mark(stored):
            return True
        if self.rules.stamp_name != STAMP:
            return known is None
        return known is None or Precedence.is_later(self._latest(stored), known.stamp.decode())

    def _latest(self, stored: Attributes, but: str = STAMP) -> str:
        """Returns the latest stamp that says whose item it is.

        For a replace, all stamps count. For a merge, a replace's stamp counts, and its own unless that is `but`.
        """
        own, stamps = self.rules.stamp_name, stamps_on(stored).items()
        return self.rules.precedence.winner([one for name, one in stamps if STAMP in (own, name) or name == own != but])

    def _resolved(self, entry: Entry, stored: Attributes | None) -> Entry | None:
        """Returns the entry without its intent, once the stored item has shown whether its write happened.

        It returns None if that write would have made the item the feed's, and never happened.
        """
        if entry.intent == TO_WRITE and entry.row_stamp.decode() in stamps_on(stored).values():
            entry = entry.written()
        if entry.stamp == NOT_OWNED and self.rules.table is None:
            entry = entry._replace(stamp=b"")
        if entry.intent:
            entry = entry._replace(intent=b"")
        return None if entry.stamp == NOT_OWNED else entry

    def _record(self, changes: Sequence[StoredChange], outcome: str) -> None:
        """Notes what the changes mean for their records."""
        several = [int(change.ordinal) for change in changes if change.flag and change.flag.startswith(ONE_OF_SEVERAL)]
        if several:
            self.findings.several.setdefault(outcome, []).extend(several)
        self.findings.records[outcome] += len(changes) - len(several)

    def _differ(self, difference: Difference, count: str, entry: Entry | None = None) -> None:
        """Adds a change that has to be written, and counts it under `count` and under its kind."""
        change, before, before_line = difference.change, difference.before, difference.before_line()
        units = int(change.units)
        # DynamoDB bills the larger of the item as it was and as it is. No item is larger than its JSON.
        if before and write_units(len(before_line)) > units:
            units = max(units, stored_units(before))
            change = change._replace(units=b"%d" % units)
        if difference.how in _OF_THE_FILE:
            self.findings.see_item(change.key, *self._fingerprints(difference, entry))
        counts = self.findings.counts
        counts[difference.how] += 1
        counts[count] += 1
        counts[Count.UNITS] += units
        self.writes.append(change.as_line() + b"\n")
        self.before.append(before_line)
        self.size += len(self.writes[-1]) + len(self.before[-1])

    def _fingerprints(self, difference: Difference, entry: Entry | None) -> tuple[bytes, bytes]:
        """Returns the fingerprints of the item's judged fields before and after. An empty one stands for no item."""
        how, change, before = difference
        judged, is_deleted = self.rules.judged, how is DifferenceKind.DELETED
        # The known fingerprints serve unless the review ignores some of the fields that they cover.
        are_known = judged is self.rules.comparison
        old = entry.fingerprint if entry and are_known else b""
        new = b"" if is_deleted else change.fingerprint if are_known else judged.fingerprint(change.attributes)
        return old or (judged.fingerprint(before) if before else b""), new

    def _keep(self, entry: Entry | None) -> None:
        """Adds the entry to the new index. Only a snapshot has one."""
        if entry and self.rules.snapshot:
            self.findings.counts[Count.AFTER] += 1
            self.entries.append(line_of(entry))
