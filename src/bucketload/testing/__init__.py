"""Loads in a test, without AWS. See docs/guides/testing.md."""

from bucketload.feeds import FeedError, load_feeds
from bucketload.reading import Unreadable
from bucketload.testing.loading import Loaded, load

__all__ = ["FeedError", "Loaded", "Unreadable", "load", "load_feeds"]
