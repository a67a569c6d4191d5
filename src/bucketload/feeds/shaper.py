"""Turns a record into the items that its feed makes of it, by way of the feed's model and handler."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import Any, TypeAlias

from pydantic import BaseModel

from bucketload.feeds.errors import FeedError, Reject, shown
from bucketload.feeds.feed import Context, Feed
from bucketload.feeds.handlers import takes_context
from bucketload.feeds.merging import OwnedFields
from bucketload.feeds.model.fields import dumper
from bucketload.feeds.model.validator import Validator
from bucketload.feeds.names import Renamer, WantedField
from bucketload.feeds.results import Delete, Group
from bucketload.feeds.scopes.fields import ScopeFields
from bucketload.feeds.values.blanks import unwrapped, without_blanks, without_export_marks, without_nulls
from bucketload.feeds.values.conventions import Conventions
from bucketload.feeds.values.numbers import CUT, is_cut
from bucketload.reading.source import Layout
from bucketload.table.items.changes import GroupResults, KeyToDelete

# A result is the fields of an item, the fields of a key to delete, or a group of those.
Result: TypeAlias = dict[str, Any] | GroupResults
_SCALARS = frozenset({str, int, float, Decimal, bool, date, datetime, type(None)})


class Shaper:
    """Applies a feed to the records of one file. Build one for each chunk. It is thread-safe."""

    def __init__(self, feed: Feed, layout: Layout, conventions: Conventions, upload_year: int | None = None) -> None:
        """Two-digit years are judged by `upload_year`, not by the clock, so that every attempt decides alike."""
        self._nulls = frozenset(feed.nulls)
        self._key_names = feed.key_names
        self._feed, self._handler = feed, feed.handler
        self.takes_context = feed.handler is not None and takes_context(feed.handler)
        self._validate: Callable[[dict[str, Any]], BaseModel] | None = None
        self._rename: Renamer | None = None
        names = dict.fromkeys([*feed.key_names, *feed.merged_fields])
        if feed.model is not None:
            self._validate = Validator(feed.model, feed, layout, conventions, upload_year).validate
        elif not names.keys() <= set(layout.columns or ()):
            self._rename = Renamer([WantedField(name, (name,)) for name in names], layout.columns or ())
        self._ownership = OwnedFields(feed) if feed.merges else None
        self._has_header = layout.columns is not None
        self._null_is_blank = layout.null_is_blank
        self._scope = ScopeFields(feed, layout.columns or ()) if feed.scope else None

    def parse(self, record: dict[str, Any], may_have_marks: bool = True) -> BaseModel | dict[str, Any]:
        """Returns the record as the handler is to get it. Raises `Reject` if it does not fit the model.

        `may_have_marks` is False where the caller knows that no value holds a backslash or a double quote.
        """
        # In a file with a header, the survey has already checked that the owned fields are there.
        if self._ownership and not self._has_header and (lacking := self._ownership.lacking(record, in_record=True)):
            raise Reject(
                f"{lacking}: missing. A merge needs each of its fields in every record; null removes one. "
                "If the file leaves nulls out, list the model's optional fields in optional_columns="
            )
        if self._null_is_blank:
            record = without_blanks(record)
        if self._nulls:
            record = without_nulls(record, self._nulls)
        if self._scope:
            record = self._scope.checked(record)
        if self._validate:
            return self._validate(without_export_marks(record) if may_have_marks else record)
        if self._rename:
            record = self._rename(record)
        for name in self._key_names:
            value = record.get(name)
            if isinstance(value, str) and value.startswith('="'):
                record = record | {name: unwrapped(value)}
            elif isinstance(value, Decimal):
                _refuse_cut_key(name, str(value))
        return record

    def handle(self, parsed: BaseModel | dict[str, Any], context: Context | None = None) -> list[Result]:
        """Returns the record's items, or an empty list if it is skipped. Whatever the handler raises passes through."""
        if self._handler is None:
            items: list[Result] = [parsed] if isinstance(parsed, dict) else [_dump(parsed)]
            self._check_keys(items)
            return items
        blank = self._ownership.blank_in(parsed) if self._ownership else None
        return self._items(self._handler(parsed, context) if self.takes_context else self._handler(parsed), blank)

    def handle_batch(
        self, records: Sequence[BaseModel | dict[str, Any]], contexts: Iterable[Context]
    ) -> list[list[Result] | Exception]:
        """Calls the handler once, and returns for each record its items or the error that concerns it alone.

        Whatever the handler raises passes through.
        """
        assert self._handler
        blanks = [self._ownership.blank_in(record) if self._ownership else None for record in records]
        given = list(records)
        results = self._handler(given, list(contexts)) if self.takes_context else self._handler(given)
        if not isinstance(results, list | tuple) or len(results) != len(records):
            what = f"{len(results)} results" if isinstance(results, list | tuple) else f"a {type(results).__name__}"
            raise TypeError(
                f"the handler returned {what} for {len(records)} records. With batch= it must return a list with one "
                "result for each record, in their order. None skips a record"
            )
        # A result takes the stamp of the record in its place, so out of order an earlier row could beat a later one.
        places = {id(record): place for place, record in enumerate(records)}
        if any(places.get(id(result), place) != place for place, result in enumerate(results)):
            raise TypeError("the handler returned its records in another order. With batch= it must keep their order")
        handled: list[list[Result] | Exception] = []
        for result, blank in zip(results, blanks, strict=True):
            try:
                handled.append(result if isinstance(result, Exception) else self._items(result, blank))
            except Exception as error:
                handled.append(error)
        return handled

    def _check_keys(self, items: Iterable[Mapping[str, Any] | GroupResults]) -> None:
        for item in items:
            if isinstance(item, GroupResults):
                self._check_keys(item)
                continue
            for name in self._key_names:
                if isinstance(value := item.get(name), str) and "+" in value:
                    _refuse_cut_key(name, value)

    def _items(self, result: object, blank: set[str] | None) -> list[Result]:
        if self._ownership and blank is not None:
            self._ownership.check_returned(result, blank)
        items = plain(result, self._feed)
        self._check_keys(items)
        return items


