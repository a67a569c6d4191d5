"""Makes conditional writes, after which an item is as if all uploads had been applied in their order.

A replace leaves its stamp in `_src`, and each merge in an attribute of its own. A write is conditional on none of the
stamps that concern it being later. If one is, DynamoDB returns the stored item at no charge. The write is then
dropped, or sent again without the fields that later merges own.

A partner's write is also conditional on the item not being another partner's.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from botocore.exceptions import ClientError

from bucketload.aws import failed_condition
from bucketload.table.items.attributes import Attributes, Unstorable
from bucketload.table.items.changes import Change, Kind, stamp_in, stamps_on, stored_units
from bucketload.table.items.keys import KeyFormat
from bucketload.table.items.outcomes import Outcome
from bucketload.table.items.owner import Owner
from bucketload.table.items.precedence import Precedence
from bucketload.table.items.reserved_names import MERGE_NAMES, OWNER, STAMP
from bucketload.table.requests.condition import Condition
from bucketload.table.requests.merges import Merges
from bucketload.table.requests.request import Consumed, Reply
from bucketload.table.requests.wire import Wire

# At 10 ms a request, this many threads are enough for what a worker's share of a core can send. More would cost time,
# since each needs a connection and its handshake.
MOST_THREADS = 24
# A second try fails only if yet another upload has written the item since the first.
MOST_TRIES = 20
# A call is an operation and its request, or else the outcome if there is nothing to send.
_Call: TypeAlias = tuple[str, dict[str, Any]] | Outcome


@dataclass
class StampedWrite:
    """The request that writes one change, unless a later upload has written its item."""

    wire: Wire
    table: str
    keys: KeyFormat = field(default_factory=KeyFormat)
    # This is None for a table that takes no merges.
    merges: Merges | None = None
    # The attribute in which the job leaves its stamp. Each merge has one of its own.
    stamp_name: str = STAMP
    may_create: bool = True
    precedence: Precedence = field(default_factory=Precedence)
    owner: Owner | None = None
    # Whether a merge's delete frees the item for other partners. It does not if another feed may hold it for this one.
    frees_items: bool = True

    # If a set is given, it collects the key and stamp of each put that replaced a stamp, and so created no item.
    replaced: set[tuple[tuple[Any, ...], str | None]] | None = None

    # If a set is given, it collects the keys of the puts that met an item which no load had written.
    unstamped: set[tuple[Any, ...]] | None = None

    size: int = 1
    threads: int = MOST_THREADS

    def send(self, changes: Sequence[Change]) -> Reply:
        (change,) = changes
        # Each reply has the item as it was, which may be far larger than the change.
        return self.wire.sparingly(lambda: self._send(change))

    def _send(self, change: Change) -> Reply:
        stamp, stored, lost_units = change.stamp, None, 0.0
        assert stamp is not None
        for _ in range(MOST_TRIES):
            if change.kind is Kind.TAKE_BACK and stored is not None and self.stamp_name not in stored:
                return [Outcome.NO_ITEM], Consumed(lost_units, {})
            if self.owner and self.owner.is_kept_from(stored, change.attributes):
                # A change without the owner's name comes from no record. It only clears up, and has nothing to do here.
                refused = Unstorable(self.owner.refusal) if OWNER in change.attributes else Outcome.NO_ITEM
                return [refused], Consumed(lost_units, {})
            call = (self._replace if self.stamp_name == STAMP else self._merge)(change, stamp, stored)
            if isinstance(call, Outcome):
                return [call], Consumed(lost_units, {})
            try:
                reply = self.wire.call(*call)
            except ClientError as error:
                stored = failed_condition(error).get("Item", {})
                # A write that loses is billed by the size of the item that is there, and DynamoDB does not report it.
                lost_units += max(change.units, stored_units(stored))
                continue
            consumed = Consumed.of(reply.get("ConsumedCapacity")) or Consumed(change.units, {})
            outcome = self._outcome(change, stamp, reply.get("Attributes"))
            return [outcome], Consumed(consumed.table + lost_units, consumed.indexes)
        raise Unstorable(f"the stored item's {STAMP} attributes keep changing, or are not bucketload's stamps")

    def may_have_created(self, put: Change) -> bool:
        """Returns whether a put that was sent may have created its item. Even one without a result may have."""
        return (put.key, put.stamp) not in (self.replaced or ())

    def taking_back(self, change: Change, stamp: str) -> Change:
        """Returns a change that removes what the feed has written under the change's key, up to that stamp."""
        return Change(self._key(change) | {self.stamp_name: {"S": stamp}}, 1, change.key, stamp, Kind.TAKE_BACK)

    def _condition(self, change: Change, stamp: str, stored: Attributes | None) -> Condition:
        condition = Condition(stamp)
        if self.owner:
            condition.owned_by(self.owner, self.keys.attributes[0][0], stored)
        if change.kind is Kind.TAKE_BACK:
            condition.exists(self.stamp_name)
        return condition

    def _replace(self, change: Change, stamp: str, stored: Attributes | None) -> _Call:
        """Puts or deletes the whole item. The fields that later merges own stay as they are."""
        if lost := self._lost(stamp, stored, [STAMP]):
            return lost
        attributes, condition, later = change.attributes, self._condition(change, stamp, stored), []
        condition.none_later([STAMP], stored)
        if self.merges:
            condition.merged_only_by(self.merges, stored)
            names = list(self.merges.fields)
            later = self.precedence.winners_on(stored, names, stamp)
            condition.none_later((name for name in names if name not in later), stored)
            if stored and later:
                kept = self.merges.owned_by(later).union(later, [OWNER] if OWNER in stored else [])
                attributes = {name: value for name, value in attributes.items() if name not in kept}
                attributes |= {name: value for name, value in stored.items() if name in kept}
                attributes[MERGE_NAMES] = {"SS": later}
                for name in later:
                    condition.unchanged(name, stored)
        if change.kind.removes and not later:
            return "DeleteItem", {"TableName": self.table, "Key": self._key(change), **condition.request()}
        return "PutItem", {"TableName": self.table, "Item": attributes, **condition.request()}

    def _merge(self, change: Change, stamp: str, stored: Attributes | None) -> _Call:
        """Sets the feed's fields that the change has, and removes the others, unless later merges own them."""
        assert self.merges
        if lost := self._lost(stamp, stored, [self.stamp_name, STAMP]):
            return lost
        condition = self._condition(change, stamp, stored)
        if change.kind.removes or not self.may_create:
            if stored == {}:
                return Outcome.NO_ITEM if change.kind.removes else Outcome.NOT_CREATED
            condition.exists(self.keys.attributes[0][0])
        condition.merged_only_by(self.merges, stored)
        overlapping = self.merges.overlapping(self.stamp_name)
        later = self.precedence.winners_on(stored, overlapping, stamp)
        taken = self.merges.owned_by(later)
        owned = self.merges.fields[self.stamp_name] or ()
        slots = {f"#{number}": name for number, name in enumerate(owned) if name not in taken}
        if later and not slots:
            return Outcome.LOST
        given = {slot: change.attributes[name] for slot, name in slots.items() if name in change.attributes}
        slots |= {"#s": self.stamp_name} | ({"#o": OWNER} if self.owner else {})
        # An item that is freed loses the stamp too, since all partners share it and it could keep the next one out.
        if not (self.owner and self.frees_items and change.kind.removes):
            given = {"#s": {"S": stamp}} | given | ({"#o": self.owner.attribute} if self.owner else {})
        update = ("SET " + ",".join(f"{slot}=:{slot[1:]}" for slot in given) + " " if given else "") + "ADD #k :k"
        if removed := [slot for slot in slots if slot not in given]:
            update += " REMOVE " + ",".join(removed)
        condition.names |= slots | {"#k": MERGE_NAMES}
        condition.values |= {f":{slot[1:]}": value for slot, value in given.items()}
        condition.values |= {":k": {"SS": [self.stamp_name]}}
        condition.none_later([STAMP, self.stamp_name, *(name for name in overlapping if name not in later)], stored)
        request = {"TableName": self.table, "Key": self._key(change), "UpdateExpression": update}
        return "UpdateItem", request | condition.request()

    def _key(self, change: Change) -> Attributes:
        return {name: change.attributes[name] for name, _ in self.keys.attributes}

    def _outcome(self, change: Change, stamp: str, old: Attributes | None) -> Outcome:
        if change.kind.removes:
            return Outcome.DELETED if old else Outcome.NO_ITEM
        if (replaced := stamp_in(old, self.stamp_name)) == stamp:
            return Outcome.REPLAYED
        if old and not replaced and self.unstamped is not None and not stamps_on(old):
            self.unstamped.add(change.key)
        if replaced and self.replaced is not None:
            self.replaced.add((change.key, stamp))
        return Outcome.REPLACED if Precedence.same_upload(stamp, replaced) else Outcome.STORED

    def _lost(self, stamp: str, stored: Attributes | None, names: Iterable[str]) -> Outcome | None:
        if not (later := self.precedence.winners_on(stored, names, stamp)):
            return None
        outcomes = {Precedence.lost_to(stamp, stamp_in(stored, name)) for name in later}
        return Outcome.LOST if Outcome.LOST in outcomes else Outcome.LOST_TO_LATER_ROW
