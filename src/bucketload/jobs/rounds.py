"""Records go to the table in rounds. After each, every one of its records is in the books."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from bucketload.feeds import RetryLater
from bucketload.jobs.books import Books
from bucketload.jobs.explain import why_denied
from bucketload.jobs.handlers import Deadline, Overdue
from bucketload.jobs.models import Usage
from bucketload.jobs.records import Preparer, Rejection
from bucketload.jobs.tally import Tally
from bucketload.observe import for_log, for_report, logger
from bucketload.reading import decode_row
from bucketload.table.items import Item
from bucketload.table.requests import Outcome
from bucketload.table.turns import Turns
from bucketload.table.values import Unstorable
from bucketload.table.writer import Result, Writer

# None for a record that has to wait: for a pause that its handler asked for, or for its turn.
Prepared: TypeAlias = list[Item] | Rejection | BaseException | None

# In write units. A round holds no more than can be written in so many seconds.
SMALLEST_ROUND, FIRST_ROUND, LARGEST_ROUND = 25, 200, 1000
WRITE_SECONDS = 4
_PLAINLY_STORED = [Outcome.STORED]


@dataclass(frozen=True)
class Chunk:
    """What a worker has in hand."""

    books: Books
    preparer: Preparer
    writer: Writer
    # For each position, the record's ordinal and its staged row.
    rows: Sequence[tuple[int, bytes]]
    deadline: Deadline
    now: Callable[[], float]

    def line(self, position: int) -> int:
        return decode_row(self.rows[position][1])[0]


class Rounds:
    def __init__(self, chunk: Chunk, tally: Tally) -> None:
        self._chunk, self._tally = chunk, tally
        self._pending: list[tuple[int, Prepared]] = []
        self._items: list[Item] = []
        self._units, self._most_units = 0, FIRST_ROUND
        self._logged = False
        self.failed_in_a_row = 0
        # Some record had no time, or its turn at the budget would have come after the function's time.
        self.out_of_time = self.missed_turn = False

    def add(self, position: int, prepared: Prepared) -> bool:
        """Returns whether the round is full."""
        self._pending.append((position, prepared))
        if isinstance(prepared, list):
            for item in prepared:
                self._items.append(item)
                self._units += item.units
        return self._units >= self._most_units or len(self._pending) >= LARGEST_ROUND

    def settle(self) -> None:
        results = self._write()
        start = 0
        for position, prepared in self._pending:
            if isinstance(prepared, list):
                end = start + len(prepared)
                self._written(position, results[start:end])
                start = end
            elif prepared is None:
                self._tally.postponed(position)
            elif isinstance(prepared, Rejection):
                self._reject(position, prepared.reason)
            else:
                self._defer(position, prepared)
        self._pending, self._items, self._units = [], [], 0

    def _write(self) -> list[Result]:
        if not self._items:
            return []
        chunk = self._chunk
        turns, began = Turns(chunk.deadline.seconds_to_write, chunk.books.stopped, chunk.now), chunk.now()
        work = chunk.writer.write(self._items, turns)
        ended = chunk.now()
        self.missed_turn = self.missed_turn or (turns.missed and not work.throttles)
        fits = self._units * min(WRITE_SECONDS, chunk.deadline.step) / max(ended - began, 0.001)
        self._most_units = max(SMALLEST_ROUND, min(int(fits), LARGEST_ROUND))
        limits = {work.limit or "workers": ended - began}
        usage = Usage(write_units=work.units, throttles=work.throttles.total(), doubtful=work.doubtful)
        chunk.books.use(usage.but(limits=limits, span=(began, ended)))
        if work.denial:
            chunk.books.refuse_if_unwritten(why_denied(work.denial))
        return work.results

    def _written(self, position: int, results: Sequence[Result]) -> None:
        if results == _PLAINLY_STORED:
            self.failed_in_a_row = 0
            self._tally.stored_one(position)
            return
        if not results:
            self._tally.skipped(position)
            return
        outcomes = [result for result in results if isinstance(result, Outcome)]
        if len(outcomes) == len(results):
            self.failed_in_a_row = 0
            self._tally.stored(position, outcomes)
            return
        errors = [result for result in results if isinstance(result, Exception)]
        if not errors:
            self.out_of_time = True
            self._tally.postponed(position)
        elif isinstance(errors[0], Unstorable):
            self._reject(position, str(errors[0]))
        else:
            self.failed_in_a_row += 1
            self._defer(position, errors[0])

    def _reject(self, position: int, reason: str) -> None:
        ordinal, row = self._chunk.rows[position]
        self._tally.rejected(position, self._chunk.preparer.reject(decode_row(row), ordinal, reason))

    def _defer(self, position: int, error: BaseException) -> None:
        self.out_of_time = self.out_of_time or isinstance(error, Overdue)
        overdrawn = ", which is more than is left of the feed's max_wait" if isinstance(error, RetryLater) else ""
        self._tally.deferred(position, self._chunk.line(position), for_report(error) + overdrawn)
        if not self._logged:
            self._logged = True
            logger.warning("A record is deferred", line=self._chunk.line(position), error=for_log(error))
