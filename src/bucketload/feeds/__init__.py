"""Defines feeds, models and typed values. Nothing here knows of AWS.

`model`, `survey` and `shaper` need Pydantic, which is slow to import, so they are not
imported here: take their names from the modules.
"""

from bucketload.feeds.errors import FeedError, Hold, Reject, RetryLater
from bucketload.feeds.feed import Context, Feed
from bucketload.feeds.matching import feed_labelled, match
from bucketload.feeds.registry import load_feeds
from bucketload.feeds.results import Delete, Group
from bucketload.feeds.review import Review, Summary

__all__ = [
    "Context",
    "Delete",
    "Feed",
    "FeedError",
    "Group",
    "Hold",
    "Reject",
    "RetryLater",
    "Review",
    "Summary",
    "feed_labelled",
    "load_feeds",
    "match",
]
