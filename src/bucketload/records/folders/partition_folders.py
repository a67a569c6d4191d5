"""Handles folders named `name=value`. Each holds a partition of the table whose folder lies above it."""

import re

from bucketload.feeds import Feed
from bucketload.feeds.dated import date_pattern
from bucketload.feeds.markers import producer_of
from bucketload.records.folders.parts import folder_of

SUCCESS = "_SUCCESS"
PARTITIONS = re.compile(r"([^/=]*=[^/]*/)*")


def outer_folders(key: str, prefix: str = "") -> list[str]:
    """Returns the folders under the prefix of which the object's own folder is a partition, nearest first."""
    found, folder = [], folder_of(key)
    while "=" in folder[:-1].rpartition("/")[2] and (folder := folder_of(folder[:-1])).startswith(prefix):
        found.append(folder)
    return found


def outer_markers(key: str, prefix: str = "") -> list[str]:
    """Returns the keys of the markers that would cover a partition's `_SUCCESS`, nearest first."""
    return [folder + SUCCESS for folder in outer_folders(key, prefix)] if producer_of(key) == "spark" else []


def whole_snapshot_markers(feed: Feed, key: str) -> list[str]:
    """Returns where the marker of the whole snapshot could lie, if this marker is only that of one partition.

    A folder that gives a `dated` feed its date is a whole snapshot, even if it is named like a partition.
    """
    markers = outer_markers(key, feed.prefix) if feed.snapshot else []
    return [one for one in markers if not feed.dated or date_pattern(feed.dated).search(feed.without_scope(one))]


def partition_above_date(feed: Feed, key: str) -> str | None:
    """Returns a partition of a `dated` snapshot that lies above the marker's dated folder, as `region=eu/` can.

    Each such partition has a marker for the same date, and none of them is the whole snapshot.
    """
    if not (feed.snapshot and feed.dated and (date := date_pattern(feed.dated).search(feed.without_scope(key)))):
        return None
    folders = (key[: key.index("/", len(folder_of(marker))) + 1] for marker in outer_markers(key, feed.prefix))
    return next((folder for folder in folders if len(folder) <= date.start()), None)
