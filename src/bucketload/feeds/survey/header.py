"""Checks a file's header against its feed, before any record is read."""

from collections.abc import Sequence

from pydantic import BaseModel

from bucketload.feeds.errors import shown
from bucketload.feeds.feed import Feed
from bucketload.feeds.model.fields import Fields, has_model_hooks
from bucketload.feeds.names import ColumnClash, MatchedColumns, WantedField, match_columns
from bucketload.reading.source import Unreadable

_MOST_NAMES = 50


def check_header(feed: Feed, fields: Fields | None, columns: Sequence[str]) -> MatchedColumns:
    """Returns which columns hold which fields. Raises `Unreadable` if no record could load under this header."""
    wanted = fields.wanted_with(feed.key_names) if fields else [WantedField(key, (key,)) for key in feed.key_names]
    try:
        matched = match_columns(wanted, columns)
    except ColumnClash as clash:
        raise Unreadable(f"in the header, {clash}") from None
    if fields and fields.reshapes:
        return matched
    needed = {field.name for field in fields.root.fields if field.required} if fields else set()
    if feed.handler is None:
        needed |= {key for key in feed.key_names if not (feed.model and _supplies(feed.model, key, feed))}
    if missing := [one.inputs[0] for one in wanted if one.name in needed and one.name not in matched.columns]:
        raise Unreadable(
            f"the header has no column for {listed(missing)}, which feed {feed.prefix!r} needs. "
            f"{columns_found(columns, any_known=bool(matched.columns) or fields is None)}. "
            "Rename a column or change the feed; if the file has no header, set columns= on the feed"
        )
    return matched


def columns_found(columns: Sequence[str], *, any_known: bool) -> str:
    """Returns a sentence on the header's columns for an error message.

    A row without one known name is not quoted, because it may be a record with values that the feed must not keep.
    """
    if any_known:
        return f"The columns found are {listed(columns)}"
    return "The row that was taken as the header has none of the feed's names"


def listed(names: Sequence[str]) -> str:
    rest = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(map(shown, names[:_MOST_NAMES])) + rest


def _supplies(model: type[BaseModel], key: str, feed: Feed) -> bool:
    """Returns whether the model can come up with this part of the key without a column."""
    if has_model_hooks(model):
        return True
    field = model.model_fields.get(key)
    if field is None:
        return False
    # A constant can be half of a key. As the whole key, it would make all records one item.
    return field.default_factory is not None or (field.default is not None and len(feed.key_names) == 2)
