"""One go at a chunk: from its checkpoint until it is done, stopped, out of time or in an outage."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import TypeAlias

from bucketload.jobs import handlers
from bucketload.jobs.records import Preparer, Rejection
from bucketload.jobs.tally import Tally
from bucketload.observe import for_log, for_report, logger
from bucketload.reading import decode_row
from bucketload.table.items import Item
from bucketload.table.requests import Outcome
from bucketload.table.values import Unstorable
from bucketload.table.writer import Result, Writer

Prepared: TypeAlias = list[Item] | Rejection | BaseException

# This many exceptions in a row are an outage, and trying more records now would only add to it.
OUTAGE = 20
# Records are written in rounds that take about this long, between which the books can be committed.
ROUND_SECONDS = 1.0
SMALLEST_ROUND, FIRST_ROUND, LARGEST_ROUND = 25, 200, 1000


@dataclass(frozen=True)
class Deadline:
    """Splits the end of the function's time: the last handlers, the last writes, the last commit."""

    seconds_left: Callable[[], float]
    step: float

    @classmethod
    def of(cls, seconds_left: Callable[[], float]) -> "Deadline":
        return cls(seconds_left, min(seconds_left() / 8, 4))

    def may_start(self) -> bool:
        return self.seconds_left() > 3 * self.step

    def may_wait(self) -> bool:
        return self.seconds_left() > 2 * self.step

    def may_write(self) -> bool:
        return self.seconds_left() > self.step


@dataclass
class Attempt:
    preparer: Preparer
    writer: Writer
    # For each position, the record's ordinal and its staged row.
    rows: Sequence[tuple[int, bytes]]
    # None where there is no handler, and so nothing to wait for.
    threads: int | None
    deadline: Deadline
    stopped: Callable[[], bool]
    # Set once the attempt has ended with records that it had no time for.
    out_of_time: bool = False
    _failures_in_a_row: int = 0
    _round_size: int = FIRST_ROUND
    _logged: bool = False

    def run(self, tally: Tally, after_round: Callable[[], None]) -> None:
        pending: list[tuple[int, Prepared]] = []
        raised_in_a_row = tried = 0
        round_ends = self.deadline.seconds_left() - ROUND_SECONDS
        with closing(self._prepared(tally.todo)) as results:
            for result in results:
                if result:
                    pending.append(result)
                    tried += 1
                    raised_in_a_row = raised_in_a_row + 1 if isinstance(result[1], BaseException) else 0
                full = len(pending) >= self._round_size or raised_in_a_row >= OUTAGE
                if not full and self.deadline.seconds_left() > round_ends:
                    continue
                self._settle(tally, pending)
                pending = []
                if max(raised_in_a_row, self._failures_in_a_row) >= OUTAGE or self.stopped():
                    return
                if self.threads is None and not self.deadline.may_start():
                    break
                after_round()
                round_ends = self.deadline.seconds_left() - ROUND_SECONDS
        self._settle(tally, pending)
        self.out_of_time = self.out_of_time or tried < len(tally.todo)

    def _prepared(self, positions: Sequence[int]) -> Generator[tuple[int, Prepared] | None]:
        def prepare(position: int) -> list[Item] | Rejection:
            ordinal, row = self.rows[position]
            return self.preparer.prepare(decode_row(row), ordinal)

        if self.threads is None:
            return handlers.inline(prepare, positions)
        return handlers.on_threads(prepare, positions, self.threads, self.deadline.may_start, self.deadline.may_wait)

    def _settle(self, tally: Tally, pending: Sequence[tuple[int, Prepared]]) -> None:
        """Write the records' items, and enter each record in the books."""
        items = [item for _, prepared in pending if isinstance(prepared, list) for item in prepared]
        before = self.deadline.seconds_left()
        results = self.writer.write(items, lambda: not self.deadline.may_write() or self.stopped())
        if items:
            fits = len(pending) * ROUND_SECONDS / max(before - self.deadline.seconds_left(), 0.001)
            self._round_size = max(SMALLEST_ROUND, min(int(fits), LARGEST_ROUND))
        start = 0
        for position, prepared in pending:
            if isinstance(prepared, Rejection):
                self._reject(tally, position, prepared.reason)
            elif isinstance(prepared, BaseException):
                self._defer(tally, position, prepared)
            elif not prepared:
                tally.skipped(position)
            else:
                self._written(tally, position, results[start : start + len(prepared)])
                start += len(prepared)

    def _written(self, tally: Tally, position: int, results: Sequence[Result]) -> None:
        outcomes = [result for result in results if isinstance(result, Outcome)]
        if len(outcomes) == len(results):
            self._failures_in_a_row = 0
            tally.stored(position, outcomes)
            return
        errors = [result for result in results if isinstance(result, Exception)]
        if not errors:
            self.out_of_time = True
            tally.deferred(position, None)
        elif isinstance(errors[0], Unstorable):
            self._reject(tally, position, str(errors[0]))
        else:
            self._failures_in_a_row += 1
            self._defer(tally, position, errors[0])

    def _reject(self, tally: Tally, position: int, reason: str) -> None:
        ordinal, row = self.rows[position]
        tally.rejected(position, self.preparer.reject(decode_row(row), ordinal, reason))

    def _defer(self, tally: Tally, position: int, error: BaseException) -> None:
        line, _ = decode_row(self.rows[position][1])
        self.out_of_time = self.out_of_time or isinstance(error, handlers.Overdue)
        tally.deferred(position, f"line {line}: {for_report(error)}")
        if not self._logged:
            self._logged = True
            logger.warning("A record is deferred", line=line, error=for_log(error))
