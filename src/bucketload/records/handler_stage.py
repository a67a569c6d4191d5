"""The first stage of a load: runs the feed's model and handler on a chunk's rows, and so makes their changes."""

import threading
from collections.abc import Callable, Sequence
from contextlib import closing, nullcontext
from functools import partial
from itertools import repeat
from operator import itemgetter
from typing import TypeAlias, TypeVar

from bucketload.feeds import Feed, RetryLater
from bucketload.reading.rejected import RejectedRecord
from bucketload.records.batches import OUTAGE, BatchSender, Ending, Ready, UnitSource
from bucketload.records.handler_calls import QUEUED, Calls, Results
from bucketload.records.preparer import CallFailed, Preparer
from bucketload.table.items.changes import Change
from bucketload.table.pacing.pacer import Pacer
from bucketload.table.pacing.waiting import PacerWait

# A row can take a hundred times its size once it is parsed, so threads take larger ones one at a time.
LARGE_ROW_BYTES = 256 << 10
# The records that a handler's threads have in hand, or have finished ahead of the sink, may take this much memory.
MOST_BYTES_IN_HAND = 128 << 20
# A parsed value takes about this much as part of a record and of its item. Shorter rows are not worth counting.
VALUE_BYTES, SHORT_ROW_BYTES = 400, 256

_Prepared: TypeAlias = Ready[Change]
# Each row is a record's ordinal with its staged JSON.
_Rows: TypeAlias = Sequence[tuple[int, bytes]]
T = TypeVar("T")


class HandlerStage(UnitSource[Change]):
    """The source whose positions are a chunk's records. `pacer` keeps the handler to `records_per_second`."""

    def __init__(
        self, rows: _Rows, feed: Feed, preparer: Preparer, pacer: Pacer | None = None, outage: float = OUTAGE
    ) -> None:
        self._rows, self.feed, self.preparer, self._pacer = rows, feed, preparer, pacer
        self.ends_by_itself, self.outage, self.max_wait = bool(feed.handler), outage, feed.max_wait
        self._has_large_rows = max(map(len, map(itemgetter(1), rows)), default=0) > LARGE_ROW_BYTES
        self._one_large_row = threading.Lock()
        self._most_in_hand = _most_in_hand(rows) if feed.handler else 1

    def at(self, position: int) -> _Prepared:
        ordinal, staged = self._rows[position]
        return self.preparer.prepare(ordinal, staged)

    def line(self, position: int) -> int:
        return self.preparer.line(self._rows[position][1])

    def reject(self, position: int, reason: str) -> RejectedRecord:
        return self.preparer.reject(*self._rows[position], reason)

    def take_limit(self) -> str:
        waited, self._waiting.waited = self._waiting.waited, False
        return "records_per_second" if waited else "the handler" if self.feed.handler else "workers"

    def results(self, positions: Sequence[int], sender: BatchSender[Change]) -> Results[_Prepared]:
        clock = sender.clock
        self._waiting = PacerWait(sender.deadline.seconds_to_start, sender.watcher.stopped, clock.now, clock.sleep)
        if self._pacer:
            self._pacer.expect(len(positions))
        if self.feed.batch:
            return self._batch_results(positions, sender)

        def call_in_turn(position: int) -> _Prepared:
            return self._in_turn(lambda _: [self.at(position)], [self._rows[position]])[0]

        in_series = not (self._pacer or self._has_large_rows)
        calls = Calls(self.at if in_series else call_in_turn, positions, clock.now, in_series=in_series)
        return self._make(calls, sender)

    def _batch_results(self, positions: Sequence[int], sender: BatchSender[Change]) -> Results[_Prepared]:
        """Yields the results of a handler that takes several records in one call."""
        size = 1 if self._has_large_rows else min(self.feed.batch or 1, self._most_in_hand)
        groups = [positions[start : start + size] for start in range(0, len(positions), size)]
        call_once = partial(self._in_turn, self.preparer.prepare_batch)

        def call(number: int) -> list[_Prepared]:
            return self._in_halves(call_once, [self._rows[position] for position in groups[number]], sender.may_start)

        calls = Calls(call, range(len(groups)), sender.clock.now, in_series=False)
        with closing(self._make(calls, sender, size)) as results:
            for result in results:
                if result is None:
                    yield None
                    continue
                number, found = result
                yield from zip(groups[number], found if isinstance(found, list) else repeat(found), strict=False)

    def _make(self, calls: Calls[T], sender: BatchSender[Change], rows_a_call: int = 1) -> Results[T]:
        feed, seconds_left = self.feed, sender.deadline.seconds_to_wait
        if feed.handler is None:
            return calls.inline()
        if feed.threads == 1:
            return calls.one_by_one(sender.may_start, seconds_left)
        fitting = max(self._most_in_hand // (rows_a_call * QUEUED), 1)
        return calls.on_threads(sender.may_start, seconds_left, min(feed.threads, fitting))

    def _in_turn(self, prepare: Callable[[_Rows], Sequence[_Prepared]], rows: _Rows) -> list[_Prepared]:
        """Prepares the rows, after waiting for the handler's budget and for any other thread that has a large row."""
        if self._pacer and not self._waiting.wait(self._pacer, len(rows)):
            return [Ending.after(self._waiting)] * len(rows)
        with self._one_large_row if len(rows[0][1]) > LARGE_ROW_BYTES else nullcontext():
            return [*prepare(rows)]

    def _in_halves(
        self, call: Callable[[_Rows], list[_Prepared]], rows: _Rows, may_start: Callable[[], bool]
    ) -> list[_Prepared]:
        """A batch whose call fails is halved until each exception has its record, or it looks like an outage."""
        results: dict[int, _Prepared] = {}
        to_try, raised_in_a_row = [list(range(len(rows)))], 0
        while to_try and raised_in_a_row < self.outage and (not results or may_start()):
            places = to_try.pop()
            found = dict(zip(places, call([rows[place] for place in places]), strict=True))
            if failed := [place for place, result in found.items() if isinstance(result, CallFailed)]:
                to_try += [failed[len(failed) // 2 :], failed[: len(failed) // 2]]
            else:
                raised_in_a_row = raised_in_a_row + 1 if isinstance(found[places[0]], BaseException) else 0
            results |= found
            if any(isinstance(result, RetryLater) for result in found.values()):
                break
        untried = Ending.OUTAGE if raised_in_a_row >= self.outage else Ending.OUT_OF_TIME
        return [untried if isinstance(result, CallFailed) else result for result in results.values()]


def _most_in_hand(rows: _Rows) -> int:
    """Returns how many records may be parsed at once, judged by the row with the most commas, and so values."""
    sizes = (len(row) + row.count(b",") * VALUE_BYTES for _, row in rows if len(row) > SHORT_ROW_BYTES)
    return max(MOST_BYTES_IN_HAND // max(sizes, default=1), 1)
