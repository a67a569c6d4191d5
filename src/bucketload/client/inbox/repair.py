"""Defines what a sweep yields. It is apart from the sweep, whose module is slow to import."""

from typing import NamedTuple


class Repair(NamedTuple):
    """One thing that a sweep did, or would do.

    Args:
        job: The job's id.
        key: The key of the job's object.
        action: "started", "marked failed" or "announced".
    """

    job: str
    key: str
    action: str
