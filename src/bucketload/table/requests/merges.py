"""The merges that write to one table, as far as a worker knows of them."""

from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import combinations, islice

from bucketload.table.items.attributes import Attributes, Unstorable
from bucketload.table.items.changes import merge_stamp
from bucketload.table.items.reserved_names import MERGE_NAMES

MOST_SETS = 8


class Merges:
    """What a worker knows of the merges that write to its table. It is thread-safe."""

    def __init__(self, fields: Mapping[str, Collection[str]], look_up: Callable[[str], Collection[str] | None]) -> None:
        """`fields` gives the fields that each stamp attribute stands for. `look_up` finds them for a newer merge."""
        self._look_up = look_up
        # The fields are None for the stamp of another stack's feed.
        self.fields: dict[str, Collection[str] | None] = dict(fields)
        # These are the values of `MERGE_NAMES` that a write accepts on its first try.
        groups = (group for size in range(len(fields), 0, -1) for group in combinations(sorted(fields), size))
        self.sets = [list(group) for group in islice(groups, MOST_SETS)]

    def learn(self, stored: Attributes) -> None:
        names = sorted(stored.get(MERGE_NAMES, {}).get("SS", ()))
        stamp_names = {*names, *(name for name in stored if name.startswith(merge_stamp("")))}
        for name in stamp_names - self.fields.keys():
            self.fields[name] = self._look_up(name)
        if names and names not in self.sets:
            self.sets = [names, *self.sets[: MOST_SETS - 1]]

    def overlapping(self, stamp_name: str) -> list[str]:
        """Returns the stamp attributes of the other merges that own one of this merge's fields."""
        owned = set(self.fields[stamp_name] or ())
        known = list(self.fields.items())
        return [name for name, fields in known if name != stamp_name and not owned.isdisjoint(fields or ())]

    def owned_by(self, stamp_names: Iterable[str]) -> set[str]:
        owned: set[str] = set()
        for name in stamp_names:
            if (fields := self.fields[name]) is None:
                raise Unstorable(
                    f"a later upload has merged into this item ({name}), through a feed that this stack does not "
                    "know. Upload the record again if it should replace that"
                )
            owned.update(fields)
        return owned
