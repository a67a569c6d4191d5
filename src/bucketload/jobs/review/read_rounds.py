"""Decides how many keys Compare reads together, by the read budget and by the memory that their items take."""

import math
from collections.abc import Callable, Iterator, Sequence

from bucketload.cost.usage import Usage
from bucketload.jobs.worker.serving import Assignment
from bucketload.table.items.attributes import MAX_ITEM_BYTES
from bucketload.table.pacing.pacer import Pacer
from bucketload.table.portions import portions
from bucketload.table.requests.reader import IsKnown, Read, Reader

# A round has at most this many keys, what the budget gives in this many seconds, and this many read units.
MOST_READS, READ_SECONDS, MOST_READ_UNITS = 3000, 2, 6000
# A round counts only if all its keys are read in time. So the first has one key, whatever that costs, and the later
# ones grow by this factor.
FIRST_READS, READS_GROWTH = 1, 10
# The JSON of a round's items, and also of their changes, is limited to this size. Items may be far larger than those
# before them, and then the reading stops at the limit, and starts again with fewer keys.
MOST_READ_BYTES = 16 << 20
# Under this many units a second, the turn after a 400 KB item may not come within the same invocation.
SLOW_RATE = 10


class ReadRounds:
    """Cuts keys into rounds, and reads their items. Each round is sized by what the one before it has taken."""

    def __init__(self, assignment: Assignment, reader: Reader, pacer: Pacer) -> None:
        self._assignment, self._reader, self._pacer, self.waiting = assignment, reader, pacer, assignment.waiting()
        # Whether the budget is so low that this invocation can count on only one turn at it.
        self.has_one_turn = pacer.rate() < SLOW_RATE
        self._most_keys = MOST_READS
        # If the keys of all items in the table are known, no other key is read.
        self.all_keys: set[bytes] | None = None

    def take_all(
        self, keys: Sequence[bytes], first: int, size_of: Callable[[bytes], int], take: Callable[[list[bytes]], bool]
    ) -> Iterator[list[bytes]]:
        """Hands the keys from `first` on to `take`, a round at a time, and yields each round that it has taken.

        `take` reads with `read`, and returns whether it had the time. `size_of` gives the size of a key's change.
        """
        count = FIRST_READS
        while some := next(portions(keys[first : first + count], size_of, MOST_READ_BYTES), []):
            # These are the round's read units, the most JSON that it has held, and whether that has passed the limit.
            self._units, self._held, self._was_too_large = 0.0, 0, False
            # One key is read whatever it takes, or the shard could never be finished.
            self._may_hold = MOST_READ_BYTES if len(some) > 1 else math.inf
            if not self.waiting.over() and take(some):
                first, count, self.has_one_turn = first + len(some), self._next_count(count, len(some)), False
                yield some
            elif self._was_too_large:
                count, self._most_keys = FIRST_READS, min(MOST_READ_BYTES // MAX_ITEM_BYTES, len(some) // 2)
            else:
                return

    def _next_count(self, count: int, taken: int) -> int:
        each = self._units / taken
        affordable = int(min(self._pacer.rate() * READ_SECONDS, MOST_READ_UNITS) / each) if each else MOST_READS
        fitting = taken * MOST_READ_BYTES // (2 * self._held) if self._held else MOST_READS
        return max(1, min(count * READS_GROWTH, affordable, fitting, self._most_keys))

    def read(self, keys: Sequence[bytes], *, consistent: bool, is_known: IsKnown | None = None) -> Read:
        """Reads items for the current round, and meters that."""
        if self.all_keys is not None:
            keys = [key for key in keys if key in self.all_keys]
        now = self._assignment.services.now
        began = now()
        read = self._reader.read(
            keys, self.waiting, consistent=consistent, is_known=is_known, most_bytes=self._may_hold
        )
        if keys:
            self._held, self._was_too_large = max(self._held, read.items.size if read.items else 0), read.is_too_large
            self._units += read.units
            limits = {"read capacity" if self.waiting.waited else "workers": now() - began}
            self._assignment.checkpointer.use(Usage(read_units=read.units, throttles=read.throttles, limits=limits))
        return read
