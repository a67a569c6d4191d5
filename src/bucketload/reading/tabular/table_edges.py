"""Recognises rows that people add to a table: units below the header, subtotals, and totals and footnotes at the end.

Each `as_` function returns None for a record, a skipped row if it is sure, and a reject if it is in doubt.
"""

import math
import re
from collections.abc import Sequence

from bucketload.reading.source import Broken
from bucketload.reading.tabular import row_shapes as shapes
from bucketload.reading.tabular.row_shapes import NUMBER, TEXT, filled, is_value

SKIP_ADVICE = "If it is not data, match it with skip_rows= on the feed"
_KEEP_ADVICE = 'If every row is a record, set skip_rows=""'
# A label such as "Total" decides nothing alone. It only confirms a sum or a shape that could be chance.
_TOTAL = re.compile(r"\b((sub)?totals?|sum)\b", re.IGNORECASE)
_SUBTOTAL = re.compile(r"(sub-?|.+ (sub)?)totals?:?", re.IGNORECASE)
_BRACKETED = re.compile(r"\(.*\)|\[.*\]")


def as_units(row: list[str], below: Sequence[list[str]]) -> Broken | None:
    """Judges a table's first row.

    It may be units if it has no values, and has text where the rows below have values.
    """
    if any(map(is_value, row)) or not (units := shapes.text_above_values(row, below)):
        return None
    first = row[0].strip().casefold()
    no_key = first in ("unit", "units") or (not first and all(each[0].strip() for each in below[:2]))
    if all(_BRACKETED.fullmatch(cell.strip()) for cell in units):
        plain = no_key or row[0] in units or len(set(units)) > 1 or len(filled(row)) == len(units)
        return Broken("a row of units", row, skipped=True) if plain else _doubtful("units", row)
    # One word among numbers, or the same word twice, is more likely a missing value.
    if no_key or (len(below) > 1 and (len(set(units)) > 1 or len(units) == len(row) > 1)):
        return _doubtful("units or a second header", row)
    return None


def is_labelled_total(row: list[str]) -> bool:
    """Returns whether the row is a label such as `East total`, and otherwise only numbers and blanks."""
    label, *others = filled(row) or [""]
    return bool(_TOTAL.search(label)) and set(map(shapes.kind_of, others)) == {NUMBER}


def as_subtotal(row: list[str], group: Sequence[list[str]], first: Sequence[list[str]]) -> Broken | None:
    """Judges a row that is labelled as a total.

    It may be a subtotal if it adds up the `group` above it, or has blanks where the table's `first` records have none.
    """
    gaps = _gaps(row, [*first, *group]) if first else []
    if any(_adds_up(cell, _terms(group, at), 1 if gaps else 2, rounded=True) for at, cell in enumerate(row)):
        plain = gaps and (len(group) > 1 or len(first) == 1 or _SUBTOTAL.fullmatch(filled(row)[0]))
        return Broken("a row of totals", row, skipped=True) if plain else _doubtful("totals", row)
    return _doubtful("totals", row) if gaps and _SUBTOTAL.fullmatch(filled(row)[0]) else None


def as_totals(row: list[str], above: Sequence[list[str]], complete: bool) -> Broken | None:
    """Judges a table's last row, which may be totals if it adds up the others.

    `above` has all the other rows if `complete` is true, and otherwise only the first ones.
    """
    if is_value(row[0]) or not above:
        return None
    labelled = any(_TOTAL.search(cell) for cell in filled(row)[:1])
    texts = shapes.shape_of(row).count(TEXT)
    gaps = _gaps(row, above)
    no_key = 0 in gaps or shapes.column_kind(above, 0) != TEXT
    # A row that has a key like the others, and no label, is a record whatever its numbers add up to.
    if not (labelled or (no_key and (gaps or texts <= 1))):
        return None
    odd = no_key or bool(gaps)
    adds_up = beyond_chance = False
    for at, cell in enumerate(row):
        if (total := _amount(cell)) is not None and (total or labelled):
            terms = _terms(above, at)
            if complete and _adds_up(cell, terms, 1 if labelled and odd else 2, rounded=labelled):
                adds_up = True
                beyond_chance |= len(terms) > 2 and len(re.sub(r"\D", "", cell).strip("0")) > 2
            elif not complete and total > sum(terms) > 0:
                return _doubtful("totals", row)
    if (adds_up and labelled and odd) or (beyond_chance and no_key and texts == len(filled(row[:1]))):
        return Broken("a row of totals", row, skipped=True)
    if adds_up or (labelled and no_key):
        return _doubtful("totals", row)
    return None


