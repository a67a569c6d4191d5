"""Shares out the last seconds of a function's time."""

import math
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Deadline:
    """Splits the end of the function's time into three steps: for the last handlers, writes and commit."""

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


NO_DEADLINE = Deadline(lambda: math.inf, 0)
