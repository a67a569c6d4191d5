"""Works out how long a message stays hidden before its next attempt."""

import math

LONGEST_DELAY = 900
# A delay is cut to between this share of its full length and all of it.
SHORTEST_JITTER = 0.5


def retry_delay(first: int, attempt: int, chance: float) -> int:
    """Returns the seconds to wait after an attempt, which is counted from 1. `chance` is random, from 0 to 1."""
    full = min(first << min(attempt - 1, 20), LONGEST_DELAY)
    return math.ceil(full * (SHORTEST_JITTER + (1 - SHORTEST_JITTER) * chance))
