"""One go at a chunk: from its checkpoint until it is done, stopped, out of time or in an outage."""

from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import takewhile
from typing import TypeAlias

from bucketload.feeds import RetryLater
from bucketload.jobs import handlers
from bucketload.jobs.books import Books
from bucketload.jobs.explain import DIED
from bucketload.jobs.handlers import Deadline
from bucketload.jobs.models import Usage
from bucketload.jobs.records import Preparer, Rejection
from bucketload.jobs.tally import Tally
from bucketload.observe import for_log, for_report, logger
from bucketload.reading import decode_row
from bucketload.table.items import Item
from bucketload.table.pacer import Pacer
from bucketload.table.requests import Outcome
from bucketload.table.turns import Turns
from bucketload.table.values import Unstorable
from bucketload.table.writer import Result, Writer

# None for a record that has to wait: for a pause that its handler asked for, or for its turn.
Prepared: TypeAlias = list[Item] | Rejection | BaseException | None

# This many exceptions in a row are an outage, and trying more records now would only add to it.
OUTAGE = 20
# After this many deaths of its workers, a chunk goes one record at a time, to find the one that kills them.
DEATHS_BEFORE_CARE = 2
# Records are written in rounds, between which the books can be committed. A round gathers records for no longer
# than the first time, and no more of them than can be written in the second.
GATHER_SECONDS, WRITE_SECONDS = 1, 4
SMALLEST_ROUND, FIRST_ROUND, LARGEST_ROUND = 25, 200, 1000


