"""Runs the user's code within the function's time, and hands its results back in order."""

import signal
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from itertools import islice, takewhile
from typing import NoReturn, TypeVar

T = TypeVar("T")

TICK_SECONDS = 0.2
# Calls that are queued for each thread, so that one slow call does not idle the others at once.
QUEUED = 2


class Overdue(BaseException):
    """Not an Exception, so that a handler's own retry loop does not swallow it."""

    def __str__(self) -> str:
        return "the handler had not returned when the function's time ran out"


@dataclass(frozen=True)
class Deadline:
    """Splits the end of the function's time: the last handlers, the last writes, the last commit."""

    seconds_left: Callable[[], float]
    step: float

    @classmethod
    def of(cls, seconds_left: Callable[[], float]) -> "Deadline":
        return cls(seconds_left, min(seconds_left() / 8, 4))

    def may_start(self) -> bool:
        return self.seconds_to_start() > 0

    def seconds_to_start(self) -> float:
        return self.seconds_left() - 3 * self.step

    def seconds_to_wait(self) -> float:
        return self.seconds_left() - 2 * self.step

    def seconds_to_write(self) -> float:
        return self.seconds_left() - self.step


def inline(call: Callable[[int], T], positions: Iterable[int]) -> Generator[tuple[int, T | BaseException]]:
    for position in positions:
        result: T | BaseException
        try:
            result = call(position)
        except (Exception, SystemExit, Overdue) as error:
            result = error
        yield position, result


def one_by_one(
    call: Callable[[int], T], positions: Iterable[int], deadline: Deadline
) -> Generator[tuple[int, T | BaseException]]:
    """On the main thread, where the feeds file was imported. A call that overruns is interrupted, not left behind."""

    def interrupt(*_: object) -> NoReturn:
        raise Overdue

    def timed(position: int) -> T:
        signal.setitimer(signal.ITIMER_REAL, max(deadline.seconds_to_wait(), 0.001))
        try:
            return call(position)
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)

    signal.signal(signal.SIGALRM, interrupt)
    return inline(timed, takewhile(lambda _: deadline.may_start(), positions))


def on_threads(
    call: Callable[[int], T], positions: Iterable[int], threads: int, deadline: Deadline
) -> Generator[tuple[int, T | BaseException] | None]:
    """Each position with its result or exception, or None now and then while there is nothing new."""
    remaining = iter(positions)
    running: deque[tuple[int, Future[T]]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        while True:
            if deadline.may_start():
                for position in islice(remaining, threads * QUEUED - len(running)):
                    running.append((position, pool.submit(call, position)))
            else:
                while running and running[-1][1].cancel():
                    running.pop()
            if not running:
                return
            position, future = running[0]
            if not future.done() and deadline.seconds_to_wait() > 0 and not wait([future], TICK_SECONDS).done:
                yield None
                continue
            running.popleft()
            error = future.exception() if future.done() else Overdue()
            yield position, future.result() if error is None else error
    finally:
        # A call that hangs is left behind. It cannot write: items reach the table only through the caller.
        pool.shutdown(wait=False, cancel_futures=True)
