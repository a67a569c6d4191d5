"""What tombstones and groups' marks mean for a review, so that it shows and keeps all that Apply will do."""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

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
    # For each partition key that is decided, this says whether its group is refused as another partner's. A group's
    # changes can come in several rounds, and the first answer holds for them all, since Apply writes what it is given.
    _is_refused: dict[str, bool] = field(default_factory=dict)

    def decide_groups(self, changes: Sequence[StoredChange], stored: Mapping[bytes, Attributes]) -> None:
        """Decides, for the groups that are new in this round, whether their partition keys are another partner's."""
        if not (self.marks.owners and self.rules.owner):
            return
        members = [(change, texts_of(change.key)[0]) for change in changes if change.flag.endswith(IN_GROUP)]
        # A group that only deletes needs no partition key of its own, as each delete goes by its item's owner.
        new = {one for _, one in members if one not in self._is_refused}
        new = {one for one in new if not all(change.removes for change in self.groups[one])}
        is_others = self.rules.owner.is_kept_from
        taken = {one for change, one in members if one in new and is_others(stored.get(change.key), change.attributes)}
        taken |= self.marks.owners.taken(new - taken)
        self._is_refused |= {one: one in taken for one in new}

    def resume(self, decided: Iterable[StoredChange], rejected: Container[int]) -> None:
        """Takes over what earlier invocations have decided. `rejected` has the ordinals of rejected records."""
        for change in decided:
            if change.flag.endswith(IN_GROUP) and not change.removes:
                self._is_refused[texts_of(change.key)[0]] = int(change.ordinal) in rejected

    def is_refused(self, change: StoredChange) -> bool | None:
        """Returns whether the change's group is refused, or None if the change is in no group that is decided whole."""
        if not self._is_refused or not change.flag.endswith(IN_GROUP):
            return None
        return self._is_refused.get(texts_of(change.key)[0])

    def as_reviewed(self, change: StoredChange, stored: Attributes | None) -> Attributes | None:
        """Returns the stored item, unless another partner has written it since the change's group was let in.

        Such an item is not for this partner to see. Apply refuses the whole group if the other still has the key then.
        """
        is_others = self.rules.owner and self.rules.owner.is_kept_from(stored, change.attributes)
        return None if is_others and self.is_refused(change) is False else stored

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
