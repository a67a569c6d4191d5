"""Turns a file's bytes into the text that the parser gets: decoded as its declaration says, and without its DOCTYPE."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import BinaryIO

from bucketload.reading import lookalikes
from bucketload.reading.source import Unreadable
from bucketload.reading.streams.text import Text
from bucketload.reading.streams.watched import peek

_DECLARED = re.compile(rb"""\s*<\?xml\s[^>]*?encoding\s*=\s*["']([A-Za-z][\w.-]{0,40})["']""")
_COMMENT_OR_INSTRUCTION = r"<!--.*?-->|<\?.*?\?>"
_QUOTED = r""""[^"]*+"|'[^']*+'"""
_DOCTYPE = re.compile(
    rf"""(?:\s|{_COMMENT_OR_INSTRUCTION})*+
    (<!DOCTYPE\s(?:{_QUOTED}|[^\[>"'])*+
    (?:\[(?:{_COMMENT_OR_INSTRUCTION}|{_QUOTED}|<(?!!--|\?)|[^\]"'<])*+\]\s*+)?>)""",
    re.DOTALL | re.VERBOSE,
)


def text_pieces(stream: BinaryIO, encoding: str | None) -> Iterator[str]:
    """Returns the file's text in pieces. `encoding` is the feed's setting, which overrules the declaration.

    The parser never sees the DOCTYPE, so it has nothing to fetch or expand. It then also reports every unknown entity.
    After a DOCTYPE that names another file, it would drop one from an attribute without a word.
    """
    start, stream = peek(stream, lookalikes.START_BYTES)
    pieces = Text(stream, encoding or lookalikes.unicode_encoding(start) or _declared(start)).pieces()
    head = next(pieces)
    if found := _DOCTYPE.match(head):
        head = head[: found.start(1)] + re.sub(r"[^\n]", " ", found[1]) + head[found.end() :]
    return chain([head], pieces)


def _declared(start: bytes) -> str | None:
    """Returns the encoding that the file declares. Python decodes it, since expat lacks those such as Shift JIS."""
    if not (found := _DECLARED.match(start)):
        return None
    name = found[1].decode()
    with suppress(LookupError, UnicodeError):
        # The declaration was readable as ASCII, so it cannot be true if it names UTF-16. .NET writes such UTF-8 files.
        return name if "<?xml".encode(name) == b"<?xml" else None
    raise Unreadable(
        f"line 1: the file declares the unknown encoding {name!r}. "
        "Save it as UTF-8, or set the feed's encoding to the one that the file has."
    )
