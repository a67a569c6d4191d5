"""Finds what each column of a file holds: its type, its blanks and some examples. `check` and `new` both use this."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, time
from itertools import filterfalse
from typing import Any, TypeAlias

from bucketload.error_text import shorten
from bucketload.feeds.values import dates, numbers
from bucketload.feeds.values.blanks import DATABASE_NULL, LIKELY_NULLS, is_null, without_export_marks
from bucketload.jobs.check.column_names import meaning_of
from bucketload.reading import BadRecord, Broken, Layout, Row, to_record
from bucketload.reading.source import ESCAPE_ADVICE
from bucketload.reading.staged_rows import encode_row

# A block holds some records. It maps the name of each column to those of its values that are not blank.
Block: TypeAlias = dict[str, Sequence[Any]]

EXAMPLES, EXAMPLE_WIDTH = 3, 30
# JSON records can bring new names without end.
MOST_COLUMNS = 2000
# Rows are taken a block at a time, so that most of the work on a column is done by Python's built-in functions.
BLOCK_BYTES = 128 << 10
# The columns remember this many texts between them, so as not to work out their types again.
REMEMBERED = 200_000
# A version is taken to have at most this many digits after its point.
VERSION_DIGITS = 3
# A bare number has no currency sign, plus sign, space or apostrophe.
_BARE_NUMBER = re.compile(r"-?[0-9](?:[0-9.,]{0,36}[0-9])?")
# This matches text that may be a number with any of those. It has no exponent, because 12E3 is as likely a code.
_FORMATTED_NUMBER = re.compile(r"[^0-9eE]{0,6}[0-9](?:[^eE]{0,36}[0-9])?[^0-9eE.,]{0,6}")
_CODE = re.compile(r"-0|[^0-9.,]*0[0-9].*", re.DOTALL)
# These two match whole numbers that may be codes or telephone numbers. The column's name or other values decide.
_LONG_DIGITS = re.compile(r"-?[0-9]{12,}")
_SPACED_OR_SIGNED = re.compile(r"[+(]?[\d\s]+[-)]?")
# This matches text with a year in full, and no more decimals of a second than a datetime keeps.
_FULL_DATE = re.compile(r"(?=.*\d{4})(?!.*[.,]\d{7}).{8,50}")
# What a number shows about its column depends only on its form: its marks, and which of its digits are zeros.
_TO_FORM = str.maketrans("23456789", "11111111")
# Such dates of one length all show the same about their column, as long as they are in the calendar.
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?(?:Z|[-+]\d\d:[0-5]\d)?)?", re.ASCII)
_MARKS: tuple[numbers.Style, ...] = (".", ",")
_ORDERS: tuple[dates.Order, ...] = ("dmy", "mdy")
# A missing number in Parquet is often NaN. This is how `nulls` names it.
_NAN = "nan"
_MARKERS = LIKELY_NULLS | {_NAN}
_WIDER = {frozenset({"int", "Decimal"}): "Decimal"}
_NUMBERS = {"int", "Decimal"}
_TYPED = {"int", "Decimal", "bool", "date", "datetime", "str"}


@dataclass
class Column:
    """What the values of one column have shown so far about its type."""

    name: str
    filled: int = 0
    examples: list[str] = field(default_factory=list)
    # These are the texts such as NULL that the column has. They have no say in its type.
    markers: set[str] = field(default_factory=set)
    # All of the column's values can be read under these decimal marks and these date orders.
    marks: set[numbers.Style] = field(default_factory=lambda: set(_MARKS))
    orders: set[dates.Order] = field(default_factory=lambda: set(_ORDERS))
    # These are the types of the values that are text in the file, and of those that the format has typed.
    _read: set[str] = field(default_factory=set)
    _given: set[str] = field(default_factory=set)
    # This is true if the user has given the decimal mark, so that `marks` starts with that one alone.
    has_given_mark: bool = False
    _has_comma: bool = False
    # This is true if a number has a sign or a grouping that no version and no list of numbers has.
    _is_formatted: bool = False
    _currencies: set[str] = field(default_factory=set)
    _doubt: str = ""
    # These are the fewest digits after a point, and the most that end in a zero. Numbers are not written both as 1.9
    # and as 1.10, but versions are.
    _fewest_decimals: int = VERSION_DIGITS
    _most_padded_decimals: int = 0
    # These are the forms of numbers, and the dates, that the column has had already.
    _number_forms: set[str] = field(default_factory=set)
    _dates: set[str] = field(default_factory=set)

    @property
    def is_text(self) -> bool:
        """Whether the file gives every value as text."""
        return not self._given

    @property
    def has_typed_numbers(self) -> bool:
        """Whether the file gives some value as a number of its format, and not as text."""
        return not self._given.isdisjoint(_NUMBERS)

    @property
    def has_only_numbers(self) -> bool:
        """Whether every value is a number, even if the column is kept as text."""
        return self._text_types() | self._given <= _NUMBERS

    @property
    def has_only_whole_numbers(self) -> bool:
        return self._text_types() | self._given == {"int"}

    @property
    def is_amount(self) -> bool:
        """Whether the name or the values show that the column's numbers are neither versions nor lists."""
        return self._is_formatted or self.has_given_mark or meaning_of(self.name) == "amount"

    @property
    def may_have_decimal_commas(self) -> bool:
        return self._has_comma and self.marks == {","} and "str" not in self._read

    def add(self, values: Sequence[Any], remember: int) -> None:
        """Takes in more values, none of which may be blank. It remembers up to `remember` texts of each kind."""
        self.filled += len(values)
        if len(self.examples) < EXAMPLES:
            self._add_examples(dict.fromkeys(map(str, values)))
        try:
            texts = list(map(str.strip, values))
        except TypeError:
            texts = [value.strip() for value in values if isinstance(value, str)]
            self._add_given(values)
        if markers := _MARKERS.intersection(texts):
            self.markers |= markers
            texts = list(filterfalse(markers.__contains__, texts))
        if "str" not in self._read and not self._dates.issuperset(texts):
            self._add_texts(texts)
        for known in (self._number_forms, self._dates):
            if len(known) > remember:
                known.clear()

    def settle(self, *, points_are_plain: bool) -> tuple[str, str]:
        """Returns the name of the column's Python type, and the reason if it is text but looks like another type."""
        types = self._text_types() | self._given
        kind = _WIDER.get(frozenset(types)) or (next(iter(types)) if len(types) == 1 else "")
        if self._given:
            return kind if kind in _TYPED and not self._read else "Any", ""
        if "code" in types and "str" not in types:
            return "str", "leading zeros or long digit strings, as in a code"
        if kind in _NUMBERS and len(self._currencies) > 1:
            return "str", "the amounts are in more than one currency"
        if types == {"date", "datetime"}:
            return "str", "only some of the dates have a time of day"
        if kind == "Decimal" and not (self._has_comma or self.has_given_mark):
            if self._most_padded_decimals > self._fewest_decimals and not self.is_amount:
                return "str", "a value such as 1.10 may be a version, which is not 1.1"
            # With points alone, 1.234 is a fraction where the format says so, and 10.100.200 is no number.
            if "." not in self.marks:
                return "str", "the points may not be thousands separators"
            if points_are_plain:
                self.marks = {"."}
        answers = self.marks if kind == "Decimal" else self.orders
        if not answers:
            return "str", "the values are not all written in one way"
        if kind and kind != "str" and len(answers) > 1 and self._doubt:
            return "str", f"{self._doubt} can be read in two ways"
        return kind or "str", ""

    def _text_types(self) -> set[str]:
        """Returns the types of the text values, once it is decided whether doubtful digits are numbers or codes."""
        meaning, types = meaning_of(self.name), self._read - {"long", "spaced or signed"}
        if meaning in ("id", "code", "digits"):
            return types | {"code"} if types != self._read or self._is_formatted else types
        are_numbers = meaning in ("amount", "count") or "Decimal" in types
        if "long" in self._read:
            # Codes have about one length, while amounts have many.
            types.add("int" if are_numbers or "int" in self._read else "code")
        if "spaced or signed" in self._read:
            types.add("Decimal" if are_numbers else "code")
        return types

    def _add_examples(self, texts: Iterable[str]) -> None:
        for text in texts:
            if (example := shorten(text, EXAMPLE_WIDTH)) not in self.examples:
                self.examples.append(example)
                if len(self.examples) == EXAMPLES:
                    return

    def _add_given(self, values: Sequence[Any]) -> None:
        types = set(map(type, values))
        self._given |= {kind.__name__ for kind in types if not issubclass(kind, str | float)}
        for value in [value for value in values if isinstance(value, float)] if float in types else ():
            if math.isnan(value):
                self.markers.add(_NAN)
            else:
                self._given.add("Decimal" if math.isfinite(value) else "float")

    def _add_texts(self, texts: list[str]) -> None:
        forms = "\n".join(texts).translate(_TO_FORM).split("\n")
        if len(forms) != len(texts):
            forms = [text.translate(_TO_FORM) for text in texts]
        if self._number_forms.issuperset(forms):
            return
        if _are_iso_dates(texts):
            self._dates.update(texts)
            self._read.update(map(self._text_type, {len(text): text for text in texts}.values()))
            return
        for text, form in zip(texts, forms, strict=True):
            if form in self._number_forms or text in self._dates:
                continue
            kind = self._text_type(text)
            self._read.add(kind)
            if kind == "str":
                return
            if kind in ("date", "datetime"):
                self._dates.add(text)
            else:
                self._number_forms.add(form)

    def _text_type(self, text: str) -> str:
        if kind := self._number_type(text):
            return "code" if _CODE.fullmatch(text) else kind
        if _FULL_DATE.fullmatch(text) and (times := _times_of_day(text)):
            self.orders &= times.keys()
            self._doubt = self._doubt or dates.doubtful_date(text) or ""
            return "datetime" if ":" in text or time() not in times.values() else "date"
        return "str"

    def _number_type(self, text: str) -> str | None:
        """Returns the type of a text that is a number, and notes what it shows about the column."""
        if _LONG_DIGITS.fullmatch(text):
            return "long"
        is_bare = _BARE_NUMBER.fullmatch(text) is not None
        if is_bare and text.lstrip("-").isdigit():
            return "int"
        if not (is_bare or _FORMATTED_NUMBER.fullmatch(text)):
            return None
        if not (marks := {mark for mark in _MARKS if _is_number(text, mark)}):
            return None
        if _SPACED_OR_SIGNED.fullmatch(text):
            return "spaced or signed"
        self.marks &= marks
        self._has_comma |= "," in text
        self._is_formatted |= not is_bare
        self._currencies.update(numbers.CURRENCY.findall(text))
        if 0 < (decimals := len(text.partition(".")[2])) <= VERSION_DIGITS:
            self._fewest_decimals = min(self._fewest_decimals, decimals)
            if text.endswith("0"):
                self._most_padded_decimals = max(self._most_padded_decimals, decimals)
        self._doubt = self._doubt or numbers.doubtful_number(text) or ""
        return "Decimal"


