"""Splits lines into cells, and tracks the line on which each row starts. A faulty quote never merges rows."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from bucketload.reading.limits import MAX_RECORD_LABEL, MAX_RECORD_SIZE
from bucketload.reading.source import ESCAPE_ADVICE, Broken, TextRow, Unreadable
from bucketload.reading.streams.text import count_line_ends
from bucketload.reading.tabular.row_shapes import is_sentence, is_value, shape_of

if TYPE_CHECKING:
    from _csv import Reader

_NO_QUOTES_ADVICE = "If the file never puts cells in quotes, set quote=None on the feed"
# PostgreSQL and MySQL write a control character in unquoted text as a backslash and one of these characters.
_CONTROLS = {"t": "\t", "n": "\n", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "0": "\0"}
# The csv module takes only one character as a separator. This half of a surrogate pair, which no valid text has,
# stands in for a longer one.
_STAND_IN = "\udffe"

# The csv module's limit on a cell's size is global, and 131,072 by default. It is raised above the size of an
# unfinished row plus one more block, so that the size checks in this file, which name the line, come first.
csv.field_size_limit(max(csv.field_size_limit(), 3 * MAX_RECORD_SIZE))


@dataclass(frozen=True)
class Dialect:
    """The characters that separate, quote and escape the cells of one CSV file."""

    delimiter: str
    quote: str | None = '"'
    escape: str | None = None
    # This is true if spaces after the separator belong to it, as in `1, Ann, "Rome, Italy"`.
    spaced: bool = False

    def reader(self, lines: Iterable[str], strict: bool = False) -> "Reader":
        return csv.reader(
            lines,
            delimiter=self.delimiter,
            quotechar=self.quote,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            escapechar=self.escape,
            skipinitialspace=self.spaced,
            strict=strict,
        )

    def with_plain_escapes(self, line: str) -> str:
        r"""Returns the line with its escapes in the form that the csv module reads correctly.

        The csv module only drops a backslash and keeps the next character, so `\t` and `\N` are rewritten.
        """

        def rewrite(match: re.Match[str]) -> str:
            char = match[1]
            before, after = line[match.start() - 1 : match.start()], line[match.end() : match.end() + 1]
            if char == "N" and before in self.delimiter and after in self.delimiter + "\r\n":
                return ""
            if self.quote is None and char in _CONTROLS:
                return "\\" + _CONTROLS[char]
            # Spark leaves the backslash of C:\tmp as it is in a cell without quotes.
            return match[0] if char in f"\\\"'{self.delimiter}{self.quote or ''}" else "\\" + match[0]

        # After an escaped line break, the csv module ends a row only at a line end.
        return re.sub(r"\\([^\r\n])", rewrite, line) + ("" if line.endswith(("\r", "\n")) else "\n")

    def way_out(self, lines: list[str]) -> str:
        """Returns advice on how to correct a faulty quote in these lines."""
        if self.escape is None and any(f"\\{self.quote}" in line for line in lines):
            return ESCAPE_ADVICE
        if self.quote is None:
            return "Remove the backslash at the line's end, or double it"
        return f"Close the quote, and write a quote inside a quoted cell twice. {_NO_QUOTES_ADVICE}"


def split_cells(blocks: Iterable[list[str]], dialect: Dialect, first_line: int = 1) -> Iterator[TextRow]:
    """Yields each row's line, with its cells or with the reason why it cannot be split."""
    split = _split if len(dialect.delimiter) == 1 else _split_at_long_delimiter
    return split(blocks, dialect, first_line)


def _split_at_long_delimiter(blocks: Iterable[list[str]], dialect: Dialect, first_line: int) -> Iterator[TextRow]:
    delimiter = dialect.delimiter
    shortened = ([line.replace(delimiter, _STAND_IN) for line in block] for block in blocks)
    for line, cells in _split(shortened, replace(dialect, delimiter=_STAND_IN), first_line):
        if isinstance(cells, Broken):
            yield line, replace(cells, content=str(cells.content).replace(_STAND_IN, delimiter))
        else:
            yield line, [cell.replace(_STAND_IN, delimiter) for cell in cells]


