"""Refuses JSON that would be misread as plain records: a wrapper such as `{"data": [...]}`, and DynamoDB JSON."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any

from bucketload.reading.json import dynamodb_values
from bucketload.reading.json.values import parse_object
from bucketload.reading.names import count_matches
from bucketload.reading.source import BadRecord, Row, Unreadable

_IDENTITY = re.compile(r"(?i:(.*[-_ ])?id)|.*[a-z]I[dD]")
# Several rows are sampled, since the first may be broken.
_SAMPLE_ROWS = 5


def refuse_dynamodb_json(rows: Iterator[Row]) -> Iterator[Row]:
    """Returns the rows unchanged. Reading them raises `Unreadable` if the first object is DynamoDB JSON."""

    def start() -> Iterator[Row]:
        first = list(islice(rows, _SAMPLE_ROWS))
        for line, record in islice(_objects(first), 1):
            if dynamodb_values.is_typed(record):
                raise Unreadable(
                    f'line {line}: the file is DynamoDB JSON, with values such as {{"S": "text"}}. Set '
                    'format="dynamodb-json" on the feed, or format="json" to store them as nested maps.'
                )
        yield from first

    return chain(start(), rows)


def check_envelope(rows: Iterator[Row], expected: Sequence[str], notes: list[str], *, trusted: bool) -> Iterator[Row]:
    """Returns the rows unchanged.

    Reading them raises `Unreadable` if the file is one object that wraps a list of records. If `trusted` is true, the
    file is declared to be JSON Lines, so a lone object is taken to be a record.
    """

    def start() -> Iterator[Row]:
        first = list(islice(rows, 2))
        if len(first) == 1:
            for line, record in _objects(first):
                _judge_lone(line, record, expected, notes, trusted)
        yield from first

    return chain(start(), rows)


def _objects(rows: list[Row]) -> Iterator[tuple[int, dict[str, Any]]]:
    for line, text in rows:
        with suppress(BadRecord):
            yield line, parse_object(str(text))


def _judge_lone(line: int, record: dict[str, Any], expected: Sequence[str], notes: list[str], trusted: bool) -> None:
    known = count_matches(record, expected)
    lists = [
        (count_matches(each[0] if each else (), expected), len(each), path)
        for path, each in _lists(record)
        # Kafka Connect and pandas describe their data in this list, so it never holds the records.
        if path != ["schema", "fields"]
    ]
    if lists and not trusted:
        known_inside, _, path = max(lists)
        # An object counts as a record if it has an id or one of the feed's names. A list under one of the feed's names
        # is a field of that record, and does not make it a wrapper.
        has_identity = known or any(map(_IDENTITY.fullmatch, record))
        if (known_inside > known and not count_matches(path[:1], expected)) or not has_identity:
            where = json.dumps(".".join(path)[:120], ensure_ascii=not "".join(path).isprintable())
            raise Unreadable(
                f"line {line}: the file is one JSON object that wraps a list. To load the list's records, set "
                f'records={where} on the feed. If it is one record, put it on one line and set format="jsonl".'
            )
    if not known and any(isinstance(value, dict | list) for value in record.values()):
        notes.append("The file holds one JSON object. It is loaded as one record, with all that is nested in it.")


def _lists(outer: dict[str, Any]) -> Iterator[tuple[list[str], list[Any]]]:
    """Yields the path and the objects of each list inside `outer` that may be a list of records."""
    for name, value in outer.items():
        if isinstance(value, dict):
            yield from (([name, *path], objects) for path, objects in _lists(value))
        elif isinstance(value, list):
            objects = [each for each in value if isinstance(each, dict)]
            if objects or all(isinstance(each, list) for each in value):
                yield [name], objects
