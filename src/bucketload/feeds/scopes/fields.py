"""Fills the fields that are named like a prefix's placeholders, and rejects a row that gives another value there."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any
from unicodedata import normalize

from bucketload.feeds.errors import Reject, shown
from bucketload.feeds.names import Renamer, WantedField
from bucketload.feeds.values.blanks import unwrapped

if TYPE_CHECKING:
    from collections.abc import Sequence

    from bucketload.feeds.settings.feed_settings import FeedSettings


def _wanted(feed: FeedSettings, name: str) -> WantedField | None:
    """Returns the field that a placeholder fills, or None if neither the model nor the key has its name."""
    if feed.model is None:
        return WantedField(name, (name,)) if name in (*feed.key_names, *feed.merged_fields) else None
    from bucketload.feeds.model.fields import Fields

    return next((one for one in Fields(feed.model).root.wanted if one.name == name), None)


def given_by_scope(feed: FeedSettings) -> tuple[tuple[str, str], ...]:
    """Returns the columns that the scope gives to a file which lacks them, each with its value."""
    fields = ((_wanted(feed, name), value) for name, value in feed.scope.items())
    return tuple((field.inputs[0], value) for field, value in fields if field)


class ScopeFields:
    """Checks the records of one file against the values of its scope."""

    def __init__(self, feed: FeedSettings, header: Sequence[str]) -> None:
        self._fields = []
        for name, value in feed.scope.items():
            filled = _wanted(feed, name)
            # A column of that name is stored too if there is no model, or if the model keeps unknown columns.
            if filled or feed.model is None or feed.model.model_config.get("extra") == "allow":
                field = filled or WantedField(name, (name,))
                self._fields.append((field, value, bool(filled), Renamer([field], header)))

    def checked(self, record: dict[str, Any]) -> dict[str, Any]:
        """Returns the record with the scope's values in their fields. Raises `Reject` if it has other values there."""
        for field, value, is_filled, rename in self._fields:
            renamed = rename(record)
            given = [renamed[name] for name in field.inputs if renamed.get(name) is not None]
            if given == [value]:
                continue
            for text in (unwrapped(str(one).strip()) for one in given):
                if text and normalize("NFC", text) != normalize("NFC", value.strip()):
                    raise Reject(f"{field.name}: the file is in the folder of {shown(value)}, but has {shown(text)}")
            if is_filled:
                record = renamed | dict.fromkeys(field.inputs, value)
        return record