def _refuse_cut_key(name: str, text: str) -> None:
    """Rejects a key that a spreadsheet has cut short, such as 1.23457E+11.

    Different numbers are cut to the same text, so one item would replace another.
    """
    if is_cut(text):
        raise Reject(f"{name}: {CUT}: {shown(text)}")


def plain(result: object, feed: Feed) -> list[Result]:
    """Converts what a handler returned to a list of results, with dicts in place of models."""
    if result is None:
        return []
    if type(result) is feed.model:
        return [_dump(result)]
    items = result if isinstance(result, list) else [result]
    return [_group(one, feed) if isinstance(one, Group) else _item(one, feed, in_list=items is result) for one in items]


def _item(item: object, feed: Feed, *, in_list: bool) -> dict[str, Any]:
    fields = item.key if isinstance(item, Delete) else item
    if not isinstance(fields, (dict, BaseModel)):
        what = "None" if fields is None else f"a value of type {type(fields).__name__}"
        raise TypeError(
            f"the handler returned {'a Delete with ' if fields is not item else 'a list with ' * in_list}{what}. "
            "It must return a model, a dict, a list of those, or None to skip the record"
        )
    values: dict[str, Any] = _without_models(fields)
    if fields is item:
        return values
    if not feed.deletes:
        raise FeedError("the handler returned a Delete. Set deletes=True on its feed")
    return KeyToDelete((name, values.get(name)) for name in feed.key_names)


def _group(group: Group, feed: Feed) -> GroupResults:
    if feed.snapshot:
        raise FeedError("the handler returned a Group. Return a list: a snapshot deletes the items that it lacks")
    if len(feed.key_names) < 2:
        raise FeedError("the handler returned a Group, which needs a partition key and a sort key")
    if not isinstance(group.items, list | tuple):
        raise TypeError(f"a Group takes a list of items, not a value of type {type(group.items).__name__}")
    return GroupResults(_item(item, feed, in_list=True) for item in group.items)


def _dump(model: BaseModel) -> dict[str, Any]:
    # A handler may well set a float on a Decimal field, which would draw a warning for every record.
    fields: dict[str, Any] = dumper(type(model))(model, by_alias=False, exclude_none=True, warnings=False)
    return fields


def _name(name: Any) -> Any:
    """Returns a field's name, as plain text if it is a member of a StrEnum."""
    return str.__str__(name) if isinstance(name, str) else name


def _without_models(value: Any) -> Any:
    if isinstance(value, dict):
        return {
            name if type(name) is str else _name(name): inner if type(inner) in _SCALARS else _without_models(inner)
            for name, inner in value.items()
        }
    if isinstance(value, list | tuple):
        return [_without_models(inner) for inner in value]
    return _dump(value) if isinstance(value, BaseModel) else value
