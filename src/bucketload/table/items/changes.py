"""From a record's fields to changes that are ready to write."""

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
from bucketload.table.items.reserved_names import PARTITION_KEY, SORT_KEY, STAMP, reserved
from bucketload.table.items.table_shape import MAX_KEY_BYTES

UNIT_BYTES = 1024
NO_SORT_KEY = "0"
_NO_SORT_KEY = {"S": NO_SORT_KEY}
# A group's mark has to hold its sort keys and those of the group before it.
MOST_MEMBERS, MOST_MEMBER_KEY_BYTES = 1000, 50_000
_KEY_NAMES_SIZE = len(PARTITION_KEY + SORT_KEY)
# So many characters fit any key, at up to four bytes each.
_SURELY_SHORT = min(MAX_KEY_BYTES.values()) // 4


class Kind(Enum):
    # The whole item.
    PUT = "put"
    # Only the fields that the feed owns. Those that the change lacks are removed.
    MERGE = "merge"
    # The item or, in a merge feed, that feed's fields. The change has only the key's attributes and its stamp.
    DELETE = "delete"
    # A delete that only clears up after a load, and so leaves an item without the feed's stamp alone.
    TAKE_BACK = "take back"

    # Cached, since it is asked of every change.
    @cached_property
    def removes(self) -> bool:
        return self is Kind.DELETE or self is Kind.TAKE_BACK


class KeyToDelete(dict[str, Any]):
    """Among the results of a record: the key fields of an item that is to go."""


class GroupResults(list[Mapping[str, Any]]):
    """Among the results of a record: those that form a group."""


@dataclass
class Membership:
    """What the changes of one group share."""

    # The attributes of the items that it has, and of those that its job deletes as changes of their own.
    members: list[Attributes] = field(default_factory=list)
    deleted: list[Attributes] = field(default_factory=list)


class Change(NamedTuple):
    """What a writer takes: one write to one item."""

    attributes: Attributes
    # The write units for its size.
    units: float
    # The values of the table's partition key and sort key.
    key: tuple[Any, ...]
    # None for an item that no other row can compete with.
    stamp: str | None
    kind: Kind = Kind.PUT
    # Where its record starts in the file.
    line: int = 0
    ordinal: int = 0
    # In a snapshot, what identifies its record.
    record_id: str = ""
    group: Membership | None = None


# Takes all fields as one tuple, in half the time of `Change(...)`.
_new_change: Callable[[tuple[Any, ...]], Change] = partial(tuple.__new__, Change)


class Keying(Protocol):
    def with_key(self, fields: Mapping[str, Any], ordinal: int, index: int) -> tuple[Attributes, int, tuple[Any, ...]]:
        """An item's attributes with its key among them, their size, and the key's values."""


def write_units(size: int) -> int:
    return -(-size // UNIT_BYTES)


def encode_own(fields: Mapping[str, Any]) -> tuple[Attributes, int]:
    """The user's own fields, which may not pass for ours."""
    attributes, size = encode_values(fields)
    return attributes, size + _own_names_size(tuple(attributes))


# Most records have the same names as one shortly before.
@lru_cache(maxsize=16)
def _own_names_size(names: tuple[str, ...]) -> int:
    size = names_size(names)
    # This also keeps them out of the cache.
    if size > MAX_ITEM_BYTES:
        raise Unstorable(f"the item's names take {size:,} bytes; DynamoDB holds {MAX_ITEM_BYTES:,} (400 KB)")
    if ours := reserved(names):
        raise Unstorable(f"{ours[0][:80]}: this name is reserved for bucketload's own attributes")
    return size


def unkeyed_partition(job: str, ordinal: int) -> str:
    return f"{job}#{ordinal}"


def stored_units(item: Attributes) -> int:
    """For an item as DynamoDB returns it."""
    return write_units(encode_fields(decode_fields(item, b64decode))[1])


def own_fields(item: Attributes) -> dict[str, Any]:
    """Returns an item from DynamoDB's JSON as plain values, without bucketload's own attributes."""
    ours = reserved(item)
    return decode_fields({name: value for name, value in item.items() if name not in ours}, b64decode)


def stamps_on(item: Attributes | None) -> dict[str, str]:
    """By the names of their attributes."""
    return {name: value["S"] for name, value in (item or {}).items() if name.startswith(STAMP) and "S" in value}


def stamp_in(attributes: Attributes | None, name: str) -> str:
    """Empty if the item has no such stamp."""
    return str((attributes or {}).get(name, {}).get("S", ""))


def merge_stamp(feed: str) -> str:
    """The name of a merge feed's own stamp."""
    return f"{STAMP}_{feed}"


def own_table_key(feed: str, key_names: Sequence[str], attributes: Attributes) -> tuple[str, str]:
    """The `_pk` and `_sk` of an item of a feed that has a key. Loads and readers both get them here."""
    partition = f"{feed}#{_key_text(key_names[0], attributes)}"
    key = partition, _key_text(key_names[1], attributes) if len(key_names) > 1 else NO_SORT_KEY
    if len(partition) + len(key[1]) > _SURELY_SHORT:
        for name, text, limit in zip(key_names, key, MAX_KEY_BYTES.values(), strict=False):
            if text_size(text) > limit:
                raise Unstorable(f"{name}: too long for a key, which holds {limit:,} bytes")
    return key


@dataclass(frozen=True)
class OwnTable:
    """Keys in the stack's own table: the feed and the record's key, or else the job and the record's ordinal."""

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
    # A job without a key has none, and its items get no stamp.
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
        """All the items of one record, or `Unstorable` if any one of them is."""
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
    """`earlier` are the record's other changes so far."""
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
