"""The fields that a merge feed owns. A blank removes one, so a file has to say something about each."""

from collections.abc import Iterable

from bucketload.feeds.feed import Feed
from bucketload.feeds.fields import Fields
from bucketload.feeds.header import listed
from bucketload.feeds.names import Clash, Wanted, match_columns


class Ownership:
    def __init__(self, feed: Feed) -> None:
        self.fields = tuple(name for name in feed.merged_fields if name not in feed.key_names)
        # With a model, an owned field that is not one of its own comes from the handler.
        inputs = Fields(feed.model).root.wanted if feed.model else [Wanted(name, (name,)) for name in self.fields]
        self._wanted = [one for one in inputs if one.name in self.fields]

    def lacking(self, names: Iterable[str]) -> str | None:
        """The owned fields that are not among a header's or a record's names, in words."""
        try:
            found = match_columns(self._wanted, names).columns
        except Clash as clash:
            return f"one clear column ({clash})"
        missing = [one.inputs[0] for one in self._wanted if one.name not in found]
        return listed(missing) if missing else None
