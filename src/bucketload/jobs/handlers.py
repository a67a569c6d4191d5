"""Runs the user's code on threads, and hands its results back in order."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from itertools import islice
from typing import TypeVar

T = TypeVar("T")

TICK_SECONDS = 0.2
# Calls that are queued for each thread, so that one slow call does not idle the others at once.
QUEUED = 2


class Overdue(Exception):
    def __str__(self) -> str:
        return "the handler had not returned when the function's time ran out"


def inline(call: Callable[[int], T], positions: Iterable[int]) -> Generator[tuple[int, T | BaseException]]:
    for position in positions:
        result: T | BaseException
        try:
            result = call(position)
        except Exception as error:
            result = error
        yield position, result


def on_threads(
    call: Callable[[int], T],
    positions: Iterable[int],
    threads: int,
    may_start: Callable[[], bool],
    may_wait: Callable[[], bool],
) -> Generator[tuple[int, T | BaseException] | None]:
    """Each position with its result or exception, or None now and then while there is nothing new."""
    remaining = iter(positions)
    running: deque[tuple[int, Future[T]]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        while True:
            if may_start():
                for position in islice(remaining, threads * QUEUED - len(running)):
                    running.append((position, pool.submit(call, position)))
            else:
                while running and running[-1][1].cancel():
                    running.pop()
            if not running:
                return
            position, future = running[0]
            if not future.done() and may_wait() and not wait([future], TICK_SECONDS).done:
                yield None
                continue
            running.popleft()
            error = future.exception() if future.done() else Overdue()
            yield position, future.result() if error is None else error
    finally:
        # A call that hangs is left behind. It cannot write: items reach the table only through the caller.
        pool.shutdown(wait=False, cancel_futures=True)
