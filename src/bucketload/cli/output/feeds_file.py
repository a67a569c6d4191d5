"""Writes a drafted feed as Python. Text from the file stands only in string literals, or is reduced to a name."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO

from bucketload.cli.output.python_text import field_name, literal, printable
from bucketload.jobs.check.draft_fields import DraftField, at_any_depth
from bucketload.jobs.check.draft_key import DraftKey
from bucketload.jobs.check.feed_draft import FeedDraft

_WIDTH = 120
# Columns often have these names, so the types are then written as `dt.date`.
_DATE_TYPES = ("date", "datetime")
_IMPORTS = {"datetime": _DATE_TYPES, "decimal": ("Decimal",), "typing": ("Any",)}


@dataclass(frozen=True, repr=False)
class ImportedReader:
    """A reader of the user's own, with the names under which a draft imports it."""

    module: str
    name: str
    function: Callable[[BinaryIO], Any]

    def __call__(self, stream: BinaryIO) -> Any:
        return self.function(stream)

    def __repr__(self) -> str:
        return f"{self.module}.{self.name}"


def feeds_file(draft: FeedDraft, prefix: str) -> str:
    models = _Models(draft.fields)
    settings = [
        f"prefix={literal(prefix)},",
        "model=Record,",
        *_key_lines(draft.key, models.names(draft.fields)),
        *(f"{name}={literal(value)}," for name, value in draft.settings.items()),
        "# If each file has all of the records, a snapshot writes only what has changed, and deletes what is gone.",
        *["# It needs a key."] * (not draft.key.is_trusted),
        "# snapshot=True,",
    ]
    lines = [
        *models.imports(),
        "",
        *([f"import {reader.module}"] if (reader := draft.settings.get("reader")) else []),
        "from bucketload import Feed",
        *models.lines,
        "",
        "",
        "FEEDS = [",
        "    Feed(",
        *(f"        {line}" for line in settings),
        "    ),",
        "]",
    ]
    return "".join(f"{line}{'  # noqa: E501' * (len(line) > _WIDTH)}\n" for line in lines)


class _Models:
    """The classes of a draft. `Record` comes last, after the models of its nested fields."""

    def __init__(self, fields: Sequence[DraftField]) -> None:
        every = list(at_any_depth(fields))
        self._types = {field.type for field in every}
        self._hides_dates = any(field_name(field.column) in self._types.intersection(_DATE_TYPES) for field in every)
        self._has_alias = False
        self._classes: set[str] = set()
        self.lines: list[str] = []
        self._add_class("Record", fields)

    def imports(self) -> list[str]:
        types = self._types.difference(_DATE_TYPES) if self._hides_dates else self._types
        standard = ["import datetime as dt"] * self._hides_dates + [
            f"from {module} import {', '.join(used)}"
            for module, offered in _IMPORTS.items()
            if (used := [name for name in offered if name in types])
        ]
        return [*standard, *[""] * bool(standard), f"from pydantic import BaseModel{', Field' * self._has_alias}"]

    def names(self, fields: Sequence[DraftField]) -> dict[str, str]:
        """Returns the field's name for each column of one model."""
        names: dict[str, str] = {}
        taken = {"dt"} if self._hides_dates else set()
        # A column whose name can be a field's keeps it.
        for field in sorted(fields, key=lambda field: field_name(field.column) != field.column):
            names[field.column] = _unused(field_name(field.column), taken)
            taken.add(names[field.column])
        return names

    def _add_class(self, name: str, fields: Sequence[DraftField]) -> str:
        self._classes.add(name := _unused(name, self._classes))
        names = self.names(fields)
        body = [line for field in fields for line in self._field(field, names[field.column])]
        self.lines += ["", "", f"class {name}(BaseModel):", *body]
        return name

    def _type(self, field: DraftField, name: str) -> str:
        kind = f"dt.{field.type}" if self._hides_dates and field.type in _DATE_TYPES else field.type
        if field.inner:
            # The ending keeps the class apart from every field and every imported name.
            words = (word.capitalize() if word.isascii() else word for word in name.split("_"))
            kind = self._add_class(f"{''.join(words)}Element", field.inner)
        kind = f"list[{kind}]" if field.is_list else kind
        return f"{kind} | None" if field.optional and kind != "Any" else kind

    def _field(self, field: DraftField, name: str) -> list[str]:
        line = f"    {name}: {self._type(field, name)}"
        comment = [f"    # Kept as text: {printable(field.doubt)}."] * bool(field.doubt)
        if name == field.column:
            return [*comment, line + " = None" * field.optional]
        self._has_alias = True
        arguments = [*["default=None"] * field.optional, f"validation_alias={literal(field.column)}"]
        if len(whole := f"{line} = Field({', '.join(arguments)})") <= _WIDTH:
            return [*comment, whole]
        return [*comment, f"{line} = Field(", *(f"        {argument}," for argument in arguments), "    )"]


def _unused(name: str, taken: Collection[str]) -> str:
    numbered, number = name, 1
    while numbered in taken:
        number += 1
        numbered = f"{name}_{number}"
    return numbered


def _key_lines(key: DraftKey, names: dict[str, str]) -> list[str]:
    if not key.columns:
        return ["# No key was found, so each row becomes an item of its own."]
    fields = tuple(names[column] for column in key.columns)
    setting = f"key={literal(fields if len(fields) > 1 else fields[0])},"
    if key.is_trusted:
        return [
            "# Unique in this file. Make sure that it is in every file: a later row replaces one with its key.",
            setting,
        ]
    return [
        "# Without a key, each row becomes an item of its own. This one is unique here, but that may be chance.",
        f"# {setting}",
    ]