def as_footnote(row: list[str], above: Sequence[list[str]], set_apart: bool, short_rows: bool) -> Broken | None:
    """Judges a row that has no record below it.

    It may be a footnote if it is a line of text, where the rows above have more or other cells.
    """
    if not above or shapes.kind_of(row[0]) != TEXT:
        return None
    width = len(above[0])
    no_key = shapes.column_kind(above, 0) != TEXT
    name = row[0].istitle() and row[0][0].isalpha() and ":" not in row[0]
    prose = not name and len(row[0].split()) > max(2, *(len(each[0].split()) for each in above))
    if len(filled(row)) > 1:
        sentence = shapes.is_sentence(row) and not any(map(shapes.is_sentence, above))
        unlike = sentence or len(row) < width or row[0].endswith(":")
        return _doubtful("a footnote", row) if set_apart and unlike and (sentence or no_key or not short_rows) else None
    if any(len(filled(each)) == 1 for each in above) and not (no_key and prose):
        return _doubtful("a footnote", row) if set_apart and (no_key or prose) else None
    too_short = len(row) < width and not short_rows
    if set_apart and (no_key or prose or (too_short and " " in row[0].strip())):
        return Broken("a footnote", row, skipped=True)
    # One word in a row with all its separators is a key, such as A3 below 1 and 2.
    unlike_keys = no_key and (len(row) < width or " " in row[0].strip())
    return _doubtful("a footnote", row) if set_apart or unlike_keys or (prose and not too_short) else None


def _gaps(row: list[str], others: Sequence[list[str]]) -> list[int]:
    """Returns the columns that are blank in this row alone."""
    return [at for at, cell in enumerate(row) if not cell.strip() and len(shapes.column_of(others, at)) == len(others)]


def _terms(rows: Sequence[list[str]], at: int) -> list[float]:
    return [amount for cell in shapes.column_of(rows, at) if (amount := _amount(cell))]


def _adds_up(cell: str, terms: list[float], fewest: int, rounded: bool) -> bool:
    """Returns whether the cell is the sum of the terms, of which there must be at least `fewest`.

    A spreadsheet adds up before it rounds, so each term that it shows may be half a cent off.
    """
    total = _amount(cell)
    if total is None or len(terms) < fewest:
        return False
    slack = 0.005 * (len(terms) + 1) if rounded and any(term % 1 for term in terms) else 0
    return math.isclose(total, sum(terms), abs_tol=slack)


def _doubtful(what: str, row: list[str]) -> Broken:
    return Broken(f"the row looks like {what}, and not like the records around it. {SKIP_ADVICE}. {_KEEP_ADVICE}", row)


def _amount(cell: str) -> float | None:
    """Returns the cell's number, exactly enough to compare a sum, or None if it has none.

    A point or comma before three digits is taken to group them, and any other to be the decimal mark.
    """
    if shapes.kind_of(cell) != NUMBER:
        return None
    digits = re.sub(r"(?<=[1-9])[.,](?=\d{3}\b)|(?<=\d0)[.,](?=\d{3}\b)|[^\d.,-]", "", cell.replace("(", "-"))
    try:
        return float(digits.replace(",", "."))
    except ValueError:
        return None
