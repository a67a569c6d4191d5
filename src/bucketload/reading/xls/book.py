"""Reads the sheets of an .xls workbook into memory, and gives their rows as typed cells."""

import io
import struct
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import xlrd
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH
from xlrd import cellname
from xlrd.compdoc import CompDocError
from xlrd.formula import FormulaError

from bucketload.reading.sheets.damage import refusing_damage
from bucketload.reading.sheets.number_formats import BUILT_IN, shown_as
from bucketload.reading.sheets.rows import MAX_CELLS
from bucketload.reading.sheets.workbook import (
    MAX_MERGES,
    NOT_CALCULATED,
    CellRow,
    MergedRange,
    OnError,
    Sheet,
    too_much_in,
)
from bucketload.reading.source import Unreadable
from bucketload.reading.xls.container import PROTECTED, workbook_in

# xlrd checks little, so a damaged file ends in whichever error its bytes happen to cause.
DAMAGE = (
    *(xlrd.XLRDError, CompDocError, FormulaError, struct.error, AssertionError, AttributeError, ArithmeticError),
    *(LookupError, ValueError, TypeError, RuntimeError, NameError),
)
# A sheet cannot have more rows, and programs that export more cut the rest off without a word.
FULL_SHEET = 65_536

# These are the codes of a formula's record, and of the record that marks a sheet as not calculated.
_FORMULA, _UNCALCULATED = 0x06, 0x5E
# Libraries that cannot calculate a formula write zero or an empty text as its result.
_PLACEHOLDERS = (bytes(8), b"\x03\0\0\0\0\0\xff\xff")
# This is the kind of file that the first record states for the workspace of Excel 4.
_WORKSPACE = b"\x00\x01"
_NUMBERS = (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE)


class XlsBook:
    """An open .xls workbook. All its sheets are read at once, since xlrd cannot read a part of one."""

    def __init__(self, data: bytes, encoding: str | None) -> None:
        records = workbook_in(data)
        self._book = _opened(records, encoding)
        self._unread = len(records)
        self._next_record = self._book.get_record_parts
        self._book.get_record_parts = self._watched_record
        self._sheets: dict[Sheet, Any] = {}
        # These are the row and the column of each formula that is not calculated, for the sheets that have any.
        self._uncalculated: dict[Sheet, set[tuple[int, int]]] = {}
        self._placeholders: set[tuple[int, int]] | None = None
        self._read_sheets()
        self.sheets = list(self._sheets)
        epoch = MAC_EPOCH if self._book.datemode else WINDOWS_EPOCH
        codes = {key: one.format_str or BUILT_IN.get(key, "") for key, one in self._book.format_map.items()}
        self._shown = [shown_as(codes.get(style.format_key, ""), epoch) for style in self._book.xf_list]

    def has_data(self, sheet: Sheet) -> bool:
        found = self._sheets[sheet]
        return any(value != "" for row in range(found.nrows) for value in found.row_values(row))

    def merges(self, sheet: Sheet) -> list[MergedRange]:
        if len(ranges := self._sheets[sheet].merged_cells) > MAX_MERGES:
            raise too_much_in(sheet, f"{MAX_MERGES:,} merged ranges")
        return [
            MergedRange(left, top + 1, right - 1, end, f"{cellname(top, left)}:{cellname(end - 1, right - 1)}")
            for top, end, left, right in ranges
        ]

    def cells(self, sheet: Sheet, on_error: OnError) -> Iterator[CellRow]:
        found, uncalculated = self._sheets[sheet], self._uncalculated.get(sheet)
        style_of, shown_by_style = found.cell_xf_index, self._shown
        for row in range(found.nrows):
            cells, fault = found.row_values(row), ""
            for column, kind in enumerate(found.row_types(row)):
                try:
                    if uncalculated and (row, column) in uncalculated:
                        raise ValueError(NOT_CALCULATED)
                    if kind in _NUMBERS:
                        number, shown = _number(cells[column]), shown_by_style[style_of(row, column)]
                        cells[column] = shown(number) if shown else number
                    elif kind == xlrd.XL_CELL_BOOLEAN:
                        cells[column] = bool(cells[column])
                    elif kind == xlrd.XL_CELL_ERROR:
                        cells[column] = xlrd.error_text_from_code.get(cells[column], "#N/A")
                        on_error(row + 1, cells[column])
                except ValueError as error:
                    fault = fault or f"cell {cellname(row, column)}: {error}"
            while cells and cells[-1] == "":
                cells.pop()
            if cells and row + 1 == FULL_SHEET:
                raise Unreadable(
                    f"line {FULL_SHEET}: the sheet is filled to the last row that .xls has, so later rows may be "
                    "missing. Export the data as .xlsx or CSV."
                )
            yield row + 1, cells, fault

    def _read_sheets(self) -> None:
        cells = 0
        for position, name in enumerate(self._book.sheet_names()):
            self._placeholders = None
            with refusing_damage(DAMAGE, f"the sheet {name!r}: "):
                found = self._book.sheet_by_index(position)
            # An empty row takes memory too.
            cells += sum(max(found.row_len(row), 25) for row in range(found.nrows))
            if cells > MAX_CELLS:
                raise Unreadable(f"the workbook has over {MAX_CELLS:,} cells. Split it, or save it as .xlsx.")
            sheet = Sheet(name, str(position), not found.visibility)
            self._sheets[sheet] = found
            if self._placeholders:
                self._uncalculated[sheet] = self._placeholders

    def _watched_record(self) -> tuple[int, int, bytes]:
        """Gives xlrd the next record, and notes what xlrd ignores: overlapping sheets, and uncalculated formulas."""
        record: tuple[int, int, bytes] = self._next_record()
        code, size, data = record
        self._unread -= size + 4
        if self._unread < 0:
            raise ValueError("its sheets overlap")
        if code == _UNCALCULATED:
            self._placeholders = set()
        elif code == _FORMULA and self._placeholders is not None and data[6:14] in _PLACEHOLDERS:
            self._placeholders.add(struct.unpack_from("<HH", data))
        return record


def _opened(records: bytes, encoding: str | None) -> Any:
    if records[6:8] == _WORKSPACE:
        raise Unreadable("the file is a workspace of Excel 4. Save it as .xlsx.")
    try:
        return xlrd.book.open_workbook_xls(
            file_contents=records,
            logfile=io.StringIO(),
            encoding_override=encoding,
            formatting_info=True,
            on_demand=True,
            ragged_rows=True,
        )
    except xlrd.XLRDError as error:
        if "encrypted" in str(error):
            raise Unreadable(PROTECTED) from error
        raise


def _number(number: float) -> int | float:
    if not number.is_integer():
        return number
    # Going by the shortest form keeps 1E+23 from becoming 99999999999999991611392.
    return int(number) if abs(number) < 2**53 else int(Decimal(repr(number)))