class FileProfile:
    """The columns of one file. Its memory does not grow with the rows."""

    def __init__(
        self,
        layout: Layout,
        nulls: Collection[str] = (),
        decimal: numbers.Style | None = None,
        date_order: dates.Order | None = None,
    ) -> None:
        self._layout, self._nulls = layout, frozenset(nulls)
        self._decimal, self._date_order = decimal, date_order
        self.columns = {name: self.new_column(name) for name in layout.columns or ()}
        self.records = self.broken = 0
        # This is the line of the first broken row, with the reason.
        self.first_broken = ""
        self.seems_escaped = self.has_more_columns = False

    def new_column(self, name: str) -> Column:
        """Returns an empty column that follows the given decimal mark and date order."""
        return Column(
            name,
            marks={self._decimal} if self._decimal else set(_MARKS),
            orders={self._date_order} if self._date_order else set(_ORDERS),
            has_given_mark=self._decimal is not None,
        )

    def read(self, rows: Iterable[Row]) -> Iterator[Block]:
        """Takes in the rows of a whole file, and yields them as blocks."""
        gathered, size = [], 0
        for row in rows:
            gathered.append(row)
            size += len(encode_row(row))
            if size >= BLOCK_BYTES:
                yield self.add(gathered)
                gathered, size = [], 0
        yield self.add(gathered)

    def add(self, rows: Sequence[Row]) -> Block:
        block: Block = {}
        for name, values in (self._from_plain_cells(rows) or self._from_records(rows)).items():
            if name not in self.columns:
                if len(self.columns) >= MOST_COLUMNS:
                    self.has_more_columns = True
                    continue
                self.columns[name] = self.new_column(name)
            block[name] = self.without_blanks(values)
            self.columns[name].add(block[name], REMEMBERED // len(self.columns))
        return block

    def type_of(self, column: Column) -> tuple[str, str]:
        """Returns a column's type and any doubt about it, in the light of the format and the other columns."""
        # Beside a column with 1,5 in it, 1.234 may be over a thousand.
        commas = any(other.may_have_decimal_commas for other in self.columns.values())
        kind, doubt = column.settle(points_are_plain=self._layout.delimiter in (None, ",") and not commas)
        if kind not in _NUMBERS or not column.is_text or meaning_of(column.name) == "amount":
            return kind, doubt
        if any(other.has_typed_numbers for other in self.columns.values()):
            return "str", "the file has numbers of its format's own, and writes these as text"
        if self._layout.delimiter == "," and kind == "Decimal" and column.marks == {","} and not column.is_amount:
            return "str", "in a comma-separated file, a value such as 2,4 may be a list"
        return kind, doubt

    def blanks(self, column: Column) -> int:
        return self.records - column.filled

    def _from_plain_cells(self, rows: Sequence[Row]) -> Block | None:
        """Returns the rows as a block if each has text for every column and no export's mark, or else None."""
        names, payloads = self._layout.columns or (), [payload for _, payload in rows]
        cells = [payload for payload in payloads if isinstance(payload, list) and len(payload) == len(names)]
        if not (names and cells) or len(cells) < len(rows):
            return None
        columns = list(zip(*cells, strict=True))
        try:
            text = "".join(map("".join, columns))
        except TypeError:
            return None
        if ("\\" in text and DATABASE_NULL in text) or ("=" in text and '="' in text):
            return None
        self.records += len(rows)
        return dict(zip(names, columns, strict=True))

    def _from_records(self, rows: Sequence[Row]) -> Block:
        values = defaultdict(list)
        for line, payload in rows:
            try:
                record = without_export_marks(to_record(payload, self._layout))
            except BadRecord as error:
                if not (isinstance(payload, Broken) and payload.skipped):
                    self.broken += 1
                    self.first_broken = self.first_broken or f"line {line}: {error}"
                self.seems_escaped |= ESCAPE_ADVICE in str(error)
                continue
            self.records += 1
            for name, value in record.items():
                values[name].append(value)
        return dict(values)

    def without_blanks(self, values: Sequence[Any]) -> list[Any]:
        try:
            filled = list(filter(str.strip, values))
        except TypeError:
            filled = [value for value in values if value is not None and (not isinstance(value, str) or value.strip())]
        return [value for value in filled if not is_null(value, self._nulls)] if self._nulls else filled


def _are_iso_dates(texts: Sequence[str]) -> bool:
    with suppress(ValueError):
        return all(map(_ISO_DATE.fullmatch, texts)) and all(map(datetime.fromisoformat, texts))
    return False


def _is_number(text: str, mark: numbers.Style) -> bool:
    try:
        numbers.read_number(text, mark, fixed=True)
    except ValueError:
        return False
    return True


def _times_of_day(text: str) -> dict[dates.Order, time]:
    """Returns the time of day under each order in which the text is a date."""
    found = {}
    for order in _ORDERS:
        with suppress(ValueError):
            found[order] = dates.read_datetime(text, order, fixed=True).time()
    return found
