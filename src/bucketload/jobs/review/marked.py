"""What tombstones and groups' marks mean for a review, so that it shows and keeps all that Apply will do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from bucketload.jobs.worker.group_owners import GroupOwners, WantedGroup
from bucketload.ledger.tables.marks import Mark, Marks
from bucketload.records.batches import Ending
from bucketload.review.rules import DecisionRules
from bucketload.review.stored_changes import IN_GROUP, StoredChange
from bucketload.table.items.attributes import Attributes
from bucketload.table.items.keys import key_of_texts, texts_of


class FromGroupMarks(NamedTuple):
    """What the groups' marks mean for some of a shard's changes."""

    # The keys whose groups have lost to later ones.
    beaten: set[bytes]
    # For the other groups: deletes of the earlier items that they lack, and their changes that plain rows replace.
    deletes: list[StoredChange]
    replaced: list[StoredChange]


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

    def in_whole_groups(self, keys: Sequence[bytes]) -> Sequence[bytes]:
        """Returns the keys to decide in a round. A partner's group has all of its keys in the round of its first one.

        Apply treats the lines that it gets as the whole group, so one decision has to accept or refuse them all.
        """
        if not (self.owners and self.groups):
            return keys
        whole: list[bytes] = []
        for key in keys:
            if key not in self.latest or not self.latest[key].flag.endswith(IN_GROUP):
                whole.append(key)
            elif key == self._first_key(group := self.groups[texts_of(key)[0]]):
                whole += [one.key for one in group if self.latest[one.key] is one]
        return whole

    def _first_key(self, group: Sequence[StoredChange]) -> bytes:
        """Returns the key with which a group is decided: its first that no later row replaces, or else its first."""
        return next((one for one in group if self.latest[one.key] is one), group[0]).key

    def refused(
        self, changes: Sequence[StoredChange], deletes: Sequence[StoredChange], stored: Mapping[bytes, Attributes]
    ) -> set[bytes] | Ending:
        """Returns the keys of the refused groups' changes, and of their `deletes`, which come from `look_up`.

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
        refused = met | {group.partition for group in taken}
        of_members = {change.key for change, partition in members if partition in refused}
        return of_members | {delete.key for delete in deletes if texts_of(delete.key)[0] in refused}

    def look_up(self, changes: Sequence[StoredChange]) -> FromGroupMarks:
        """Reads the marks of the changes' groups. What concerns a whole group comes with the group's first key."""
        partitions = [(change, texts_of(change.key)[0]) for change in changes] if self.groups else []
        concerned = [
            (change, partition)
            for change, partition in partitions
            if change.flag.endswith(IN_GROUP)
            or (partition in self.groups and change.key == self._first_key(self.groups[partition]))
        ]
        found = self.marks.read([self.marks.group(partition) for _, partition in concerned], consistent=True)
        beaten, deletes, replaced = set(), [], []
        for change, partition in concerned:
            mark, group = found.get(self.marks.group(partition), Mark()), self.groups[partition]
            if self.rules.precedence.beats(mark.stamp, (stamp := group[0].stamp).decode()):
                # A plain row has a stamp of its own, so it does not lose with the group whose line it replaces.
                if change.flag.endswith(IN_GROUP):
                    beaten.add(change.key)
            elif change.key == self._first_key(group):
                stale = sorted(mark.known - {texts_of(member.key)[1] for member in group})
                deletes += [self.rules.delete(key_of_texts([partition, one]), stamp, IN_GROUP) for one in stale]
                replaced += [member for member in group if self.latest[member.key] is not member]
        return FromGroupMarks(beaten, [delete for delete in deletes if delete.key not in self.latest], replaced)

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
