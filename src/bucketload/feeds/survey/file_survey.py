"""Settles in one pass over a file what no single record can show, such as the order of day and month."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, repeat, zip_longest
from typing import Any

from pydantic import BaseModel

from bucketload.feeds.errors import shown
from bucketload.feeds.feed import Feed
from bucketload.feeds.merging import OwnedFields
from bucketload.feeds.model.fields import CONTAINERS, Field, Fields
from bucketload.feeds.model.validator import default_style
from bucketload.feeds.survey.evidence import Evidence, GatheredEvidence
from bucketload.feeds.survey.header import check_header, columns_found, listed
from bucketload.feeds.survey.questions import DOUBTS_PER_PROOF, Proof, Question
from bucketload.feeds.survey.renamed_columns import RenamedColumns, quick_parse
from bucketload.feeds.values.blanks import nulls_advice
from bucketload.feeds.values.conventions import Conventions
from bucketload.reading.names import count_matches
from bucketload.reading.source import Broken, Layout, Payload, Row, Unreadable

# A batch has enough rows to spread the cost of a search. Long rows end it early, so that it takes little memory.
_BATCH_ROWS, _BATCH_SIZE = 128, 256 * 1024
_ANY_LENGTH = frozenset({str, bytes, list, dict})
_USUAL_MARKS = {None: ".", ",": ".", ";": ","}
_ANSWERS = {"dmy": "day first", "mdy": "month first", ".": "a decimal point", ",": "a decimal comma"}


class _NoFields(BaseModel):
    """Stands in for the model of a feed that has none. With no field to watch, a survey reads no row."""


class Survey:
    """Checks a file's header against its feed, and then gathers evidence from its rows."""

    def __init__(self, feed: Feed, layout: Layout, *, sees_all_rows: bool = True) -> None:
        self._layout, self._sees_all_rows = layout, sees_all_rows
        fields = Fields(feed.model or _NoFields)
        self._evidence = Evidence(feed, fields)
        self._renamed = RenamedColumns(feed, fields, layout.columns if feed.model else None)
        self._watched: list[tuple[int, Field]] = []
        self._ignored: list[str] = []
        self._concerned = self._evidence.fields_to_watch()
        self._drops_unknown = bool(
            feed.model and not fields.reshapes and feed.model.model_config.get("extra") in (None, "ignore")
        )
        if layout.columns is None:
            return
        matched = check_header(feed, fields if feed.model else None, layout.columns).columns
        if feed.merges and (lacking := OwnedFields(feed).lacking(layout.columns)):
            any_known = count_matches(layout.columns, feed.read_options().expected) > 0
            raise Unreadable(
                f"the header lacks {lacking}, which feed {feed.prefix!r} would then remove from every item. "
                f"{columns_found(layout.columns, any_known=any_known)}"
            )
        self._watched = [
            (layout.columns.index(column), field) for field in self._concerned for column in matched.get(field.name, ())
        ]
        if self._drops_unknown:
            used = {column for columns in matched.values() for column in columns}
            self._ignored = [column for column in layout.columns if column not in used]

    def watch(self, rows: Iterator[Row]) -> Iterator[Row]:
        """Returns the rows unchanged, and surveys them as they are read.

        Once they have ended, `conventions` and `notes` are complete. A renamed column raises `Unreadable`: at once
        if the header shows it, and else when the rows end.
        """
        self._renamed.check()
        return chain.from_iterable(self._batches(rows)) if self._needs_rows() else rows

    def gathered(self) -> GatheredEvidence:
        return self._evidence.gathered().but(names=self._renamed.gathered())

    def add(self, gathered: GatheredEvidence) -> None:
        """Adds what another survey has found in further rows."""
        self._evidence.add(gathered)
        self._renamed.add(gathered.names)

    def check_names(self) -> None:
        """Raises `Unreadable` for a renamed column, once all rows are added."""
        self._renamed.check()

    def conventions(self) -> Conventions:
        marks, orders = self._evidence.marks, self._evidence.orders
        decimals = {name: self._style(question) for name, question in marks.items()}
        return Conventions.model_validate(
            {
                "decimals": {name: style for name, style in decimals.items() if style},
                "date_orders": {name: order for name, one in orders.items() if (order := _order(one))},
                "mixed_currencies": [name for name, signs in self._evidence.currencies.items() if len(signs) > 1],
            }
        )

    def notes(self) -> list[str]:
        """Returns the notes on the file for the job's report. Those on dates and decimals come first."""
        evidence = self._evidence
        notes = [_date_note(one) for one in evidence.orders.values() if one.proofs]
        for one in evidence.marks.values():
            style = self._style(one)
            # A decimal point gets no note, because it is what everyone expects.
            if "," in one.proofs or (one.proofs and style == "unknown"):
                notes.append(_note(one, "decimal", settled=style != "unknown"))
        for name, signs in evidence.currencies.items():
            if len(signs) > 1:
                first, second, *_ = map(_where, signs.values())
                notes.append(
                    f"{name.rpartition('.')[2]} mixes currencies ({first}; {second}), "
                    "so amounts with a sign are rejected."
                )
        for name, proof in evidence.likely_nulls.items():
            notes.append(f"{name} has a text that is kept as it is ({_where(proof)}); {nulls_advice(proof.text)}.")
        in_json = self._drops_unknown and self._layout.columns is None
        if ignored := self._renamed.unknown_names if in_json else self._ignored:
            notes.append(f"Columns that the model has no field for are not stored: {listed(ignored)}.")
        return notes

    def _needs_rows(self) -> bool:
        in_json = self._layout.columns is None and (self._concerned or self._drops_unknown)
        return bool(in_json or self._watched) or self._renamed.needs_rows()

    def _batches(self, rows: Iterator[Row]) -> Iterator[Iterable[Row]]:
        kind, read = (str, self._read_json) if self._layout.columns is None else (list, self._read_cells)
        while self._needs_rows() and (batch := _next_batch(rows)):
            if sound := [row for row in batch if isinstance(row[1], kind)]:
                lines, payloads = zip(*sound, strict=True)
                read(lines, payloads)
            yield batch
        if self._sees_all_rows:
            self._renamed.check()
        yield rows

    def _read_cells(self, lines: Sequence[int], rows: Sequence[Any]) -> None:
        if self._renamed.needs_rows():
            self._renamed.read_cells(rows)
        columns = list(zip_longest(*rows, fillvalue=""))
        for index, field in self._watched:
            if index < len(columns):
                self._evidence.read_cells(field, lines, columns[index])

    def _read_json(self, lines: Sequence[int], texts: Sequence[Any]) -> None:
        parsed = list(map(quick_parse, texts))
        records = [one for one in parsed if type(one) is dict]
        self._renamed.read_records(records)
        if len(records) < len(parsed):
            # The quick parser refuses a few records that do load, so those are searched as text.
            refused = [index for index, one in enumerate(parsed) if type(one) is not dict]
            self._evidence.read_json(self._concerned, [lines[at] for at in refused], [texts[at] for at in refused])
            kept = [index for index, one in enumerate(parsed) if type(one) is dict]
            lines, texts = [lines[at] for at in kept], [texts[at] for at in kept]
        # Searching the text is faster than walking through every nested value.
        if nested := [field for field in self._concerned if field.types & CONTAINERS]:
            self._evidence.read_json(nested, lines, texts)
        for field in self._concerned:
            if not field.types & CONTAINERS:
                for name in self._renamed.names_of(field):
                    values = list(map(dict.get, records, repeat(name)))
                    for steps in dict.fromkeys(path[1:] for path in field.paths):
                        self._evidence.read_cells(
                            field, lines, [_at(one, steps) for one in values] if steps else values
                        )

    def _style(self, question: Question) -> str | None:
        """Returns a field's style of numbers, going by its own values or else by those of all number fields."""
        if len(question.proofs) > 1:
            return "unknown"
        if mark := self._settled_mark(question, [question]):
            return mark
        every = list(self._evidence.marks.values())
        marks = {mark for other in every for mark in other.proofs}
        expects_point = default_style(self._layout) == "point"
        # In a comma-separated file, a "12,5" must not multiply another column by a thousand.
        if expects_point and "," in marks and "," not in question.proofs:
            return "unknown"
        if mark := self._settled_mark(question, every):
            return mark
        return None if not marks or (expects_point and marks == {"."}) else "unknown"

    def _settled_mark(self, question: Question, witnesses: Sequence[Question]) -> str | None:
        """Returns the one decimal mark that the `witnesses` prove, or None.

        They must prove it often enough for the number of the question's doubtful values.
        """
        marks = {mark for one in witnesses for mark in one.proofs}
        if len(marks) != 1:
            return None
        mark = marks.pop()
        proofs = sum(one.proofs[mark].count for one in witnesses if one.proofs)
        # A mark that does not go with the delimiter is more likely a typo, so it needs more proof.
        is_usual = mark == _USUAL_MARKS.get(self._layout.delimiter)
        return mark if question.is_settled_by(proofs, DOUBTS_PER_PROOF if is_usual else 1) else None


