"""Finds out which other snapshot feeds list the items that a replace snapshot would take over or delete."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property

from bucketload.feeds import Feed
from bucketload.jobs.services import Services
from bucketload.ledger.scopes import index
from bucketload.ledger.scopes.scope import Scope
from bucketload.review.index_entry import NOT_OWNED, Entry
from bucketload.table.items.keys import SLOTS, slot_of


class OtherSnapshots:
    """The other replace snapshots of a feed's table. A stamp does not name its feed, so their indexes have to tell."""

    def __init__(self, services: Services, feed: Feed) -> None:
        self._services, self._feed = services, feed
        # For each of those feeds, how many of its items would be taken over or deleted.
        self.losses: Counter[str] = Counter()

    def look_up(self, taken_over: Sequence[str]) -> None:
        """Adds the keys of one part of the differences. Only the shards that can hold them are read."""
        keys = {key.encode() for key in taken_over}
        slots = set(map(slot_of, keys))
        for layers in self._indexes if keys else ():
            listed: dict[bytes, bool] = {}
            for layer, parts in layers:
                for shard in {slot * layer.shards // SLOTS for slot in slots}:
                    for content in map(self._services.store.get, parts[shard]):
                        found = index.entries(content, layer, shard, layer.shards)
                        is_overlay = layer is not layers[0][0]
                        listed |= {one.key: _is_listed(one, is_overlay=is_overlay) for one in found if one.key in keys}
            if count := sum(listed.values()):
                self.losses[layers[0][0].feed] += count

    def reasons(self) -> Iterator[tuple[str, str]]:
        """Yields a reason to hold the file for each feed that would lose items, however few."""
        for feed, count in self.losses.items():
            items = f"{count:,} item{'s' * (count != 1)}"
            yield f"takes over:{feed}", f"would take over or delete {items} of the feed {feed!r}"

    @cached_property
    def _indexes(self) -> list[list[tuple[index.Generation, list[list[str]]]]]:
        """The index and the overlays of each other feed, each with the names of its objects by shard."""
        services, table, found = self._services, self._feed.table, []
        for feed in services.feeds():
            if feed.snapshot and not feed.merges and feed.table == table and feed.label != self._feed.label:
                state = Scope(services.ledger.table, feed.label).state()
                if state.index and state.index.indexed_for.table == table:
                    layers = (state.index, *state.overlays)
                    found.append([(one, index.parts_by_shard(services.store, one, one.shards)) for one in layers])
        return found


def _is_listed(entry: Entry, *, is_overlay: bool) -> bool:
    """Whether the feed's last file has the key. Its write may have lost to another feed's, but was not undone."""
    return entry.stamp != NOT_OWNED or not is_overlay
