"""The page on which somebody looks up one item, and sees its value and how it came by it."""

from collections.abc import Mapping
from typing import Any

from flask import Blueprint, render_template, request

from bucketload.client import HistoryEntry, StackError, UsageError, field_texts
from bucketload.console.current import stack
from bucketload.console.feed_lists import listed_feeds

page = Blueprint("item", __name__)
CHANGES_SHOWN, FIELDS_SHOWN, LONGEST_VALUE = 30, 100, 1000


@page.get("/item")
def item() -> tuple[str, int]:
    feed, key = request.args.get("feed", ""), [value for value in request.args.getlist("key") if value]
    history, problem, status = None, None, 200
    if key:
        try:
            history = stack().why(feed, *key)
        except StackError as error:
            problem, status = str(error), 400 if isinstance(error, UsageError) else 404
    changes = history.changes[:CHANGES_SHOWN] if history else ()
    shown = render_template(
        "item.html",
        feed=feed,
        key=key,
        feeds=[] if feed else listed_feeds() or [],
        history=history,
        problem=problem,
        is_missing=status == 404,
        fields=_texts(history.item if history else None),
        changes=[(entry, _differences(entry)) for entry in changes],
        fields_shown=FIELDS_SHOWN,
        longest=LONGEST_VALUE,
    )
    return shown, status


def _texts(fields: Mapping[str, Any] | None) -> dict[str, str]:
    return dict(sorted(field_texts(fields or {}).items()))


def _differences(entry: HistoryEntry) -> list[tuple[str, str | None, str | None]]:
    """Returns each field that a change has touched, with its texts before and after."""
    before, after = _texts(entry.before), _texts(entry.after)
    rows = ((name, before.get(name), after.get(name)) for name in sorted({*before, *after}))
    return [(name, old, new) for name, old, new in rows if old != new]
