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
from bucketload.jobs.worker.serving import Assignment
from bucketload.ledger.tables.group_claims import GroupClaims, PartitionState
from bucketload.ledger.tables.marks import MOST_TRIES, Marks
from bucketload.records.batches import Ending
from bucketload.table.items.attributes import Attributes
from bucketload.table.items.changes import stamps_on
from bucketload.table.items.keys import KeyFormat, key_of_texts, texts_of
from bucketload.table.items.owner import Owner
from bucketload.table.items.reserved_names import OWNER
from bucketload.table.pacing.waiting import PacerWait
from bucketload.table.requests.reader import Reader


@dataclass(frozen=True, eq=False)
class WantedGroup:
    """A group that a job wants to write."""

    partition: str
    stamp: str = ""
    # The sort keys of its items. The group is refused whole if one of them is another partner's, in a group or not.
    sorts: frozenset[str] = frozenset()
    # The attributes of one of its items, which show how the partner's name is written in an item.
    example: Attributes | None = None


class GroupOwners:
    """Decides for one partner's task. A method returns an `Ending` if it had no time to read the table."""

    def __init__(self, assignment: Assignment, feed: Feed, marks: Marks, pool: Executor) -> None:
        assert marks.job.owner
        self._assignment, self._feed, self._marks, self._pool = assignment, feed, marks, pool
        self._owner, ledger = marks.job.owner, assignment.services.ledger
        self._claims = GroupClaims(ledger, assignment.job, self._owner.name, marks.patience, marks.use)
        self._is_other_partner = cache(self._names_other_partner)

    @classmethod
    def of(cls, assignment: Assignment, feed: Feed, marks: Marks, pool: Executor) -> "GroupOwners | None":
        """Returns None unless the marks are those of a partner's job in an existing table."""
        return cls(assignment, feed, marks, pool) if marks.job.owner else None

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
            free = {group.partition: state for group, state in states.items() if group not in taken}
            is_claimed = dict(zip(free, self._pool.map(self._claims.claim, free.values()), strict=True))
            if not (groups := [one for one in groups if one not in taken and not is_claimed[one.partition]]):
                return refused
        raise TimeoutError("other jobs keep changing the same key")

    def _states(self, groups: Sequence[WantedGroup]) -> dict[WantedGroup, PartitionState]:
        partitions = list({group.partition for group in groups})
        states = dict(zip(partitions, self._pool.map(self._state, partitions), strict=True))
        return {group: states[group.partition] for group in groups}

    def _state(self, partition: str) -> PartitionState:
        """Reads what the ledger has. If another partner's runs have ended, the result has all marks that they left."""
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
            if is_in_use or self._claims.was_refused(state, group.stamp):
                taken.add(group)
                continue
            for sort in self._sorts_to_read(group, state):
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
    def _reader(self) -> Reader:
        """The reader is made at its first use, since that looks the table up, and most feeds have no groups."""
        budget, pacer = self._assignment.budget(self._feed, reads=True)
        keys = KeyFormat.of(self._marks.job.table)
        return Reader(self._assignment.services.wire, budget.table, keys, self._pool, pacer, budget)

    def _sorts_to_read(self, group: WantedGroup, state: PartitionState) -> Collection[str]:
        """Returns the sort keys under which another partner may have an item that keeps the group out."""
        # Groups that were written before their feeds became the scopes of one feed have no claim.
        is_own = state.owner == self._owner.name if state.owner else bool(state.own_members)
        return group.sorts - state.own_members if is_own else group.sorts.union(*state.known.values())

    def _is_others(self, item: Attributes, key: bytes, group: WantedGroup, state: PartitionState) -> bool:
        if self._owner.is_kept_from(item, group.example):
            return True
        # An item that was loaded before its feed became a scope names no owner. The mark that lists it does.
        labels = (label for label, sorts in state.known.items() if texts_of(key)[1] in sorts)
        return OWNER not in item and bool(stamps_on(item)) and any(map(self._is_other_partner, labels))

    def _names_other_partner(self, label: str) -> bool:
        feed = feed_labelled(self._assignment.services.feeds(), label)
        return feed is not None and bool(feed.scope) and Owner(feed.scope).name != self._owner.name
