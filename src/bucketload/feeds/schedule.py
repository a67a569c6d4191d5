"""Computes a feed's deadlines from a cron expression and a time zone. Times are epoch seconds."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from itertools import chain, takewhile
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from bucketload.feeds.errors import FeedError

CRON_FIELDS = ("minute", "hour", "day of the month", "month", "day of the week")
# One check reads at most this many loads. If so many in a row came in the first half of their periods, they count as
# early for their own deadlines, and not as late for the ones before.
MOST_LOADS_READ = 1000


@dataclass(frozen=True)
class Schedule:
    """The deadlines by which a feed expects its files. A period is the time from one deadline to the next."""

    expected: str
    timezone: str

    def after(self, moment: float) -> float:
        """Returns the first deadline that is later than the moment."""
        return next(CronSim(self.expected, self.local(moment))).timestamp()

    def before(self, moment: float) -> float:
        """Returns the last deadline that is earlier than the moment."""
        return next(CronSim(self.expected, self.local(math.ceil(moment)), reverse=True)).timestamp()

    def first_unmet(self, loads: Iterable[float], since: float) -> float:
        """Returns the deadline that needs the next file.

        A load meets the deadline that ends its period. But a load in the first half of the period after a missed
        deadline is that deadline's late file, and meets none.

        Args:
            loads: When the feed's loads ended, newest first. They are read only as far back as they matter.
            since: When the schedule was deployed. The deadline of that period is waived.
        """
        waived = self._end_of_period(since)
        watched = takewhile(lambda load: load > waived, loads)
        if (newest := next(watched, None)) is None:
            return self.after(waived)
        deadline = self._end_of_period(newest)
        return self.after(deadline) if self._is_met(deadline, chain([newest], watched), waived) else deadline

    def _is_met(self, deadline: float, loads: Iterable[float], waived: float) -> bool:
        """Returns whether the loads, newest first, have met the deadline.

        A period with loads only in its first half has met its deadline if the period before it has.
        """
        for number, load in enumerate(loads):
            if number == MOST_LOADS_READ:
                return True
            if load > deadline:
                continue
            start = self.before(deadline)
            if load <= start:
                return False
            if load >= (start + deadline) / 2:
                return True
            deadline = start
        return deadline <= waived

    def _end_of_period(self, moment: float) -> float:
        """Returns the first deadline that is at the moment or later."""
        return self.after(math.ceil(moment) - 1)

    def local(self, moment: float) -> datetime:
        return datetime.fromtimestamp(moment, ZoneInfo(self.timezone))


def check_schedule(expected: object, timezone: object) -> None:
    form = f'Give five cron fields ({", ".join(CRON_FIELDS)}), such as "0 6 * * MON-FRI"'
    if not isinstance(expected, str) or len(expected.split()) != len(CRON_FIELDS):
        raise FeedError(f"expected cannot be {expected!r}. {form}")
    try:
        next(CronSim(expected, datetime.now(UTC)))
    except CronSimError as error:
        raise FeedError(f"expected cannot be {expected!r}: {str(error).lower()}. {form}") from None
    except StopIteration:
        raise FeedError(f"expected is {expected!r}, which never comes. {form}") from None
    # ZoneInfo alone would take a name in the wrong case on macOS, which then fails in Lambda.
    if not isinstance(timezone, str) or timezone not in _zone_names():
        raise FeedError(f'unknown timezone {timezone!r}. Use an IANA name, such as "Europe/Berlin" or "UTC"')


_zone_names = cache(available_timezones)
