"""Shares a rate between workers that do not know of each other.

The rate is a timeline. A worker reserves the next free stretch of it, as much as it has work in hand for, and
spends that evenly. So workers take turns, an idle one holds nothing, and one that dies loses a single stretch.
"""

import math
import threading
from collections.abc import Callable
from typing import NamedTuple, Protocol

# A reservation is one ledger write, and covers up to this many units. At 40,000 units a second that makes 100 a second.
FIRST_LEASE_UNITS, LEASE_UNITS = 150.0, 400
LEASE_SECONDS = 4
# A reservation takes as much CPU as 50 batched items. So a stretch holds more, where that keeps nobody waiting long.
QUICK_LEASE_UNITS, QUICK_LEASE_SECONDS = 1000, 0.25
# A worker that has fallen behind may catch up by this much. Over 5 s that is 6% above the rate, plus a batch.
GRACE_SECONDS = 0.3
# A worker that is behind time after time may spend this much of a stretch late, in units or in seconds of the rate,
# whichever is less. Otherwise a slow link would make it lose most of each stretch, and pay the ledger every few items.
KEPT_UNITS, KEPT_SECONDS = 150.0, 0.6
# A debt is reserved however long the queue is, and the ledger needs a finite number for that.
SETTLE_SECONDS = 86_400
ROUNDING = 1e-9
# The ledger rounds moments, and workers' clocks differ.
CLOCK_SECONDS = 0.001

CUT, SECONDS_BETWEEN_CUTS = 0.75, 0.5
# Below this, the writer's own pauses do the rest. Throttles that no rate would avoid must not stall a job.
LOWEST_FACTOR = 0.05


class Brake(NamedTuple):
    """The share of the rate that was left after the last throttle, and the time of that throttle."""

    factor: float = 1
    at: float = 0

    def factor_at(self, moment: float) -> float:
        """Returns the share of the rate that may be used at that moment.

        The share recovers slowly near the rate that was too much, and then faster. It is whole again within 23 s.
        """
        since = min(max(moment - self.at, 0), 60)
        return min(1, self.factor * math.exp(0.04 * since + 0.004 * since**2))


class Timeline(Protocol):
    """The shared record of how far ahead a rate is reserved, and of its brake."""

    # This is the brake as it was when this object last saw it.
    brake: Brake
    # This counts the ledger writes made through this object. One whose condition fails is billed too, and counts.
    writes: int

    def reserve(self, seconds: float, earliest: float, latest: float) -> float | None:
        """Reserves a stretch that nobody else gets. Returns its start, or None if that would be after `latest`."""

    def apply(self, brake: Brake) -> None:
        """Stores the brake, unless somebody else has changed it since it was last seen."""


