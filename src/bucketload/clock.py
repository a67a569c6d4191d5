"""Provides the clock that is passed to code that waits, so that tests need not wait."""

import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Clock:
    """The functions that tell the time and that sleep."""

    now: Callable[[], float] = time.time
    sleep: Callable[[float], None] = time.sleep
