"""Finds the feed that takes an object, or that has a label. For a feed with placeholders, that is one of its scopes."""

from collections.abc import Iterable, Sequence

from bucketload.feeds.feed import Feed
from bucketload.feeds.scopes.placeholders import Template


def match(feeds: Iterable[Feed], key: str) -> Feed | None:
    """Returns the feed with the longest prefix among those that take the object key.

    If several are equally long, one without placeholders wins, and then the first that has a pattern.
    """
    feeds = list(feeds)
    matching = filter(None, (feed.for_key(key) for feed in feeds))
    best = max(matching, key=lambda one: (len(one.prefix), not one.scope, one.pattern is not None), default=None)
    beside = lies_beside(feeds, key)
    # A wider feed must not store a partner's misplaced file, since it may keep what the partners' feed would drop.
    if best is None or (beside and len(best.prefix) < len(beside.prefix_template.fixed_start)):
        return None
    return _as_partner(best, feeds)


def lies_beside(feeds: Iterable[Feed], key: str) -> Feed | None:
    """Returns the feed among whose scopes' folders the object lies, if it is in none of them."""
    return next((feed for feed in feeds if feed.has_scopes and feed.prefix_template.is_beside(key)), None)


def partners_folder(feeds: Iterable[Feed], key: str) -> str:
    """Returns the start of the key up to the last folder that a placeholder stands for, or "" if there is none."""
    templates = (Template(feed.prefix[: feed.prefix.rindex("}/") + 2]) for feed in feeds if feed.has_scopes)
    folders = (one.filled(values) for one in templates if (values := one.values_at_start_of(key)))
    return max(folders, key=len, default="")


def feed_labelled(feeds: Sequence[Feed], label: str) -> Feed | None:
    """Returns the feed or the scope whose items are stored under the label."""
    found = filter(None, (feed.for_label(label) for feed in feeds))
    best = min(found, key=lambda feed: bool(feed.scope), default=None)
    return best and _as_partner(best, feeds)


def share_a_label(one: Feed, other: Feed) -> bool:
    """Whether two feeds could store their items under one label.

    A feed may have the label of another's scope if it takes all of that scope's files, and so stands in for it.
    """
    for plain, definition in ((one, other), (other, one)):
        if not plain.has_scopes and definition.has_scopes and (scope := definition.for_label(plain.label)):
            return not (plain.prefix == scope.prefix and plain.pattern in (None, scope.pattern))
    return one.label_template.can_equal(other.label_template)


def _as_partner(feed: Feed, feeds: Sequence[Feed]) -> Feed:
    """Gives a feed the values of the scope that it stands in for, so that it too is kept from others' items."""
    if feed.table and not feed.scope:
        for other in feeds:
            if other.table == feed.table and (values := other.prefix_template.values_in(feed.prefix)):
                return feed.for_scope(values)
    return feed
