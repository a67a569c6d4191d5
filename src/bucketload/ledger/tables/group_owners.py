"""Says which partner may write a group under a partition key of an existing table.

Each item has an owner, but that cannot keep a partner from adding a new item to another's group. So a partner claims
the partition key before its group leaves a mark there. The key is free again once the partner has no group under it.

    pk               sk
    mark#<digest>    partner    the `owner` that has last claimed the partition key, and the `stamp` of that group
"""

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Any

from bucketload.cost.usage import Usage
from bucketload.ledger.ledger_table import LedgerTable
from bucketload.ledger.tables.throttles import Patience
from bucketload.table.items.precedence import Precedence
from bucketload.table.items.reserved_names import STAMP

GROUP, CLAIM = "group#", "partner"
MOST_TRIES = 20


@dataclass
class GroupOwners:
    """Reads and writes the claims for one partner's job. A partition key is given as the `pk` of its marks."""

    ledger: LedgerTable
    pool: Executor
    patience: Patience
    precedence: Precedence
    use: Callable[[Usage], None]
    # The name of the job's partner.
    owner: str
    # This returns the name of the partner whose scope has a label, or None if the label is no partner's.
    owner_of: Callable[[str], str | None]

    def taken(self, pks: Iterable[str]) -> set[str]:
        """Returns those of the partition keys that are another partner's."""
        wanted = list(set(pks))
        found = self.pool.map(self._read, wanted)
        return {pk for pk, items in zip(wanted, found, strict=True) if self._holder(items) not in (None, self.owner)}

    def claim(self, stamps: Mapping[str, str]) -> set[str]:
        """Claims each partition key for the group with the given stamp. Returns those that are another partner's."""
        claimed = self.pool.map(self._claim, stamps, stamps.values())
        return {pk for pk, is_own in zip(stamps, claimed, strict=True) if not is_own}

    def _claim(self, pk: str, stamp: str) -> bool:
        for _ in range(MOST_TRIES):
            items = self._read(pk)
            holder = self._holder(items)
            if holder not in (None, self.owner) or (holder and CLAIM in items):
                return holder == self.owner
            self.use(Usage(ledger_writes=1))
            claim = {"pk": pk, "sk": CLAIM, "owner": self.owner, "stamp": stamp}
            seen = items.get(CLAIM, {}).get("stamp", "")
            put = partial(self.ledger.put, claim, "attribute_not_exists(pk) OR #stamp = :seen", seen=seen)
            if self.patience.until_done(put):
                return True
        raise TimeoutError("other jobs keep changing the same key")

    def _read(self, pk: str) -> dict[str, dict[str, Any]]:
        self.use(Usage(ledger_reads=1))
        return self.patience.until_done(lambda: {item["sk"]: item for item in self.ledger.under(pk)})

    def _holder(self, items: Mapping[str, Mapping[str, Any]]) -> str | None:
        """Returns the partner that has a group under the partition key, or is about to write one."""
        marks = [(self.owner_of(sk.removeprefix(GROUP)), item) for sk, item in items.items() if sk.startswith(GROUP)]
        with_groups = {owner for owner, mark in marks if owner and self._has_members(mark)}
        if (claim := items.get(CLAIM)) is None:
            # Groups that were written before their feeds became the scopes of one feed have no claim.
            return self.owner if self.owner in with_groups else min(with_groups, default=None)
        stamps = ["", *(mark[STAMP] for owner, mark in marks if owner == claim["owner"])]
        is_unmarked = all(self.precedence.beats(claim["stamp"], stamp) for stamp in stamps)
        return claim["owner"] if is_unmarked or claim["owner"] in with_groups else None

    def _has_members(self, mark: Mapping[str, Any]) -> bool:
        if self.precedence.is_undone(mark[STAMP]):
            # The mark has only the undone group's members, so any earlier group is taken to have some.
            return bool(self.precedence.winner(mark.get("stamps", ())))
        return bool(mark.get("members"))
