"""Prints to the terminal. What comes from a file stays text: no markup and no escape code in it takes effect."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style
from rich.text import Text

from bucketload import exact_json
from bucketload.error_text import shorten

# These characters could act on a terminal, so they are escaped. They are the control characters, the line and
# paragraph separators, the marks that reorder text, and halves of surrogate pairs.
_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_console = partial(Console, markup=False, emoji=False, highlight=False)


def out() -> Console:
    # A pipe has no width to wrap at.
    return _console(stderr=False, width=None if sys.stdout.isatty() else 10_000)


def err() -> Console:
    return _console(stderr=True)


def text(value: object, style: str = "") -> Text:
    return Text(escaped(str(value)), style)


def escaped(content: str) -> str:
    # No character that is printable is active, and this test is several times faster than the search.
    if content.isprintable():
        return content
    return _ACTIVE.sub(lambda found: found[0].encode("unicode_escape").decode(), content)


def say(message: str, style: str = "") -> None:
    """Prints a remark on standard error."""
    err().print(text(message, style), soft_wrap=True)


def print_line(content: str, style: str = "") -> None:
    """Prints one line of output, which is never wrapped."""
    out().print(text(content, style), soft_wrap=True)


def heading(title: str) -> None:
    out().print(Text.assemble("\n", text(title, "bold")))


def short_json(value: Any, width: int) -> str:
    """Returns the value as JSON for a person to read, cut to `width` characters."""
    return shorten(exact_json.dumps(value, ascii_only=False), width)


def print_json(value: Any) -> None:
    print(exact_json.dumps(value))


def print_json_lines(values: Iterable[Any]) -> bool:
    """Prints each value as a line of JSON, and returns whether there were any."""
    return _print_lines(exact_json.dumps(value) + "\n" for value in values)


def print_styled_lines(lines: Iterable[Sequence[tuple[str, str]]]) -> None:
    """Prints a long listing without Rich's slow layout. Each line is made of pieces of text with their styles."""
    console = out()
    if console.is_terminal:
        for line in lines:
            pieces = [Segment(escaped(piece), Style.parse(style)) for piece, style in line if piece]
            console.print(Segments([*pieces, Segment.line()]), soft_wrap=True)
    else:
        _print_lines(escaped("".join([piece for piece, _ in line])) + "\n" for line in lines)


def _print_lines(lines: Iterator[str]) -> bool:
    """Prints the first line at once and, except at a terminal, the others in blocks. Returns whether there were any."""
    stream: Any = sys.stdout
    first, by_line = next(lines, ""), stream.line_buffering
    stream.write(first)
    # Reconfiguring the stream also flushes the first line.
    stream.reconfigure(line_buffering=stream.isatty())
    try:
        stream.writelines(lines)
    finally:
        stream.reconfigure(line_buffering=by_line)
    return bool(first)
