"""Finds the feed that takes a file, and deals with a file that no feed takes."""

from collections.abc import Sequence

from bucketload.feeds import Feed, match
from bucketload.feeds.matching import lies_beside
from bucketload.reading import Unreadable

# This plain feed stands in where there is no feed: in a trial without a prefix, and in a job that an earlier release
# has planned under none.
AS_IT_IS = Feed(prefix="", name="(no feed)")
FEEDS_LISTED = 20


def feed_for(feeds: Sequence[Feed], key: str) -> Feed:
    return match(feeds, key) or AS_IT_IS


def with_feed_for_the_rest(feeds: Sequence[Feed]) -> tuple[Feed, ...]:
    """Returns the feeds, and one more that takes every other file as it is, unless one of them already does."""
    takes_everything = any(not feed.prefix and feed.pattern is None for feed in feeds)
    return tuple(feeds) if takes_everything else (*feeds, AS_IT_IS)


def under_no_feed(feeds: Sequence[Feed], key: str) -> Unreadable:
    """Returns the refusal of a file that no feed takes.

    It recommends none of the feeds, because one that fits the file's columns may be another sender's snapshot.
    """
    if beside := lies_beside(feeds, key):
        return Unreadable(f"it lies beside the folders of {beside.prefix!r}, and in none of them. Upload it into one")
    if not feeds:
        return Unreadable("it is under no feed. There are no feeds yet. Add one for it, deploy and retry")
    places = sorted(repr(feed.prefix) + (f" (names like {feed.pattern!r})" if feed.pattern else "") for feed in feeds)
    more = f" and {len(places) - FEEDS_LISTED:,} more" if len(places) > FEEDS_LISTED else ""
    return Unreadable(
        f"it is under no feed. The feeds take {', '.join(places[:FEEDS_LISTED])}{more}. "
        "Upload it under its own feed's prefix, or add a feed for it, deploy and retry"
    )
