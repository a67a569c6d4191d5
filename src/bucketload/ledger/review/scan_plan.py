"""What the planner has decided about scanning a snapshot's table."""

from bucketload.frozen import Frozen

MOST_SEGMENTS = 200
# A table counts as empty if one page of this many items holds all of it.
FEW_ITEMS = 100


class ScanPlan(Frozen):
    """The size of a scan, and the read units from which its tasks tell when to give up."""

    segments: int
    # The number of items that the table is thought to have, and the read units that scanning them takes.
    items: int
    units: float
    # The read units that verifying by key would take in all, and for each item of the feed.
    key_units: float
    key_units_each: float

    def most_units(self, found: int) -> float:
        """Returns how many units a segment may have taken once it has found that many of the feed's items.

        It may take its share of the expected units, and what its finds have saved. But all segments together may not
        take more than the key reads would.
        """
        return min(self.units / self.segments + found * self.key_units_each, self.key_units / self.segments)


class Reads(Frozen):
    """How a snapshot reads its table. By default it reads each item by key."""

    # The scan that verifies its unchanged items, in each run that compares.
    scan: ScanPlan | None = None
    # Whether Compare first looks if the table is empty, so as not to read items that are not there.
    seems_empty: bool = False
