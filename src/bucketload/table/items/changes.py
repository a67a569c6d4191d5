"""Turns a record's fields into changes that are ready to write."""

from base64 import b64decode
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple, Protocol

from bucketload.table.items.attributes import (
    MAX_ITEM_BYTES,
    Attributes,
    Unstorable,
    decode_fields,
    encode_fields,
    encode_values,
    names_size,
    text_size,
)
from bucketload.table.items.ordering import Ordering
from bucketload.table.items.reserved_names import OWNER, PARTITION_KEY, SORT_KEY, STAMP, reserved
from bucketload.table.items.table_shape import MAX_KEY_BYTES

UNIT_BYTES = 1024
NO_SORT_KEY = "0"
_NO_SORT_KEY = {"S": NO_SORT_KEY}
# A group's mark has to hold its sort keys and those of the group before it.
MOST_MEMBERS, MOST_MEMBER_KEY_BYTES = 1000, 50_000
_KEY_NAMES_SIZE = len(PARTITION_KEY + SORT_KEY)
# A text of this many characters fits any key, even at four bytes a character.
_SURELY_SHORT = min(MAX_KEY_BYTES.values()) // 4


class Kind(Enum):
    """What a change does to its item."""

    # A put replaces the whole item.
    PUT = "put"
    # A merge writes only the fields that the feed owns, and removes those of them that the change lacks.
    MERGE = "merge"
    # A delete removes the item or, in a merge feed, that feed's fields. The change holds only the key and its stamp.
    DELETE = "delete"
    # This delete only clears up after a load, so it leaves an item without the feed's stamp alone.
    TAKE_BACK = "take back"
    # This was a stored put or merge until its item was erased. It holds only the key, and is never written.
    ERASED = "erased"
    # This holds only a key, and is never written. It stands for a group that has no change to write, so that the group
    # still leaves its mark and deletes what older groups have left.
    MARK_ONLY = "mark only"

    # This property is cached, since it is asked of every change.
    @cached_property
    def removes(self) -> bool:
        return self is Kind.DELETE or self is Kind.TAKE_BACK


class KeyToDelete(dict[str, Any]):
    """A result of a record that asks for a delete. It holds the key fields of the item."""


class GroupResults(list[Mapping[str, Any]]):
    """The results of a record that form a group, which replaces the earlier group under its partition key."""


@dataclass
class Membership:
    """The list of a group's items, which all changes of the group share."""

    # The attributes of the group's items, and of the items that its job deletes as changes of their own.
    members: list[Attributes] = field(default_factory=list)
    deleted: list[Attributes] = field(default_factory=list)
    # The sort keys of the items that plain rows of a reviewed file change. The group does not delete those, because an
    # undo goes by the plain rows' differences.
    left_alone: set[str] = field(default_factory=set)


class Change(NamedTuple):
    """One write to one item, ready for a writer."""

    attributes: Attributes
    # The write units for the item's size.
    units: float
    # The values of the table's partition key and sort key.
    key: tuple[Any, ...]
    # The stamp is None for an item without a key, since no other row can compete with it.
    stamp: str | None
    kind: Kind = Kind.PUT
    # The line of the file on which the change's record starts, and that record's number.
    line: int = 0
    ordinal: int = 0
    # The id of the change's record, if the feed is a snapshot.
    record_id: str = ""
    group: Membership | None = None


# This makes a change from one tuple of all its fields, in half the time of `Change(...)`.
_new_change: Callable[[tuple[Any, ...]], Change] = partial(tuple.__new__, Change)


class Keying(Protocol):
    """A way to give an item its key. The stack's own table has one, and an existing table has another."""

    def with_key(self, fields: Mapping[str, Any], ordinal: int, index: int) -> tuple[Attributes, int, tuple[Any, ...]]:
        """Returns an item's attributes with its key among them, their size, and the key's values."""