def _split(blocks: Iterable[list[str]], dialect: Dialect, first_line: int) -> Iterator[TextRow]:
    # This holds the lines of a row whose quote is still open. They are joined into one string, because millions of
    # short strings would take 30 times the memory of their text.
    unfinished: list[str] = []
    joined = 0
    # A line without this character is one row, and is split without the csv module, which is slow on long cells. Where
    # escapes or spaces matter it is "", which every line contains, so the csv module gets all lines.
    special = "" if dialect.escape or dialect.spaced else dialect.quote or '"'
    delimiter = dialect.delimiter
    for block in blocks:
        lines = unfinished + block
        if dialect.escape:
            lines = unfinished + [dialect.with_plain_escapes(line) if "\\" in line else line for line in block]
        # The extra line is read as part of a row only where a quote is still open at the block's end.
        unread = iter([*lines, ""])
        reader = dialect.reader(unread, strict=True)
        done, total = 0, len(lines)
        while done < total:
            if special not in lines[done]:
                yield first_line + done, next(unread).rstrip("\r\n").split(delimiter)
                done += 1
                continue
            split_here = done - reader.line_num
            try:
                cells = next(reader)
            except csv.Error:
                end = split_here + reader.line_num
                if end > total:
                    break
                yield first_line + done, _damaged(lines[done:end], dialect, first_line + done)
                done += 1
                continue
            end = split_here + reader.line_num
            if end - done > 1:
                _check_size(lines[done:end], dialect, first_line + done)
                _check_one_row(lines[done:end], cells, dialect, first_line + done)
            yield first_line + done, cells
            done = end
            first_line, joined = first_line + joined, 0
        unfinished = ["".join(lines[done:])] if done < total else []
        joined += max(total - done - 1, 0)
        first_line += done
        _check_size(unfinished, dialect, first_line)
    if unfinished:
        opened = _opening_line(unfinished, dialect, first_line)
        cause = "a quote opens and never closes" if dialect.quote else "the file ends in the middle of a cell"
        raise Unreadable(f"line {opened}: {cause}. {dialect.way_out(unfinished)}.")


def _check_one_row(lines: list[str], cells: list[str], dialect: Dialect, line: int) -> None:
    """Refuses a row of several lines if each line is a whole row, since two stray quotes may have joined them."""
    if lines[0].count(dialect.delimiter) != len(cells) - 1 or len(cells) == 1 or not dialect.quote:
        return
    text = "".join(lines)
    rows = [each.split(dialect.delimiter) for each in re.split(r"\r\n?|\n", text.rstrip("\r\n"))]
    if text.count(dialect.quote) != 2 or any(len(row) != len(cells) or not row[0] for row in rows):
        return
    # Commas are common within a cell, so there the lines must also have values in the same columns.
    alike = any(map(is_value, rows[0])) and shape_of(rows[0]) == shape_of(rows[-1]) and not is_sentence(rows[-1])
    if dialect.delimiter == "\t" or alike:
        raise Unreadable(
            f"line {line}: a quote joins lines {line} to {line + len(rows) - 1} into one row, but each looks like "
            f"a row of its own. {_NO_QUOTES_ADVICE}. Otherwise export it with every cell in quotes."
        )


def _check_size(lines: list[str], dialect: Dialect, line: int) -> None:
    if sum(map(len, lines)) > MAX_RECORD_SIZE:
        raise Unreadable(
            f"line {_opening_line(lines, dialect, line)}: a quote opens and the row runs on for more "
            f"than {MAX_RECORD_LABEL}, the limit for one record. {dialect.way_out(lines)}."
        )


def _damaged(lines: list[str], dialect: Dialect, line: int) -> Broken:
    """Returns a reject for a row with text after a closing quote, or refuses the file if the row's end is in doubt."""
    if len(lines) > 1:
        raise Unreadable(
            f"line {_opening_line(lines[:-1], dialect, line)}: a quote opens and runs on to line "
            f"{line + sum(map(count_line_ends, lines[:-1]))}, where a quote closes in the middle of a cell. "
            f"{dialect.way_out(lines)}."
        )
    text = lines[0].rstrip("\r\n")
    lenient = dialect.reader([text, ""])
    next(lenient)
    quote = dialect.quote or '"'
    last_quote_ends_cell = text.rpartition(quote)[2][:1] in ("", dialect.delimiter)
    if lenient.line_num > 1 or (text.count(quote) % 2 and not last_quote_ends_cell):
        raise Unreadable(
            f"line {line}: a quote closes in the middle of a cell and another stays open, "
            f"so it is not clear where the row ends. {dialect.way_out(lines)}."
        )
    return Broken(f"a quote closes in the middle of a cell. {dialect.way_out(lines)}", text)


def _opening_line(lines: list[str], dialect: Dialect, line: int) -> int:
    """Returns the line on which the row's last cell starts.

    Earlier cells of the row may have line breaks of their own.
    """
    cells = next(dialect.reader(lines))
    return line + sum(map(count_line_ends, cells[:-1]))
