"""Writes changes as CSV, with a row for each field that differs, so that the columns are the same for every job."""

import csv
from collections.abc import Iterable, Iterator
from typing import Any, TextIO

from bucketload import exact_json
from bucketload.client.differences.listing import changed_fields
from bucketload.ledger.review.changes import ItemChange
from bucketload.reading.amendment_files import guarded_cells

COLUMNS = ("change", "key", "field", "field_change", "before", "after")


def write_changes_csv(file: TextIO, changes: Iterable[ItemChange]) -> int:
    """Writes the changes, and returns the number of items."""
    # With every cell quoted, no spreadsheet can split one at its own separator and find a formula in the rest.
    writer, items = csv.writer(file, quoting=csv.QUOTE_ALL), 0
    writer.writerow(COLUMNS)
    for change in changes:
        writer.writerows(map(guarded_cells, change_rows(change)))
        items += 1
    return items


def change_rows(change: ItemChange) -> Iterator[list[str]]:
    """Yields an item's rows. An item in which no field differs, such as a kept one, has one row without a field."""
    start, before, after = [change.change, value_text(change.key)], change.before or {}, change.after or {}
    names = changed_fields(change)
    for name in names:
        how = "added" if name not in before else "removed" if name not in after else "changed"
        yield [*start, name, how, value_text(before.get(name, "")), value_text(after.get(name, ""))]
    if not names:
        yield [*start, "", "", "", ""]


def value_text(value: Any) -> str:
    """Returns a text as it is, and any other value as JSON."""
    return value if isinstance(value, str) else exact_json.dumps(value, ascii_only=False)
