"""Writes a job's rejects to a file that can be edited, and reads the edited file back as an amendment.

Each record keeps its ordinal in the original file under `_src_row`, and with it its place in upload order.
"""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, BinaryIO, TextIO

from bucketload import exact_json
from bucketload.reading.formats import open_source
from bucketload.reading.json.values import parse_object
from bucketload.reading.records import AMENDMENT_FORMAT
from bucketload.reading.rejected import RejectedRecord
from bucketload.reading.source import (
    BadRecord,
    Broken,
    Layout,
    Payload,
    ReadOptions,
    Row,
    Source,
    Unreadable,
    cell_count_reason,
)
from bucketload.reading.tags import tag

ROW, LINE, REASON = OWN_COLUMNS = ("_src_row", "_src_line", "_src_reason")
# Only JSON Lines has this field. CSV puts the part's key in front of the line number instead, so that its first three
# columns are always the same.
PART = "_src_part"
NOT_AN_UPLOAD = (
    "this is a file of rejects, which holds only some of the records. Correct them in the original file's form, and "
    "upload that, with all other records if the feed is a snapshot. Or the recipient can load this file with "
    "`bucketload upload FILE --amends JOB`"
)
_NAME_BY_RECEIPT = re.compile(r"\.[0-9a-f]{12,}\.rejects\b", re.IGNORECASE)
_FIRST_NAME = re.compile(rf'[{{\s"]*{ROW}\b')
# A spreadsheet takes a cell that starts with one of these for a formula. An apostrophe in front prevents that, so a
# cell that starts with an apostrophe needs one more.
_GUARDED = frozenset("=+-@\t\r\n'＝＋－＠")
# A spreadsheet takes a cell that matches this for a number or a date, and saves it as another value: 00501 becomes 501.
# A short plain number and an ISO date keep their meaning, so they are left as they are.
_REWRITTEN = re.compile(
    r"""(?!((0|[1-9][0-9]{0,10})(\.[0-9]{1,4})?|\d{4}-\d\d-\d\d)\Z)(
        [.,($€£¥\s]*\d
        | (jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-./\s]*\d
    )""",
    re.IGNORECASE | re.VERBOSE,
)


def write_csv(file: TextIO, layout: Layout, rejects: Iterable[RejectedRecord]) -> None:
    """Writes the rejects as CSV. The `_src_` columns come first, so that a row with too many cells keeps them all."""
    columns = layout.columns or ()
    # With every cell quoted, no spreadsheet can split one at its own separator and find a formula in the rest.
    writer = csv.writer(file, delimiter=_delimiter_of(layout), quoting=csv.QUOTE_ALL)
    writer.writerow(guarded_cells([*OWN_COLUMNS, *columns]))
    for reject in rejects:
        record = {} if reject.record is None else reject.record
        cells = [record.get(name, "") for name in columns] if isinstance(record, dict) else record
        ours = [str(reject.ordinal), f"{reject.part}:{reject.line}" if reject.part else str(reject.line), reject.reason]
        writer.writerow(guarded_cells([*ours, *([cells] if isinstance(cells, str) else cells)]))


def _delimiter_of(layout: Layout) -> str:
    """Returns the separator for a file of rejects.

    It is that of the original file, unless no spreadsheet could open that.
    """
    return layout.delimiter if layout.delimiter and len(layout.delimiter) == 1 else ","


def write_json_lines(file: TextIO, layout: Layout, rejects: Iterable[RejectedRecord]) -> None:
    for reject in rejects:
        record = reject.record
        if isinstance(record, dict):
            record = dict.fromkeys(layout.columns or ()) | record
        entry = {ROW: reject.ordinal, LINE: reject.line, REASON: reject.reason, "record": tag(record)}
        file.write(exact_json.dumps(entry | ({PART: reject.part} if reject.part else {})) + "\n")


def is_amendment_file(head: bytes) -> bool:
    return ROW.encode() in head


