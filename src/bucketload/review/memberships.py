"""Rebuilds the lists of the groups' items from what Compare has stored for one shard."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain

from bucketload.review.stored_changes import IN_GROUP, StoredChange
from bucketload.table.items.changes import Membership
from bucketload.table.items.keys import KeyFormat, texts_of


def memberships(writes: Sequence[bytes], unwritten: Sequence[StoredChange], keys: KeyFormat) -> dict[str, Membership]:
    """Returns each group's list by its partition key. `writes` has the lines of all changes that Apply sends."""
    groups: dict[str, Membership] = defaultdict(Membership)
    for change in chain(map(StoredChange.of, writes), unwritten):
        if change.flag.endswith(IN_GROUP):
            group = groups[texts_of(change.key)[0]]
            (group.deleted if change.removes else group.members).append(keys.decode(change.key))
    for change in map(StoredChange.of, writes if groups else ()):
        if not change.flag.endswith(IN_GROUP):
            partition, sort = texts_of(change.key)
            if partition in groups:
                groups[partition].left_alone.add(sort)
    return dict(groups)
