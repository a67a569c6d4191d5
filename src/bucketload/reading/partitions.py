"""Adds the columns that stand in a file's path and not in the file, as in `year=2026/part-0.parquet`."""

import json
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from urllib.parse import unquote

from bucketload.reading.json.stream import skim
from bucketload.reading.json.values import has_too_many_values
from bucketload.reading.names import count_matches
from bucketload.reading.source import Broken, ReadOptions, Row, Source, Unreadable

_NULL = "__HIVE_DEFAULT_PARTITION__"

Partitions = dict[str, str | None]


def with_path_values(source: Source, key: str, options: ReadOptions) -> Source:
    """Returns the source with all that its path gives: the values of its scope and of its `name=value` folders."""
    for folder in options.scope_folders:
        key = f"/{key}".replace(f"/{folder}/", "/", 1)
    given: Partitions = dict(options.given)
    return with_partitions(source, given | _absent_from(given, partitions_in(key, options.expected)), unnoted=given)


def partitions_in(key: str, expected: Sequence[str]) -> Partitions:
    """Returns the values of the key's `name=value` folders that have one of the feed's names.

    If a name occurs twice, the deeper folder wins.
    """
    found: Partitions = {}
    for folder in key.split("/")[:-1]:
        name, equals, value = folder.partition("=")
        if equals and count_matches([name := unquote(name)], expected):
            found = _absent_from([name], found)
            try:
                found[name] = None if value in (_NULL, "") else unquote(value, errors="strict")
            except UnicodeDecodeError:
                raise Unreadable(f"the folder {folder[:80]!r} has %XX codes that are not UTF-8. Rename it.") from None
    return found


def with_partitions(source: Source, partitions: Partitions, unnoted: Container[str] = ()) -> Source:
    """Returns the source with these values in each record, except where the file has a column of that name."""
    columns = source.layout.columns
    if not (partitions := _absent_from(columns or (), partitions)):
        return source
    if noted := [repr(name) for name in partitions if name not in unnoted]:
        source.notes.append(f"Taken from the path, where the file has no such column: {', '.join(noted)}.")
    if columns is None:
        return replace(source, rows=_with_members(source.rows, partitions))
    rows = _with_cells(source.rows, [value or "" for value in partitions.values()])
    return replace(source, layout=replace(source.layout, columns=(*columns, *partitions)), rows=rows)


def _absent_from(names: Iterable[str], partitions: Partitions) -> Partitions:
    return {name: value for name, value in partitions.items() if not count_matches(names, [name])}


def _with_cells(rows: Iterator[Row], cells: list[str]) -> Iterator[Row]:
    for line, payload in rows:
        if isinstance(payload, list):
            # The list is extended in place, so that `TypedCells` keep their class.
            payload.extend(cells)
        elif isinstance(payload, Broken) and isinstance(payload.content, list):
            # An amendment is uploaded under another path, so the reject has to carry the values.
            payload = replace(payload, content=[*payload.content, *cells])
        yield line, payload


def _with_members(rows: Iterator[Row], partitions: Partitions) -> Iterator[Row]:
    """Yields JSON rows with the partitions' values added.

    They are added to each object's text, so that its own numbers stay as they were written.
    """

    @lru_cache(maxsize=1)
    def ending(names: tuple[str, ...]) -> str:
        absent = _absent_from(names, partitions)
        return "," * bool(names and absent) + json.dumps(absent)[1:]

    for line, payload in rows:
        if isinstance(payload, str) and (names := _names_in(payload)) is not None:
            payload = payload[:-1] + ending(names)
        yield line, payload


def _names_in(text: str) -> tuple[str, ...] | None:
    """Returns the names in a JSON object, or None if the text is not one object and will be rejected."""
    if has_too_many_values(text):
        return None
    try:
        value, end = skim(text)
    except (ValueError, RecursionError):
        return None
    return tuple(value) if isinstance(value, dict) and end == len(text) else None
