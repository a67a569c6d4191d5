"""Writes a drafted feed as Python. Text from the file stands only in string literals, or is reduced to a name."""

import keyword
import re
import unicodedata
from dataclasses import replace

from pydantic import BaseModel

from bucketload.jobs.check.feed_draft import DraftField, FeedDraft

_WIDTH, _LONGEST_NAME = 120, 40
# The model's own body uses these names, so a field must not hide them.
_USED = {"str", "int", "bool"}
# Columns often have these names, so the types are then written as `dt.date`.
_DATE_TYPES = ("date", "datetime")
_IMPORTS = {"datetime": ("date", "datetime"), "decimal": ("Decimal",), "typing": ("Any",)}


def feeds_file(draft: FeedDraft, prefix: str) -> str:
    types = {field.type for field in draft.fields}
    clashes = any(_name(field.column) in types.intersection(_DATE_TYPES) for field in draft.fields)
    if clashes:
        types -= set(_DATE_TYPES)
        fields = [replace(one, type=f"dt.{one.type}") if one.type in _DATE_TYPES else one for one in draft.fields]
        draft = replace(draft, fields=fields)
    names: dict[str, str] = {}
    # A column whose name can be a field's keeps it.
    for field in sorted(draft.fields, key=lambda field: _name(field.column) != field.column):
        name, number = _name(field.column), 1
        while name in names.values() or (clashes and name == "dt"):
            number += 1
            name = f"{_name(field.column)}_{number}"
        names[field.column] = name
    imports = ["import datetime as dt"] * clashes + [
        f"from {module} import {', '.join(used)}"
        for module, offered in _IMPORTS.items()
        if (used := [name for name in offered if name in types])
    ]
    aliased = any(column != name for column, name in names.items())
    key = ", ".join(_literal(names[column]) for column in draft.key)
    key_lines = [
        "        # Unique in this file. Make sure that it is in every file: a later row replaces one with its key.",
        f"        key={f'({key})' if len(draft.key) > 1 else key},",
    ]
    lines = [
        *imports,
        *[""] * bool(imports),
        f"from pydantic import BaseModel{', Field' * aliased}",
        "",
        "from bucketload import Feed",
        "",
        "",
        "class Record(BaseModel):",
        *(line for field in draft.fields for line in _field(field, names[field.column])),
        "",
        "",
        "FEEDS = [",
        "    Feed(",
        f"        prefix={_literal(prefix)},",
        "        model=Record,",
        *(key_lines if key else ["        # No key was found, so each row becomes an item of its own."]),
        *(f"        {name}={_literal(value)}," for name, value in draft.settings.items()),
        "    ),",
        "]",
    ]
    return "".join(f"{line}{'  # noqa: E501' * (len(line) > _WIDTH)}\n" for line in lines)


def _field(field: DraftField, name: str) -> list[str]:
    line = f"    {name}: {field.type}{' | None' * (field.optional and field.type != 'Any')}"
    comment = [f"    # Kept as text: {field.doubt}."] * bool(field.doubt)
    if name == field.column:
        return [*comment, line + " = None" * field.optional]
    arguments = [*["default=None"] * field.optional, f"validation_alias={_literal(field.column)}"]
    if len(whole := f"{line} = Field({', '.join(arguments)})") <= _WIDTH:
        return [*comment, whole]
    return [*comment, f"{line} = Field(", *(f"        {argument}," for argument in arguments), "    )"]


def _name(column: str) -> str:
    letters = unicodedata.normalize("NFKD", column).encode("ascii", "ignore").decode()
    words = re.findall("[a-z0-9]+", re.sub("(?<=[a-z])(?=[A-Z])", "_", letters).lower())
    name = "_".join(words)[:_LONGEST_NAME].rstrip("_") or "column"
    if name[0].isdigit() or name.startswith("model_"):
        return f"column_{name}"
    return f"{name}_" if keyword.iskeyword(name) or name in _USED or name in dir(BaseModel) else name


def _literal(value: str | list[str]) -> str:
    """Returns a Python literal in ASCII, so that the file is the same in any terminal and any encoding."""
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    return '"' + value.encode("unicode_escape").decode().replace('"', '\\"') + '"'
