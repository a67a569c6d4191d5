"""Lines to cells, with the line on which each row starts. A faulty quote never merges rows."""

import csv
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from bucketload.reading.limits import MAX_RECORD_LABEL, MAX_RECORD_SIZE
from bucketload.reading.source import Broken, Unreadable
from bucketload.reading.text import count_line_ends

if TYPE_CHECKING:
    from _csv import Reader

_WAY_OUT = 'Close the quote, and write a quote inside a quoted cell as "".'

# The module's limit is global, and 131,072 by default. It is set beyond the reach of an unfinished
# row plus one more block, so that the checks here, which name the line, come first.
csv.field_size_limit(max(csv.field_size_limit(), 3 * MAX_RECORD_SIZE))


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    # Whether spaces after the separator belong to it, as in `1, Ann, "Rome, Italy"`.
    spaced: bool = False

    def reader(self, lines: list[str], strict: bool = False) -> "Reader":
        return csv.reader(lines, delimiter=self.delimiter, skipinitialspace=self.spaced, strict=strict)


def split_cells(
    blocks: Iterable[list[str]], dialect: Dialect, first_line: int = 1
) -> Iterator[tuple[int, list[str] | Broken]]:
    # The lines of a row that is still open, joined: millions of short lines would take 30 times their text.
    unfinished: list[str] = []
    joined = 0
    for block in blocks:
        lines = unfinished + block
        # The extra line is read as part of a row only where a quote is still open at the block's end.
        reader = dialect.reader([*lines, ""], strict=True)
        done, total = 0, len(lines)
        while done < total:
            try:
                for cells in reader:
                    end = reader.line_num
                    if end - done > 1:
                        _check_size(lines[done:end], dialect, first_line + done)
                    yield first_line + done, cells
                    done = end
                    first_line, joined = first_line + joined, 0
                    if done == total:
                        break
            except csv.Error:
                if reader.line_num > total:
                    break
                yield first_line + done, _damaged(lines[done : reader.line_num], dialect, first_line + done)
                done += 1
        unfinished = ["".join(lines[done:])] if done < total else []
        joined += max(total - done - 1, 0)
        first_line += done
        _check_size(unfinished, dialect, first_line)
    if unfinished:
        opened = _opening_line(unfinished, dialect, first_line)
        raise Unreadable(f"line {opened}: a quote opens and never closes. {_WAY_OUT}")


def _check_size(lines: list[str], dialect: Dialect, line: int) -> None:
    if sum(map(len, lines)) > MAX_RECORD_SIZE:
        raise Unreadable(
            f"line {_opening_line(lines, dialect, line)}: a quote opens and the row runs on for more "
            f"than {MAX_RECORD_LABEL}, the limit for one record. {_WAY_OUT}"
        )


def _damaged(lines: list[str], dialect: Dialect, line: int) -> Broken:
    """Reject a row with text after a closing quote, or refuse the file if the row's end is in doubt."""
    if len(lines) > 1:
        raise Unreadable(
            f"line {_opening_line(lines[:-1], dialect, line)}: a quote opens and runs on to line "
            f"{line + sum(map(count_line_ends, lines[:-1]))}, where a quote closes in the middle of a cell. {_WAY_OUT}"
        )
    text = lines[0].rstrip("\r\n")
    lenient = dialect.reader([text, ""])
    next(lenient)
    last_quote_ends_cell = text.rpartition('"')[2][:1] in ("", dialect.delimiter)
    if lenient.line_num > 1 or (text.count('"') % 2 and not last_quote_ends_cell):
        raise Unreadable(
            f"line {line}: a quote closes in the middle of a cell and another stays open, "
            f"so it is not clear where the row ends. {_WAY_OUT}"
        )
    return Broken('a quote closes in the middle of a cell; write a quote inside a quoted cell as ""', text)


def _opening_line(lines: list[str], dialect: Dialect, line: int) -> int:
    """Where the last cell starts. Earlier cells of the row may have line breaks of their own."""
    cells = next(dialect.reader(lines))
    return line + sum(map(count_line_ends, cells[:-1]))