class Pacer:
    """Tells one worker when it may spend units of a shared rate. It is thread-safe."""

    def __init__(
        self,
        timeline: Timeline,
        rate: Callable[[], float],
        now: Callable[[], float],
        *,
        cap: tuple[Timeline, float] | None = None,
        grace: float = GRACE_SECONDS,
        kept_units: float = KEPT_UNITS,
    ) -> None:
        """`cap` is a lower rate that holds as well, for those who share its timeline."""
        self._timeline, self._rate, self._now, self._cap, self._grace = timeline, rate, now, cap, grace
        self._kept_units = kept_units
        self._lock = threading.Lock()
        self._writes_taken = 0
        # One unit of the cap stands for this many units of the rate.
        self.cap_weight = 1.0
        self._in_hand = 0.0
        # These are the most units that the pacer asks for at once, and those that it has spent of the last stretch.
        self._lease_units, self._spent = FIRST_LEASE_UNITS, 0.0
        # The next unit is due at the cursor. `_left` is the seconds left of the stretch, which below zero are a debt.
        self._cursor = self._left = 0.0
        # These say whether the worker was late in its last stretch, and whether it has been late in any.
        self._lost_time = self._falls_behind = False
        # These say how long the last stretch was in coming, and when a throttle was last acted on.
        self._wait, self._throttled_at = 0.0, -math.inf
        # This is true if the last stretch began at once and after a gap, which shows that no worker used the timeline.
        self._idle = False

    @property
    def braked(self) -> bool:
        return self._timeline.brake.factor_at(self._now()) < 1

    def rate(self) -> float:
        return self._rate_at(self._now())

    def _rate_at(self, moment: float) -> float:
        return min(
            self._rate(), self._cap[1] * self.cap_weight if self._cap else math.inf
        ) * self._timeline.brake.factor_at(moment)

    def expect(self, units: float) -> None:
        """Tells the pacer how many units of work the worker has in hand, so that it reserves no more."""
        with self._lock:
            self._in_hand = units

    def turn(self, units: float, latest: float = math.inf) -> float | None:
        """Returns when to spend the units, or None if there is no turn before `latest`."""
        with self._lock:
            self._drop_stale_time()
            while self._left <= ROUNDING:
                if not self._lease(units, latest):
                    return None
            due = self._cursor
            self._spend(units)
            self._in_hand -= units
            return due

    def correct(self, units: float) -> None:
        """Records that a turn cost that many units more than was thought, or fewer if the number is negative."""
        with self._lock:
            self._spend(units)

    def settle(self) -> None:
        """Reserves the time for what was spent beyond the last stretch, or the debt would end with the worker."""
        with self._lock:
            if self._left < -CLOCK_SECONDS:
                self._in_hand, self._idle = 0, False
                self._lease(0, self._now() + SETTLE_SECONDS)

    def throttled(self) -> None:
        """Cuts the rate for all workers, because DynamoDB has throttled a request."""
        with self._lock:
            now, brake = self._now(), self._timeline.brake
            # Writes that were on their way before the last cut, or before this worker heard of it, say nothing new.
            if now - max(brake.at, self._throttled_at) >= SECONDS_BETWEEN_CUTS:
                self._throttled_at = now
                self._timeline.apply(Brake(max(brake.factor_at(now) * CUT, LOWEST_FACTOR), now))

    def take_ledger_writes(self) -> int:
        """Returns the number of billed writes to the pacer's timelines since the last call."""
        with self._lock:
            writes = self._timeline.writes + (self._cap[0].writes if self._cap else 0)
            new, self._writes_taken = writes - self._writes_taken, writes
            return new

    def _kept(self) -> float:
        """Returns the units that the worker may spend after their stretch has passed."""
        return min(self._kept_units, self.rate() * KEPT_SECONDS)

    def _spend(self, units: float) -> None:
        seconds = units / self._rate_at(self._cursor)
        self._spent += units
        self._cursor += seconds
        self._left -= seconds

    def _drop_stale_time(self) -> None:
        late = self._now() - self._grace - self._cursor
        if late > 0 and self._left > ROUNDING:
            self._cursor += late
            # After a single stall it keeps nothing: workers often stall together, and would then burst together.
            kept = self._kept() / self.rate() if self._falls_behind else 0
            self._left = max(self._left - late, min(self._left, kept))
            self._lost_time = True

    def _lease(self, units: float, latest: float) -> bool:
        """Reserves the next stretch. Returns False if there is none before `latest`."""
        # A worker that cannot keep up with its stretches takes shorter ones, and so wastes less of the others' time.
        if self._lost_time:
            self._lease_units = max(self._spent * 0.8, self._lease_units / 2, self._kept(), 1)
            self._falls_behind = True
        elif self._spent:
            most = max(LEASE_UNITS, min(self.rate() * QUICK_LEASE_SECONDS, QUICK_LEASE_UNITS))
            self._lease_units = min(self._lease_units * (1.05 if self._falls_behind else 2), most)
        self._lost_time, self._spent = False, 0
        now = self._now()
        # The brake will have eased by the time the stretch begins, and one that is too long would lie idle.
        likely_start = now + self._wait
        rate = self._rate_at(likely_start)
        debt, ended = -min(self._left, 0), self._cursor
        # Time that nobody else wants can be reserved for work that is still to come, as from a slow handler.
        wanted = max(self._in_hand, self._kept()) if self._idle else self._in_hand
        seconds = debt + max(units, min(wanted, self._lease_units, rate * LEASE_SECONDS)) / rate
        whole_rate = self._rate() * self._timeline.brake.factor_at(likely_start)
        # A stretch may begin in the past, so that the time it takes to ask is not lost. But not for a worker that
        # falls behind: it would lose that time again, and have to ask twice as often.
        credit = 0 if self._falls_behind else self._grace / 2
        start = self._timeline.reserve(seconds * rate / whole_rate, now - credit, latest)
        if start is not None and self._cap and rate < whole_rate:
            start = self._cap[0].reserve(seconds, start, latest)
        if start is None:
            return False
        self._cursor, self._left, self._wait = start + debt, seconds - debt, max(start - now, 0)
        self._idle = start <= now + CLOCK_SECONDS and now - ended > self._grace / 2
        return True
