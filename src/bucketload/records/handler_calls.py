"""Runs the user's code within the function's time, and hands back each result soon after it is there."""

import math
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from queue import Empty, SimpleQueue
from typing import Generic, NoReturn, TypeAlias, TypeVar

T = TypeVar("T")
# It yields each call's number with its result or its exception. None comes now and then while there is nothing new.
Results: TypeAlias = Generator[tuple[int, T | BaseException] | None]

TICK_SECONDS = 0.2
# To hand a call to a thread, or to set a timer for it, costs more than a quick handler does. So calls are made in
# series. One ends after this many calls or this long, so that slow calls still go one at a time.
SERIES_CALLS, SERIES_SECONDS = 200, 0.004
# This many series are handed out for each thread, so that a thread need not wait for its next one.
QUEUED = 2
# Threads only help a handler that waits, and make a quick one a quarter slower. So one series runs at a time, until one
# has made too few calls or has not ended in time. All threads are then used for a while.
FEWEST_CALLS, PATIENCE_SECONDS, SIDE_BY_SIDE_SECONDS = 10, 0.01, 1


class Overdue(BaseException):
    """Raised in a handler that is still running when the time is up.

    It is not an `Exception`, so that a handler's own retry loop does not swallow it.
    """

    def __str__(self) -> str:
        return "the handler had not returned when the function's time ran out"


class Calls(Generic[T]):
    """Makes one call for each number: inline, one by one within a time limit, or on threads."""

    def __init__(
        self, call: Callable[[int], T], numbers: Iterable[int], now: Callable[[], float], *, in_series: bool
    ) -> None:
        self._call, self._now, self._most = call, now, SERIES_CALLS if in_series else 1
        self._waiting = deque(numbers)
        # Calls that have begun, and whose results have not been handed back.
        self._begun: set[int] = set()
        self._ended: deque[tuple[int, T | BaseException]] = deque()

    def inline(self) -> Results[T]:
        while self._waiting:
            self._series()
            yield from self._take_results()

    def one_by_one(self, may_start: Callable[[], bool], seconds_left: Callable[[], float]) -> Results[T]:
        """Calls on the main thread, where the feeds file was imported. A call that overruns is interrupted."""

        def interrupt(*_: object) -> NoReturn:
            raise Overdue

        has_deadline = not math.isinf(seconds_left())
        if has_deadline:
            signal.signal(signal.SIGALRM, interrupt)
        while self._waiting and may_start():
            if has_deadline:
                self._timed_series(max(seconds_left(), 0.001))
            else:
                self._series()
            yield from self._take_results()

    def on_threads(self, may_start: Callable[[], bool], seconds_left: Callable[[], float], threads: int) -> Results[T]:
        """Calls on several threads. A call that hangs holds up only its own, and is left behind at the end.

        Such a call cannot write afterwards: items reach the table only through the caller.
        """
        # True asks for one series, and False ends a thread.
        wanted: SimpleQueue[bool] = SimpleQueue()
        # How many calls each series has made.
        done: SimpleQueue[int] = SimpleQueue()

        def work() -> None:
            while wanted.get():
                done.put(self._series() if self._waiting and may_start() else 0)

        workers, handed_out, slow_at = 0, 0, -math.inf
        try:
            while True:
                side_by_side = self._most == 1 or self._now() - slow_at < SIDE_BY_SIDE_SECONDS
                free = (threads * QUEUED if side_by_side else 1) - handed_out
                for _ in range(min(free, len(self._waiting)) if may_start() else 0):
                    handed_out += 1
                    wanted.put(True)
                    if workers < min(handed_out, threads):
                        workers += 1
                        threading.Thread(target=work, daemon=True).start()
                if not handed_out:
                    return
                try:
                    longest = TICK_SECONDS if side_by_side else PATIENCE_SECONDS
                    made = done.get(timeout=min(max(seconds_left(), 0), longest))
                    handed_out -= 1
                except Empty:
                    if seconds_left() <= 0 and not self._ended:
                        yield from ((number, Overdue()) for number in sorted(self._begun))
                        return
                    made = 0
                    yield None
                if made < FEWEST_CALLS:
                    slow_at = self._now()
                yield from self._take_results()
        finally:
            self._waiting.clear()
            for _ in range(workers):
                wanted.put(False)

    def _series(self) -> int:
        """Makes a series of calls and counts them. It ends at an exception, after which none may be wanted."""
        call, now, waiting, begun, ended = self._call, self._now, self._waiting, self._begun, self._ended
        until = now() + SERIES_SECONDS
        for made in range(self._most):
            try:
                number = waiting.popleft()
            except IndexError:
                return made
            begun.add(number)
            result: T | BaseException
            try:
                result = call(number)
            except BaseException as error:
                if isinstance(error, KeyboardInterrupt) and threading.current_thread() is threading.main_thread():
                    raise
                result = error
            ended.append((number, result))
            if isinstance(result, BaseException) or now() >= until:
                return made + 1
        return self._most

    def _timed_series(self, seconds: float) -> None:
        try:
            signal.setitimer(signal.ITIMER_REAL, seconds)
            try:
                self._series()
            finally:
                signal.setitimer(signal.ITIMER_REAL, 0)
        except Overdue:
            # The timer fired between two calls. The next attempt tries any record that has no result.
            pass

    def _take_results(self) -> Iterator[tuple[int, T | BaseException]]:
        results = [self._ended.popleft() for _ in range(len(self._ended))]
        self._begun.difference_update([number for number, _ in results])
        return iter(results)
