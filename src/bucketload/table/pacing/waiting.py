"""Waits for a pacer's turns, for as long as the worker has time and a reason to."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from bucketload.table.pacing.pacer import Pacer

LOOK_SECONDS = 0.25


@dataclass
class PacerWait:
    """Sleeps until a pacer's turn comes, unless the worker is stopped or out of time. It is thread-safe."""

    seconds_left: Callable[[], float]
    stopped: Callable[[], bool]
    now: Callable[[], float]
    sleep: Callable[[float], None] = time.sleep
    waited: bool = False
    # This is true once a turn would have come too late for the worker.
    missed: bool = False

    def over(self) -> bool:
        return self.missed or self.seconds_left() <= 0 or self.stopped()

    @contextmanager
    def also_stopped_by(self, reason: Callable[[], bool]) -> Iterator[None]:
        """Within the block, the waiting is also over whenever `reason` returns true."""
        stopped = self.stopped
        self.stopped = lambda: reason() or stopped()
        try:
            yield
        finally:
            self.stopped = stopped

    def pause(self, seconds: float) -> None:
        """Sleeps between tries, but not past the worker's time."""
        self.sleep(max(min(seconds, self.seconds_left()), 0))

    def wait(self, pacer: Pacer, units: float) -> bool:
        """Waits for the turn to spend the units. Returns False if the worker must not spend them after all."""
        if self.over():
            return False
        latest = self.now() + self.seconds_left()
        due = pacer.turn(units, latest)
        if due is None or due > latest:
            self.waited = self.missed = True
            return False
        left = due - self.now()
        while left > 0:
            self.waited = True
            self.sleep(min(left, LOOK_SECONDS))
            left -= LOOK_SECONDS
            if self.stopped():
                return False
        return True
