"""Keeps an older row from bringing a deleted item back.

A delete leaves its tombstone, and then removes the item. A put that may have created its item looks for a later
tombstone afterwards, and if there is one does that delete again. So whichever of the two comes second sees the other.
A put also looks before it writes, cheaply, so that a deleted item does not show for a moment.

In a table without tombstones, one look at the table's notice stands in for the looks of a whole batch.
`ledger/tables/marks.py` describes that notice.
"""

from collections.abc import Sequence

from bucketload.jobs.worker.table_sink import TableSink
from bucketload.ledger.tables.marks import Mark, Marks, Place
from bucketload.ledger.tables.throttles import LedgerThrottled
from bucketload.records.batches import BatchResults, Ending, Sink
from bucketload.table.items.changes import Change, Kind
from bucketload.table.items.outcomes import Outcome
from bucketload.table.items.precedence import Precedence
from bucketload.table.requests.stamped import StampedWrite


class TombstoneSink:
    """The sink of every feed with a key. It leaves the tombstones of deletes, and makes puts give way to them."""

    def __init__(
        self,
        inner: Sink[Change],
        table: TableSink[Change],
        request: StampedWrite,
        marks: Marks,
        *,
        leaves_tombstones: bool,
    ) -> None:
        """`leaves_tombstones` is for a feed with `deletes`. In other feeds, snapshots and groups delete without any."""
        self._inner = inner
        self._table, self._request, self._marks, self._leaves_tombstones = table, request, marks, leaves_tombstones
        # Whether the table may have tombstones, as of the latest look. It is None before the first look.
        self._has_tombstones: bool | None = None

    @property
    def batch_units(self) -> int:
        return self._table.batch_units

    def write(self, changes: Sequence[Change]) -> BatchResults:
        try:
            return self._write(changes)
        except LedgerThrottled:
            # All changes are sent again, so a put that has been written still gets its look for a tombstone.
            return BatchResults([None] * len(changes), Ending.NO_BUDGET)
        finally:
            self._table.use(self._marks.take_usage())

    def _write(self, changes: Sequence[Change]) -> BatchResults:
        request = self._request
        if self._has_tombstones is None:
            self._has_tombstones = self._marks.may_have_tombstones()
        puts = [index for index, change in enumerate(changes) if not change.kind.removes]
        standing = self._leave_tombstones(changes)
        beaten = self._beaten(changes, puts, standing, consistent=False)
        # A beaten put becomes a delete: an earlier try may have created its item, and died before it could look.
        sent = [
            request.taking_back(one, beaten[index]) if index in beaten else one for index, one in enumerate(changes)
        ]
        request.replaced = set()
        written = self._inner.write(sent)
        results = list(written.results)

        doubtful = [index for index in puts if index not in beaten and request.may_have_created(changes[index])]
        if doubtful:
            # The table's first delete may have come while these were written.
            self._has_tombstones = self._marks.may_have_tombstones()
        overtaken = self._beaten(changes, doubtful, {}, consistent=True)
        self._table.write_at_once([request.taking_back(changes[index], stamp) for index, stamp in overtaken.items()])
        for index, stamp in (beaten | overtaken).items():
            if isinstance(results[index], Outcome):
                results[index] = Precedence.lost_to(changes[index].stamp or "", stamp)
        for index, change in enumerate(changes):
            if results[index] is Outcome.NO_ITEM and self._has_lost_to_another_load(change, standing):
                results[index] = Outcome.LOST
        return BatchResults(results, written.cut_short_by)

    def _has_lost_to_another_load(self, delete: Change, standing: dict[Place, Mark]) -> bool:
        """Returns whether a later load's tombstone kept the delete from leaving its own. An undo has to know that."""
        mark = standing.get(self._places(delete)[0], Mark())
        stamp = delete.stamp or ""
        return self._marks.precedence.beats(mark.stamp, stamp) and not Precedence.same_upload(mark.stamp, stamp)

    def _leave_tombstones(self, changes: Sequence[Change]) -> dict[Place, Mark]:
        """Stores a tombstone for each delete, and returns those that stand at their keys."""
        deletes = [change for change in changes if change.kind is Kind.DELETE] if self._leaves_tombstones else []
        return self._marks.leave_tombstones([(self._places(one)[0], Mark(one.stamp or "")) for one in deletes])

    def _places(self, change: Change) -> list[Place]:
        """Returns the places of the tombstones that concern the change. The first is that of its own feed."""
        return self._marks.tombstones(self._request.keys.encode(change.attributes))

    def _beaten(
        self, changes: Sequence[Change], puts: Sequence[int], known: dict[Place, Mark], *, consistent: bool
    ) -> dict[int, str]:
        """Returns the latest tombstone's stamp for each put that has a later one. `puts` are indexes of `changes`."""
        if not self._has_tombstones:
            return {}
        wanted = {index: (changes[index].stamp or "", self._places(changes[index])) for index in puts}
        return self._marks.beaten(wanted, known, consistent=consistent)
