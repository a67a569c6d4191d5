"""Says which partner may write a group under a partition key of an existing table.

Each item has an owner, but that cannot keep a partner from adding a new item to another's group. So a partner claims
the partition key before each of its groups leaves a mark there, and before an undo puts a group back. The key is free
again once the partner has no group under it, and the table has no item of its groups left.

    pk               sk
    mark#<digest>    partner    the `owner` that has last claimed the partition key, and the `stamp` of that group
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

from bucketload.cost.usage import Usage
from bucketload.ledger.ledger_table import LedgerTable
from bucketload.ledger.tables.throttles import Patience
from bucketload.table.items.precedence import Precedence
from bucketload.table.items.reserved_names import STAMP

GROUP, CLAIM = "group#", "partner"
MOST_TRIES = 20
# The ledger's items for one partition key, by their `sk`.
_Items = Mapping[str, Mapping[str, Any]]


class Partners(Protocol):
    """Answers the questions about a table's partners that the marks alone cannot."""

    def owner_of(self, label: str) -> str | None:
        """Returns the name of the partner whose scope has the label, or None if the label is no partner's."""

    def has_others_item(self, partition: str, sorts: Collection[str], use: Callable[[Usage], None]) -> bool:
        """Returns whether the table has another partner's item under one of these keys."""


@dataclass
class GroupOwners:
    """Reads and writes the claims for one partner's job."""

    ledger: LedgerTable
    pool: Executor
    patience: Patience
    use: Callable[[Usage], None]
    # The name of the job's partner.
    owner: str
    partners: Partners
    # This returns the `pk` of the marks for a partition key.
    pk_of: Callable[[str], str]
    # The first knows the loads that were undone when the task first asked. The second looks them up again.
    precedence: Precedence
    current_precedence: Callable[[], Precedence]

    def taken(self, partitions: Iterable[str]) -> set[str]:
        """Returns those of the partition keys that are another partner's."""
        wanted = list(set(partitions))
        found = self.pool.map(lambda partition: self._is_taken(partition, self._read(partition)), wanted)
        return {partition for partition, is_taken in zip(wanted, found, strict=True) if is_taken}

    def claim(self, stamps: Mapping[str, str]) -> set[str]:
        """Claims each partition key for the group with the given stamp. Returns those that are another partner's."""
        claimed = self.pool.map(self._claim, stamps, stamps.values())
        return {partition for partition, is_own in zip(stamps, claimed, strict=True) if not is_own}

    def _claim(self, partition: str, stamp: str) -> bool:
        for _ in range(MOST_TRIES):
            items = self._read(partition)
            if self._is_taken(partition, items):
                return False
            seen = items.get(CLAIM, {}).get("stamp", "")
            # A later group renews the claim, since the partner's earlier group may be deleted before it leaves a mark.
            if self._holder(items, self.precedence) and not Precedence.is_later(stamp, seen):
                return True
            self.use(Usage(ledger_writes=1))
            claim = {"pk": self.pk_of(partition), "sk": CLAIM, "owner": self.owner, "stamp": stamp}
            put = partial(self.ledger.put, claim, "attribute_not_exists(pk) OR #stamp = :seen", seen=seen)
            if self.patience.until_done(put):
                return True
        raise TimeoutError("other jobs keep changing the same key")

    def _read(self, partition: str) -> _Items:
        self.use(Usage(ledger_reads=1))
        pk = self.pk_of(partition)
        return self.patience.until_done(lambda: {item["sk"]: item for item in self.ledger.under(pk)})

    def _is_taken(self, partition: str, items: _Items) -> bool:
        holder = self._holder(items, self.precedence)
        of_others = [mark for owner, mark in self._marks(items) if owner != self.owner]
        if holder or not of_others:
            return holder not in (None, self.owner)
        # Another partner has had the key. An undo of its delete may have begun since this task looked.
        self.use(Usage(ledger_reads=1))
        if self.patience.until_done(lambda: self._holder(items, self.current_precedence()) not in (None, self.owner)):
            return True
        # A mark changes before the items do, so a delete or an undo may not have removed them all yet.
        sorts = {sort for mark in of_others for sort in mark.get("known", ())}
        return self.partners.has_others_item(partition, sorts, self.use)

    def _marks(self, items: _Items) -> list[tuple[str, Mapping[str, Any]]]:
        """Returns the marks of partners' groups, each with the name of its partner."""
        labelled = ((sk.removeprefix(GROUP), item) for sk, item in items.items() if sk.startswith(GROUP))
        return [(owner, mark) for label, mark in labelled if (owner := self.partners.owner_of(label))]

    def _holder(self, items: _Items, precedence: Precedence) -> str | None:
        """Returns the partner that has a group under the partition key, or is about to write one."""
        marks = self._marks(items)
        with_groups = {owner for owner, mark in marks if _has_members(mark, precedence)}
        if (claim := items.get(CLAIM)) is None:
            # Groups that were written before their feeds became the scopes of one feed have no claim.
            return self.owner if self.owner in with_groups else min(with_groups, default=None)
        stamps = ["", *(mark[STAMP] for owner, mark in marks if owner == claim["owner"])]
        is_unmarked = all(precedence.beats(claim["stamp"], stamp) for stamp in stamps)
        return claim["owner"] if is_unmarked or claim["owner"] in with_groups else None


def _has_members(mark: Mapping[str, Any], precedence: Precedence) -> bool:
    if precedence.is_undone(mark[STAMP]):
        # The mark has only the undone group's members, so any earlier group is taken to have some.
        return bool(precedence.winner(mark.get("stamps", ())))
    return bool(mark.get("members"))
