"""Defines changes as lines in the work bucket, and the objects in which Evaluate groups them by slot.

A line has these parts, with tabs between them:

    key, stamp, fingerprint, record's id, expiry, ordinal, line, kind, flag, write units, attributes as JSON

An object starts with one offset for each slot and one more, of four bytes each, so that any shard is one range of it.
After the lines come the ids of the rejected records, one a line.
"""

import struct
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from operator import attrgetter
from typing import NamedTuple

import orjson

from bucketload.table.items.attributes import Attributes, to_json
from bucketload.table.items.changes import Change, Kind
from bucketload.table.items.comparison import Comparison
from bucketload.table.items.keys import SLOTS, KeyFormat, slot_of, texts_of

_OFFSETS = struct.Struct(f"<{SLOTS + 1}I")
HEADER_BYTES = _OFFSETS.size
# A change's flag says that its record has other changes too, or that it is in a group, or both in this order.
ONE_OF_SEVERAL, IN_GROUP = b"+", b"g"
# A line of this kind is no change. It stands for an item that the feed had before it was a snapshot.
ADOPTED = b"adopted"
# Nor is a line of this kind. It has the fingerprint and the expiry time of an item as a scan has seen it.
SCANNED = b"scanned"
_DELETE, _ERASED = Kind.DELETE.value.encode(), Kind.ERASED.value.encode()
_KINDS = {kind.value.encode(): kind for kind in Kind}


class StoredChange(NamedTuple):
    """A change's line, split into its parts. They are not parsed, since most are decided by key and fingerprint."""

    key: bytes
    stamp: bytes = b""
    fingerprint: bytes = b""
    record_id: bytes = b""
    expiry: bytes = b"0"
    ordinal: bytes = b"0"
    line: bytes = b"0"
    kind: bytes = b""
    flag: bytes = b""
    units: bytes = b"1"
    item: bytes = b"{}"

    @classmethod
    def of(cls, line: bytes) -> "StoredChange":
        # `_make` would take as long again as the split. The item, which is most of the line, is not searched for tabs.
        return tuple.__new__(cls, line.split(b"\t", _TABS))

    def as_line(self) -> bytes:
        return b"\t".join(self)

    @property
    def attributes(self) -> Attributes:
        attributes: Attributes = orjson.loads(self.item)
        return attributes

    @property
    def removes(self) -> bool:
        return self.kind == _DELETE

    @property
    def is_erased(self) -> bool:
        """Whether it was a put or a merge whose values have been removed, because its item was erased."""
        return self.kind == _ERASED

    @property
    def change(self) -> Change:
        key, stamp = tuple(orjson.loads(self.key)), self.stamp.decode() or None
        return Change(self.attributes, int(self.units), key, stamp, _KINDS[self.kind], int(self.line))


_TABS = len(StoredChange._fields) - 1


def lines_of(changes: Sequence[Change], keys: KeyFormat, comparison: Comparison) -> Iterator[tuple[int, bytes]]:
    """Yields the slot and the line of each change. All changes of a record have to be given together."""
    of_record = Counter(map(attrgetter("ordinal"), changes))
    for change in changes:
        item, stamp = change.attributes, (change.stamp or "").encode()
        key, fingerprint, expiry = keys.encode(item), comparison.fingerprint(item), comparison.expiry(item)
        flag = (ONE_OF_SEVERAL if of_record[change.ordinal] > 1 else b"") + (IN_GROUP if change.group else b"")
        # The kind's `value` is a property, and several times slower than `_value_`.
        middle = f"{change.record_id}\t{expiry}\t{change.ordinal}\t{change.line}\t{change.kind._value_}".encode()
        line = b"\t".join((key, stamp, fingerprint, middle, flag, b"%d" % change.units, to_json(item)))
        # A group has to be compared as a whole, so its slot is that of its partition key.
        yield slot_of(texts_of(key)[0].encode() if change.group else key), line


class Grouped:
    """One object of changes that are grouped by slot, while it is being filled in memory."""

    def __init__(self) -> None:
        self._slots: defaultdict[int, list[bytes]] = defaultdict(list)
        self._reject_ids: list[bytes] = []
        self.size = self.changes = 0

    def add(self, lines: Iterable[tuple[int, bytes]]) -> None:
        for slot, line in lines:
            self._slots[slot].append(line)
            self.size += len(line) + 1
            self.changes += 1

    def add_reject_ids(self, ids: Iterable[str]) -> None:
        self._reject_ids += (one.encode() + b"\n" for one in ids)

    def content(self) -> bytes:
        slots = [b"\n".join([*self._slots.get(slot, ()), b""]) for slot in range(SLOTS)]
        offsets = accumulate(map(len, slots), initial=HEADER_BYTES)
        return b"".join([header_of(offsets), *slots, *self._reject_ids])


def header_of(offsets: Iterable[int]) -> bytes:
    return _OFFSETS.pack(*offsets)


def offsets_in(header: bytes) -> Sequence[int]:
    return _OFFSETS.unpack(header)


def changes_in(content: bytes) -> Iterator[StoredChange]:
    return map(StoredChange.of, content.split(b"\n")[:-1])