@dataclass
class Attempt:
    books: Books
    preparer: Preparer
    writer: Writer
    # For each position, the record's ordinal and its staged row.
    rows: Sequence[tuple[int, bytes]]
    # None where there is no handler, and so nothing to wait for.
    threads: int | None
    deadline: Deadline
    max_wait: float
    # For a feed with records_per_second.
    handler_pacer: Pacer | None
    now: Callable[[], float]

    def __post_init__(self) -> None:
        self._tally = Tally(self.books.checkpoint)
        self._untried_from = self.books.checkpoint.offset
        self._raised_in_a_row = self._failed_in_a_row = 0
        self._round_size = FIRST_ROUND
        self.pause = 0.0
        # Its turn at the budget would have come after the function's time.
        self.missed_turn = False
        self._handler_turns = Turns(self.deadline.seconds_to_start, self.books.stopped, self.now)
        self._gathering_since = self.now()
        self._out_of_time = self._logged = False

    def run(self) -> bool:
        """Returns whether there were records that it had no time for."""
        if self.books.checkpoint.deaths < DEATHS_BEFORE_CARE:
            self._load(self._tally.todo, lambda: self.books.commit_if_due(self._tally))
        else:
            self._load_with_care()
        self.books.commit(self._tally, active=False, pause=self.pause)
        self.missed_turn = self.missed_turn or self._handler_turns.missed
        return self._out_of_time or self.missed_turn

    def _load_with_care(self) -> None:
        for position in self._tally.todo:
            if self._must_stop() or self.pause:
                return
            if not self.deadline.may_start():
                self._out_of_time = True
                return
            # Should the worker die now, this is what the next one finds.
            self._tally.deferred(position, self._line(position), DIED)
            self.books.commit(self._tally, active=True)
            self._load([position], lambda: None)

    def _load(self, positions: Sequence[int], after_round: Callable[[], None]) -> None:
        pending: list[tuple[int, Prepared]] = []
        tried = 0
        round_ends = self.deadline.seconds_left() - GATHER_SECONDS
        if self.handler_pacer:
            self.handler_pacer.expect(len(positions))
        wanted = takewhile(lambda _: not (self.pause or self._handler_turns.missed), positions)
        with closing(self._prepared(wanted)) as results:
            for result in results:
                if result and (result[1] is None or self._may_pause(result[1])):
                    pending.append((result[0], None))
                elif result:
                    pending.append(result)
                    tried += 1
                    # A record that has raised before is no sign of an outage.
                    new = isinstance(result[1], BaseException) and result[0] >= self._untried_from
                    self._raised_in_a_row = self._raised_in_a_row + 1 if new else 0
                full = len(pending) >= self._round_size or self._raised_in_a_row >= OUTAGE
                if not full and self.deadline.seconds_left() > round_ends:
                    continue
                self._settle(pending)
                pending = []
                if self._must_stop():
                    return
                if self.threads is None and not self.deadline.may_start():
                    break
                after_round()
                round_ends = self.deadline.seconds_left() - GATHER_SECONDS
        self._settle(pending)
        self._out_of_time = self._out_of_time or tried < len(positions)

    def _may_pause(self, prepared: Prepared) -> bool:
        """Past the feed's `max_wait`, RetryLater is an exception like any other."""
        if not isinstance(prepared, RetryLater) or self.books.checkpoint.waited + prepared.seconds > self.max_wait:
            return False
        self.pause = max(self.pause, prepared.seconds)
        return True

    def _must_stop(self) -> bool:
        outage = max(self._raised_in_a_row, self._failed_in_a_row) >= OUTAGE
        return outage or self.missed_turn or self.books.stopped()

    def _prepared(self, positions: Iterable[int]) -> Generator[tuple[int, Prepared] | None]:
        def prepare(position: int) -> list[Item] | Rejection | None:
            if self.handler_pacer and not self._handler_turns.wait(self.handler_pacer, 1):
                return None
            ordinal, row = self.rows[position]
            return self.preparer.prepare(decode_row(row), ordinal)

        if self.threads is None:
            return handlers.inline(prepare, positions)
        if self.threads == 1:
            return handlers.one_by_one(prepare, positions, self.deadline)
        return handlers.on_threads(prepare, positions, self.threads, self.deadline)

    def _settle(self, pending: Sequence[tuple[int, Prepared]]) -> None:
        """Write the records' items, and enter each record in the books."""
        items = [item for _, prepared in pending if isinstance(prepared, list) for item in prepared]
        results = self._write(items, len(pending))
        start = 0
        for position, prepared in pending:
            if prepared is None:
                self._tally.postponed(position)
            elif isinstance(prepared, Rejection):
                self._reject(position, prepared.reason)
            elif isinstance(prepared, BaseException):
                self._defer(position, prepared)
            elif not prepared:
                self._tally.skipped(position)
            else:
                self._written(position, results[start : start + len(prepared)])
                start += len(prepared)

    def _write(self, items: list[Item], records: int) -> list[Result]:
        began = self.now()
        turns = Turns(self.deadline.seconds_to_write, self.books.stopped, self.now)
        work = self.writer.write(items, turns)
        ended = self.now()
        self.missed_turn = self.missed_turn or (turns.missed and not work.throttles)
        if items:
            fits = records * min(WRITE_SECONDS, self.deadline.step) / max(ended - began, 0.001)
            self._round_size = max(SMALLEST_ROUND, min(int(fits), LARGEST_ROUND))
        gathering = "records_per_second" if self._handler_turns.waited else "the handler" if self.threads else "workers"
        self.books.use(Usage(limits={gathering: began - self._gathering_since + self.pause}))
        limits = {work.limit or "workers": ended - began}
        span = (began, ended) if items else None
        self.books.use(Usage(write_units=work.units, throttles=work.throttles.total(), limits=limits, span=span))
        self._gathering_since, self._handler_turns.waited = ended, False
        return work.results

    def _written(self, position: int, results: Sequence[Result]) -> None:
        outcomes = [result for result in results if isinstance(result, Outcome)]
        if len(outcomes) == len(results):
            self._failed_in_a_row = 0
            self._tally.stored(position, outcomes)
            return
        errors = [result for result in results if isinstance(result, Exception)]
        if not errors:
            self._out_of_time = True
            self._tally.postponed(position)
        elif isinstance(errors[0], Unstorable):
            self._reject(position, str(errors[0]))
        else:
            self._failed_in_a_row += 1
            self._defer(position, errors[0])

    def _reject(self, position: int, reason: str) -> None:
        ordinal, row = self.rows[position]
        self._tally.rejected(position, self.preparer.reject(decode_row(row), ordinal, reason))

    def _defer(self, position: int, error: BaseException) -> None:
        self._out_of_time = self._out_of_time or isinstance(error, handlers.Overdue)
        overdrawn = ", which is more than is left of the feed's max_wait" if isinstance(error, RetryLater) else ""
        self._tally.deferred(position, self._line(position), for_report(error) + overdrawn)
        if not self._logged:
            self._logged = True
            logger.warning("A record is deferred", line=self._line(position), error=for_log(error))

    def _line(self, position: int) -> int:
        return decode_row(self.rows[position][1])[0]
