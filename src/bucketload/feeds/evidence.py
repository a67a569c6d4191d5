"""Gathering what a file's values prove about its decimal mark and its order of day and month."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

from bucketload.feeds import dates, numbers
from bucketload.feeds.errors import Reject
from bucketload.feeds.feed import Feed
from bucketload.feeds.fields import CONTAINERS, DATES, NUMBERS, Field, Fields, Shape
from bucketload.feeds.names import Renamer
from bucketload.feeds.values import from_json

# The rest of a number, up to the end of its JSON string. JSON's own numbers prove nothing.
_IN_JSON = r'(?:[.,]?\d){0,40}+[^",}\]]{0,24}+"'


@dataclass(frozen=True)
class Proof:
    line: int
    text: str


class Question:
    """One thing to settle for one field, with the first proof of each answer."""

    def __init__(self, field: Field, hints: dict[str, str], prove: Callable[[str], str | None]) -> None:
        self.field = field
        self.proofs: dict[str, Proof] = {}
        self._hints = hints
        self._prove = prove

    def open_hints(self) -> list[str]:
        return [hint for answer, hint in self._hints.items() if answer not in self.proofs]

    def consider(self, line: int, text: str) -> None:
        answer = self._prove(text)
        if answer is not None and answer not in self.proofs:
            self.proofs[answer] = Proof(line, text)


class Evidence:
    """Looks at values many at a time: one search over a batch shows whether any is worth reading."""

    def __init__(self, feed: Feed, fields: Fields) -> None:
        self._fields = fields
        self._inside = {field.id: fields.within(field) for field in fields.root.fields}
        every = [field for inside in self._inside.values() for field in inside]
        self.marks = {
            field.id: Question(field, numbers.HINTS, numbers.proven_mark)
            for field in every
            if field.deep_types & NUMBERS and feed.decimal is None
        }
        self.orders = {
            field.id: Question(field, dates.HINTS, dates.proven_order)
            for field in every
            if field.deep_types & DATES and feed.date_order is None
        }
        self._every = every
        self._renamers: dict[int, Renamer] = {}

    def concerns(self, field: Field) -> bool:
        return any(one.id in self.marks or one.id in self.orders for one in self._inside[field.id])

    def read_cells(self, field: Field, lines: Sequence[int], cells: Sequence[Any]) -> None:
        """Takes one column of a batch of rows."""
        try:
            text = "\n".join(cells)
        except TypeError:
            # Formats with types of their own hold more than text.
            for line, cell in zip(lines, cells, strict=True):
                if isinstance(cell, list | dict):
                    self._read_value(field, line, cell)
            cells = [cell if isinstance(cell, str) else "" for cell in cells]
            text = "\n".join(cells)
        patterns = self._patterns(self._inside[field.id], as_json=bool(field.types & CONTAINERS))
        for position in _hits(patterns, text, cells):
            self._read_value(field, lines[position], cells[position])

    def read_json(self, lines: Sequence[int], texts: Sequence[str]) -> None:
        """Takes a batch of records that are not parsed yet."""
        for position in _hits(self._patterns(self._every, as_json=True), "\n".join(texts), texts):
            # A broken record is rejected later, and proves nothing now.
            with suppress(ValueError, RecursionError):
                if isinstance(record := from_json(texts[position]), dict):
                    self._read_record(self._fields.root, lines[position], record)

    def _patterns(self, fields: Sequence[Field], *, as_json: bool) -> list[re.Pattern[str]]:
        """One for numbers and one for dates. Hints of a kind start alike, so one scan serves them all."""
        patterns = []
        for questions, end in ((self.marks, _IN_JSON if as_json else ""), (self.orders, "")):
            if hints := {hint for one in fields if one.id in questions for hint in questions[one.id].open_hints()}:
                patterns.append(_compiled(f"(?:{'|'.join(sorted(hints))}){end}"))
        return patterns

    def _read_record(self, shape: Shape, line: int, record: dict[str, Any]) -> None:
        if id(shape) not in self._renamers:
            self._renamers[id(shape)] = Renamer(shape.wanted)
        with suppress(Reject):
            record = self._renamers[id(shape)](record)
            for field in shape.fields:
                for name in field.wanted.inputs:
                    self._read_value(field, line, record.get(name))

    def _read_value(self, field: Field, line: int, value: object) -> None:
        if isinstance(value, str):
            if field.types & CONTAINERS and value.lstrip().startswith(("[", "{")):
                with suppress(ValueError, RecursionError):
                    self._read_value(field, line, from_json(value))
                return
            for questions in (self.marks, self.orders):
                if field.id in questions:
                    questions[field.id].consider(line, value)
        elif isinstance(value, list):
            for inner in value:
                self._read_value(field, line, inner)
        elif isinstance(value, dict):
            for schema in field.nested:
                self._read_record(self._fields.shape(schema), line, value)
            if "dict" in field.deep_types:
                self._read_value(field, line, [*value, *value.values()])


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern)


def _hits(patterns: Sequence[re.Pattern[str]], joined: str, texts: Sequence[str]) -> list[int]:
    """The positions of the texts that match a pattern."""
    # JSON may write a slash with a backslash in front.
    if "\\/" in joined:
        texts = [text.replace("\\/", "/") for text in texts]
        joined = "\n".join(texts)
    live = [pattern for pattern in patterns if pattern.search(joined)]
    return sorted({position for pattern in live for position, text in enumerate(texts) if pattern.search(text)})
