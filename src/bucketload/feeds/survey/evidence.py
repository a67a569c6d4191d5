"""Gathers what a file's values prove about its decimal marks, date orders, currencies and null markers."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pydantic

from bucketload.feeds.errors import Reject
from bucketload.feeds.feed import Feed
from bucketload.feeds.model.fields import CONTAINERS, DATES, NUMBERS, TEXTS, Field, Fields, Shape
from bucketload.feeds.names import Renamer
from bucketload.feeds.survey.questions import Proof, Question
from bucketload.feeds.survey.renamed_columns import SeenNames
from bucketload.feeds.values import dates, numbers
from bucketload.feeds.values.blanks import LIKELY_NULLS, is_null, unwrapped
from bucketload.feeds.values.conversions import from_json
from bucketload.frozen import Frozen

# This matches the rest of a number, up to the end of its JSON string. JSON's own numbers prove nothing.
_IN_JSON = r'(?:[.,]?\d){0,40}+[^",}\]]{0,24}+"'
# This matches a line such as 1.234 or 1,234, which proves neither decimal mark. Some columns have nothing else.
_THREE_DECIMALS = re.compile(r"^-?[$€£]?[1-9][0-9]{0,2}[.,][0-9]{3}$", re.MULTILINE)
_ZEROS = bytes.maketrans(b"123456789", b"000000000")
# This matches a date without its time of day, since the same doubtful date may come with any time.
_DAY = re.compile(r"\D{0,20}\d\d?[-/.] ?\d\d?[-/.] ?\d{2,4}")
_ESCAPE = re.compile(r"\\(?:/|u([0-9a-fA-F]{4}))")


class GatheredEvidence(Frozen):
    """What a survey has found in some of a job's rows, in a form that can be stored and added to another survey.

    Each dict is keyed by field.
    """

    # Each value has the proofs, keyed by the answer that they prove, and the doubtful values.
    marks: dict[str, tuple[dict[str, Proof], list[str]]] = pydantic.Field(default_factory=dict)
    orders: dict[str, tuple[dict[str, Proof], list[str]]] = pydantic.Field(default_factory=dict)
    currencies: dict[str, dict[str, Proof]] = pydantic.Field(default_factory=dict)
    likely_nulls: dict[str, Proof] = pydantic.Field(default_factory=dict)
    # This is what `RenamedColumns` has found in the same rows.
    names: SeenNames = SeenNames()


class Evidence:
    """Collects what a file's values prove about each field of a model.

    It takes values in batches, because one search over a batch shows whether any of them is worth reading.
    """

    def __init__(self, feed: Feed, fields: Fields) -> None:
        self._fields = fields
        self._inside = {field.id: fields.within(field) for field in fields.root.fields}
        every = fields.at_any_depth()
        self.marks = {
            field.id: Question(field, numbers.HINTS, numbers.proven_mark, numbers.doubtful_number)
            for field in every
            if field.deep_types & NUMBERS and feed.decimal is None
        }
        self.orders = {
            field.id: Question(field, dates.HINTS, dates.proven_order, dates.doubtful_date, dates.ANY_ORDER_HINT, _DAY)
            for field in every
            if field.deep_types & DATES and feed.date_order is None
        }
        # For each number field, this holds the first value with each currency sign.
        self.currencies: dict[str, dict[str, Proof]] = {field.id: {} for field in every if field.deep_types & NUMBERS}
        # This holds the first text that looks like a null in each optional text field. Fields of other types need no
        # note, because they reject such a text and say why.
        self.likely_nulls: dict[str, Proof] = {}
        self._optional_texts = {field.id for field in fields.root.fields if field.may_be_absent and field.types & TEXTS}
        self._nulls = frozenset(feed.nulls)
        # A feed that lists its nulls has thereby said that all other texts are real values.
        self._unlisted_nulls = frozenset() if feed.nulls else LIKELY_NULLS
        self._renamers: dict[int, Renamer] = {}

    def gathered(self) -> GatheredEvidence:
        marks, orders = (
            {name: (one.proofs, sorted(one.doubts)) for name, one in questions.items()}
            for questions in (self.marks, self.orders)
        )
        return GatheredEvidence(marks=marks, orders=orders, currencies=self.currencies, likely_nulls=self.likely_nulls)

    def add(self, other: GatheredEvidence) -> None:
        for questions, found in ((self.marks, other.marks), (self.orders, other.orders)):
            for name, (proofs, doubts) in found.items():
                questions[name].add(proofs, doubts)
        for name, signs in other.currencies.items():
            self.currencies[name] = signs | self.currencies[name]
        self.likely_nulls = other.likely_nulls | self.likely_nulls

    def fields_to_watch(self) -> list[Field]:
        """Returns the model's top-level fields whose values may prove something."""
        texts = self._optional_texts if self._unlisted_nulls else ()
        return [field for field in self._fields.root.fields if self._is_typed(field) or field.id in texts]

    def _is_typed(self, field: Field) -> bool:
        return any(one.id in self.currencies or one.id in self.orders for one in self._inside[field.id])

    def read_cells(self, field: Field, lines: Sequence[int], cells: Sequence[Any]) -> None:
        """Gathers evidence about a field from its column in a batch of rows."""
        try:
            text = "\n".join(cells)
        except TypeError:
            # Formats with types of their own hold more than text.
            kinds = set(map(type, cells))
            if not kinds.isdisjoint((list, dict)) and self._is_typed(field):
                for line, cell in zip(lines, cells, strict=True):
                    if isinstance(cell, list | dict):
                        self._read_value(field, line, cell)
            if str not in kinds:
                return
            cells = [cell if isinstance(cell, str) else "" for cell in cells]
            text = "\n".join(cells)
        if field.id in self._optional_texts and not self._unlisted_nulls.isdisjoint(cells):
            first = next(index for index, cell in enumerate(cells) if cell in self._unlisted_nulls)
            self.likely_nulls.setdefault(field.name, Proof(lines[first], cells[first]))
        for position in self._hits(self._inside[field.id], text, cells, as_json=bool(field.types & CONTAINERS)):
            self._read_value(field, lines[position], cells[position])

    def read_json(self, fields: Sequence[Field], lines: Sequence[int], texts: Sequence[str]) -> None:
        """Gathers evidence about some of the model's top-level fields from a batch of unparsed JSON records."""
        inside = [one for field in fields for one in self._inside[field.id]]
        for position in self._hits(inside, "\n".join(texts), texts, as_json=True):
            # A broken record is rejected later, and proves nothing now.
            with suppress(ValueError, RecursionError):
                if isinstance(record := from_json(texts[position]), dict):
                    self._read_record(self._fields.root, lines[position], record, fields)

    def _hits(self, fields: Sequence[Field], joined: str, texts: Sequence[str], *, as_json: bool) -> list[int]:
        """Returns the positions of the texts that may show something new about the fields."""
        # JSON may write a slash, or a currency sign, with a backslash.
        if as_json and "\\" in joined:
            texts = [_ESCAPE.sub(_unescape, text) for text in texts]
            joined = "\n".join(texts)
        live = self._number_hints(fields, joined, as_json=as_json) + self._date_hints(fields, joined, as_json=as_json)
        if self._has_new_currency(fields, joined):
            live.append(numbers.CURRENCY)
        return sorted({position for pattern in live for position, text in enumerate(texts) if pattern.search(text)})

    def _has_new_currency(self, fields: Sequence[Field], text: str) -> bool:
        if text.isascii() and "$" not in text:
            return False
        unmixed = [seen for one in fields if (seen := self.currencies.get(one.id)) is not None and len(seen) < 2]
        signs = set(numbers.CURRENCY.findall(_forms(text))) if unmixed else set()
        return any(signs - seen.keys() for seen in unmixed)

    def _number_hints(self, fields: Sequence[Field], text: str, *, as_json: bool) -> list[re.Pattern[str]]:
        """Returns the pattern for numbers that are worth reading, if the text has any."""
        # Looking for one character is far faster than a pattern, and most columns of integers end here.
        if "." not in text and "," not in text:
            return []
        questions = [self.marks[one.id] for one in fields if one.id in self.marks]
        pattern = _any_hint(questions, _IN_JSON if as_json else "")
        if pattern is None or not pattern.search(text):
            return []
        if as_json or any(question.counts_doubts() for question in questions):
            return [pattern]
        return [pattern] if pattern.search(_THREE_DECIMALS.sub("", text)) else []

    def _date_hints(self, fields: Sequence[Field], text: str, *, as_json: bool) -> list[re.Pattern[str]]:
        """Returns the pattern for dates that are worth reading, if the text has any."""
        questions = [self.orders[one.id] for one in fields if one.id in self.orders]
        if (pattern := _any_hint(questions)) is None:
            return []
        # A column of ISO dates proves nothing, so it is searched to its end. Until there is a proof, the hint treats
        # all digits alike, so it is enough to search the few different forms that the values have.
        by_form = not as_json and all(question.counts_doubts() and not question.proofs for question in questions)
        return [pattern] if pattern.search(_forms(text) if by_form else text) else []

    def _read_record(self, shape: Shape, line: int, record: dict[str, Any], fields: Sequence[Field] = ()) -> None:
        if id(shape) not in self._renamers:
            self._renamers[id(shape)] = Renamer(shape.wanted)
        with suppress(Reject):
            record = self._renamers[id(shape)](record)
            for field in fields or shape.fields:
                for name in field.wanted.inputs:
                    self._read_value(field, line, record.get(name))

    def _read_value(self, field: Field, line: int, value: object) -> None:
        if isinstance(value, str):
            if field.types & CONTAINERS and value.lstrip().startswith(("[", "{")):
                with suppress(ValueError, RecursionError):
                    self._read_value(field, line, from_json(value))
                return
            if is_null(value, self._nulls):
                return
            value = unwrapped(value)
            if field.id in self.currencies and (sign := numbers.currency_of(value)):
                self.currencies[field.id].setdefault(sign, Proof(line, value))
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


def _any_hint(questions: Sequence[Question], end: str = "") -> re.Pattern[str] | None:
    """Returns one pattern for all the questions' open hints, or None if there are none.

    Hints of one kind start alike, so one scan serves them all.
    """
    hints = {hint for question in questions for hint in question.open_hints()}
    return re.compile(f"(?:{'|'.join(sorted(hints))}){end}") if hints else None


def _forms(text: str) -> str:
    """Returns the different lines of the text, with 0 for each digit. A column of numbers or dates has only a few."""
    lines = text.encode(errors="replace").translate(_ZEROS).split(b"\n")
    return b"\n".join(set(lines)).decode()


def _unescape(escape: re.Match[str]) -> str:
    return chr(int(escape[1], 16)) if escape[1] else "/"