def check_upload_not_rejects(key: str, head: bytes) -> None:
    """Refuses a file of rejects by its start, or by its name, since its sender may have removed the first columns."""
    if _FIRST_NAME.match(head.decode("utf-8-sig", "replace")) or _NAME_BY_RECEIPT.search(key.rpartition("/")[2]):
        raise Unreadable(NOT_AN_UPLOAD)


def check_row_not_reject(row: Row) -> Row:
    """Returns a file's first row. It refuses a file of rejects that is compressed, or is a folder's part."""
    content = row[1].content if isinstance(row[1], Broken) else row[1]
    start = content[0] if isinstance(content, list) and content else content
    if isinstance(start, str) and _FIRST_NAME.match(start):
        raise Unreadable(NOT_AN_UPLOAD)
    return row


class AmendmentFile:
    """An edited file of rejects that is being read.

    For each row that `source` gives, `ordinals` gains the row's ordinal in the original file, or None for a new row.
    """

    def __init__(self, stream: BinaryIO, name: str, original: Layout) -> None:
        self.ordinals: deque[int | None] = deque()
        delimiter = _delimiter_of(original)
        options = ReadOptions(expected=OWN_COLUMNS, delimiter=None if delimiter in ",;\t|" else delimiter)
        opened = open_source(stream, name, options)
        columns = opened.layout.columns
        if columns is None:
            layout, split = replace(original, format=AMENDMENT_FORMAT), _split_json
        elif opened.layout.format == "csv" and columns[: len(OWN_COLUMNS)] == OWN_COLUMNS:
            # The original's delimiter says how its numbers are written, whatever this file was saved with.
            layout, split = replace(original, columns=tuple(map(_unguard, columns[len(OWN_COLUMNS) :]))), _split_cells
        else:
            raise Unreadable(f"keep the file as CSV or JSON Lines, with {', '.join(OWN_COLUMNS)} as its first columns")

        def rows() -> Iterator[Row]:
            for line, payload in opened.rows:
                row, rest = split(payload, layout)
                if row not in (None, "") and not (str(row).isascii() and str(row).isdigit() and len(str(row)) < 10):
                    raise Unreadable(f"line {line}: {ROW} was changed to {str(row)[:20]!r}. Leave it as it was")
                self.ordinals.append(None if row in (None, "") else int(row))
                yield line, rest

        self.source = Source(layout, rows(), opened.notes)


def _split_cells(payload: Payload, layout: Layout) -> tuple[Any, Payload]:
    content = payload.content if isinstance(payload, Broken) else payload
    if isinstance(content, str):
        return None, payload
    cells = [_unguard(cell) for cell in content[len(OWN_COLUMNS) :]]
    if isinstance(payload, Broken):
        return content[0], Broken(cell_count_reason(len(cells), len(layout.columns or ())), cells)
    return content[0], cells if any(cells) else Broken("the row is empty. Fill it in from the original file", cells)


def _split_json(payload: Payload, layout: Layout) -> tuple[Any, Payload]:
    try:
        entry = parse_object(payload) if isinstance(payload, str) else {}
    except BadRecord:
        entry = {}
    if "record" not in entry:
        return entry.get(ROW), payload
    # A line that was not JSON at all is held as text.
    return entry.get(ROW), _text_of(entry["record"])


def _text_of(record: Any) -> str:
    return record.encode(errors="backslashreplace").decode() if isinstance(record, str) else exact_json.dumps(record)


def guarded_cells(cells: list[str]) -> list[str]:
    """Returns the cells in the form in which a spreadsheet keeps each as it is."""
    return [f"'{cell}" if _needs_guard(cell) else cell for cell in cells]


def _needs_guard(cell: str) -> bool:
    return cell[:1] in _GUARDED or cell.lstrip()[:1] in _GUARDED or bool(_REWRITTEN.match(cell))


def _unguard(cell: str) -> str:
    return cell.removeprefix("'")