def _at(value: Any, steps: Sequence[str | int]) -> Any:
    """Returns what stands at the end of an alias's path into the value, or None."""
    try:
        for step in steps:
            value = value[step]
    except (LookupError, TypeError):
        return None
    return value


def _order(question: Question) -> str | None:
    if len(question.proofs) != 1:
        return None
    ((order, proof),) = question.proofs.items()
    return order if question.is_settled_by(proof.count) else None


def _next_batch(rows: Iterator[Row]) -> list[Row]:
    batch, size = [], 0
    for row in islice(rows, _BATCH_ROWS):
        batch.append(row)
        payload: Any = row[1]
        # The usual rows, of text alone, are measured without a function call.
        try:
            size += len(payload) if type(payload) is str else len("".join(payload)) + len(payload)
        except TypeError:
            size += _size(payload)
        if size > _BATCH_SIZE:
            break
    return batch


def _size(payload: Payload) -> int:
    """Returns the approximate number of characters in a row."""
    if isinstance(payload, str):
        return len(payload)
    if isinstance(payload, Broken):
        return _size(payload.content)
    return sum([len(str(cell)) for cell in payload if type(cell) in _ANY_LENGTH]) + len(payload)


def _where(proof: Proof) -> str:
    return f"line {proof.line}: {shown(proof.text)}"


def _date_note(question: Question) -> str:
    order = _order(question)
    note = _note(question, "date_order", settled=order is not None)
    return f'{note} Set date_order="{order}" on the feed, as a later file may not show it.' if order else note


def _note(question: Question, setting: str, *, settled: bool) -> str:
    name = question.field.name
    proofs = [f"{_ANSWERS[answer]} ({_where(proof)})" for answer, proof in question.proofs.items()]
    if settled:
        return f"{name} is read with {proofs[0]}."
    found = f"both {proofs[0]} and {proofs[1]}" if len(proofs) > 1 else f"too few values that show {proofs[0]}"
    return (
        f"{name} has {found}, so values that could be either are rejected. "
        f"Correct the file, or set {setting}= on the feed."
    )
