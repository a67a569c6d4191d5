"""A sheet's rows as typed cells."""

import math
import re
from collections.abc import Callable, Iterator
from datetime import datetime, time, timedelta
from decimal import Decimal
from functools import cache, partial
from typing import Any
from xml.etree.ElementTree import Element

from openpyxl.styles.numbers import is_date_format, is_timedelta_format
from openpyxl.utils.cell import column_index_from_string, get_column_letter
from openpyxl.utils.datetime import WINDOWS_EPOCH, from_excel, from_ISO8601

from bucketload.reading.limits import MAX_RECORD_LABEL, MAX_RECORD_SIZE
from bucketload.reading.source import Broken, Unreadable
from bucketload.reading.xlsx_book import NS, Book, Merge, Sheet, text_of, unescaped

# Rows times columns, blanks included.
MAX_CELLS = 25_000_000
# Cells share their texts, so a small sheet can stand for any amount.
MAX_CHARACTERS = 2_000_000_000

_VALUE, _FORMULA, _INLINE = NS + "v", NS + "f", NS + "is"
_LITERALS = re.compile(r'"[^"]*"|\\.|\[[^\]]*\]')
# Postal codes, account numbers and the like, such as 00000 or 000-00-0000.
_PADDED = re.compile(r"00+(?:[- ]0+)*")
# Excel counts a 29 February 1900 that never was.
_NO_SUCH_DAY = 60


class Cells:
    """Reads one sheet. A blank cell is "", and a row ends at its last value."""

    def __init__(self, book: Book, sheet: Sheet, merges: list[Merge], notes: list[str]) -> None:
        self._book = book
        self._sheet = sheet
        self._notes = notes
        self._noted: set[str] = set()
        self._shown = {str(style): _shown_as(code, book.epoch) for style, code in enumerate(book.formats)}
        self._waiting = sorted((one for one in merges if one.bottom > one.top), key=lambda one: -one.top)
        self._running: list[tuple[Merge, Any]] = []
        # The columns of the table, once they are known. Short rows count as that wide.
        self.width = 0

    def rows(self) -> Iterator[tuple[int, list[Any] | Broken]]:
        line = count = characters = 0
        for row in self._book.rows(self._sheet):
            line = int(row.get("r") or line + 1)
            cells, fault = self._cells(row, line)
            if not cells and not fault:
                continue
            self._fill(line, cells)
            size = sum(len(cell) for cell in cells if type(cell) is str)
            count += max(len(cells), self.width)
            characters += size
            if count > MAX_CELLS or characters > MAX_CHARACTERS:
                what = f"{MAX_CELLS:,} cells" if count > MAX_CELLS else f"{MAX_CHARACTERS:,} characters"
                raise Unreadable(f"line {line}: the sheet has over {what}. Split it, or save it as CSV.")
            if size > MAX_RECORD_SIZE:
                fault = f"the record is larger than {MAX_RECORD_LABEL}"
            yield line, Broken(fault, [str(cell)[:200] for cell in cells]) if fault else cells

    def _cells(self, row: Element, line: int) -> tuple[list[Any], str]:
        cells: list[Any] = []
        column, fault = 0, ""
        for cell in row:
            place = cell.get("r")
            column = column_index_from_string(place.rstrip("0123456789")) if place else column + 1
            if not len(cell):
                continue
            try:
                value = self._value(cell, line)
            except ValueError as error:
                value, fault = cell.findtext(_VALUE, ""), fault or f"cell {get_column_letter(column)}{line}: {error}"
            if value != "":
                if column > len(cells):
                    cells += [""] * (column - len(cells))
                cells[column - 1] = value
        return cells, fault

    def _value(self, cell: Element, line: int) -> Any:
        kind, text = cell.get("t", "n"), cell.findtext(_VALUE)
        if (inline := cell.find(_INLINE)) is not None:
            return text_of(inline)
        if not text:
            if cell.find(_FORMULA) is not None and (text is None or kind != "str"):
                raise ValueError("a formula with no saved result; open the file in Excel and save it")
            return ""
        match kind:
            case "s":
                return self._book.texts[int(text)]
            case "n":
                if text == "0" and self._book.uncalculated and cell.find(_FORMULA) is not None:
                    raise ValueError("a formula that is not calculated yet; open the file in Excel and save it")
                shown = self._shown.get(cell.get("s", "0"))
                return shown(_number(text)) if shown else _number(text)
            case "b":
                return text in ("1", "true")
            case "d":
                return from_ISO8601(text)
            case "e":
                self._note("error", f"Error cells are read as text, first {text[:20]} on line {line}.")
        return unescaped(text)

    def _fill(self, line: int, cells: list[Any]) -> None:
        """A cell that is merged downwards is the value of each of its rows."""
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


def _number(text: str) -> int | float:
    if text.isdecimal():
        return int(text)
    number = float(text)
    # Going by the shortest form keeps 1E+23 from becoming 99999999999999991611392.
    return int(Decimal(text if text[1:].isdecimal() else repr(number))) if number.is_integer() else number


@cache
def _shown_as(code: str, epoch: datetime) -> Callable[[float], Any] | None:
    """What a number is under this format. Only the format tells a date from a number."""
    if is_timedelta_format(code):
        return _duration
    if is_date_format(code):
        letters = _LITERALS.sub("", code).lower()
        return partial(_moment, epoch, "h" in letters or "s" in letters, "d" in letters or "y" in letters)
    pattern = code.split(";")[0].replace("\\", "").replace('"', "")
    return partial(_padded, pattern) if _PADDED.fullmatch(pattern) else None


def _duration(days: float) -> timedelta:
    if not abs(days) < timedelta.max.days:
        raise ValueError(f"{days} is formatted as a duration, and is too large for one")
    return timedelta(milliseconds=round(days * 86_400_000))


def _moment(epoch: datetime, has_clock: bool, has_day: bool, serial: float) -> Any:
    # 25:00 under a plain clock format is more likely a duration than a day in 1900.
    if has_clock and not has_day and 1 <= serial < _NO_SUCH_DAY:
        return _duration(serial)
    try:
        if serial < 0 or (epoch == WINDOWS_EPOCH and math.floor(serial) == _NO_SUCH_DAY):
            raise ValueError
        moment = from_excel(serial, epoch)
    except (ValueError, OverflowError):
        raise ValueError(f"{serial} is formatted as a date, and is not one") from None
    if isinstance(moment, time) and has_day and epoch != WINDOWS_EPOCH:
        moment = datetime.combine(epoch, moment)
    return moment.date() if isinstance(moment, datetime) and not has_clock and moment.time() == time() else moment


def _padded(pattern: str, number: float) -> Any:
    if not isinstance(number, int) or number < 0:
        return number
    places = pattern.count("0")
    digits = str(number).zfill(places)
    return digits[:-places] + pattern.replace("0", "{}").format(*digits[-places:])
