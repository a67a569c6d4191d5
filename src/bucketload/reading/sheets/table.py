"""Reads one sheet of an Excel workbook, under the same rules for titles and headers as CSV."""

from collections import deque
from collections.abc import Iterator
from itertools import chain, dropwhile, islice
from typing import Any, TypeAlias

from bucketload.reading.names import count_matches
from bucketload.reading.sheets.rows import SheetRows
from bucketload.reading.sheets.workbook import MergedRange, Sheet, Workbook
from bucketload.reading.source import Broken, Layout, ReadOptions, Row, Source, TextRow, Unreadable
from bucketload.reading.staged_rows import TypedCells
from bucketload.reading.tabular.body import Body
from bucketload.reading.tabular.header import (
    SAMPLE_ROWS,
    find_header,
    no_header_on,
    title_note,
)
from bucketload.reading.tabular.row_shapes import filled, is_blank, used_width

_SheetRow: TypeAlias = tuple[int, list[Any] | Broken]
# After this many empty columns, a value is a stray and does not widen the table.
_GAP = 10


def open_table(book: Workbook, format_name: str, options: ReadOptions) -> Source:
    sheets = _candidates(book, options.sheet)
    if len(sheets) > 1 and options.expected and options.columns is None:
        sheets = _with_columns_first(book, sheets, options.expected)
    for sheet in sheets:
        notes: list[str] = []
        merges = book.merges(sheet)
        cells = SheetRows(book, sheet, merges, notes)
        rows = _filled_rows(cells)
        if sample := list(islice(rows, SAMPLE_ROWS)):
            break
    else:
        which = "no visible sheet has data" if options.sheet is None else f"the sheet {options.sheet!r} has no data"
        raise Unreadable(f"{which}. The sheets are {_listed(book.sheets)}. Choose one with sheet= on the feed.")
    if options.sheet is None:
        first_rows = [_texts(row) for _, row in sample]
        if options.columns is None:
            _check_not_a_cover(book, sheet, sheets, first_rows, options.expected)
        _check_not_continued(book, sheet, sheets, first_rows)
    if others := [other for other in book.sheets if other != sheet and book.has_data(other)]:
        notes.insert(0, f"Loaded the sheet {sheet.name!r}, and left out {_listed(others)}. sheet= chooses another.")

    if (wanted := options.header_line) is not None:
        if sample[0][0] < wanted:
            notes.append(title_note(sample[0][0], wanted))
        rows = dropwhile(lambda row: row[0] < wanted, chain(sample, rows))
        sample = list(islice(rows, SAMPLE_ROWS))
        if not sample or sample[0][0] != wanted:
            raise no_header_on(wanted)
    texts = [_texts(row) for _, row in sample]
    titles: list[list[str]] = []
    margin = 0
    if options.columns is None:
        index, header = _header(sample, texts, merges, options)
        if titles := texts[:index]:
            notes.append(title_note(sample[0][0], sample[index][0]))
        sample = sample[index + 1 :]
    else:
        header = list(options.columns)
        margin = max(0, min(_margin(texts), _span(texts) - len(header)))
        sample = sample[1:] if options.header_line else sample
    cells.width = len(header)
    body = Body(header, [title or [""] for title in titles], options, notes, delimiter=None)
    return Source(Layout(format_name, body.columns), _records(chain(sample, rows), body, margin, len(header)), notes)


def _filled_rows(cells: SheetRows) -> Iterator[_SheetRow]:
    return (row for row in cells.rows() if isinstance(row[1], Broken) or not _is_blank(row[1]))


def _first_rows(book: Workbook, sheet: Sheet) -> list[list[str]]:
    return [_texts(row) for _, row in islice(_filled_rows(SheetRows(book, sheet, [], [])), SAMPLE_ROWS)]


def _names_found(rows: list[list[str]], expected: tuple[str, ...]) -> int:
    return max((count_matches(row, expected) for row in rows), default=0)


def _width(rows: list[list[str]]) -> int:
    return max((len(filled(row)) for row in rows), default=0)


def _with_columns_first(book: Workbook, sheets: list[Sheet], expected: tuple[str, ...]) -> list[Sheet]:
    """Returns the sheets sorted so that the one whose header has most of the feed's names is first.

    Ties keep their order.
    """
    return sorted(sheets, key=lambda sheet: _names_found(_first_rows(book, sheet), expected), reverse=True)


def _check_not_continued(book: Workbook, chosen: Sheet, sheets: list[Sheet], rows: list[list[str]]) -> None:
    """Refuses a workbook in which another sheet has the chosen one's header, since its records would be left out."""
    width = _width(rows)
    header = next((filled(row) for row in rows if len(filled(row)) == width), [])
    for other in sheets if width > 1 else ():
        if other != chosen and header in map(filled, _first_rows(book, other)):
            raise Unreadable(
                f"the sheets {chosen.name!r} and {other.name!r} have the same columns, and only one can be loaded. "
                "Choose it with sheet= on the feed, or upload each sheet as a file of its own."
            )


