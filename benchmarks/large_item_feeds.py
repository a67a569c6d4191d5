"""The feeds of the benchmark in `large_items.py`."""

from bucketload import Feed

FEEDS = [Feed(prefix="direct/", key="id"), Feed(prefix="snapshot/", key="id", snapshot=True)]
