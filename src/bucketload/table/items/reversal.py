"""Decides what an item has to become when a load is taken back, given all that has happened to it since."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from bucketload.table.items.attributes import Attributes
from bucketload.table.items.changes import stamp_in, stamps_on
from bucketload.table.items.comparison import differing_names, same_value
from bucketload.table.items.owner import Owner
from bucketload.table.items.precedence import Precedence
from bucketload.table.items.reserved_names import OWNER, STAMP

DELETED_SINCE = "the item has been deleted since"
CREATED_SINCE = "somebody else has created the item since"
LOADED_SINCE = "a later load has written it"
CHANGED_SINCE = "it has been changed since"
DELETED_BY_LATER_LOAD = "a later load has deleted it"
CLAIMED_SINCE = "another partner has taken the key since"
CREATED_DURING_LOAD = "somebody else created the item while the load ran, and its values from then are not known"
KEEPS_CHANGING = "it keeps being changed"


class LoadedItem(NamedTuple):
    """What the load did to one item. None stands for no item."""

    key: Attributes
    # The stamp of the load's write, which is empty in a feed without a key.
    stamp: str
    before: Attributes | None
    after: Attributes | None


class UndoDecision(NamedTuple):
    """What an undo has to make of one item."""

    # The item as the undo should leave it. None means that there should be no item.
    wanted: Attributes | None
    # If something has to stay as it is, these give the reason and the fields that would otherwise have gone back.
    why_spared: str = ""
    spared: tuple[str, ...] = ()
    # Whether anything is then as it was before the load.
    goes_back: bool = True


@dataclass(frozen=True)
class Reversal:
    """Decides how to take back each item of one load."""

    stamp_name: str
    # This returns the fields that a merge's stamp stands for, or None if they are not known.
    fields_of: Callable[[str], Collection[str] | None]
    precedence: Precedence
    # The stamp attributes of the feeds with mode="update", which never create an item.
    updates: Collection[str] = ()
    # The partner whose load it was, if the feed has placeholders.
    owner: Owner | None = None

    def verdict(self, written: LoadedItem, stored: Attributes | None) -> UndoDecision:
        """Returns what the stored item has to become. The answer stays the same once the item is taken back."""
        before = written.before or {}
        if self.owner and self.owner.is_kept_from(stored):
            return _stays(stored, CLAIMED_SINCE, differing_fields(before or written.key, written.after or written.key))
        decision = self._verdict(written, stored)
        if (
            decision.wanted
            and stored
            and OWNER in before
            and OWNER not in stored
            and differing_fields(decision.wanted, stored)
        ):
            # A merge's delete has freed the item. With its fields, it gets its owner and its stamp back.
            ours = {name: before[name] for name in (OWNER, self.stamp_name) if name in before}
            return decision._replace(wanted=decision.wanted | ours)
        return decision

    def _verdict(self, written: LoadedItem, stored: Attributes | None) -> UndoDecision:
        before, after = written.before, written.after
        touched = differing_fields(before or written.key, after or written.key)
        if stored is None:
            return UndoDecision(before) if before is None or after is None else _stays(None, DELETED_SINCE, touched)
        if (last := stamp_in(stored, self.stamp_name)) != written.stamp and Precedence.same_upload(last, written.stamp):
            # A group and a plain row of one file can write the same item from different shards. The item goes back
            # with the change that wrote it last.
            return UndoDecision(stored)
        later_stamps = self.precedence.winners_on(stored, stamps_on(stored), written.stamp)
        later = self._fields_written_by(later_stamps, [*stored, *(before or ())])
        # In this case merges have made a new item under the key, and nobody else has given it a field.
        only_merges = STAMP not in stored and bool(later) and later.issuperset(differing_fields(written.key, stored))
        if after is None:
            if before and only_merges:
                return UndoDecision(_with_later_merges(before, stored, later))
            differing = differing_fields(before or {}, stored)
            return _stays(stored, CREATED_SINCE, differing) if differing else UndoDecision(stored)

        if before is None:
            if only_merges and self.stamp_name not in stored:
                return UndoDecision(stored)
            is_own, edited = self._bears_its_stamp(written, stored), differing_fields(after, stored)
            if is_own and later and later.issuperset(edited):
                # This load created the item, and only later loads have changed it. If those were all updates, which
                # never create an item, it would not exist without this load, and so it is deleted.
                if all(name in self.updates for name in later_stamps):
                    return UndoDecision(None)
            elif self.stamp_name == STAMP:
                if not later and not is_own:
                    return _stays(stored, CREATED_SINCE, touched)
                # The item is deleted whole or kept whole, since it would be of no use with only the edited fields.
                why = LOADED_SINCE if later else CHANGED_SINCE
                return _stays(stored, why, edited or touched) if later or edited else UndoDecision(None)
        return self._field_by_field(written, stored, touched, later)

    def spare(self, written: LoadedItem, stored: Attributes | None, why: str) -> UndoDecision:
        """Returns the verdict that leaves the item as it is, for a reason that the item itself does not show."""
        wanted = self.verdict(written, stored).wanted
        return _stays(stored, why, differing_fields(stored or written.key, wanted or written.key))

    def _field_by_field(
        self, written: LoadedItem, stored: Attributes, touched: list[str], later: set[str]
    ) -> UndoDecision:
        """Puts back each field that the load changed, unless somebody has written that field since."""
        before, after = written.before or {}, written.after or {}
        # If the item has the stamp that it had before the load, then the load never wrote it, or this undo has put
        # it back already. Either way, a field that differs from before was changed by somebody else.
        old_stamp = stamp_in(before, self.stamp_name)
        is_past = bool(old_stamp or not before) and stamp_in(stored, self.stamp_name) == old_stamp
        left = [name for name in touched if not same_value(stored.get(name), before.get(name))]
        spared = [
            name for name in left if is_past or name in later or not same_value(stored.get(name), after.get(name))
        ]
        back = set(left) - set(spared)
        if self._bears_its_stamp(written, stored):
            # The item keeps its owner if a later load, which can only be the same partner's, has written it.
            ours = (name for name in before | after if name.startswith(STAMP) and not (later and name == OWNER))
            back |= {self.stamp_name, *(name for name in ours if same_value(stored.get(name), after.get(name)))}
        wanted = {name: value for name, value in stored.items() if name not in back}
        wanted |= {name: before[name] for name in back if name in before}
        if not before and not is_past and wanted.keys() == written.key.keys():
            return UndoDecision(None)
        why = "" if not spared else LOADED_SINCE if later.intersection(spared) else CHANGED_SINCE
        return UndoDecision(wanted, why, tuple(spared), not spared or len(spared) < len(touched))

    def _bears_its_stamp(self, written: LoadedItem, stored: Attributes) -> bool:
        """Returns whether the load is the last of its kind to have written the item, not counting undone loads."""
        return self.precedence.stands_for(stamp_in(stored, self.stamp_name), written.stamp)

    def _fields_written_by(self, stamp_names: Iterable[str], all_fields: Iterable[str]) -> set[str]:
        """Returns the fields that the loads with these stamps have written, even if they kept their values."""
        fields: set[str] = set()
        for name in stamp_names:
            owned = None if name == STAMP else self.fields_of(name)
            fields.update(all_fields if owned is None else owned)
        return fields


def _with_later_merges(before: Attributes, stored: Attributes, later: set[str]) -> Attributes:
    """Returns a deleted item as later merges would have left it. `later` has the fields that they wrote."""
    wanted = {name: value for name, value in before.items() if name not in later} | stored
    for name in before.keys() & stored.keys():
        # This is the set of the merges that have written the item.
        if name.startswith(STAMP) and "SS" in stored[name]:
            wanted[name] = {"SS": sorted({*before[name]["SS"], *stored[name]["SS"]})}
    return wanted


def _stays(stored: Attributes | None, why: str, fields: list[str]) -> UndoDecision:
    return UndoDecision(stored, why, tuple(fields), goes_back=False)


def differing_fields(one: Attributes, other: Attributes) -> list[str]:
    """Returns the names of the attributes that differ, apart from the stamps."""
    return [name for name in differing_names(one, other) if not name.startswith(STAMP)]
