"""Sends a task's units to a sink in batches, and enters what becomes of each in the task's progress.

A task is a numbered list of positions. Its source gives the units of each position: the changes of a record in a load,
a stored change in Apply, or an item to take back in an undo. Its sink takes them to the table, or to an object.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import takewhile
from typing import Generic, NamedTuple, Protocol, TypeAlias

from bucketload.clock import Clock
from bucketload.error_text import with_place
from bucketload.feeds import RetryLater
from bucketload.reading.rejected import RejectedRecord
from bucketload.records.deadline import NO_DEADLINE, Deadline
from bucketload.records.handler_calls import Overdue, Results
from bucketload.records.progress import Fault, KeysDiffer, Progress
from bucketload.table.items.attributes import Unstorable
from bucketload.table.items.outcomes import Outcome, Result
from bucketload.table.pacing.waiting import PacerWait
from bucketload.table.requests.request import U, U_contra

# This many exceptions in a row look like an outage, and trying more records now would only add to it.
OUTAGE = 20
# A batch goes to the sink after this long, or with this many positions, even if the sink would take more.
GATHER_SECONDS, MOST_RECORDS = 1, 1000
# A sink that makes no requests takes batches of this size. So few items stay in the CPU's cache, which saves a sixth
# of a record's time.
SMALL_BATCH_UNITS = 200


class Ending(Enum):
    """The reason why an attempt at a task has ended. Of two reasons, the one that is listed later counts."""

    # Each position has had its try, although some may have raised an exception.
    ALL_TRIED = auto()
    OUT_OF_TIME = auto()
    # A handler has asked for a pause.
    PAUSED = auto()
    # The worker's turn at a budget would have come after the function's time.
    NO_BUDGET = auto()
    OUTAGE = auto()
    # The job was cancelled or halted.
    STOPPED = auto()

    @classmethod
    def after(cls, waiting: PacerWait) -> "Ending":
        """Returns the reason why work that was waiting for a budget has not been finished."""
        return cls.NO_BUDGET if waiting.missed else cls.OUT_OF_TIME


class Ended(NamedTuple):
    """The end of an attempt: its reason, and the seconds of any pause that a handler has asked for."""

    reason: Ending
    pause: float = 0


class BatchResults(NamedTuple):
    """A sink's answer to a batch: one result for each unit, and the reason why some units may not have been tried."""

    results: Sequence[Result]
    cut_short_by: Ending = Ending.OUT_OF_TIME

    @classmethod
    def joined(cls, portions: Iterable["BatchResults"], size: int) -> "BatchResults":
        """Joins the answers to the portions of a batch of `size` units. It takes none after one that is cut short."""
        results: list[Result] = []
        for written in portions:
            results += written.results
            if None in written.results:
                return cls(results + [None] * (size - len(results)), written.cut_short_by)
        return cls(results)


# A source gives one of these for a position: its units (none if it is skipped), its reject, the exception that it has
# raised, or the reason why it has to wait.
Ready: TypeAlias = list[U] | RejectedRecord | BaseException | Ending


class Sink(Protocol[U_contra]):
    """The destination of a task's units, such as a table."""

    @property
    def batch_units(self) -> int:
        """The number of capacity units that the next batch should have."""

    def write(self, items: Sequence[U_contra], /) -> BatchResults: ...


class UnitSource(ABC, Generic[U]):
    """Gives the units of a task's positions. The defaults suit a source that calls no handler."""

    # Whether `results` ends by itself when nothing more may start. The sender then waits for calls that are under way.
    ends_by_itself = False
    # This many exceptions in a row end an attempt.
    outage: float = OUTAGE
    # The pauses that a handler asks for may add up to this many seconds.
    max_wait: float = 0

    @abstractmethod
    def at(self, position: int) -> Ready[U]: ...

    def results(self, positions: Sequence[int], sender: "BatchSender[U]") -> Results[Ready[U]]:
        """Yields each position with what `at` gives for it, in any order."""
        return ((position, self.at(position)) for position in positions)

    def line(self, position: int) -> int:
        """Returns the line of the file that the position comes from, or 0 if that is not known."""
        return 0

    @abstractmethod
    def reject(self, position: int, reason: str) -> RejectedRecord:
        """Returns the entry for the reject list, for a position whose unit DynamoDB has refused."""

    def take_limit(self) -> str:
        """Returns what has held the source back since the last call, in the words of a job's report."""
        return "workers"


class Watcher:
    """Follows an attempt, and can stop it. This base class does nothing. A worker's watcher commits checkpoints."""

    def stopped(self) -> bool:
        """Returns whether the attempt has to stop. It is called often, and from any thread."""
        return False

    def gathered(self, seconds: float, limit: str) -> None:
        """Is told that a batch took that long to prepare, held back by `limit`."""

    def deferred(self, line: int, error: BaseException) -> None:
        """Is told that a position has raised an exception, and is left for a later attempt."""

    def settled(self, progress: Progress) -> None:
        """Is told that each position of a batch has been entered in the progress."""


