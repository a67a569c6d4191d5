"""What tombstones and groups' marks mean for a review, so that it shows and keeps all that Apply will do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bucketload.ledger.tables.marks import Mark, Marks
from bucketload.review.rules import DecisionRules
from bucketload.review.stored_changes import IN_GROUP, StoredChange
from bucketload.table.items.attributes import Attributes
from bucketload.table.items.keys import key_of_texts, texts_of


@dataclass
class ShardMarks:
    """Looks up the marks that concern the changes of one shard. All groups under a partition key are in one shard."""

    marks: Marks
    rules: DecisionRules
    # The changes of the file's last group under each partition key.
    groups: Mapping[str, Sequence[StoredChange]]

    def under_others_keys(self, changes: Sequence[StoredChange]) -> set[bytes]:
        """Returns the keys of the changes whose groups would put items under another partner's partition key."""
        if self.marks.owners is None:
            return set()
        partitions = {change.key: texts_of(change.key)[0] for change in changes if change.flag.endswith(IN_GROUP)}
        with_members = (one for one in set(partitions.values()) if not all(each.removes for each in self.groups[one]))
        taken = self.marks.owners.taken(self.marks.group(one).pk for one in with_members)
        return {key for key, partition in partitions.items() if self.marks.group(partition).pk in taken}

    def look_up(self, changes: Sequence[StoredChange]) -> tuple[set[bytes], list[StoredChange]]:
        """Returns the keys whose groups have lost to later ones, and deletes of the items that the others replace."""
        members = [(change, texts_of(change.key)[0]) for change in changes if change.flag.endswith(IN_GROUP)]
        found = self.marks.read([self.marks.group(partition) for _, partition in members], consistent=True)
        beaten, deletes = set(), []
        for change, partition in members:
            mark, group = found.get(self.marks.group(partition), Mark()), self.groups[partition]
            if self.rules.precedence.beats(mark.stamp, change.stamp.decode()):
                beaten.add(change.key)
            elif change.key == group[0].key:
                stale = sorted(mark.known - {texts_of(member.key)[1] for member in group})
                deletes += [self.rules.delete(key_of_texts([partition, one]), change.stamp, IN_GROUP) for one in stale]
        return beaten, deletes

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
