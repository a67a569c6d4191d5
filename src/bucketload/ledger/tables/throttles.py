"""Waits for a throttled ledger. Marks take a request for each record, so a fast load can outrun the ledger's table."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from botocore.exceptions import ClientError

from bucketload.aws import is_throttle
from bucketload.clock import Clock

T = TypeVar("T")
FIRST_PAUSE, LONGEST_PAUSE = 0.05, 1.0
# After this long without a success the task gives its worker up, and waits in the state machine, where that is free.
MOST_SECONDS = 30


class LedgerThrottled(Exception):
    """The ledger took no request in the time that there was. It is a reason to wait, and no fault of the task."""


@dataclass(frozen=True)
class Patience:
    """Sends a request again while the ledger throttles it and there is time, and reports each throttle.

    It is thread-safe.
    """

    clock: Clock
    seconds_left: Callable[[], float] = lambda: math.inf
    on_throttle: Callable[[], None] = lambda: None

    def until_done(self, attempt: Callable[[], T | None]) -> T:
        """Calls `attempt` until it returns a result. None means that it was throttled. Raises `LedgerThrottled`."""
        gives_up_at, pause = self.clock.now() + MOST_SECONDS, FIRST_PAUSE
        while True:
            try:
                if (result := attempt()) is not None:
                    return result
            except ClientError as error:
                if not is_throttle(error):
                    raise
            self.on_throttle()
            if pause >= min(self.seconds_left(), gives_up_at - self.clock.now()):
                raise LedgerThrottled("the ledger table is throttled")
            self.clock.sleep(random.uniform(pause / 2, pause))
            pause = min(pause * 2, LONGEST_PAUSE)
