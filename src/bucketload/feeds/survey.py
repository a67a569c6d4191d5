"""Settling, in one pass over a file, what no single record can tell."""

from collections.abc import Iterator
from itertools import islice

from bucketload.feeds.conventions import Conventions
from bucketload.feeds.errors import shown
from bucketload.feeds.evidence import Evidence, Question
from bucketload.feeds.feed import Feed
from bucketload.feeds.fields import Field, Fields
from bucketload.feeds.header import check_header, listed
from bucketload.feeds.merging import Ownership
from bucketload.feeds.validator import default_style
from bucketload.reading.source import Layout, Row, Unreadable

# Enough to spread the cost of a search, and few enough to hold in memory at the largest record size.
_BATCH_ROWS = 128
_ANSWERS = {"dmy": "day first", "mdy": "month first", ".": "a decimal point", ",": "a decimal comma"}


class Survey:
    """Checks a file's header against its feed, and then watches its rows go by."""

    def __init__(self, feed: Feed, layout: Layout) -> None:
        self._layout = layout
        fields = Fields(feed.model) if feed.model else None
        self._evidence = Evidence(feed, fields) if fields else None
        self._watched: list[tuple[int, Field]] = []
        self._ignored: list[str] = []
        if layout.columns is None:
            return
        matched = check_header(feed, fields, layout.columns).columns
        if feed.mode == "merge" and (lacking := Ownership(feed).lacking(layout.columns)):
            raise Unreadable(
                f"the header lacks {lacking}, which feed {feed.prefix!r} would then remove from every item. "
                f"The columns found are {listed(layout.columns)}"
            )
        if feed.model and fields and self._evidence:
            self._watched = [
                (layout.columns.index(column), field)
                for field in fields.root.fields
                if self._evidence.concerns(field)
                for column in matched.get(field.wanted.name, ())
            ]
            if not fields.reshapes and feed.model.model_config.get("extra") in (None, "ignore"):
                used = {column for columns in matched.values() for column in columns}
                self._ignored = [column for column in layout.columns if column not in used]

    def watch(self, rows: Iterator[Row]) -> Iterator[Row]:
        """The same rows. Once they have ended, `conventions` and `notes` are complete."""
        evidence = self._evidence
        if evidence is None or not (evidence.marks or evidence.orders):
            return rows
        if self._layout.columns is not None and not self._watched:
            return rows
        return self._watching(rows, evidence)

    def conventions(self) -> Conventions:
        if self._evidence is None:
            return Conventions()
        marks, orders = self._evidence.marks, self._evidence.orders
        decimals = {name: self._style(question) for name, question in marks.items()}
        return Conventions.model_validate(
            {
                "decimals": {name: style for name, style in decimals.items() if style},
                "date_orders": {name: next(iter(one.proofs)) for name, one in orders.items() if len(one.proofs) == 1},
            }
        )

    def notes(self) -> list[str]:
        notes = []
        if self._ignored:
            notes.append(f"Columns that the model has no field for are not stored: {listed(self._ignored)}.")
        if self._evidence is not None:
            notes += [_note(one, "date_order") for one in self._evidence.orders.values() if one.proofs]
            # A decimal point is what everyone expects.
            notes += [_note(one, "decimal") for one in self._evidence.marks.values() if "," in one.proofs]
        return notes

    def _watching(self, rows: Iterator[Row], evidence: Evidence) -> Iterator[Row]:
        kind = str if self._layout.columns is None else list
        while batch := list(islice(rows, _BATCH_ROWS)):
            if sound := [row for row in batch if isinstance(row[1], kind)]:
                lines, payloads = zip(*sound, strict=True)
                if kind is str:
                    evidence.read_json(lines, payloads)
                for index, field in self._watched:
                    cells = [payload[index] if index < len(payload) else "" for payload in payloads]
                    evidence.read_cells(field, lines, cells)
            yield from batch

    def _style(self, question: Question) -> str | None:
        """A column goes by its own values, or else by those of the file's other number columns."""
        marks = set(question.proofs)
        if not marks and self._evidence is not None:
            marks = {mark for other in self._evidence.marks.values() for mark in other.proofs}
            # In a comma-separated file, one stray "12,5" must not multiply another column by a thousand.
            if "," in marks and default_style(self._layout) == "point":
                return "unknown"
        return "unknown" if len(marks) > 1 else next(iter(marks), None)


def _note(question: Question, setting: str) -> str:
    name = question.field.wanted.name
    proofs = [
        f"{_ANSWERS[answer]} (line {proof.line}: {shown(proof.text)})" for answer, proof in question.proofs.items()
    ]
    if len(proofs) == 1:
        return f"{name} is read with {proofs[0]}."
    return (
        f"{name} has both {proofs[0]} and {proofs[1]}, so values that could be either are rejected. "
        f"Correct the file, or set {setting}= on the feed."
    )
