"""Makes the planner scan for the few items of a test."""

from contextlib import nullcontext
from unittest.mock import patch

from bucketload.jobs.forecasts import scans


def scanning(wanted=True):
    """Returns a context in which a scan has no fixed cost, and a segment has about eight items."""
    limits = {"TASK_UNITS": 0, "MARGIN": 0, "SEGMENT_ITEMS": 8, "FEWEST_SAVED_READS": 1}
    return patch.multiple(scans, **limits) if wanted else nullcontext()


def make_uneven(table, chance):
    """Gives a table in memory pages of any size, and at times puts most of its items into one segment."""
    table.page_bytes = chance.choice([400, 1 << 20])
    if chance.random() < 0.5:
        table.segment_of = lambda key, segments: segments - 1 if str(key[0]).endswith("1") else 0
