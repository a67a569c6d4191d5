"""Turns text from a file into Python names, literals and comments. None of it can become code."""

import keyword
import re
import unicodedata

from pydantic import BaseModel

_LONGEST_NAME = 40
# A model's own body uses these names, so a field must not hide them.
_USED = {"str", "int", "bool", "list"}


def field_name(column: str) -> str:
    """Returns a column's name in lower case with underscores. It keeps its script, but Latin letters lose accents."""
    letters = re.sub("(?<=[A-Za-z])[\u0300-\u036f]+", "", unicodedata.normalize("NFKD", column))
    # Python reads names in the NFKC form, so two names differ only if they differ in that form.
    letters = unicodedata.normalize("NFKC", re.sub("(?<=[a-z])(?=[A-Z])", "_", letters).lower())
    kept = "".join(letter if letter.isprintable() and f"a{letter}".isidentifier() else "_" for letter in letters)
    name = re.sub("_+", "_", kept).lstrip("_")[:_LONGEST_NAME].rstrip("_") or "column"
    if not name.isidentifier() or name.startswith("model_"):
        return f"column_{name}"
    return f"{name}_" if keyword.iskeyword(name) or name in _USED or name in dir(BaseModel) else name


def literal(value: object) -> str:
    """Returns the Python for a setting's value or a column's name."""
    match value:
        case str():
            return '"' + printable(value.replace("\\", "\\\\").replace('"', '\\"')) + '"'
        case list():
            return f"[{', '.join(map(literal, value))}]"
        case tuple():
            return f"({', '.join(map(literal, value))})"
        case dict():
            return "{" + ", ".join(f"{literal(name)}: {literal(inner)}" for name, inner in value.items()) + "}"
    return repr(value)


def printable(text: str) -> str:
    """Returns the text with an escape for each character that cannot be seen, such as a line end."""
    return "".join(letter if letter.isprintable() else letter.encode("unicode_escape").decode() for letter in text)
