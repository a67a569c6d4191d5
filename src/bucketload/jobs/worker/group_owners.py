"""Says which partner may write a group under a partition key of an existing table.

Each item has an owner, but that cannot keep a partner from adding a new item to another's group. So a job claims the
partition key before it writes a group there. The key is another partner's while a job of that partner which has claimed
it is running, and after that for as long as the table has an item of that partner's groups.
"""

from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cache, cached_property

from bucketload.cost.usage import Usage
from bucketload.feeds import Feed, feed_labelled
from bucketload.jobs.budgets import LiveBudget
from bucketload.jobs.worker.serving import Assignment
from bucketload.ledger.tables.group_claims import GroupClaims, PartitionState
from bucketload.ledger.tables.marks import MOST_TRIES, Marks
from bucketload.records.batches import Ending
from bucketload.table.items.attributes import Attributes
from bucketload.table.items.changes import stamps_on
from bucketload.table.items.keys import KeyFormat, key_of_texts, texts_of
from bucketload.table.items.owner import Owner
from bucketload.table.items.reserved_names import OWNER
from bucketload.table.pacing.pacer import Pacer
from bucketload.table.pacing.waiting import PacerWait
from bucketload.table.requests.reader import Reader


@dataclass(frozen=True, eq=False)
class WantedGroup:
    """A group that a job wants to write."""

    partition: str
    stamp: str = ""
    # The sort keys that it writes or deletes. It is refused whole if one is another partner's, in a group or not.
    sorts: frozenset[str] = frozenset()
    # The attributes of one of its items, which show how the partner's name is written in an item.
    example: Attributes | None = None
    # A group that only deletes needs no claim, since it adds nothing.
    only_deletes: bool = False


