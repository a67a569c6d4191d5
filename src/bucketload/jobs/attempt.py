"""One go at a chunk: from its checkpoint until it is done, stopped, paused, out of time or in an outage."""

from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from itertools import takewhile

from bucketload.feeds import Feed, RetryLater
from bucketload.jobs import handlers
from bucketload.jobs.explain import DIED
from bucketload.jobs.models import Usage
from bucketload.jobs.records import Rejection
from bucketload.jobs.rounds import Chunk, Prepared, Rounds
from bucketload.jobs.tally import Tally
from bucketload.reading import decode_row
from bucketload.table.items import Item
from bucketload.table.pacer import Pacer
from bucketload.table.turns import Turns

# This many exceptions in a row are an outage, and trying more records now would only add to it.
OUTAGE = 20
# After this many deaths of its workers, a chunk goes one record at a time, to find the one that kills them.
DEATHS_BEFORE_CARE = 2
# A round is written after this long, even if it is not full.
GATHER_SECONDS = 1


class Attempt:
    def __init__(self, chunk: Chunk, feed: Feed, handler_pacer: Pacer | None) -> None:
        self._chunk, self._books, self._deadline = chunk, chunk.books, chunk.deadline
        self._feed, self._pacer = feed, handler_pacer
        self._turns = Turns(chunk.deadline.seconds_to_start, chunk.books.stopped, chunk.now)
        self._tally = Tally(chunk.books.checkpoint)
        self._rounds = Rounds(chunk, self._tally)
        self._untried_from = chunk.books.checkpoint.offset
        self._raised_in_a_row = 0
        self._gathering_since = chunk.now()
        self._cut_short = False
        # The seconds that a handler has asked for.
        self.pause = 0.0

    @property
    def missed_turn(self) -> bool:
        return self._rounds.missed_turn or self._turns.missed

    def run(self) -> bool:
        """Returns whether there were records that it had no time for."""
        if self._books.checkpoint.deaths < DEATHS_BEFORE_CARE:
            self._load(self._tally.todo, lambda: self._books.commit_if_due(self._tally))
        else:
            self._load_with_care()
        self._books.commit(self._tally, active=False, pause=self.pause)
        return self._cut_short or self._rounds.out_of_time or self.missed_turn

    def _load_with_care(self) -> None:
        for position in self._tally.todo:
            if self._must_stop() or self.pause or self._turns.missed:
                return
            if not self._deadline.may_start():
                self._cut_short = True
                return
            # Should the worker die now, this is what the next one finds.
            self._tally.deferred(position, self._chunk.line(position), DIED)
            self._books.commit(self._tally, active=True)
            self._load([position], lambda: None)

    def _load(self, positions: Sequence[int], after_round: Callable[[], None]) -> None:
        tried = 0
        if self._pacer:
            self._pacer.expect(len(positions))
        wanted = takewhile(lambda _: not (self.pause or self._turns.missed), positions)
        with closing(self._prepared(wanted)) as results:
            for result in results:
                full = False
                if result:
                    position, prepared = result[0], self._unless_paused(result[1])
                    tried += prepared is not None
                    # A record that has raised before is no sign of an outage.
                    new = isinstance(prepared, BaseException) and position >= self._untried_from
                    self._raised_in_a_row = self._raised_in_a_row + 1 if new else 0
                    full = self._rounds.add(position, prepared) or self._raised_in_a_row >= OUTAGE
                if not full and self._chunk.now() - self._gathering_since < GATHER_SECONDS:
                    continue
                self._end_round()
                if self._must_stop():
                    return
                if not (self._feed.handler or self._deadline.may_start()):
                    break
                after_round()
        self._end_round()
        self._cut_short = self._cut_short or tried < len(positions)

    def _end_round(self) -> None:
        limit = "records_per_second" if self._turns.waited else "the handler" if self._feed.handler else "workers"
        self._books.use(Usage(limits={limit: self._chunk.now() - self._gathering_since + self.pause}))
        self._rounds.settle()
        self._gathering_since, self._turns.waited = self._chunk.now(), False

    def _unless_paused(self, prepared: Prepared) -> Prepared:
        """Past the feed's `max_wait`, RetryLater is an exception like any other."""
        if isinstance(prepared, RetryLater) and self._books.checkpoint.waited + prepared.seconds <= self._feed.max_wait:
            self.pause = max(self.pause, prepared.seconds)
            return None
        return prepared

    def _must_stop(self) -> bool:
        outage = max(self._raised_in_a_row, self._rounds.failed_in_a_row) >= OUTAGE
        return outage or self._rounds.missed_turn or self._books.stopped()

    def _prepared(self, positions: Iterable[int]) -> Generator[tuple[int, Prepared] | None]:
        def prepare(position: int) -> list[Item] | Rejection | None:
            if self._pacer and not self._turns.wait(self._pacer, 1):
                return None
            ordinal, row = self._chunk.rows[position]
            return self._chunk.preparer.prepare(decode_row(row), ordinal)

        if self._feed.handler is None:
            return handlers.inline(prepare, positions)
        if self._feed.threads == 1:
            return handlers.one_by_one(prepare, positions, self._deadline)
        return handlers.on_threads(prepare, positions, self._feed.threads, self._deadline)
