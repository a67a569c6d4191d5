"""Gives a sheet's rows with their merged cells filled in, within the limits on a sheet's size."""

from collections.abc import Iterator
from typing import Any

from bucketload.reading.limits import MAX_RECORD_LABEL, MAX_RECORD_SIZE
from bucketload.reading.sheets.workbook import MergedRange, Sheet, Workbook
from bucketload.reading.source import Broken, Unreadable

# This limits a sheet's rows times its columns, blanks included.
MAX_CELLS = 25_000_000
# Cells can share one text, so a small sheet can expand to any number of characters.
MAX_CHARACTERS = 2_000_000_000


class SheetRows:
    """One reading of a sheet's rows, which adds to `notes` what the user should know about its cells."""

    def __init__(self, book: Workbook, sheet: Sheet, merges: list[MergedRange], notes: list[str]) -> None:
        self._book = book
        self._sheet = sheet
        self._notes = notes
        self._noted: set[str] = set()
        self._waiting = sorted((one for one in merges if one.bottom > one.top), key=lambda one: -one.top)
        self._running: list[tuple[MergedRange, Any]] = []
        # This is the number of the table's columns, once it is known. A shorter row counts as this wide for MAX_CELLS.
        self.width = 0

    def rows(self) -> Iterator[tuple[int, list[Any] | Broken]]:
        count = characters = 0
        for line, cells, fault in self._book.cells(self._sheet, self._note_error):
            if not cells and not fault:
                continue
            if self._waiting or self._running:
                self._fill(line, cells)
            size = sum([len(cell) for cell in cells if type(cell) is str])
            count += max(len(cells), self.width)
            characters += size
            if count > MAX_CELLS or characters > MAX_CHARACTERS:
                what = f"{MAX_CELLS:,} cells" if count > MAX_CELLS else f"{MAX_CHARACTERS:,} characters"
                raise Unreadable(f"line {line}: the sheet has over {what}. Split it, or save it as CSV.")
            if size > MAX_RECORD_SIZE:
                fault = f"the record is larger than {MAX_RECORD_LABEL}"
            yield line, Broken(fault, [str(cell)[:200] for cell in cells]) if fault else cells

    def _note_error(self, line: int, text: str) -> None:
        self._note("error", f"Error cells are read as text, first {text[:20]} on line {line}.")

    def _fill(self, line: int, cells: list[Any]) -> None:
        """Copies into this row the value of each cell above it that is merged downwards over it."""
        while self._waiting and self._waiting[-1].top <= line:
            merge = self._waiting.pop()
            if merge.top == line and merge.left < len(cells):
                self._running.append((merge, cells[merge.left]))
        self._running = [(merge, value) for merge, value in self._running if merge.bottom >= line]
        for merge, value in self._running:
            if merge.top < line:
                cells += [""] * (merge.left + 1 - len(cells))
                cells[merge.left] = value
                self._note("merge", f"Merged cells give their value to each of their rows, first {merge.name}.")

    def _note(self, topic: str, note: str) -> None:
        if topic not in self._noted:
            self._noted.add(topic)
            self._notes.append(note)
