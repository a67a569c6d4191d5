"""Makes the conditional writes that take a load back. Each holds only if the item is still as it was seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from botocore.exceptions import ClientError

from bucketload.aws import failed_condition
from bucketload.table.items.attributes import Attributes
from bucketload.table.items.changes import stamps_on
from bucketload.table.items.comparison import differing_names
from bucketload.table.items.outcomes import Outcome
from bucketload.table.items.reserved_names import MERGE_NAMES, OWNER, STAMP
from bucketload.table.items.reversal import KEEPS_CHANGING, LoadedItem, Reversal, UndoDecision
from bucketload.table.requests.condition import Condition
from bucketload.table.requests.request import Consumed, Reply
from bucketload.table.requests.stamped import MOST_THREADS, MOST_TRIES
from bucketload.table.requests.wire import Wire

# An expression holds 4 KB and 300 operators, so a wide item goes back in several writes.
FIELDS_AT_ONCE = 80


@dataclass
class Restoring:
    """One item that an undo is putting back, with all that has been seen of it so far."""

    key: tuple[Any, ...]
    units: float
    written: LoadedItem
    # The item as it was last seen in the table.
    stored: Attributes | None
    # An item that was deleted together with an attribute that nobody had seen, and has to be put back.
    deleted_in_error: Attributes | None = None
    # The reason, if there is one, why the item is left as it is whatever it holds.
    why_spared: str = ""
    # The verdict by which the item has gone back. A second look could not always tell that it has.
    carried_out: UndoDecision | None = None
    # Whether a write has been sent, whether one is known to have happened, and the item that the first one met.
    was_sent: bool = False
    was_written: bool = False
    overwritten: Attributes | None = None


class Restore:
    """The request that takes one item back to what it was before a load."""

    size, threads = 1, MOST_THREADS

    def __init__(self, wire: Wire, table: str, reversal: Reversal) -> None:
        self._wire, self._table, self._reversal = wire, table, reversal

    def verdict(self, item: Restoring) -> UndoDecision:
        if item.why_spared:
            return self._reversal.spare(item.written, item.stored, item.why_spared)
        return item.carried_out or self._reversal.verdict(item.written, item.stored)

    def outcome(self, item: Restoring) -> Outcome | None:
        """Returns what has become of the item, or None while there is still something to write."""
        verdict = self.verdict(item)
        if item.deleted_in_error or differing_names(item.stored, verdict.wanted):
            return None
        if not verdict.goes_back:
            return Outcome.SPARED
        return Outcome.DELETED if verdict.wanted is None else Outcome.STORED

    def send(self, items: Sequence[Restoring]) -> Reply:
        (item,), failures = items, 0
        units, index_units = 0.0, dict[str, float]()
        while (outcome := self.outcome(item)) is None:
            try:
                verdict = self.verdict(item)
                if item.deleted_in_error or not item.was_written:
                    item.was_sent, item.overwritten = True, item.deleted_in_error or item.stored
                reply = self._write(item, item.deleted_in_error or verdict.wanted)
                item.was_written = True
                is_done = not item.deleted_in_error and not differing_names(item.stored, verdict.wanted)
                item.carried_out = verdict if is_done else None
            except ClientError as error:
                item.stored, item.deleted_in_error = failed_condition(error).get("Item"), None
                reply, failures = {}, failures + 1
                if failures == MOST_TRIES:
                    item.why_spared = KEEPS_CHANGING
            consumed = Consumed.of(reply.get("ConsumedCapacity")) or Consumed(item.units, {})
            units += consumed.table
            index_units |= {name: index_units.get(name, 0) + used for name, used in consumed.indexes.items()}
        return [outcome], Consumed(units, index_units)

    def _write(self, item: Restoring, wanted: Attributes | None) -> dict[str, Any]:
        """Makes one write that brings the item closer to `wanted`, and returns the reply."""
        stored, key, condition = item.stored, item.written.key, Condition("")
        if stored is None:
            condition.unchanged(next(iter(key)), {})
            reply = self._call("PutItem", condition, Item=wanted)
            item.stored, item.deleted_in_error = wanted, None
            return reply

        # The stamps come last, so that an item which is half way back still counts as the load's.
        ordered = sorted(differing_names(stored, wanted), key=lambda name: name.startswith(STAMP))
        names = [name for name in ordered if name not in key][:FIELDS_AT_ONCE]
        condition.exists(next(iter(key)))
        for name in dict.fromkeys([*names, STAMP, MERGE_NAMES, OWNER, *stamps_on(stored)]):
            condition.unchanged(name, stored)
        if wanted is None:
            # No condition can say that an item has no further attributes. So the deleted item is looked at.
            reply = self._call("DeleteItem", condition, Key=key)
            old = reply.get("Attributes")
            item.stored, item.deleted_in_error = None, old if differing_names(old, stored) else None
            return reply

        slots = {f"#{number}": name for number, name in enumerate(names)}
        given = {slot: wanted[name] for slot, name in slots.items() if name in wanted}
        clauses = {"SET": [f"{slot}=:{slot[1:]}" for slot in given], "REMOVE": [s for s in slots if s not in given]}
        condition.names |= slots
        condition.values |= {f":{slot[1:]}": value for slot, value in given.items()}
        update = " ".join(f"{verb} {','.join(parts)}" for verb, parts in clauses.items() if parts)
        reply = self._call("UpdateItem", condition, Key=key, UpdateExpression=update, ReturnValues="ALL_NEW")
        item.stored = reply["Attributes"]
        return reply

    def _call(self, operation: str, condition: Condition, **more: Any) -> dict[str, Any]:
        request = {"TableName": self._table, **condition.request(), **more}
        return self._wire.call(operation, {name: value for name, value in request.items() if value})
