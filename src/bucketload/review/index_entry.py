"""One entry of a snapshot feed's index. `ledger/scopes/index.py` describes how the index is stored."""

from typing import NamedTuple

TO_WRITE, TO_DELETE = b"write", b"delete"
# This stands in place of an entry's stamp if the item has never been the feed's.
NOT_OWNED = b"-"


class Entry(NamedTuple):
    """What a snapshot feed remembers about one key, so that it need not read the item to know that it is unchanged."""

    key: bytes
    # The digest of the item's compared fields. It is empty if it is not known what the item holds.
    fingerprint: bytes
    # The item's stamp from when it was last known to be the feed's.
    stamp: bytes
    # The stamp of the key's row in the last file, which is the item's stamp only if that row was written.
    row_stamp: bytes = b""
    record_id: bytes = b""
    expiry: bytes = b"0"
    # For an item that has no row and is kept because of an unmatched reject, the job in whose file it went missing.
    missing_since: bytes = b""
    # `TO_WRITE` or `TO_DELETE` while it is not known whether the entry's job has done that. The entry is then in doubt.
    intent: bytes = b""

    def written(self) -> "Entry":
        """Returns the entry as it is once its row is known to have been written."""
        return self._replace(stamp=self.row_stamp, intent=b"")


def line_of(entry: tuple[bytes, bytes, bytes, bytes, bytes, bytes, bytes, bytes]) -> bytes:
    """Returns the stored line of an `Entry`. It also takes its parts in a plain tuple, which is far quicker to make."""
    return b"\t".join(entry) + b"\n"
