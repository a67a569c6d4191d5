"""Reads a sheet's rows as typed cells."""

from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any
from xml.etree.ElementTree import Element

from openpyxl.utils.cell import column_index_from_string, get_column_letter

from bucketload.reading.sheets.number_formats import from_iso_text, shown_as
from bucketload.reading.sheets.workbook import NOT_CALCULATED, CellRow, OnError, Sheet
from bucketload.reading.xlsx.book import TRUE, Book, text_of, unescaped
from bucketload.reading.xlsx.growing_tree import namespace_of

# Libraries that cannot calculate a formula write one of these as its result.
_PLACEHOLDERS = ("", "0", "0.0")


class Cells:
    """The reader of one sheet's cells. A blank cell is "", and a row ends at its last value."""

    def __init__(self, book: Book, sheet: Sheet, on_error: OnError) -> None:
        self._book = book
        self._sheet = sheet
        self._on_error = on_error
        # This holds the converter of numbers for each style. A workbook without styles still has the default style.
        self._shown = {str(style): shown_as(code, book.epoch) for style, code in enumerate(book.formats or [""])}
        self._value_tag = self._formula_tag = self._inline_tag = ""

    def rows(self) -> Iterator[CellRow]:
        line = 0
        for row in self._book.rows(self._sheet):
            if not self._value_tag:
                self._value_tag, self._formula_tag, self._inline_tag = (
                    namespace_of(row) + tag for tag in ("v", "f", "is")
                )
            line = int(row.get("r") or line + 1)
            cells, fault = self._cells(row, line)
            yield line, cells, fault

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
                value = cell.findtext(self._value_tag, "")
                fault = fault or f"cell {get_column_letter(column)}{line}: {error}"
            if value == "":
                continue
            if column == len(cells) + 1:
                cells.append(value)
            else:
                cells += [""] * (column - len(cells))
                cells[column - 1] = value
        return cells, fault

    def _value(self, cell: Element, line: int) -> Any:
        # Most cells hold a value and nothing else, and are spared the search for other elements.
        if len(cell) == 1 and (child := cell[0]).tag == self._value_tag:
            text = child.text
        elif (inline := cell.find(self._inline_tag)) is not None:
            return text_of(inline)
        else:
            text = self._saved_result(cell)
        if not text:
            return ""
        match cell.get("t", "n"):
            case "s":
                return self._book.texts[int(text)]
            case "n":
                shown = self._shown_by_style(cell)
                return shown(_number(text)) if shown else _number(text)
            case "b":
                return text in TRUE
            case "d":
                return from_iso_text(text, self._shown_by_style(cell), self._book.epoch)
            case "e":
                self._on_error(line, text)
        return unescaped(text)

    def _saved_result(self, cell: Element) -> str | None:
        kind, text = cell.get("t"), cell.findtext(self._value_tag)
        if (not text or self._book.uncalculated) and cell.find(self._formula_tag) is not None:
            if text is None or (not text and kind != "str"):
                raise ValueError("a formula with no saved result; open the file in Excel and save it")
            if self._book.uncalculated and text in _PLACEHOLDERS and kind != "b":
                raise ValueError(NOT_CALCULATED)
        return text

    def _shown_by_style(self, cell: Element) -> Callable[[float], Any] | None:
        try:
            return self._shown[cell.get("s", "0")]
        except KeyError:
            raise ValueError(
                "its style is missing, so it may be a number or a date; open the file in Excel and save it"
            ) from None


def _number(text: str) -> int | float:
    if text.isdecimal():
        return int(text)
    number = float(text)
    # Going by the shortest form keeps 1E+23 from becoming 99999999999999991611392.
    return int(Decimal(text if text[1:].isdecimal() else repr(number))) if number.is_integer() else number
