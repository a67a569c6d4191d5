"""What tombstones and groups' marks mean for a review, so that it shows and keeps all that Apply will do."""

from collections.abc import Mapping, Sequence

from bucketload.ledger.tables.marks import Mark, Marks
from bucketload.review.stored_changes import IN_GROUP, StoredChange
from bucketload.table.items.attributes import Attributes, to_json
from bucketload.table.items.changes import Kind
from bucketload.table.items.keys import KeyFormat, key_of_texts, texts_of
from bucketload.table.items.precedence import Precedence


class ShardMarks:
    """For one shard. All members of a partition key's groups are in the same one."""

    def __init__(self, marks: Marks, keys: KeyFormat, stamp_name: str) -> None:
        self.marks, self._keys, self._stamp_name = marks, keys, stamp_name
        # By partition key, the changes of the file's last group.
        self._groups: dict[str, list[StoredChange]] = {}

    def add_member(self, change: StoredChange) -> None:
        group = self._groups.setdefault(texts_of(change.key)[0], [])
        if group and Precedence.is_later_row(change.stamp, group[0].stamp):
            group.clear()
        if not group or change.stamp == group[0].stamp:
            group.append(change)

    def members(self) -> list[StoredChange]:
        return [change for group in self._groups.values() for change in group]

    def look_up(self, changes: Sequence[StoredChange]) -> tuple[set[bytes], list[StoredChange]]:
        """The keys whose groups have lost to later ones, and the deletes of what the others replace."""
        members = [(change, texts_of(change.key)[0]) for change in changes if change.flag.endswith(IN_GROUP)]
        found = self.marks.read([self.marks.group(partition) for _, partition in members], consistent=True)
        beaten, deletes = set(), []
        for change, partition in members:
            mark, group = found.get(self.marks.group(partition), Mark()), self._groups[partition]
            if self.marks.precedence.beats(mark.stamp, change.stamp.decode()):
                beaten.add(change.key)
            elif change.key == group[0].key:
                stale = mark.known - {texts_of(member.key)[1] for member in group}
                deletes += [self._delete(key_of_texts([partition, sort]), change.stamp) for sort in sorted(stale)]
        return beaten, deletes

    def deleted_later(self, changes: Sequence[StoredChange], stored: Mapping[bytes, Attributes]) -> set[bytes]:
        """The keys of those that a tombstone beats. An item with the feed's stamp speaks for itself."""
        if not changes or not self.marks.may_have_tombstones():
            return set()
        unstamped = (change for change in changes if self._stamp_name not in stored.get(change.key, ()))
        wanted = {change.key: (change.stamp.decode(), self.marks.tombstones(change.key)) for change in unstamped}
        return set(self.marks.beaten(wanted, {}, consistent=True))

    def _delete(self, key: bytes, stamp: bytes) -> StoredChange:
        item = to_json(self._keys.decode(key) | {self._stamp_name: {"S": stamp.decode()}})
        return StoredChange(key, stamp, kind=Kind.DELETE.value.encode(), flag=IN_GROUP, item=item)
