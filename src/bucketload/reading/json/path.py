"""Streams the list that a feed's `records` setting names, out of the objects that wrap it."""

import json
from collections.abc import Generator, Iterator

from bucketload.reading.json.stream import Cursor, elements
from bucketload.reading.source import Row

_MOST_NAMED = 12


def records_at(pieces: Iterator[str], path: str, notes: list[str]) -> Iterator[Row]:
    """Yields the elements of the list at `path`.

    A file may hold several wrappers, one after another, such as the pages of an API's answer.
    """
    cursor = Cursor(pieces)
    left_out: dict[str, int] = {}
    while True:
        if cursor.peek() != "{":
            raise cursor.refusal(
                f"the feed sets records={path!r}, but there is no JSON object here to hold that list. "
                "Correct the file, or use a feed without that setting."
            )
        if not (yield from _search(cursor, "", path, left_out)):
            raise cursor.refusal(
                f"the object that ends here has no list at records={path!r}. "
                f"It has {_listed(left_out) or 'nothing else'}. Correct the setting, or the file."
            )
        if not cursor.peek():
            break
    if left_out:
        notes.append(f"Only the list {path!r} is loaded. Left out: {_listed(left_out)}.")


def _search(cursor: Cursor, above: str, path: str, left_out: dict[str, int]) -> Generator[Row, None, bool]:
    """Reads the object at the cursor to its end, and returns whether it had the list."""
    found = False
    cursor.expect("{")
    more = cursor.peek() != "}"
    while more:
        cursor.require('"')
        line, text = cursor.value()
        # Paths are compared whole, so a name may itself have a dot.
        name = above + json.loads(text)
        cursor.expect(":")
        if name == path and cursor.peek() == "[":
            yield from elements(cursor)
            found = True
        elif path.startswith(f"{name}.") and cursor.peek() == "{":
            found |= yield from _search(cursor, f"{name}.", path, left_out)
        else:
            cursor.value()
            if len(left_out) <= _MOST_NAMED:
                left_out.setdefault(name[:80], line)
        if more := cursor.peek() == ",":
            cursor.step()
    cursor.expect("}")
    return found


def _listed(lines: dict[str, int]) -> str:
    named = [f"{name!r} (line {line})" for name, line in lines.items()]
    return ", ".join(named[:_MOST_NAMED]) + " and more" * (len(named) > _MOST_NAMED)
