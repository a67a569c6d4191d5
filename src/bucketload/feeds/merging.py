"""Checks the fields that a merge feed owns.

A blank value removes such a field from its item, so a file has to have every one of them. Only a record that names its
own fields, as in JSON, may leave out those in `optional_columns`.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import BaseModel

from bucketload.feeds.errors import FeedError
from bucketload.feeds.feed import Feed
from bucketload.feeds.model.fields import Fields
from bucketload.feeds.names import ColumnClash, WantedField, match_columns
from bucketload.feeds.results import Group
from bucketload.feeds.survey.header import listed


class OwnedFields:
    """The fields that a merge feed owns, with the checks that a file and a handler supply them all."""

    def __init__(self, feed: Feed) -> None:
        self.fields = tuple(name for name in feed.merged_fields if name not in feed.key_names)
        inputs = Fields(feed.model).root.wanted if feed.model else [WantedField(name, (name,)) for name in self.fields]
        # An owned field that is not one of the model's could be computed from any of them.
        computed = not set(self.fields) <= {one.name for one in inputs}
        self._wanted = [
            one for one in inputs if one.name in self.fields or (computed and one.name not in feed.key_names)
        ]
        optional = set(feed.optional_columns)
        self._optional = {one.name for one in self._wanted if not optional.isdisjoint((one.name, *one.inputs))}
        self._stated = feed.fields is not None
        self._known = {*self.fields, *feed.key_names}

    def blank_in(self, given: BaseModel | Mapping[str, Any]) -> set[str]:
        """Returns the fields that a record leaves blank. Call it before the handler, which may change the record."""
        values = _values(given)
        return {one.name for one in self._wanted if values.get(one.name) is None}

    def check_returned(self, result: object, blank: set[str]) -> None:
        """Raises `FeedError` if the handler has left out an owned field, or returned one that is not owned.

        Such a mistake would otherwise remove a field from every item, or drop one silently.
        """
        for item in result if isinstance(result, list) else [result]:
            if isinstance(item, Group):
                self.check_returned(list(item.items), blank)
            if not isinstance(item, (dict, BaseModel)):
                continue
            given = _values(item).keys()
            names = {*given, *getattr(type(item), "__pydantic_computed_fields__", ())}
            # A field that is None only by its model's default counts as left out, since the handler may have misspelt
            # its name.
            unset = given - item.model_fields_set if isinstance(item, BaseModel) else set()
            if not self._stated and (others := sorted(names - self._known)):
                raise FeedError(
                    f"the handler returned {others[0]!r}, which the merge does not own. List all in fields="
                )
            for name in self.fields:
                if name not in blank and (name not in names or (name in unset and getattr(item, name) is None)):
                    raise FeedError(
                        f"the handler did not return {name!r}, which the merge owns. "
                        "Return None to remove it, or list just the right ones in fields="
                    )

    def lacking(self, names: Iterable[str], *, in_record: bool = False) -> str | None:
        """Returns, as text for a message, the owned fields that a header's or a record's names lack, or else None."""
        try:
            found = match_columns(self._wanted, names).columns
        except ColumnClash as clash:
            return f"one clear column ({clash})"
        excused = self._optional if in_record else ()
        missing = [one.inputs[0] for one in self._wanted if one.name not in found and one.name not in excused]
        return listed(missing) if missing else None


def _values(record: BaseModel | Mapping[str, Any]) -> Mapping[str, Any]:
    """Returns a record's values by name.

    Without `iter`, a dict first asks the model for `keys`, which is slow and may be one of its fields.
    """
    return dict(iter(record)) if isinstance(record, BaseModel) else record
