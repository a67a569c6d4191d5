"""The folders in which parts have arrived, and those that a marker's job has listed.

Both notes only move forward in time, so the order of events does not matter.

pk                  sk
waiting             <hash of a folder>    a WaitingFolder
listed#<its hash>   marker                the second of the folder's newest marker
"""

import hashlib
from collections.abc import Sequence

from bucketload.ledger.job import DAY, KEEP_DAYS
from bucketload.ledger.ledger_table import LedgerTable
from bucketload.ledger.stored import Stored

# A part is noted at its event's time, which can be a little after the part was written.
EVENT_LAG_SECONDS = 2

_NEWER = "attribute_not_exists(pk) OR #second < :second"
_UNCHANGED = "#second = :second"


class WaitingFolder(Stored):
    """A folder in which parts have arrived, and whose marker may still be to come."""

    feed: str
    # An event's key may or may not be URL-encoded, so its folder can have two spellings.
    spellings: tuple[str, ...]
    # When its newest part arrived.
    second: int
    told: bool = False


def note_part(table: LedgerTable, folder: WaitingFolder) -> None:
    _put(table, folder, _NEWER)


def note_told(table: LedgerTable, folder: WaitingFolder) -> None:
    _put(table, folder.but(told=True), _UNCHANGED)


def forget_parts(table: LedgerTable, folder: WaitingFolder) -> None:
    """Removes the note of a folder, unless a newer part has arrived in it."""
    table.delete("waiting", _hash(folder.spellings[0]), _UNCHANGED, second=folder.second)


def waiting_folders(table: LedgerTable) -> list[WaitingFolder]:
    return [WaitingFolder.model_validate(item) for item in table.under("waiting")]


def note_listing(table: LedgerTable, folder: str, second: int) -> None:
    item = {"pk": f"listed#{_hash(folder)}", "sk": "marker", "second": second, "expires": second + KEEP_DAYS * DAY}
    table.put(item, _NEWER, second=second)


def was_listed(table: LedgerTable, folders: Sequence[str], since: int) -> bool:
    """Whether a marker of that second or a later one covers one of the folders, or a folder above it."""
    above = {folder[: end + 1] for folder in folders for end, letter in enumerate(folder) if letter == "/"} | {""}
    notes = (table.get(f"listed#{_hash(folder)}", "marker") for folder in sorted(above, key=len, reverse=True))
    return any(note and note["second"] >= since for note in notes)


def _put(table: LedgerTable, folder: WaitingFolder, condition: str) -> None:
    item = {"pk": "waiting", "sk": _hash(folder.spellings[0]), "expires": folder.second + KEEP_DAYS * DAY}
    table.put(item | folder.model_dump(), condition, second=folder.second)


def _hash(folder: str) -> str:
    """Returns a digest of a folder's name, since the name itself can be too long for a key, or empty."""
    return hashlib.sha256(folder.encode()).hexdigest()[:32]
