"""Makes a group replace the feed's earlier group under its partition key, whole.

A group first leaves its mark, which lists its members. Then it writes them, and deletes the items that the mark knows
from earlier groups. Afterwards it looks at the mark again: a later group that came meanwhile may have done its deletes
before these writes, so this one takes back the members that the later one lacks.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from bucketload.cost.usage import Usage
from bucketload.jobs.worker.group_owners import GroupOwners, WantedGroup
from bucketload.jobs.worker.table_sink import TableSink
from bucketload.ledger.tables.marks import Mark, Marks, Place
from bucketload.records.batches import BatchResults, Ending, Sink
from bucketload.table.items.attributes import Unstorable
from bucketload.table.items.changes import Change, Kind
from bucketload.table.items.outcomes import Outcome, Result
from bucketload.table.items.precedence import Precedence
from bucketload.table.portions import portions
from bucketload.table.requests.stamped import StampedWrite


@dataclass
class _Group:
    """One group, with those of its changes that are in this batch."""

    place: Place
    partition: str
    mark: Mark
    # The sort keys that the job deletes as changes of their own.
    listed: set[str]
    # The sort keys that the job's plain rows change.
    left_alone: set[str]
    # Each change's index in the batch, and its sort key.
    changes: list[tuple[int, str]] = field(default_factory=list)


class GroupSink:
    """The sink that writes groups. It passes a change that belongs to no group straight to the inner sink."""

    def __init__(
        self,
        inner: Sink[Change],
        table: TableSink[Change],
        request: StampedWrite,
        marks: Marks,
        owners: GroupOwners | None,
    ) -> None:
        self._inner, self._table, self._request, self._marks = inner, table, request, marks
        self._owners = owners

    @property
    def batch_units(self) -> int:
        return self._inner.batch_units

    def write(self, changes: Sequence[Change]) -> BatchResults:
        if not (self._owners and any(change.group for change in changes)):
            return self._write(changes)
        # A partner's groups are read before they are written, and a small read budget may not allow a whole batch.
        in_portions = portions(changes, lambda _: 1, self._owners.most_reads / 4)
        return BatchResults.joined(map(self._write, in_portions), len(changes))

    def _write(self, changes: Sequence[Change]) -> BatchResults:
        groups = self._groups(changes)
        if not groups:
            return self._inner.write(changes)
        if isinstance(results := self._refused(groups, changes), Ending):
            return BatchResults([None] * len(changes), results)
        groups = [group for group in groups if group.changes[0][0] not in results]
        for index, change in enumerate(changes):
            if change.kind is Kind.MARK_ONLY:
                results.setdefault(index, Outcome.NOT_CREATED)
        standing = self._marks.advance((group.place, group.mark) for group in groups)
        winners, sent = list[_Group](), {index: one for index, one in enumerate(changes) if index not in results}
        for group in groups:
            if not self._is_beaten(group, later := standing[group.place]):
                winners.append(group)
                continue
            for index, sort in group.changes:
                results[index] = Precedence.lost_to(group.mark.stamp, later.stamp)
                if sent.pop(index, None) and sort not in later.members:
                    # An earlier try may have written it after the later group's deletes, and died before it could look.
                    sent[index] = self._request.taking_back(changes[index], group.mark.stamp)
        stale = [
            (group, sort)
            for group in winners
            for sort in sorted(standing[group.place].known - group.mark.members - group.listed - group.left_alone)
        ]
        written = self._inner.write([*sent.values(), *(self._delete(group, sort) for group, sort in stale)])
        for index, result in zip(sent, written.results, strict=False):
            results[index] = results.get(index, result) if isinstance(result, Outcome) else result
        self._account_for_stale(changes, stale, written.results[len(sent) :], results)

        # This second look covers all members, since a group may have been written in several batches.
        standing = self._marks.read([group.place for group in winners], consistent=True)
        for group in winners:
            if self._is_beaten(group, later := standing[group.place]):
                self._table.write_at_once([self._delete(group, sort) for sort in group.mark.members - later.members])
        self._table.use(self._marks.take_usage())
        return BatchResults([results[index] for index in range(len(changes))], written.cut_short_by)

    def _refused(self, groups: Sequence[_Group], changes: Sequence[Change]) -> dict[int, Result] | Ending:
        """Claims a partner's partition keys. Returns a refusal for each change of a group under another partner's."""
        if not (self._owners and self._request.owner):
            return {}
        wanted = {}
        for group in groups:
            puts = (changes[index].attributes for index, _ in group.changes if not changes[index].kind.removes)
            stamp, members = group.mark.stamp, group.mark.members
            wanted[WantedGroup(group.partition, stamp, members | group.listed, next(puts, None), not members)] = group
        if isinstance(taken := self._owners.claim(list(wanted)), Ending):
            return taken
        refusal = Unstorable(self._request.owner.refusal)
        return {index: refusal for one in taken for index, _ in wanted[one].changes}

    def _is_beaten(self, group: _Group, mark: Mark) -> bool:
        return self._marks.precedence.beats(mark.stamp, group.mark.stamp)

    def _groups(self, changes: Sequence[Change]) -> list[_Group]:
        groups: dict[int, _Group] = {}
        texts = self._request.keys.texts
        for index, change in enumerate(changes):
            if change.group:
                partition, sort = texts(change.attributes)
                if id(change.group) not in groups:
                    mark = Mark(change.stamp or "", frozenset(texts(member)[1] for member in change.group.members))
                    listed = {texts(item)[1] for item in change.group.deleted}
                    place = self._marks.group(partition)
                    groups[id(change.group)] = _Group(place, partition, mark, listed, change.group.left_alone)
                groups[id(change.group)].changes.append((index, sort))
        return list(groups.values())

    def _delete(self, group: _Group, sort: str) -> Change:
        key = (group.partition, sort)
        item = Change(self._request.keys.of_texts(key), 1, key, None, Kind.DELETE)
        return self._request.taking_back(item, group.mark.stamp)

    def _account_for_stale(
        self,
        changes: Sequence[Change],
        stale: Sequence[tuple[_Group, str]],
        deletes: Sequence[Result],
        results: dict[int, Result],
    ) -> None:
        """Records what became of the deletes of stale items, which earlier groups had left.

        If such a delete has no outcome, one change of its group counts as not done, so that the group is sent again.
        That change is the last member if there is one, since its stamp shows an undo that it was written.
        """
        gone: dict[Place, Mark] = {}
        for (group, sort), result in zip(stale, deletes, strict=True):
            if isinstance(result, Outcome):
                earlier = gone.get(group.place, Mark())
                gone[group.place] = Mark(group.mark.stamp, known=earlier.known | {sort})
            else:
                last = max((index for index, _ in group.changes), key=lambda at: (not changes[at].kind.removes, at))
                if results[last] is Outcome.DELETED:
                    self._table.use(Usage(doubtful=1))
                results[last] = result
        self._table.count_deleted(deletes.count(Outcome.DELETED))
        self._marks.forget(gone)