def write_units(size: int) -> int:
    return -(-size // UNIT_BYTES)


def encode_own(fields: Mapping[str, Any]) -> tuple[Attributes, int]:
    """Returns the attributes for a user's fields and their size. It refuses the names that bucketload reserves."""
    attributes, size = encode_values(fields)
    return attributes, size + _own_names_size(tuple(attributes))


# This is cached, because most records have the same names as a record shortly before.
@lru_cache(maxsize=16)
def _own_names_size(names: tuple[str, ...]) -> int:
    size = names_size(names)
    # Raising here also keeps such long names out of the cache.
    if size > MAX_ITEM_BYTES:
        raise Unstorable(f"the item's names take {size:,} bytes; DynamoDB holds {MAX_ITEM_BYTES:,} (400 KB)")
    if ours := reserved(names):
        raise Unstorable(f"{ours[0][:80]}: this name is reserved for bucketload's own attributes")
    return size


def unkeyed_partition(job: str, ordinal: int) -> str:
    return f"{job}#{ordinal}"


def stored_units(item: Attributes) -> int:
    """Returns the write units for the size of an item, which is given as DynamoDB returns it."""
    return write_units(encode_fields(decode_fields(item, b64decode))[1])


def own_fields(item: Attributes) -> dict[str, Any]:
    """Returns an item from DynamoDB's JSON as plain values, without bucketload's own attributes."""
    ours = reserved(item)
    return decode_fields({name: value for name, value in item.items() if name not in ours}, b64decode)


def stamps_on(item: Attributes | None) -> dict[str, str]:
    """Returns all stamps of an item, keyed by the names of their attributes."""
    ours = ((name, value) for name, value in (item or {}).items() if name.startswith(STAMP))
    return {name: value["S"] for name, value in ours if "S" in value and name != OWNER}


def stamp_in(attributes: Attributes | None, name: str) -> str:
    """Returns the stamp in the named attribute, or an empty text if the item has none there."""
    return str((attributes or {}).get(name, {}).get("S", ""))


def merge_stamp(feed: str) -> str:
    """Returns the name of the attribute in which a merge feed leaves its stamp."""
    return f"{STAMP}_{feed}"


def own_table_key(feed: str, key_names: Sequence[str], attributes: Attributes) -> tuple[str, str]:
    """Returns the `_pk` and `_sk` of an item of a feed that has a key. Loads and readers both get them here."""
    partition = f"{feed}#{_key_text(key_names[0], attributes)}"
    key = partition, _key_text(key_names[1], attributes) if len(key_names) > 1 else NO_SORT_KEY
    if len(partition) + len(key[1]) > _SURELY_SHORT:
        for name, text, limit in zip(key_names, key, MAX_KEY_BYTES.values(), strict=False):
            if text_size(text) > limit:
                raise Unstorable(f"{name}: too long for a key, which holds {limit:,} bytes")
    return key


@dataclass(frozen=True)
class OwnTable:
    """Gives items their keys in the stack's own table.

    A key is made of the feed and the record's key or, if the feed has no key, of the job and the record's ordinal.
    """

    job: str
    feed: str
    key_names: tuple[str, ...]

    def with_key(self, fields: Mapping[str, Any], ordinal: int, index: int) -> tuple[Attributes, int, tuple[Any, ...]]:
        attributes, size = encode_own(fields)
        if self.key_names:
            key = own_table_key(self.feed, self.key_names, attributes)
        else:
            key = (unkeyed_partition(self.job, ordinal), str(index))
        attributes[PARTITION_KEY] = {"S": key[0]}
        attributes[SORT_KEY] = _NO_SORT_KEY if key[1] == NO_SORT_KEY else {"S": key[1]}
        return attributes, size + _KEY_NAMES_SIZE + text_size(key[0] + key[1]), key


@dataclass(frozen=True)
class ChangeMaker:
    """Gives the items of one job their keys and stamps."""

    keying: Keying
    # A job without a key has no ordering, and its items get no stamp.
    ordering: Ordering | None
    stamp_name: str = STAMP
    kind: Kind = Kind.PUT

    def make(
        self,
        results: Sequence[Mapping[str, Any] | GroupResults],
        ordinal: int,
        line: int = 0,
        record_id: str = "",
        order: str = "",
    ) -> list[Change]:
        """Returns all changes of one record. Raises `Unstorable` if any one of them cannot be stored."""
        stamp = self.ordering.stamp(ordinal, order) if self.ordering else None
        items: list[Change] = []
        for index, fields in enumerate(results):
            if isinstance(fields, GroupResults):
                items += _as_group(self.make(fields, ordinal, line, record_id, order), items)
                continue
            attributes, size, key = self.keying.with_key(fields, ordinal, index)
            if stamp:
                attributes[self.stamp_name] = {"S": stamp}
                size += text_size(self.stamp_name + stamp)
            if size > MAX_ITEM_BYTES:
                raise Unstorable(f"the item takes {size:,} bytes; DynamoDB holds {MAX_ITEM_BYTES:,} (400 KB)")
            kind = Kind.DELETE if type(fields) is KeyToDelete else self.kind
            items.append(_new_change((attributes, write_units(size), key, stamp, kind, line, ordinal, record_id, None)))
        if len(items) > 1 and len({item.key for item in items}) < len(items):
            raise Unstorable("the handler returned two items with the same key")
        return items


def _as_group(changes: list[Change], earlier: list[Change]) -> list[Change]:
    """Checks a group's changes, and returns them with their `Membership`. `earlier` has the record's other changes."""
    partitions = {change.key[0] for change in changes}
    if not changes:
        raise Unstorable(
            "its Group is empty, so it names no partition key. To remove a whole group, return a Group with a Delete"
        )
    if len(partitions) > 1:
        raise Unstorable("the items of a Group must share their partition key")
    if any(change.group and change.key[0] in partitions for change in earlier):
        raise Unstorable("the handler returned two Groups under one partition key")
    key_bytes = sum(text_size(str(change.key[1])) for change in changes)
    if len(changes) > MOST_MEMBERS or key_bytes > MOST_MEMBER_KEY_BYTES:
        raise Unstorable(f"a Group holds {MOST_MEMBERS:,} items, with {MOST_MEMBER_KEY_BYTES:,} bytes of sort keys")
    group = Membership()
    for change in changes:
        (group.deleted if change.kind.removes else group.members).append(change.attributes)
    return [change._replace(group=group) for change in changes]


def _key_text(name: str, attributes: Attributes) -> str:
    attribute = attributes.get(name) or {"NULL": True}
    text: str | None = attribute.get("N") or attribute.get("S")
    if text is None and "NULL" not in attribute:
        raise Unstorable(f"{name}: a key must be text or a number")
    if text is None or not text.strip():
        raise Unstorable(f"{name}: missing, and it is the key")
    return text
