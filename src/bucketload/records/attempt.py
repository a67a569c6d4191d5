"""The record loop: one attempt at a chunk's records, from their rows to a sink."""

import threading
from collections.abc import Callable, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from itertools import repeat, takewhile
from operator import itemgetter
from typing import NamedTuple, Protocol, TypeAlias, TypeVar

from bucketload.clock import Clock
from bucketload.error_text import with_place
from bucketload.feeds import Feed, RetryLater
from bucketload.reading.rejected import RejectedRecord
from bucketload.records.deadline import Deadline
from bucketload.records.handler_calls import QUEUED, Calls, Overdue, Results
from bucketload.records.preparer import CallFailed, Prepared, Preparer
from bucketload.records.progress import Fault, KeysDiffer, Progress
from bucketload.table.items.attributes import Unstorable
from bucketload.table.items.changes import Change
from bucketload.table.items.outcomes import Outcome, Result
from bucketload.table.pacing.pacer import Pacer
from bucketload.table.pacing.waiting import Waiting

# This many exceptions in a row look like an outage, and trying more records now would only add to it.
OUTAGE = 20
# A batch goes to the sink after this long, or with this many records, even if the sink would take more.
GATHER_SECONDS, MOST_RECORDS = 1, 1000
# For a sink that makes no requests. So few items stay in the CPU's cache, which saves a sixth of a record's time.
SMALL_BATCH_UNITS = 200
# A row can take a hundred times its size once it is parsed, so threads take larger ones one at a time.
LARGE_ROW_BYTES = 256 << 10
# The records that a handler's threads have in hand, or have finished ahead of the sink, may take this much memory.
MOST_BYTES_IN_HAND = 128 << 20
# A parsed value takes about this much as part of a record and of its item. Shorter rows are not worth counting.
VALUE_BYTES, SHORT_ROW_BYTES = 400, 256


class Ending(Enum):
    """Why an attempt has ended. Of two reasons, the one that is listed later counts."""

    # Each record has had its try. Some may have raised.
    ALL_TRIED = auto()
    OUT_OF_TIME = auto()
    # A handler has asked for a pause.
    PAUSED = auto()
    # Its turn at a budget would have come after the function's time.
    NO_BUDGET = auto()
    OUTAGE = auto()
    # The job was cancelled or halted.
    STOPPED = auto()


class Ended(NamedTuple):
    reason: Ending
    # The seconds that a handler has asked for.
    pause: float = 0


class Written(NamedTuple):
    """One result for each item, and why any of them was not tried."""

    results: Sequence[Result]
    cut_short_by: Ending = Ending.OUT_OF_TIME


class Sink(Protocol):
    """Where items go."""

    @property
    def batch_units(self) -> int:
        """How many write units it takes at a time."""

    def write(self, items: Sequence[Change]) -> Written: ...


class RowPreparer(Protocol):
    """What makes changes of a chunk's rows."""

    def prepare(self, ordinal: int, staged: bytes) -> Prepared: ...

    def reject(self, ordinal: int, staged: bytes, reason: str) -> RejectedRecord: ...

    def line(self, staged: bytes) -> int: ...


class Watcher(Protocol):
    """Whoever runs the attempt."""

    def stopped(self) -> bool:
        """Whether to stop. It is called often, and from any thread."""

    def gathered(self, seconds: float, limit: str) -> None:
        """A batch took that long to prepare, held back by `limit`."""

    def deferred(self, line: int, error: BaseException) -> None: ...

    def settled(self, progress: Progress) -> None:
        """Each record of a batch has been entered."""


@dataclass(frozen=True)
class ChunkWork:
    """What all attempts at a chunk work with."""

    # For each position, the record's ordinal and its staged row.
    rows: Sequence[tuple[int, bytes]]
    feed: Feed
    preparer: RowPreparer
    sink: Sink
    watcher: Watcher
    deadline: Deadline
    clock: Clock
    handler_pacer: Pacer | None
    # How many handler exceptions in a row end an attempt.
    outage: float = OUTAGE


@dataclass(frozen=True)
class _NotNow:
    """The record has to wait."""

    reason: Ending


_Prepared: TypeAlias = Prepared | _NotNow
_Rows: TypeAlias = Sequence[tuple[int, bytes]]
T = TypeVar("T")


