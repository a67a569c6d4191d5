"""What tombstones and groups' marks mean for a review, so that it shows and keeps all that Apply will do."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from bucketload.jobs.worker.group_owners import GroupOwners, WantedGroup
from bucketload.ledger.tables.marks import Mark, Marks
from bucketload.records.batches import Ending
from bucketload.review.decisions import Decisions
from bucketload.review.rules import DecisionRules
from bucketload.review.stored_changes import IN_GROUP, StoredChange
from bucketload.table.items.attributes import Attributes
from bucketload.table.items.keys import key_of_texts, texts_of
from bucketload.table.items.precedence import Precedence


class FromGroupMarks(NamedTuple):
    """What the groups' marks mean for some of a shard's changes."""

    # The keys whose groups have lost to later ones.
    beaten: set[bytes]
    # The deletes of the items that earlier groups have left, and that the file's groups lack. Such a delete takes the
    # place of an earlier plain row for its key.
    deletes: list[StoredChange]
    # The changes of groups that have not lost, for whose keys the file has a later plain row.
    overtaken: list[StoredChange]


@dataclass
class ShardMarks:
    """Looks up the marks that concern the changes of one shard. All groups under a partition key are in one shard."""

    marks: Marks
    # This is None unless the job is a partner's, in an existing table.
    owners: GroupOwners | None
    rules: DecisionRules
    # The changes of the file's last group under each partition key.
    groups: Mapping[str, Sequence[StoredChange]]
    # The file's last change for each key. A later plain row may have replaced some of a group's changes.
    latest: Mapping[bytes, StoredChange]

    @cached_property
    def _earlier_rows(self) -> dict[str, list[bytes]]:
        """The keys of the plain rows that come before the group of their partition key, and that the group lacks."""
        earlier: dict[str, list[bytes]] = {}
        for change in self.latest.values() if self.groups else ():
            if self._is_before_group(change):
                earlier.setdefault(texts_of(change.key)[0], []).append(change.key)
        return earlier

    def _is_before_group(self, change: StoredChange) -> bool:
        if change.flag.endswith(IN_GROUP) or not (group := self.groups.get(texts_of(change.key)[0])):
            return False
        return Precedence.is_later_row(group[0].stamp, change.stamp)

    @property
    def most_keys_of_a_group(self) -> int:
        """The largest number of keys that `in_whole_groups` can put together for one group."""
        sizes = (len(group) + len(self._earlier_rows.get(partition, ())) for partition, group in self.groups.items())
        return max(sizes, default=0)

    def in_whole_groups(self, keys: Sequence[bytes]) -> Sequence[bytes]:
        """Returns the keys to decide in a round. A partner's group has all of its keys in the round of its first one.

        Apply treats the lines that it gets as the whole group, so one decision has to accept or refuse them all. The
        earlier plain rows come along, since the group may delete their items.
        """
        if not (self.owners and self.groups):
            return keys
        whole: list[bytes] = []
        for key in keys:
            change, partition = self.latest.get(key), texts_of(key)[0]
            if not (change and (group := self.groups.get(partition))):
                whole.append(key)
                continue
            if not (change.flag.endswith(IN_GROUP) or self._is_before_group(change)):
                whole.append(key)
            if key == self._first_key(group):
                whole += [one.key for one in group if self.latest[one.key] is one]
                whole += self._earlier_rows.get(partition, ())
        return whole

    def _first_key(self, group: Sequence[StoredChange]) -> bytes:
        """Returns the key with which a group is decided: its first that no later row replaces, or else its first."""
        return next((one for one in group if self.latest[one.key] is one), group[0]).key

    def refused(self, changes: Iterable[StoredChange], stored: Mapping[bytes, Attributes]) -> set[str] | Ending:
        """Returns the partition keys of those of the changes' groups that are refused.

        A group is refused if its partition key or one of its items is another partner's.
        """
        if not (self.owners and self.rules.owner):
            return set()
        members = [(change, texts_of(change.key)[0]) for change in changes if change.flag.endswith(IN_GROUP)]
        # A group that only deletes has no example, and needs no partition key of its own.
        examples = {partition: change for change, partition in members if not change.removes}
        is_others = self.rules.owner.is_kept_from
        met = {partition for one, partition in members if is_others(stored.get(one.key), one.attributes)}
        wanted = [WantedGroup(one, example=change.attributes) for one, change in examples.items() if one not in met]
        if isinstance(taken := self.owners.taken(wanted), Ending):
            return taken
        return met | {group.partition for group in taken}

    def look_up(self, changes: Sequence[StoredChange]) -> FromGroupMarks:
        """Reads the marks of the changes' groups. What concerns a whole group comes with the group's first key."""
        partitions = [(change, texts_of(change.key)[0]) for change in changes] if self.groups else []
        concerned = [
            (change, partition)
            for change, partition in partitions
            if change.flag.endswith(IN_GROUP)
            or self._is_before_group(change)
            or (partition in self.groups and change.key == self._first_key(self.groups[partition]))
        ]
        marks = self.marks.read([self.marks.group(partition) for _, partition in concerned], consistent=True)
        found = FromGroupMarks(set(), [], [])
        for change, partition in concerned:
            mark, group = marks.get(self.marks.group(partition), Mark()), self.groups[partition]
            if self.rules.precedence.beats(mark.stamp, (stamp := group[0].stamp).decode()):
                # A plain row has a stamp of its own, so it does not lose with the group whose line it replaces.
                if change.flag.endswith(IN_GROUP):
                    found.beaten.add(change.key)
            elif change.key == self._first_key(group):
                lacking = sorted(mark.known - {texts_of(member.key)[1] for member in group})
                stale = (key_of_texts([partition, sort]) for sort in lacking)
                found.deletes.extend(self.rules.delete(key, stamp, IN_GROUP) for key in stale if key not in self.latest)
                found.overtaken.extend(member for member in group if self.latest[member.key] is not member)
            elif self._is_before_group(change) and texts_of(change.key)[1] in mark.known:
                found.deletes.append(self.rules.delete(change.key, stamp, IN_GROUP))
        return found

    def decide_groups(
        self,
        part: Decisions,
        changes: Sequence[StoredChange],
        from_marks: FromGroupMarks,
        refused_groups: set[str],
        deleted_later: set[bytes],
        found: Mapping[bytes, Attributes],
    ) -> set[bytes]:
        """Records what groups delete, and which of their changes are not written. Returns the keys it has decided."""

        def is_refused(change: StoredChange) -> bool:
            return bool(refused_groups) and texts_of(change.key)[0] in refused_groups

        members = (one for one in changes if one.flag.endswith(IN_GROUP))
        kept_out = [one for one in members if one.key in deleted_later or is_refused(one)]
        for member in [*kept_out, *from_marks.overtaken]:
            if member.key not in self.marks.erased:
                (part.refused if is_refused(member) else part.not_written)(member)
        decided = from_marks.beaten | {one.key for one in kept_out if one.key not in self.marks.erased}
        for delete in from_marks.deletes:
            is_others = self.rules.owner and self.rules.owner.is_kept_from(found.get(delete.key))
            if not (is_others or is_refused(delete)):
                deletes_item = part.replaced_by_group(delete, found.get(delete.key))
                # An earlier plain delete is still needed for its tombstone, unless the group's delete leaves one.
                if (plain := self.latest.get(delete.key)) and (deletes_item or not plain.removes):
                    decided.add(delete.key)
        return decided

    def deleted_later(self, changes: Sequence[StoredChange], stored: Mapping[bytes, Attributes]) -> set[bytes]:
        """Returns the keys of the changes that a tombstone beats.

        No tombstone is read for an item that has the feed's stamp, since that stamp decides who wins.
        """
        self.marks.erased.expire()
        if not changes or not self.marks.may_have_tombstones():
            return set()
        unstamped = (change for change in changes if self.rules.stamp_name not in stored.get(change.key, ()))
        wanted = {change.key: (change.stamp.decode(), self.marks.tombstones(change.key)) for change in unstamped}
        return set(self.marks.beaten(wanted, {}, consistent=True))
