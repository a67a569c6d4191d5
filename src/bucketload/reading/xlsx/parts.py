"""Reads the XML files, called parts, in a workbook's zip archive, within limits on their size."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO
from urllib.parse import unquote
from xml.etree.ElementTree import Element, XMLParser
from zipfile import ZipFile

from bucketload.reading.limits import MAX_RECORD_SIZE, READ_SIZE
from bucketload.reading.source import Unreadable
from bucketload.reading.xlsx.growing_tree import GrowingTree, WithoutDoctype

# This limits the unpacked size of a part that is parsed whole.
MAX_PART_BYTES = 5_000_000
MAX_ELEMENT_BYTES = 2 * MAX_RECORD_SIZE

# XML is parsed in small blocks, whose elements are freed before the garbage collector spends time on them. Large blocks
# are used only to get through a long row.
_SMALL_BLOCK, _LARGE_BLOCK = READ_SIZE // 32, READ_SIZE // 4


@dataclass(frozen=True)
class Relationship:
    """A link from one part of a workbook to another, such as from the workbook to its styles."""

    # This is the last word of its type, such as "styles". The rest differs in Strict Open XML.
    kind: str
    part: str


class WorkbookParts:
    """The XML parts in one workbook's zip archive, which can be opened by name."""

    def __init__(self, file: IO[bytes]) -> None:
        self._archive = ZipFile(file)
        self._entries = {_comparable(entry.filename): entry for entry in self._archive.infolist()}

    def __contains__(self, part: str) -> bool:
        return _comparable(part) in self._entries

    def open(self, part: str, most_bytes: int | None = None) -> IO[bytes]:
        if part not in self:
            raise ValueError(f"it has no part {part}")
        entry = self._entries[_comparable(part)]
        # zipfile never unpacks more than the size that the archive states.
        if most_bytes is not None and entry.file_size > most_bytes:
            raise Unreadable(
                f"the workbook's part {part} unpacks to over {most_bytes // 10**6:,} MB. "
                "Split the file, or save it as CSV."
            )
        return self._archive.open(entry)

    def relationships(self, part: str) -> dict[str, Relationship]:
        """Returns the links from a part to other parts, by their ids. The part "" stands for the file as a whole."""
        folder, name = posixpath.split(part)
        return {
            link.attrib["Id"]: Relationship(
                link.attrib["Type"].rpartition("/")[2],
                posixpath.normpath(posixpath.join(folder, link.attrib["Target"].replace("\\", "/"))).lstrip("/"),
            )
            for link in self.tree(posixpath.join(folder, "_rels", f"{name}.rels"))
        }

    def tree(self, part: str) -> Element:
        parser = XMLParser(target=WithoutDoctype())
        with self.open(part, MAX_PART_BYTES) as file:
            parser.feed(file.read())
        root: Element = parser.close()
        return root

    def elements(self, part: str, within: str, name: str, most_bytes: int) -> Iterator[Element]:
        """Yields the `name` children of the `within` element of a large part, without holding the whole part."""
        tree, held = GrowingTree(within, name), 0
        with self.open(part, most_bytes) as file:
            while not tree.has_ended:
                block = file.read(_LARGE_BLOCK if held > _LARGE_BLOCK else _SMALL_BLOCK)
                held += len(block)
                if held > MAX_ELEMENT_BYTES:
                    raise Unreadable(f"{part} has a row or text of over {MAX_ELEMENT_BYTES >> 20} MiB. Trim it.")
                if finished := tree.feed(block):
                    held = 0
                    yield from finished


def _comparable(name: str) -> str:
    """Returns a part's name in the form in which names are compared.

    The names of parts are URLs that ignore case. Some Windows programs write them with backslashes.
    """
    return unquote(name).replace("\\", "/").lstrip("/").lower()