class Attempt:
    def __init__(self, work: ChunkWork, progress: Progress, *, may_wait: float) -> None:
        """`may_wait` is what is left of the feed's `max_wait`."""
        self._work, self._progress, self._may_wait = work, progress, may_wait
        self._waiting = Waiting(work.deadline.seconds_to_start, work.watcher.stopped, work.clock.now, work.clock.sleep)
        self._untried_from = progress.saved().offset
        self._raised_in_a_row = self._failed_in_a_row = 0
        self._ended = Ended(Ending.ALL_TRIED)
        self._batch: list[tuple[int, _Prepared]] = []
        self._gathering_since = work.clock.now()
        self._has_large_rows = max(map(len, map(itemgetter(1), work.rows)), default=0) > LARGE_ROW_BYTES
        self._one_large_row = threading.Lock()
        self._most_in_hand = _most_in_hand(work.rows) if work.feed.handler else 1

    def run(self, positions: Sequence[int]) -> Ended:
        """While it returns ALL_TRIED, it can be called again with further positions."""
        work, now = self._work, self._work.clock.now
        if work.handler_pacer:
            work.handler_pacer.expect(len(positions))
        tried, units, sink = 0, 0.0, work.sink
        with closing(self._batch_results(positions) if work.feed.batch else self._results(positions)) as results:
            for result in results:
                if result:
                    tried += 1
                    units += self._gather(result)
                if (
                    units >= sink.batch_units
                    or len(self._batch) >= MOST_RECORDS
                    or self._raised_in_a_row >= work.outage
                    or now() - self._gathering_since >= GATHER_SECONDS
                ):
                    self._settle()
                    units = 0.0
                    # Calls that are under way are waited for, unless their results could not be written.
                    if self._ended.reason in (Ending.OUTAGE, Ending.STOPPED):
                        return self._ended
                    if not (work.feed.handler or self._may_start()):
                        break
                    work.watcher.settled(self._progress)
        self._settle()
        if tried < len(positions):
            self._end(Ending.OUT_OF_TIME)
        return self._ended

    def _end(self, reason: Ending, pause: float = 0) -> None:
        reason = max(reason, self._ended.reason, key=lambda one: one.value)
        self._ended = Ended(reason, max(pause, self._ended.pause))

    def _may_start(self) -> bool:
        return self._ended.reason is Ending.ALL_TRIED and self._work.deadline.may_start()

    def _results(self, positions: Sequence[int]) -> Results[_Prepared]:
        """Each position with what its record has come to, from one call for each."""
        rows, prepare = self._work.rows, self._work.preparer.prepare

        def call(position: int) -> _Prepared:
            ordinal, staged = rows[position]
            return prepare(ordinal, staged)

        def call_in_turn(position: int) -> _Prepared:
            return self._in_turn(lambda _: [call(position)], [rows[position]])[0]

        in_series = not (self._work.handler_pacer or self._has_large_rows)
        return self._make(
            Calls(call if in_series else call_in_turn, positions, self._work.clock.now, in_series=in_series)
        )

    def _batch_results(self, positions: Sequence[int]) -> Results[_Prepared]:
        """The same for a handler that takes batches."""
        work = self._work
        assert isinstance(work.preparer, Preparer)
        size = 1 if self._has_large_rows else min(work.feed.batch or 1, self._most_in_hand)
        groups = [positions[start : start + size] for start in range(0, len(positions), size)]
        call_once = partial(self._in_turn, work.preparer.prepare_batch)

        def call(number: int) -> list[_Prepared]:
            return self._in_halves(call_once, [work.rows[position] for position in groups[number]])

        with closing(self._make(Calls(call, range(len(groups)), work.clock.now, in_series=False), size)) as results:
            for result in results:
                if result is None:
                    yield None
                    continue
                number, found = result
                yield from zip(groups[number], found if isinstance(found, list) else repeat(found), strict=False)

    def _make(self, calls: Calls[T], rows_a_call: int = 1) -> Results[T]:
        feed, seconds_left = self._work.feed, self._work.deadline.seconds_to_wait
        if feed.handler is None:
            return calls.inline()
        if feed.threads == 1:
            return calls.one_by_one(self._may_start, seconds_left)
        fitting = max(self._most_in_hand // (rows_a_call * QUEUED), 1)
        return calls.on_threads(self._may_start, seconds_left, min(feed.threads, fitting))

    def _in_turn(self, prepare: Callable[[_Rows], Sequence[_Prepared]], rows: _Rows) -> list[_Prepared]:
        """Waits for the handler's budget, and for another thread that has a large row."""
        pacer = self._work.handler_pacer
        if pacer and not self._waiting.wait(pacer, len(rows)):
            return [_NotNow(Ending.NO_BUDGET if self._waiting.missed else Ending.OUT_OF_TIME)] * len(rows)
        with self._one_large_row if len(rows[0][1]) > LARGE_ROW_BYTES else nullcontext():
            return [*prepare(rows)]

    def _in_halves(self, call: Callable[[_Rows], list[_Prepared]], rows: _Rows) -> list[_Prepared]:
        """A batch whose call fails is halved until each exception has its record, or it looks like an outage."""
        results: dict[int, _Prepared] = {}
        to_try, raised_in_a_row = [list(range(len(rows)))], 0
        while to_try and raised_in_a_row < self._work.outage and (not results or self._may_start()):
            places = to_try.pop()
            found = dict(zip(places, call([rows[place] for place in places]), strict=True))
            if failed := [place for place, result in found.items() if isinstance(result, CallFailed)]:
                to_try += [failed[len(failed) // 2 :], failed[: len(failed) // 2]]
            else:
                raised_in_a_row = raised_in_a_row + 1 if isinstance(found[places[0]], BaseException) else 0
            results |= found
            if any(isinstance(result, RetryLater) for result in found.values()):
                break
        untried = _NotNow(Ending.OUTAGE if raised_in_a_row >= self._work.outage else Ending.OUT_OF_TIME)
        return [untried if isinstance(result, CallFailed) else result for result in results.values()]

    def _gather(self, result: tuple[int, _Prepared]) -> float:
        """Adds a record to the batch, and returns its write units."""
        position, prepared = result
        if isinstance(prepared, list):
            self._batch.append(result)
            self._raised_in_a_row = 0
            return prepared[0].units if len(prepared) == 1 else sum(item.units for item in prepared)
        # Past the feed's `max_wait`, RetryLater is an exception like any other.
        if isinstance(prepared, RetryLater) and prepared.seconds <= self._may_wait:
            self._end(Ending.PAUSED, prepared.seconds)
            prepared = _NotNow(Ending.PAUSED)
        if isinstance(prepared, _NotNow):
            self._end(prepared.reason)
        # A record that has raised before is no sign of an outage.
        is_new_fault = isinstance(prepared, BaseException) and position >= self._untried_from
        self._raised_in_a_row = self._raised_in_a_row + 1 if is_new_fault else 0
        self._batch.append((position, prepared))
        return 0

    def _settle(self) -> None:
        """Writes the batch, and enters each of its records in the progress."""
        work, progress = self._work, self._progress
        limit = "records_per_second" if self._waiting.waited else "the handler" if work.feed.handler else "workers"
        work.watcher.gathered(work.clock.now() - self._gathering_since, limit)
        batch, self._batch = self._batch, []

        items: list[Change] = []
        ends = []
        for index, (position, prepared) in enumerate(batch):
            if isinstance(prepared, list):
                try:
                    items += prepared if len(prepared) == 1 else prepared[progress.items_written(position, prepared) :]
                except KeysDiffer as error:
                    batch[index] = position, error
            ends.append(len(items))
        written = work.sink.write(items) if items else Written([])

        start, results, stored = 0, written.results, Outcome.STORED
        for (position, prepared), end in zip(batch, ends, strict=True):
            if isinstance(prepared, list) and len(prepared) == 1 and results[start] is stored:
                self._failed_in_a_row = 0
                progress.stored_one(position)
            elif isinstance(prepared, list):
                self._enter_written(position, prepared, results[start:end], written.cut_short_by)
            elif isinstance(prepared, RejectedRecord):
                progress.rejected(position, prepared)
            elif isinstance(prepared, _NotNow):
                progress.postponed(position)
            else:
                self._defer(position, prepared)
            start = end

        if self._raised_in_a_row >= work.outage or self._failed_in_a_row >= OUTAGE:
            self._end(Ending.OUTAGE)
        if work.watcher.stopped():
            self._end(Ending.STOPPED)
        self._gathering_since, self._waiting.waited = work.clock.now(), False

    def _enter_written(
        self, position: int, items: list[Change], results: Sequence[Result], cut_short_by: Ending
    ) -> None:
        """`results` are those of the record's last items. An earlier attempt has written the others."""
        if not items:
            self._progress.skipped(position)
            return
        outcomes = [result for result in takewhile(_is_outcome, results) if isinstance(result, Outcome)]
        if len(outcomes) == len(results):
            self._failed_in_a_row = 0
            self._progress.stored(position, outcomes)
            return
        if outcomes:
            self._progress.wrote_part(position, items[: len(items) - len(results) + len(outcomes)], outcomes)
        error = next((result for result in results if isinstance(result, Exception)), None)
        if error is None:
            self._end(cut_short_by)
            self._progress.postponed(position)
        elif isinstance(error, Unstorable):
            others = self._progress.has_written_part(position) or any(map(_is_outcome, results))
            reason = f"{error}. Other items of the record are stored" if others else str(error)
            self._progress.rejected(position, self._work.preparer.reject(*self._work.rows[position], reason))
        else:
            self._failed_in_a_row += 1
            self._defer(position, error)

    def _defer(self, position: int, error: BaseException) -> None:
        if isinstance(error, Overdue):
            self._end(Ending.OUT_OF_TIME)
        overdrawn = ", which is more than is left of the feed's max_wait" if isinstance(error, RetryLater) else ""
        line = self._work.preparer.line(self._work.rows[position][1])
        self._progress.deferred(Fault(position=position, line=line, error=with_place(error, overdrawn)))
        self._work.watcher.deferred(line, error)


def _most_in_hand(rows: _Rows) -> int:
    """Returns how many records may be parsed at once, judged by the row with the most values. Commas part those."""
    sizes = (len(row) + row.count(b",") * VALUE_BYTES for _, row in rows if len(row) > SHORT_ROW_BYTES)
    return max(MOST_BYTES_IN_HAND // max(sizes, default=1), 1)


def _is_outcome(result: Result) -> bool:
    return isinstance(result, Outcome)
