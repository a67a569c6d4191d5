"""Takes the workbook out of the compound file that Excel wraps around it.

xlrd follows the links in a compound file without noticing every loop, so they are checked here first.
"""

import io
from typing import Any

from xlrd.compdoc import SIGNATURE, CompDoc

from bucketload.reading.source import Unreadable

PROTECTED = "the workbook is password-protected. Save it without a password."


class _CheckedFile(CompDoc):  # type: ignore[misc]
    """A compound file whose directory is checked when xlrd stores it, which is just before xlrd walks through it."""

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "dirlist":
            links = [link for one in value for link in (one.left_DID, one.right_DID, one.root_DID) if link > 0]
            if len(set(links)) < len(links):
                raise ValueError("its directory lists an entry twice")
        super().__setattr__(name, value)


class _SectorLinks(dict[int, int]):
    """The next sector after each sector. A link can be followed only once, so a loop ends in a KeyError."""

    def __getitem__(self, sector: int) -> int:
        return self.pop(sector)


def workbook_in(data: bytes) -> bytes:
    """Returns the workbook's records. The oldest files, and those of some report writers, have nothing around them."""
    if not data.startswith(SIGNATURE):
        return data
    file = _CheckedFile(data, logfile=io.StringIO())
    file.SSAT = _SectorLinks(enumerate(file.SSAT))
    for name in ("Workbook", "Book"):
        holder, start, size = file.locate_named_stream(name)
        if holder:
            records: bytes = holder[start : start + size]
            if len(records) < size or records.startswith(SIGNATURE):
                raise ValueError(f"it has {len(records):,} of the workbook's {size:,} bytes")
            return records
    if any(entry.name == "EncryptedPackage" for entry in file.dirlist):
        raise Unreadable(PROTECTED)
    raise ValueError("it holds no workbook")
