"""Sets a signal's count against its limit: the user's own, a fixed one, or one that is learned from the last loads.

Shares are compared as `asin(sqrt(share))`. On that scale chance moves a small share as far as a large one, so one
margin serves all: a margin of 18% allows 18% where nothing is usual, 30% where 2% is, and 88% where 50% is.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from bucketload.error_text import shorten
from bucketload.feeds import Review
from bucketload.feeds.review import AT_LEAST, is_beyond
from bucketload.review.guard.history import LoadCounts
from bucketload.review.guard.signals import Signal

# Fixed limits apply until this many loads have been compared with an earlier one.
LOADS_TO_LEARN = 3
# A learned limit holds no snapshot for fewer items than this. Other files need `AT_LEAST`, since they may be tiny.
FEWEST_IN_A_SNAPSHOT = 4
# A field's numbers count as erratic by the share that this many past loads have reached.
ERRATIC_IN = 3


@dataclass(frozen=True)
class Limits:
    """The limits on one file, given its feed's settings and past loads."""

    review: Review
    file: LoadCounts
    # The past loads that show what is usual, oldest first.
    past: Sequence[LoadCounts]
    # Whether learned limits apply by themselves. Otherwise they can only excuse what is beyond a fixed limit.
    is_learned: bool
    fewest: int
    # The kinds of change that format 2 has noted as usual.
    widespread: Sequence[str] = ()
    # All margins are multiplied by this. The benchmark varies it, to show how much depends on their exact values.
    margin_factor: float = 1

    def reason(self, signal: Signal, field: str | None = None, typically: str = "") -> str | None:
        """Returns why the signal holds the file, or None if it is within its limit."""
        count, total = self.file.of(field).get(signal.name, 0), self.file.whole[signal.total]
        own = getattr(self.review, signal.setting) if signal.setting else None
        if not count or not self._is_beyond(signal, field, count, total, own):
            return None
        words = signal.words.format(
            field=shorten(field or "", 80),
            count=f"{count:,} of {total:,}",
            part=f"{count:,}",
            total=f"{total:,}",
            typically=typically,
        )
        return f"{words}. {self._in_the_past(signal, field, count)}" if self.is_learned and own is None else words

    def _is_beyond(self, signal: Signal, field: str | None, count: int, total: int, own: float | None) -> bool:
        if f"{signal.name}:{field}" in self.widespread:
            return False
        if own is not None:
            # The user's limit on a field does not hold a change that the last load has made too.
            last = self._last_with_changes if field is not None else None
            is_usual = last is not None and self._share(last, signal, field, signal.name) > own
            applies = own < 1 and (signal.fixed is not None or signal.setting == "max_added")
            return applies and is_beyond(count, total, own) and not is_usual
        if count < (signal.fewest or (self.fewest if self.is_learned else AT_LEAST)):
            return False
        if not self.is_learned and (signal.fixed is None or count <= signal.fixed * total):
            return False
        erratic = _nth_largest(self._shares(signal, field, *signal.erratic), ERRATIC_IN)
        limit = _angle(self._usual(signal, field)) + _angle(signal.margin * self.margin_factor) + _angle(erratic)
        return _angle(count / max(total, 1)) > limit

    def _usual(self, signal: Signal, field: str | None) -> float:
        shares = self._shares(signal, field, signal.name)
        opposites = self._shares(signal, field, signal.opposite) if signal.opposite else shares
        usual = _nth_largest(list(map(max, shares, opposites)), signal.seen_in)
        # A feed that has only ever grown is not one that swings, so its growth excuses no loss.
        return usual if signal.seen_in == 1 else min(usual, max(shares, default=0))

    def _shares(self, signal: Signal, field: str | None, *names: str) -> list[float]:
        """Returns, for each past load, the share that the named counts make up together."""
        return [self._share(load, signal, field, *names) for load in self.past]

    def _share(self, load: LoadCounts, signal: Signal, field: str | None, *names: str) -> float:
        # A past file of one row, which changed, must not show that it is usual for all rows to change.
        total = max(load.whole[signal.total], min(self.file.whole[signal.total], AT_LEAST), 1)
        return sum(load.of(field).get(name, 0) for name in names) / total

    def _in_the_past(self, signal: Signal, field: str | None, count: int) -> str:
        counts = [load.of(field).get(signal.name, 0) for load in self.past]
        if signal.seen_in > 1 and (as_many := sum(2 * one >= count for one in counts)):
            return f"Only {as_many} of the last {len(counts)} loads did anything like that"
        most = f"at most {max(counts):,}" if any(counts) else "none"
        return f"In the last {len(counts)} loads {signal.past_words.format(most=most)}"

    @cached_property
    def _last_with_changes(self) -> LoadCounts | None:
        return next((load for load in reversed(self.past) if load.fields), None)


def _nth_largest(shares: Sequence[float], nth: int) -> float:
    return sorted(shares)[-nth] if len(shares) >= nth else 0


def _angle(share: float) -> float:
    return math.asin(math.sqrt(min(share, 1)))
