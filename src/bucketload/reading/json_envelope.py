"""Tells a file's only record from a wrapper around its records, such as `{"data": [...]}`."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

from bucketload.reading.header import count_matches
from bucketload.reading.json_values import parse_object
from bucketload.reading.source import BadRecord, Row, Unreadable

# Not "items", which an order has too.
_LISTS = frozenset({"data", "records", "rows", "results", "value", "features", "hits", "docs"})
_ABOUT_THE_LIST = re.compile(
    r"[@_$].*|meta.*|.*count|total.+|next.*|prev.*|pag(e|ing|ination).*|per.?page|has.?more|last.?evaluated.*"
    r"|total|links|offset|limit|cursor|status|success|ok|errors?|version|schema|consumed.?capacity",
    re.IGNORECASE,
)
_IDENTITY = re.compile(r"(?i:(.*[-_ ])?id)|.*[a-z]I[dD]")


def check_envelope(rows: Iterator[Row], expected: Sequence[str], notes: list[str], *, trusted: bool) -> Iterator[Row]:
    """The same rows. A lone object is `trusted` to be a record where it is said to be JSON Lines."""

    def start() -> Iterator[Row]:
        first = list(islice(rows, 2))
        if len(first) == 1 and isinstance(text := first[0][1], str):
            _judge(first[0][0], text, expected, notes, trusted)
        yield from first

    return chain(start(), rows)


def _judge(line: int, text: str, expected: Sequence[str], notes: list[str], trusted: bool) -> None:
    try:
        record = parse_object(text)
    except BadRecord:
        return
    if count_matches(record, expected):
        return
    if not trusted and (path := _wrapped(record, expected)):
        where = "".join(f".{name}" if name.isidentifier() else f'."{name}"' for name in path)[:120]
        raise Unreadable(
            f"line {line}: the file is one JSON object that wraps a list of records, in {where!r}. Upload the list "
            f'itself, as `jq {where!r}` gives it. If it is one record, put it on one line and set format="jsonl".'
        )
    if any(isinstance(value, dict | list) for value in record.values()):
        notes.append("The file holds one JSON object. It is loaded as one record, with all that is nested in it.")


def _wrapped(outer: dict[str, Any], expected: Sequence[str]) -> list[str]:
    """The names that lead to the list of records, if there plainly is one."""
    own = [name for name in outer if not _ABOUT_THE_LIST.fullmatch(name)]
    anonymous = not any(map(_IDENTITY.fullmatch, outer))
    for name, value in outer.items():
        plain = anonymous and (own == [name] or name.lower() in _LISTS)
        if isinstance(value, list):
            objects = [each for each in value if isinstance(each, dict)]
            if objects and (plain or count_matches(objects[0], expected)):
                return [name]
            if plain and name.lower() in _LISTS and all(isinstance(each, list) for each in value):
                return [name]
        elif plain and isinstance(value, dict) and (path := _wrapped(value, expected)):
            return [name, *path]
    return []
