"""Chooses the fields of a drafted model, with their types. An XML element with others inside it gets a model too."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from bucketload.jobs.check.column_names import is_named_like_an_id, meaning_of
from bucketload.jobs.check.columns import MOST_COLUMNS, REMEMBERED, Block, Column, FileProfile
from bucketload.reading import Layout

# An XML element that has attributes holds its text under this name.
_TEXT = "#text"
# In these formats a schema declares whole numbers, so the next file has whole numbers there too.
_FORMATS_WITH_SCHEMA = ("parquet", "avro")


@dataclass
class DraftField:
    """One field of the model that `new` proposes for a file."""

    column: str
    values: Column
    type: str
    # This says why the field is text although it looks like another type. Otherwise it is empty.
    doubt: str
    optional: bool
    is_list: bool = False
    # These are the fields of the field's own model, if it has one. Its `type` is then empty.
    inner: list["DraftField"] = field(default_factory=list)

    def keep_text(self, doubt: str) -> None:
        self.type, self.doubt = "str", doubt


def at_any_depth(fields: Iterable[DraftField]) -> Iterator[DraftField]:
    """Yields the fields, each after the fields of its own model."""
    for one in fields:
        yield from at_any_depth(one.inner)
        yield one


def flat_fields(profile: FileProfile, layout: Layout) -> list[DraftField]:
    """Returns a field for each column."""
    return [
        DraftField(name, column, *_type_of(column, profile, layout), optional=profile.blanks(column) > 0)
        for name, column in profile.columns.items()
    ]


def _type_of(column: Column, profile: FileProfile, layout: Layout) -> tuple[str, str]:
    """Returns a type that also fits the next file, in which a price of 50 may be 49.99, with any doubt about it."""
    kind, doubt = profile.type_of(column)
    if kind != "int" or (layout.format in _FORMATS_WITH_SCHEMA and not column.is_text):
        return kind, doubt
    meaning = meaning_of(column.name)
    if column.is_text and (meaning in ("code", "digits") or (is_named_like_an_id(column.name) and not layout.columns)):
        return "str", "the name is that of a code, which may start with a zero or have letters"
    return "int" if meaning in ("id", "code", "digits", "year", "count") else "Decimal", ""


@dataclass
class _Element:
    """What the XML elements or attributes of one name, under parents of one name, have shown so far."""

    text: Column
    # These count the parents that have such an element, and the elements themselves.
    parents: int = 0
    count: int = 0
    repeats: bool = False
    children: dict[str, "_Element"] = field(default_factory=dict)


class ElementTree:
    """The elements of an XML file's records: which are nested, which repeat, and what their texts hold."""

    def __init__(self, profile: FileProfile, layout: Layout) -> None:
        self._profile, self._layout = profile, layout
        self._top: dict[str, _Element] = {}
        self._names = 0

    def read(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """Takes in the blocks of a whole file, and yields them again."""
        for block in blocks:
            self._add_children(self._top, block)
            yield block

    def fields(self) -> list[DraftField]:
        return [self._field(name, element, self._profile.records) for name, element in self._top.items()]

    def _add_children(self, elements: dict[str, _Element], block: Block) -> None:
        for name, values in block.items():
            if name not in elements:
                if self._names >= MOST_COLUMNS:
                    self._profile.has_more_columns = True
                    continue
                self._names += 1
                elements[name] = _Element(self._profile.new_column(name))
            self._add(elements[name], self._profile.without_blanks(values))

    def _add(self, element: _Element, values: Sequence[Any]) -> None:
        element.parents += len(values)
        texts: list[Any] = []
        children: defaultdict[str, list[Any]] = defaultdict(list)
        for value in values:
            element.repeats |= isinstance(value, list)
            for one in value if isinstance(value, list) else [value]:
                element.count += 1
                for name, inner in (one if isinstance(one, dict) else {_TEXT: one}).items():
                    (texts if name == _TEXT else children[name]).append(inner)
        element.text.add(self._profile.without_blanks(texts), REMEMBERED // self._names)
        self._add_children(element.children, dict(children))

    def _field(self, name: str, element: _Element, parents: int) -> DraftField:
        text, optional = element.text, element.parents < parents
        kind, doubt = _type_of(text, self._profile, self._layout)
        if not element.children:
            return DraftField(name, text, kind, doubt, optional, element.repeats)
        inner = [self._field(*child, element.count) for child in element.children.items()]
        if text.filled:
            inner.append(DraftField(_TEXT, text, kind, doubt, optional=text.filled < element.count))
        return DraftField(name, Column(name), "", "", optional, element.repeats, inner)
