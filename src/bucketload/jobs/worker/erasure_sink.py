"""Keeps erased items out of the table.

`erase` adds a key to the list, and then deletes the item. A writer leaves out the keys that it knows to be listed. If
it may have created an item, it looks at the list again afterwards, and deletes the item if its key is listed by then.
So whichever of the two comes second sees the other.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic

from botocore.exceptions import ClientError

from bucketload.aws import failed_condition
from bucketload.cost.usage import Usage
from bucketload.jobs.worker.serving import Assignment
from bucketload.ledger.erasure.erased_keys import ErasedKeys
from bucketload.records.batches import BatchResults, Sink
from bucketload.table.items.changes import Kind
from bucketload.table.items.keys import KeyFormat
from bucketload.table.items.outcomes import Outcome, Result
from bucketload.table.requests.erase import erase_request
from bucketload.table.requests.request import U


@dataclass
class ErasureSink(Generic[U]):
    """The sink through which every keyed write of a load, of Apply and of an undo passes."""

    assignment: Assignment
    inner: Sink[U]
    erased: ErasedKeys
    # These two functions give a unit's key, and what the unit does to its item.
    key_of: Callable[[U], bytes]
    kind_of: Callable[[U], Kind]
    # This function says whether a unit that has been sent may have created its item.
    may_have_created: Callable[[U], bool] = lambda _: True

    @property
    def batch_units(self) -> int:
        return self.inner.batch_units

    def write(self, units: Sequence[U]) -> BatchResults:
        checkpointer = self.assignment.checkpointer
        left_out = self._erased_among(units)
        if checkpointer.checkpoint.deaths or checkpointer.checkpoint.usage.doubtful:
            # An earlier try may have created these items, and ended before it could look.
            for index in left_out:
                self._delete(units[index], only_if_loaded=True)
        sent = [unit for index, unit in enumerate(units) if index not in left_out] if left_out else units
        written = self.inner.write(sent) if sent else BatchResults([])
        results: list[Result] = list(written.results)
        try:
            for index in self._overtaken(sent):
                self._delete(sent[index], only_if_loaded=False)
                results[index] = Outcome.ERASED
        except Exception:
            checkpointer.use(Usage(doubtful=1))
            raise
        checkpointer.use(self.erased.take_usage())
        if left_out:
            of_sent = iter(results)
            results = [Outcome.ERASED if index in left_out else next(of_sent) for index in range(len(units))]
        return BatchResults(results, written.cut_short_by)

    def _overtaken(self, sent: Sequence[U]) -> set[int]:
        """Returns the indexes of the units whose keys were erased while they were being written."""
        self.erased.expire()
        if not any(not self.kind_of(unit).removes and self.may_have_created(unit) for unit in sent):
            return set()
        return self._erased_among(sent) if self.erased.look() else set()

    def _erased_among(self, units: Sequence[U]) -> set[int]:
        """Returns the indexes of the units that would write an erased item. A delete brings nothing back."""
        # A lifted key stays on the list, so with an empty list no change has the kind `ERASED` either.
        if not self.erased:
            return set()
        kinds = enumerate(map(self.kind_of, units))
        return {
            index
            for index, kind in kinds
            if kind is Kind.ERASED or (not kind.removes and self.key_of(units[index]) in self.erased)
        }

    def _delete(self, unit: U, *, only_if_loaded: bool) -> None:
        """Puts a race right. That waits for no budget, and is done even if the job has stopped."""
        delete_erased(self.assignment, self.key_of(unit), unit.units, only_if_loaded=only_if_loaded)


def delete_erased(assignment: Assignment, key: bytes, units: float, *, only_if_loaded: bool) -> None:
    """Deletes an erased item from the job's table, unless it is another partner's. `units` is what that costs."""
    services, job = assignment.services, assignment.job
    table = job.table.name if job.table else services.results_table
    request = erase_request(table, KeyFormat.of(job.table).decode(key), job.owner, only_if_loaded=only_if_loaded)
    try:
        services.wire.call("DeleteItem", request)
    except ClientError as error:
        failed_condition(error)
    assignment.checkpointer.use(Usage(write_units=units))