def _check_not_a_cover(
    book: Workbook, chosen: Sheet, sheets: list[Sheet], rows: list[list[str]], expected: tuple[str, ...]
) -> None:
    """Refuses a short sheet of remarks, or of labels and values, that was chosen only for being the first."""
    width = _width(rows)
    if len(rows) == SAMPLE_ROWS or width > 2 or _names_found(rows, expected):
        return
    for other in sheets:
        if other != chosen and _width(_first_rows(book, other)) > width:
            raise Unreadable(
                f"the sheet {chosen.name!r} looks like a cover page, and {other.name!r} has a wider table. "
                "Choose one with sheet= on the feed."
            )


def _candidates(book: Workbook, name: str | None) -> list[Sheet]:
    if name is None:
        return [sheet for sheet in book.sheets if sheet.visible and book.has_data(sheet)]
    # Excel itself does not tell sheets apart by case.
    if named := [sheet for sheet in book.sheets if sheet.name.casefold() == name.casefold()]:
        return named
    raise Unreadable(f"there is no sheet {name!r}. The sheets are {_listed(book.sheets)}. Correct sheet= on the feed.")


def _listed(sheets: list[Sheet]) -> str:
    names = [f"{sheet.name!r}{'' if sheet.visible else ' (hidden)'}" for sheet in sheets]
    return ", ".join(names[:20]) + (f" and {len(names) - 20} more" if names[20:] else "")


def _header(
    sample: list[_SheetRow], texts: list[list[str]], merges: list[MergedRange], options: ReadOptions
) -> tuple[int, list[str]]:
    margin, span = _margin(texts), _span(texts)
    table = [(row + [""] * span)[margin:span] for row in texts]
    index = 0
    if places := [at for at, row in enumerate(table) if not is_blank(row)]:
        refusal = None
        if options.header_line is None:
            found = find_header([(sample[at][0], table[at]) for at in places], options.expected)
            index, refusal = places[found.index], found.refusal
        _check_one_row(sample, 0 if refusal else index, merges)
        if refusal:
            raise Unreadable(refusal)
    line, cells = sample[index]
    if isinstance(cells, Broken):
        raise Unreadable(f"line {line}: in the header, {cells.reason}.")
    return index, texts[index] + [""] * (_span(texts[index:]) - len(texts[index]))


def _check_one_row(sample: list[_SheetRow], index: int, merges: list[MergedRange]) -> None:
    """Refuses a header whose merged cells show that it goes on in the next row."""
    if index + 1 == len(sample):
        return
    line, (next_line, below) = sample[index][0], sample[index + 1]
    for merge in merges:
        if merge.top <= line <= merge.bottom:
            under = below[merge.left : merge.right + 1] if isinstance(below, list) else []
            if merge.bottom >= next_line or sum(isinstance(cell, str) and cell != "" for cell in under) > 1:
                raise Unreadable(
                    f"line {line}: the header seems to take two rows, as {merge.name} is merged. "
                    "Give each column one name, in one row."
                )


def _margin(texts: list[list[str]]) -> int:
    """Returns the number of empty columns to the left of the table."""
    return min((next(at for at, cell in enumerate(row) if cell.strip()) for row in texts if used_width(row)), default=0)


def _span(texts: list[list[str]]) -> int:
    """Returns the number of columns up to the table's right edge."""
    span = 0
    for column in sorted({at for row in texts for at, cell in enumerate(row) if cell.strip()}):
        if span and column - span >= _GAP:
            break
        span = column + 1
    return span


def _records(rows: Iterator[_SheetRow], body: Body, margin: int, width: int) -> Iterator[Row]:
    """Yields the sheet's rows with their typed cells, after `body` has judged each by its text.

    `typed` holds the cells of the rows that `body` has not passed on yet.
    """
    typed: deque[tuple[int, list[Any]]] = deque()

    def as_text() -> Iterator[TextRow]:
        for line, cells in rows:
            if isinstance(cells, Broken):
                yield line, cells
            elif margin and not _is_blank(cells[:margin]):
                yield line, Broken("the row has a value to the left of the table", _texts(cells))
            elif len(cells) > margin + width and not _is_blank(cells[margin + width :]):
                reason = f"the row has {len(cells) - margin} cells, but the table has {width} columns"
                yield line, Broken(reason, [text for text in _texts(cells) if text])
            else:
                row = cells[margin : margin + width]
                row += [""] * (width - len(row))
                typed.append((line, row))
                yield line, _texts(row)

    for line, payload in body.rows(as_text()):
        while typed and typed[0][0] < line:
            typed.popleft()
        yield line, payload if isinstance(payload, Broken) else TypedCells(typed[0][1])


def _is_blank(cells: list[Any]) -> bool:
    return all(isinstance(cell, str) and not cell.strip() for cell in reversed(cells))


def _texts(cells: list[Any] | Broken) -> list[str]:
    return list(map(str, cells.content if isinstance(cells, Broken) else cells))
