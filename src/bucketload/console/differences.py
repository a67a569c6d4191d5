"""Turns a change or a rejected record into the short texts that a table shows. Templates use these as filters."""

from collections.abc import Callable
from typing import Any, NamedTuple

from bucketload.client import ItemChange, changed_fields, value_text
from bucketload.error_text import alike_for, shorten

# These keep a page of very large items below Lambda's limit on a response. The downloads have everything.
VALUE_WIDTH, MOST_FIELDS = 200, 30
# Of two long values that start alike, this much is shown before they part.
LEAD_IN = 30


class FieldChange(NamedTuple):
    """One field before and after. None stands for a field that the item does not have."""

    name: str
    before: str | None
    after: str | None


def short_text(value: Any) -> str:
    return shorten(value_text(value), VALUE_WIDTH).encode(errors="backslashreplace").decode()


def field_changes(change: ItemChange, first: str = "") -> tuple[list[FieldChange], int]:
    """Returns the fields to show, with the one named `first` on top, and the number of those that are left out."""
    names = sorted(changed_fields(change), key=lambda name: name != first)
    shown = [_field_change(name, change.before or {}, change.after or {}) for name in names[:MOST_FIELDS]]
    return shown, len(names) - len(shown)


def _field_change(name: str, before: dict[str, Any], after: dict[str, Any]) -> FieldChange:
    old, new = (value_text(item[name]) if name in item else None for item in (before, after))
    if old is not None and new is not None:
        if old == new:
            # Only the type differs, so the one that is text gets quotes.
            old, new = (f'"{old}"' if isinstance(item[name], str) else old for item in (before, after))
        elif max(len(old), len(new)) > VALUE_WIDTH and (start := alike_for(old, new) - LEAD_IN) > 0:
            old, new = f"…{old[start:]}", f"…{new[start:]}"
    return FieldChange(short_text(name), old and short_text(old), new and short_text(new))


def key_texts(change: ItemChange) -> list[str]:
    """Returns a key's values as a person types them to look the item up. Bytes are in base64, without JSON's quotes."""
    return [value if isinstance(value, str) else value_text(value).strip('"') for value in change.key.values()]


FILTERS: dict[str, Callable[..., object]] = {
    "short_text": short_text,
    "field_changes": field_changes,
    "key_texts": key_texts,
}
