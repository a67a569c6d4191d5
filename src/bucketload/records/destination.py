"""Decides how a job's items get their keys and stamps."""

from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

from bucketload.feeds import Feed, FeedError
from bucketload.feeds.merging import OwnedFields
from bucketload.feeds.model.validator import default_style
from bucketload.feeds.values.numbers import read_number
from bucketload.reading import Layout
from bucketload.table.items.changes import ChangeMaker, Keying, Kind, OwnTable
from bucketload.table.items.existing_table import ExistingTable
from bucketload.table.items.ordering import Ordering
from bucketload.table.items.owner import Owner
from bucketload.table.items.reserved_names import STAMP
from bucketload.table.items.table_shape import TableShape


def keyed_by(feed: Feed, shape: TableShape | None) -> Feed:
    """Returns the feed with the keys of its existing table as its own. Raises `FeedError` if it names other keys."""
    if shape is None:
        return feed
    if feed.key and feed.key_names != shape.key_names:
        raise FeedError(
            f"feed {feed.prefix!r}: the keys of the table {shape.name!r} are {', '.join(shape.key_names)}. "
            "Leave out key=, and let the file or the handler give those"
        )
    partition, *sort = shape.key_names
    return replace(feed, key=(partition, sort[0]) if sort else partition)


@dataclass(frozen=True)
class Destination:
    """The facts about a job that are needed to turn its records into changes to a table."""

    # These three are passed to the handler in its `Context`.
    job: str
    object_key: str
    uploaded_at: datetime
    # This is the file's `Conventions` as JSON, which say how it writes numbers and dates.
    conventions: str
    # In a feed without a key, the partition key of every item starts with this.
    partition_prefix: str
    ordering: Ordering | None
    stamp_name: str
    # This is none for the stack's own table.
    table: TableShape | None

    def change_maker(self, feed: Feed, layout: Layout) -> ChangeMaker:
        keying: Keying = OwnTable(self.partition_prefix, feed.label, feed.key_names)
        merges = self.stamp_name != STAMP
        if self.table:
            numbers = partial(read_number, style=feed.decimal or default_style(layout), fixed=feed.decimal is not None)
            owned = frozenset(OwnedFields(feed).fields) if merges else None
            keying = ExistingTable(self.table, numbers, owned, Owner(feed.scope) if feed.scope else None)
        return ChangeMaker(keying, self.ordering, self.stamp_name, Kind.MERGE if merges else Kind.PUT)

    def without_key(self) -> "Destination":
        return replace(self, ordering=None, stamp_name=STAMP, table=None)
