"""An Excel workbook's parts, opened within limits."""

import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO
from xml.etree.ElementTree import Element, XMLPullParser

from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.numbers import BUILTIN_FORMATS
from openpyxl.utils.cell import range_boundaries
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS

from bucketload.reading.limits import MAX_RECORD_SIZE, READ_SIZE
from bucketload.reading.source import Unreadable

# These are sizes after unpacking. A sheet streams, while its text and the other parts are held in memory.
MAX_SHEET_BYTES = 1_000_000_000
MAX_TEXT_BYTES = 200_000_000
MAX_PART_BYTES = 5_000_000
MAX_TAGS = 60_000_000
MAX_TEXTS = 5_000_000
MAX_MERGES = 200_000
MAX_ELEMENT_BYTES = 2 * MAX_RECORD_SIZE

NS = f"{{{SHEET_MAIN_NS}}}"
_MERGE = re.compile(rb"""mergeCell\s+ref=["']([A-Z]{1,3}\d{1,7}:[A-Z]{1,3}\d{1,7})""")
_ESCAPE = re.compile(r"_x((?![dD][89a-fA-F])[0-9a-fA-F]{4})_")
# Built-in formats that depend on the language, which openpyxl does not list.
_LOCAL_FORMATS = dict.fromkeys((*range(27, 37), *range(50, 59)), "yyyy-mm-dd")


@dataclass(frozen=True)
class Sheet:
    name: str
    part: str
    visible: bool


@dataclass(frozen=True)
class Merge:
    """Columns count from 0, as in a list of cells, and rows from 1, as lines do."""

    left: int
    top: int
    right: int
    bottom: int
    name: str


class Book:
    """openpyxl reads the workbook's structure, and the large parts are streamed here.

    Its own row reader cannot tell a formula without a result from a blank, and pads to any width it is told.
    """

    def __init__(self, file: IO[bytes]) -> None:
        reader = ExcelReader(file, read_only=True, keep_links=False)
        self._archive = reader.archive
        for entry in self._archive.infolist():
            if entry.filename.endswith((".rels", "[Content_Types].xml", "workbook.xml", "styles.xml")):
                self._check_size(entry.filename, MAX_PART_BYTES)
        with warnings.catch_warnings(action="ignore"):
            reader.read_manifest()
            for override in reader.package.Override:
                if override.ContentType.endswith(".main+xml"):
                    self._check_size(override.PartName.lstrip("/"), MAX_PART_BYTES)
            reader.read_workbook()
            self.sheets = [
                Sheet(sheet.name, link.target, sheet.state == "visible")
                for sheet, link in reader.parser.find_sheets()
                if link.Type.endswith("/worksheet")
            ]
        if not self.sheets:
            raise Unreadable("the workbook has no sheet that can be read. Save it as an Excel Workbook (.xlsx).")
        self.epoch = reader.wb.epoch
        self.uncalculated = b'fullCalcOnLoad="1"' in self._archive.read(reader.parser.workbook_part_name)
        self.formats = self._formats()
        strings = reader.package.find(SHARED_STRINGS)
        self.texts = self._texts(strings.PartName.lstrip("/")) if strings else []

    def rows(self, sheet: Sheet) -> Iterator[Element]:
        self._check_size(sheet.part, MAX_SHEET_BYTES)
        return self._elements(sheet.part, "sheetData", "row")

    def has_data(self, sheet: Sheet) -> bool:
        with self._archive.open(sheet.part) as part:
            # Unpacking is cheap next to parsing. A sheet that is too large to search is taken to have data.
            tail = b""
            for _ in range(MAX_TEXT_BYTES // READ_SIZE):
                if not (block := part.read(READ_SIZE)):
                    return False
                if re.search(rb"</(?:\w{1,20}:)?(?:v|is|f)>", tail + block):
                    return True
                tail = block[-30:]
        return True

    def merges(self, sheet: Sheet) -> list[Merge]:
        """They are listed after the rows, so this takes a quick pass of its own, which also checks the size."""
        self._check_size(sheet.part, MAX_SHEET_BYTES)
        names: set[bytes] = set()
        tags, tail = 0, b""
        with self._archive.open(sheet.part) as part:
            while block := part.read(READ_SIZE):
                tags += block.count(b"<") - block.count(b"</")
                # A name cut short at the block's end is found whole in the next.
                text = tail + block
                names.update(found[1] for found in _MERGE.finditer(text) if found.end() < len(text))
                tail = block[-100:]
                if tags > MAX_TAGS or len(names) > MAX_MERGES:
                    what = f"{MAX_TAGS:,} XML elements" if tags > MAX_TAGS else f"{MAX_MERGES:,} merged ranges"
                    raise Unreadable(f"the sheet {sheet.name!r} has over {what}. Split it, or save it as CSV.")
        merges = []
        for name in sorted(map(bytes.decode, names)):
            left, top, right, bottom = range_boundaries(name)
            merges.append(Merge(left - 1, top, right - 1, bottom, name))
        return merges

    def _check_size(self, part: str, most: int) -> None:
        # zipfile never unpacks more than the size that the archive states.
        if self._archive.getinfo(part).file_size > most:
            raise Unreadable(
                f"the workbook's part {part} unpacks to over {most // 10**6:,} MB. Split the file, or save it as CSV."
            )

    def _formats(self) -> list[str]:
        """The number format of each cell style."""
        part = "xl/styles.xml"
        if part not in self._archive.namelist():
            return []
        custom = {
            int(one.attrib["numFmtId"]): one.get("formatCode", "") for one in self._elements(part, "numFmts", "numFmt")
        }
        known = _LOCAL_FORMATS | BUILTIN_FORMATS | custom
        return [known.get(int(one.get("numFmtId", 0)), "") for one in self._elements(part, "cellXfs", "xf")]

    def _texts(self, part: str) -> list[str]:
        self._check_size(part, MAX_TEXT_BYTES)
        texts = []
        for element in self._elements(part, "sst", "si"):
            texts.append(text_of(element))
            if len(texts) > MAX_TEXTS:
                raise Unreadable(f"the workbook has over {MAX_TEXTS:,} different texts. Split it, or save it as CSV.")
        return texts

    def _elements(self, part: str, within: str, name: str) -> Iterator[Element]:
        """The children of one element, each dropped from the tree once it has been used."""
        parser: XMLPullParser[Element] = XMLPullParser(("start", "end"))
        within, name = NS + within, NS + name
        parent = None
        held = 0
        with self._archive.open(part) as file:
            while block := file.read(READ_SIZE // 4):
                held += len(block)
                if held > MAX_ELEMENT_BYTES:
                    raise Unreadable(f"{part} has a row or text of over {MAX_ELEMENT_BYTES >> 20} MiB. Trim it.")
                # Entities could multiply the size. No spreadsheet writes them.
                if parent is None and b"<!DOCTYPE" in block:
                    raise ValueError(f"{part} has a DOCTYPE")
                parser.feed(block)
                for event, element in parser.read_events():  # type: ignore[misc]
                    assert isinstance(element, Element)
                    if element.tag == name and event == "end" and parent is not None:
                        yield element
                        parent.remove(element)
                        held = 0
                    elif element.tag == within:
                        if event == "end":
                            return
                        parent = element
        parser.close()


def text_of(element: Element) -> str:
    """Plain or formatted text, without the phonetic guide that Japanese text may have."""
    runs = (child.findtext(NS + "t", "") for child in element if child.tag == NS + "r")
    return unescaped(element.findtext(NS + "t", "") + "".join(runs))


def unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)), text) if "_x" in text else text