class GroupOwners:
    """Decides for one partner's task. A method returns an `Ending` if it had no time to read the table."""

    def __init__(self, assignment: Assignment, feed: Feed, marks: Marks, pool: Executor) -> None:
        assert marks.job.owner
        self._assignment, self._feed, self._marks, self._pool = assignment, feed, marks, pool
        self._owner, ledger = marks.job.owner, assignment.services.ledger
        self._claims = GroupClaims(ledger, assignment.job, self._owner.name, marks.patience, marks.use)
        self._partner_of = cache(self._look_up_partner)
        self._seconds_to_read = assignment.deadline.seconds_left() / 2

    @classmethod
    def of(cls, assignment: Assignment, feed: Feed, marks: Marks, pool: Executor) -> "GroupOwners | None":
        """Returns None unless the marks are those of a partner's job in an existing table."""
        return cls(assignment, feed, marks, pool) if marks.job.owner else None

    @property
    def most_reads(self) -> float:
        """The number of items that the read budget allows in half of an invocation."""
        return self._budget[0]().units * self._seconds_to_read

    def halts_for(self, items: int) -> bool:
        """Stops the job if a group needs more reads than `most_reads`, since a group cannot be decided in parts."""
        if items <= max(self.most_reads, 1):
            return False
        self._assignment.checkpointer.halt(
            f"a group needs {items:,} items to be read at once, to see that none is another partner's, and the table's "
            f"read budget allows {int(self.most_reads):,}. Raise the table's read capacity, or ProcessorTimeoutSeconds"
        )
        return True

    def taken(self, groups: Sequence[WantedGroup]) -> set[WantedGroup] | Ending:
        """Returns the groups that the partner may not write."""
        return self._taken(self._states(groups))

    def claim(self, groups: Sequence[WantedGroup]) -> set[WantedGroup] | Ending:
        """Claims the groups' partition keys, and returns the groups that are refused.

        A refusal is stored, because the rest of a large group comes in later batches, when the key may be free.
        """
        refused: set[WantedGroup] = set()
        for _ in range(MOST_TRIES):
            states = self._states(groups)
            if isinstance(taken := self._taken(states), Ending):
                return taken
            refused |= taken
            list(
                self._pool.map(self._claims.note_refusal, [states[one] for one in taken], [one.stamp for one in taken])
            )
            # A batch can have several groups for one partition key, and one claim serves them all.
            groups = [one for one in groups if one not in taken and not one.only_deletes]
            free = {group.partition: states[group] for group in groups}
            is_claimed = dict(zip(free, self._pool.map(self._claims.claim, free.values()), strict=True))
            if not (groups := [one for one in groups if not is_claimed[one.partition]]):
                return refused
        raise TimeoutError("other jobs keep changing the same key")

    def _states(self, groups: Sequence[WantedGroup]) -> dict[WantedGroup, PartitionState]:
        partitions = list({group.partition for group in groups})
        states = dict(zip(partitions, self._pool.map(self._state, partitions), strict=True))
        return {group: states[group.partition] for group in groups}

    def _state(self, partition: str) -> PartitionState:
        """Reads what the ledger has for a partition key.

        Another partner's job may leave a mark and end between this read and the look at its job. So once its jobs are
        known to have ended, the ledger is read again.
        """
        place, ended = self._marks.group(partition), None
        state = self._claims.read(place)
        while self._is_claimed_by_other(state) and state.runs != ended and not self._claims.still_running(state.runs):
            ended, state = state.runs, self._claims.read(place)
        return state

    def _is_claimed_by_other(self, state: PartitionState) -> bool:
        return state.owner not in (None, self._owner.name)

    def _taken(self, states: Mapping[WantedGroup, PartitionState]) -> set[WantedGroup] | Ending:
        taken: set[WantedGroup] = set()
        at_stake: dict[bytes, list[WantedGroup]] = {}
        for group, state in states.items():
            is_in_use = self._is_claimed_by_other(state) and self._claims.still_running(state.runs)
            if (is_in_use and not group.only_deletes) or self._claims.was_refused(state, group.stamp):
                taken.add(group)
                continue
            if (sorts := self._sorts_to_read(group, state)) and self.halts_for(len(sorts)):
                return Ending.STOPPED
            for sort in sorts:
                at_stake.setdefault(key_of_texts([group.partition, sort]), []).append(group)

        def look_at(key: bytes, item: Attributes) -> bool:
            """Notes the groups that an item keeps out. It returns True, so that the reader does not keep the item."""
            taken.update([one for one in at_stake[key] if self._is_others(item, key, one, states[one])])
            return True

        if not at_stake:
            return taken
        services, checkpointer = self._assignment.services, self._assignment.checkpointer
        waiting = PacerWait(self._marks.patience.seconds_left, checkpointer.stopped, services.now, services.sleep)
        read = self._reader.read(list(at_stake), waiting, consistent=True, is_known=look_at)
        checkpointer.use(Usage(read_units=read.units, throttles=read.throttles))
        return Ending.after(waiting) if read.items is None else taken

    @cached_property
    def _budget(self) -> tuple[LiveBudget, Pacer]:
        """The read budget is made at its first use, since that looks the table up, and most feeds have no groups."""
        return self._assignment.budget(self._feed, reads=True)

    @cached_property
    def _reader(self) -> Reader:
        (budget, pacer), keys = self._budget, KeyFormat.of(self._marks.job.table)
        return Reader(self._assignment.services.wire, budget.table, keys, self._pool, pacer, budget)

    def _sorts_to_read(self, group: WantedGroup, state: PartitionState) -> Collection[str]:
        """Returns the sort keys under which another partner may have an item that keeps the group out."""
        # There is no claim for a group that a feed such as `suppliers/acme/` wrote before it became a scope.
        is_own = state.owner == self._owner.name if state.owner else state.own_stamp is not None
        if is_own and state.own_stamp == group.stamp:
            # An earlier batch of this group has been accepted.
            return ()
        return group.sorts if is_own or group.only_deletes else group.sorts.union(*state.known.values())

    def _is_others(self, item: Attributes, key: bytes, group: WantedGroup, state: PartitionState) -> bool:
        """Returns whether the item is in another partner's group, or is another's and the group would change it."""
        sort, is_kept = texts_of(key)[1], self._owner.is_kept_from(item, group.example)
        if is_kept and sort in group.sorts:
            return True
        partners = {self._partner_of(label) for label, sorts in state.known.items() if sort in sorts}
        others = partners - {self._owner.name, None}
        # An item that was loaded before its feed became a scope names no owner, so the mark that lists it decides.
        is_listed_by_owner = item[OWNER]["S"] in others if OWNER in item else bool(others and stamps_on(item))
        # The mark of a feed that has been renamed is no known partner's, so there the item decides.
        return is_listed_by_owner or (is_kept and None in partners)

    def _look_up_partner(self, label: str) -> str | None:
        """Returns the name of the partner whose scope has the label, or None if the label is no partner's."""
        feed = feed_labelled(self._assignment.services.feeds(), label)
        return Owner(feed.scope).name if feed and feed.scope else None
