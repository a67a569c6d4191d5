"""Defines the counts that are kept with a reason to hold a file, so that a person can see how unusual the file is."""

from bucketload.frozen import Frozen


class Trend(Frozen):
    """One count, such as that of deleted items, in a held file and in the loads before it."""

    now: int
    # The same count in the loads that the guard has learned from, oldest first.
    past: tuple[int, ...]
