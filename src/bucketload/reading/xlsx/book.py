"""Reads an Excel workbook's sheets, styles and shared texts."""

import re
from collections.abc import Iterator
from typing import IO
from xml.etree.ElementTree import Element

from openpyxl.utils.cell import range_boundaries
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH

from bucketload.reading.limits import READ_SIZE
from bucketload.reading.sheets.number_formats import BUILT_IN
from bucketload.reading.sheets.workbook import MAX_MERGES, MergedRange, Sheet, too_much_in
from bucketload.reading.source import Unreadable
from bucketload.reading.xlsx.growing_tree import namespace_of
from bucketload.reading.xlsx.parts import Relationship, WorkbookParts

# These are sizes after unpacking. A sheet streams, while the shared texts are held in memory.
MAX_SHEET_BYTES = 1_000_000_000
MAX_TEXT_BYTES = 200_000_000
MAX_TAGS = 60_000_000
MAX_TEXTS = 5_000_000

# XML writes true in either of these ways.
TRUE = ("1", "true")

_MERGE = re.compile(rb"""mergeCell\s+ref=["']([A-Z]{1,3}\d{1,7}:[A-Z]{1,3}\d{1,7})""")
# This matches the escape of one UTF-16 code unit, or the two that make up a character such as an emoji. Half of a pair
# stays as it is.
_ESCAPE = re.compile(r"_x((?i:d[89ab][0-9a-f]{2}))__x((?i:d[c-f][0-9a-f]{2}))_|_x((?i:(?!d[89a-f])[0-9a-f]{4}))_")


class Book:
    """An open Excel workbook, which gives its sheets and their rows as XML.

    openpyxl's own reader is not used, as it loads neither Strict Open XML nor styles under another name. It also cannot
    tell a formula without a result from a blank, and pads a row to any width that it is told.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self._parts = WorkbookParts(file)
        main = _part_of_kind(self._parts.relationships(""), "officeDocument")
        if main is None:
            raise ValueError("it names no workbook part")
        workbook, links = self._parts.tree(main), self._parts.relationships(main)
        self.sheets = list(_sheets(workbook, links))
        if not self.sheets:
            raise Unreadable("the workbook has no sheet that can be read. Save it as an Excel Workbook (.xlsx).")
        self.epoch = MAC_EPOCH if _is_set(workbook, "workbookPr", "date1904") else WINDOWS_EPOCH
        self.uncalculated = _is_set(workbook, "calcPr", "fullCalcOnLoad")
        styles, strings = _part_of_kind(links, "styles"), _part_of_kind(links, "sharedStrings")
        # Some programs name parts that they had no need to write.
        self.formats = _formats(self._parts.tree(styles)) if styles and styles in self._parts else []
        self.texts = self._texts(strings) if strings and strings in self._parts else []

    def rows(self, sheet: Sheet) -> Iterator[Element]:
        return self._parts.elements(sheet.part, "sheetData", "row", MAX_SHEET_BYTES)

    def has_data(self, sheet: Sheet) -> bool:
        with self._parts.open(sheet.part) as part:
            # Unpacking is cheap next to parsing. A sheet that is too large to search is taken to have data.
            tail = b""
            for _ in range(MAX_TEXT_BYTES // READ_SIZE):
                if not (block := part.read(READ_SIZE)):
                    return False
                if re.search(rb"</(?:\w{1,20}:)?(?:v|is|f)>", tail + block):
                    return True
                tail = block[-30:]
        return True

    def merges(self, sheet: Sheet) -> list[MergedRange]:
        """Returns the sheet's merged ranges.

        A sheet lists them after its rows, so this takes a quick pass of its own, which also checks the sheet's size.
        """
        names: set[bytes] = set()
        tags, tail = 0, b""
        with self._parts.open(sheet.part, MAX_SHEET_BYTES) as part:
            while block := part.read(READ_SIZE):
                tags += block.count(b"<") - block.count(b"</")
                # A name cut short at the block's end is found whole in the next.
                text = tail + block
                names.update(found[1] for found in _MERGE.finditer(text) if found.end() < len(text))
                tail = block[-100:]
                if tags > MAX_TAGS or len(names) > MAX_MERGES:
                    what = f"{MAX_TAGS:,} XML elements" if tags > MAX_TAGS else f"{MAX_MERGES:,} merged ranges"
                    raise too_much_in(sheet, what)
        merges = []
        for name in sorted(map(bytes.decode, names)):
            left, top, right, bottom = range_boundaries(name)
            merges.append(MergedRange(left - 1, top, right - 1, bottom, name))
        return merges

    def _texts(self, part: str) -> list[str]:
        texts = []
        for element in self._parts.elements(part, "sst", "si", MAX_TEXT_BYTES):
            texts.append(text_of(element))
            if len(texts) > MAX_TEXTS:
                raise Unreadable(f"the workbook has over {MAX_TEXTS:,} different texts. Split it, or save it as CSV.")
        return texts


def _part_of_kind(links: dict[str, Relationship], kind: str) -> str | None:
    return next((link.part for link in links.values() if link.kind == kind), None)


def _sheets(workbook: Element, links: dict[str, Relationship]) -> Iterator[Sheet]:
    """Yields the sheets that hold cells, which leaves out charts and macros."""
    for sheet in workbook.iterfind("{*}sheets/{*}sheet"):
        link_id = next((value for name, value in sheet.items() if name.endswith("}id")), "")
        if link_id and (link := links[link_id]).kind == "worksheet":
            yield Sheet(unescaped(sheet.attrib["name"]), link.part, sheet.get("state", "visible") == "visible")


def _is_set(workbook: Element, tag: str, attribute: str) -> bool:
    return any(element.get(attribute) in TRUE for element in workbook.iterfind("{*}" + tag))


def _formats(styles: Element) -> list[str]:
    """Returns the number format of each cell style."""
    known = BUILT_IN | {
        int(one.attrib["numFmtId"]): one.get("formatCode", "") for one in styles.iterfind("{*}numFmts/{*}numFmt")
    }
    return [known.get(int(one.get("numFmtId", 0)), "") for one in styles.iterfind("{*}cellXfs/{*}xf")]


def text_of(element: Element) -> str:
    """Returns an element's plain or formatted text, without the phonetic guide that Japanese text may have."""
    namespace = namespace_of(element)
    if len(element) == 1 and element[0].tag == namespace + "t":
        return unescaped(element[0].text or "")
    runs = (child.findtext(namespace + "t", "") for child in element if child.tag == namespace + "r")
    return unescaped(element.findtext(namespace + "t", "") + "".join(runs))


def unescaped(text: str) -> str:
    if "_x" not in text:
        return text
    return _ESCAPE.sub(lambda found: bytes.fromhex("".join(found.groups(""))).decode("utf-16-be"), text)
