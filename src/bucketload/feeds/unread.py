"""Removes the fields that a feed does not read from a record before it is stored or shown as a reject.

The feed may leave them out because they are secret.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, TypeAlias

from bucketload import exact_json
from bucketload.feeds.values.conversions import from_json
from bucketload.reading.names import fold

# This maps each folded name that a feed reads to the names that it reads inside that value. None stands for all names.
NamesRead: TypeAlias = dict[str, Any] | None


def columns_read(columns: Sequence[str], names: NamesRead) -> tuple[str, ...]:
    return tuple(column for column in columns if names is None or fold(column) in names)


def covers(kept: NamesRead, read: NamesRead) -> bool:
    """Returns whether every name in `read` is also in `kept`, at every depth."""
    if kept is None or read is None:
        return kept is None
    return all(name in kept and covers(kept[name], inside) for name, inside in read.items())


def without_unread(value: Any, names: NamesRead) -> Any:
    if names is None:
        return value
    if isinstance(value, dict):
        folded = {name: fold(str(name)) for name in value}
        return {name: without_unread(value[name], names[folded[name]]) for name in value if folded[name] in names}
    if isinstance(value, list):
        return [without_unread(inner, names) for inner in value]
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        # In a CSV cell, a nested model is JSON.
        with suppress(ValueError, RecursionError):
            parsed = from_json(value)
            if (kept := without_unread(parsed, names)) != parsed:
                return exact_json.dumps(kept, ascii_only=False)
    return value