@dataclass
class BatchSender(Generic[U]):
    """Makes one attempt at a task's positions. `waited` is the time that the task has already spent in pauses."""

    source: UnitSource[U]
    sink: Sink[U]
    watcher: Watcher
    progress: Progress
    clock: Clock
    deadline: Deadline = NO_DEADLINE
    waited: float = 0

    def __post_init__(self) -> None:
        self._may_wait = self.source.max_wait - self.waited
        self._untried_from = self.progress.saved().offset
        self._raised_in_a_row = self._failed_in_a_row = 0
        self._ended = Ended(Ending.ALL_TRIED)
        self._batch: list[tuple[int, Ready[U]]] = []
        self._gathering_since = self.clock.now()

    def run(self, positions: Sequence[int]) -> Ended:
        """Sends the positions' units. While it returns ALL_TRIED, it can be called again with further positions."""
        source, sink, now = self.source, self.sink, self.clock.now
        tried, units = 0, 0.0
        with closing(source.results(positions, self)) as results:
            for result in results:
                if result:
                    tried += 1
                    units += self._gather(result)
                if (
                    units >= sink.batch_units
                    or len(self._batch) >= MOST_RECORDS
                    or self._raised_in_a_row >= source.outage
                    or now() - self._gathering_since >= GATHER_SECONDS
                ):
                    self._settle()
                    units = 0.0
                    # Calls that are under way are waited for, unless their results could not be written.
                    if self._ended.reason in (Ending.OUTAGE, Ending.STOPPED):
                        return self._ended
                    if not (source.ends_by_itself or self.may_start()):
                        break
                    self.watcher.settled(self.progress)
        self._settle()
        if tried < len(positions):
            self._end(Ending.OUT_OF_TIME)
        return self._ended

    def _end(self, reason: Ending, pause: float = 0) -> None:
        reason = max(reason, self._ended.reason, key=lambda one: one.value)
        self._ended = Ended(reason, max(pause, self._ended.pause))

    def may_start(self) -> bool:
        return self._ended.reason is Ending.ALL_TRIED and self.deadline.may_start()

    def _gather(self, result: tuple[int, Ready[U]]) -> float:
        """Adds a position to the batch, and returns its capacity units."""
        position, prepared = result
        if isinstance(prepared, list):
            self._batch.append(result)
            self._raised_in_a_row = 0
            return prepared[0].units if len(prepared) == 1 else sum(item.units for item in prepared)
        # Past the feed's `max_wait`, RetryLater is an exception like any other.
        if isinstance(prepared, RetryLater) and prepared.seconds <= self._may_wait:
            self._end(Ending.PAUSED, prepared.seconds)
            prepared = Ending.PAUSED
        if isinstance(prepared, Ending):
            self._end(prepared)
        # A record that has raised before is no sign of an outage.
        is_new_fault = isinstance(prepared, BaseException) and position >= self._untried_from
        self._raised_in_a_row = self._raised_in_a_row + 1 if is_new_fault else 0
        self._batch.append((position, prepared))
        return 0

    def _settle(self) -> None:
        """Writes the batch, and enters each of its positions in the progress."""
        progress = self.progress
        self.watcher.gathered(self.clock.now() - self._gathering_since, self.source.take_limit())
        batch, self._batch = self._batch, []

        items: list[U] = []
        ends = []
        for index, (position, prepared) in enumerate(batch):
            if isinstance(prepared, list):
                try:
                    items += prepared if len(prepared) == 1 else prepared[progress.items_written(position, prepared) :]
                except KeysDiffer as error:
                    batch[index] = position, error
            ends.append(len(items))
        written = self.sink.write(items) if items else BatchResults([])

        start, results, stored = 0, written.results, Outcome.STORED
        for (position, prepared), end in zip(batch, ends, strict=True):
            if isinstance(prepared, list) and len(prepared) == 1 and results[start] is stored:
                self._failed_in_a_row = 0
                progress.stored_one(position)
            elif isinstance(prepared, list):
                self._enter_written(position, prepared, results[start:end], written.cut_short_by)
            elif isinstance(prepared, RejectedRecord):
                progress.rejected(position, prepared)
            elif isinstance(prepared, Ending):
                progress.postponed(position)
            else:
                self._defer(position, prepared)
            start = end

        if self._raised_in_a_row >= self.source.outage or self._failed_in_a_row >= OUTAGE:
            self._end(Ending.OUTAGE)
        if self.watcher.stopped():
            self._end(Ending.STOPPED)
        self._gathering_since = self.clock.now()

    def _enter_written(self, position: int, items: list[U], results: Sequence[Result], cut_short_by: Ending) -> None:
        """Enters a position. `results` are those of its last items, if an earlier attempt has written the others."""
        if not items:
            self.progress.skipped(position)
            return
        outcomes = [result for result in takewhile(_is_outcome, results) if isinstance(result, Outcome)]
        if len(outcomes) == len(results):
            self._failed_in_a_row = 0
            self.progress.stored(position, outcomes)
            return
        if outcomes:
            self.progress.wrote_part(position, items[: len(items) - len(results) + len(outcomes)], outcomes)
        error = next((result for result in results if isinstance(result, Exception)), None)
        if error is None:
            self._end(cut_short_by)
            self.progress.postponed(position)
        elif isinstance(error, Unstorable):
            others = self.progress.has_written_part(position) or any(map(_is_outcome, results))
            reason = f"{error}. Other items of the record are stored" if others else str(error)
            self.progress.rejected(position, replace(self.source.reject(position, reason), by_table=True))
        else:
            self._failed_in_a_row += 1
            self._defer(position, error)

    def _defer(self, position: int, error: BaseException) -> None:
        if isinstance(error, Overdue):
            self._end(Ending.OUT_OF_TIME)
        overdrawn = ", which is more than is left of the feed's max_wait" if isinstance(error, RetryLater) else ""
        line = self.source.line(position)
        self.progress.deferred(Fault(position=position, line=line, error=with_place(error, overdrawn)))
        self.watcher.deferred(line, error)


def _is_outcome(result: Result) -> bool:
    return isinstance(result, Outcome)
