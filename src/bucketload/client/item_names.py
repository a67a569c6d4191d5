"""Works out which item a person means by the arguments FEED KEY [KEY2]: its table, its key and its partner.

The commands cannot import the feeds file. So a feed's table is the one that its last load wrote to or, if the ledger no
longer has that job, the one that its index or the list of deployed feeds names.
"""

from base64 import b64decode, b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from bucketload.client.deployed_stack import DeployedStack
from bucketload.client.errors import UsageError, unless_denied
from bucketload.client.feed_names import NamedFeed, read_feed_name, why_unknown
from bucketload.feeds.scopes.placeholders import plain_name, stored_name
from bucketload.item_keys import item_key
from bucketload.ledger.erasure.erased_keys import EVERY_FEED, ErasureList, audience_of
from bucketload.ledger.job import Job
from bucketload.ledger.scopes.deadlines import deployed_feeds, last_load
from bucketload.ledger.scopes.scope import Scope
from bucketload.table.items.attributes import Attribute, Attributes, Unstorable, decode_fields, encode_fields, text_size
from bucketload.table.items.keys import KeyFormat
from bucketload.table.items.owner import Owner
from bucketload.table.items.reserved_names import OWNER
from bucketload.table.items.table_shape import KeyAttribute, TableShape

_KINDS = {"S": "text", "N": "a number", "B": "bytes in base64"}


@dataclass(frozen=True)
class NamedItem:
    """The place of one item, which need not exist.

    Args:
        feed: The label of the feed or scope, as its jobs have it.
        table_name: The name of the table, whether that is the stack's own or an existing one.
        table: The keys of an existing table. It is None for the stack's own table.
        key: The key as `KeyFormat.encode` gives it, and as stored differences and indexes have it.
        owner: The partner that the item has to belong to. It is None unless scopes share an existing table's keys.
    """

    feed: str
    table_name: str
    table: TableShape | None
    key: bytes
    owner: Owner | None = None

    @property
    def request_key(self) -> Attributes:
        """The `Key` of a boto3 request, which takes binary values as bytes."""
        key = KeyFormat.of(self.table).decode(self.key)
        return {name: {"B": b64decode(value["B"])} if "B" in value else value for name, value in key.items()}

    def is_anothers(self, stored: Attributes | None) -> bool:
        """Returns whether a stored item belongs to another partner, so that this one must not see or touch it."""
        return self.owner is not None and self.owner.is_kept_from(stored, {OWNER: self.owner.attribute})


def name_item(stack: DeployedStack, feed: str, values: Sequence[object]) -> NamedItem:
    """Returns the place of an item. Raises `UsageError`, which says what there is, for an unknown feed or a bad key."""
    named = read_feed_name(stack.ledger.table, feed)
    if named.has_scopes:
        raise UsageError(f"the feed {named.label!r} has scopes. Give the prefix of the one that has the item")
    if not named.exists:
        # Items outlive all that the ledger knows of a feed which only the first release has loaded.
        item = _in_own_table(stack, stored_name(feed), values)
        if read_item(stack, item) is None:
            raise UsageError(why_unknown(stack.ledger.table, feed))
        return item
    table, owner = _table_of(stack, named)
    if table is None:
        return _in_own_table(stack, named.label, values)
    return NamedItem(named.label, table.name, table, _key_in(table, values), owner)


def key_in_job(stack: DeployedStack, job: Job, values: Sequence[object]) -> bytes:
    """Returns a key as a job has stored it, whichever table its feed writes to today."""
    return _key_in(job.table, values) if job.table else _in_own_table(stack, job.feed or "", values).key


def _key_in(table: TableShape, values: Sequence[object]) -> bytes:
    if len(values) != len(table.keys):
        keys = " and ".join(f"{key.name} ({_KINDS[key.type]})" for key in table.keys)
        raise UsageError(f"the key of the table {table.name} is {keys}. Give one value for each, and no more")
    key = {one.name: _key_value(one, value) for one, value in zip(table.keys, values, strict=True)}
    return KeyFormat.of(table).encode(key)


def read_item(stack: DeployedStack, item: NamedItem) -> Attributes | None:
    """Returns the item as it is now, with binary values in base64. Another partner's item counts as none."""
    reply = stack.aws.dynamodb.get_item(TableName=item.table_name, Key=item.request_key, ConsistentRead=True)
    stored = _as_json(reply["Item"]) if "Item" in reply else None
    return None if item.is_anothers(stored) else stored


def current_item(stack: DeployedStack, feed: str, values: Sequence[object]) -> dict[str, Any] | None:
    """Returns an item as plain values, with bucketload's own attributes, or None if there is none."""
    item = None
    with unless_denied():
        item = name_item(stack, feed, values)
    # Somebody who may read only the stack's own table cannot have a name looked up, and has to give the label itself.
    stored = read_item(stack, item or _in_own_table(stack, stored_name(feed), values))
    return stored and decode_fields(stored, b64decode)


def is_erased(stack: DeployedStack, item: NamedItem) -> bool:
    """Returns whether the item's key was erased for its feed or partner, and may not load again."""
    erasures = ErasureList.of(stack.ledger.table, item.table.name if item.table else None, item.feed)
    return bool(erasures.audiences(item.key) & {EVERY_FEED, audience_of(item.owner)})


def no_such_item(feed: str, values: Sequence[object]) -> str:
    """Returns the message for a key that no item has."""
    return (
        f"there is no item of the feed {feed!r} with the key {', '.join(map(repr, values))}. "
        "Give each key field as it is stored: a number as 1.5 and not 1.50, a date as 2027-01-31. "
        "`bucketload results JOB` prints a job's items with their keys, and `bucketload feeds` names the last jobs"
    )


def _in_own_table(stack: DeployedStack, label: str, values: Sequence[object]) -> NamedItem:
    try:
        key = {name: {"S": text} for name, text in item_key(plain_name(label), *values).items()}
    except ValueError as error:
        raise UsageError(str(error)) from None
    return NamedItem(label, stack.outputs["ResultsTable"], None, KeyFormat().encode(key))


def _table_of(stack: DeployedStack, named: NamedFeed) -> tuple[TableShape | None, Owner | None]:
    """Returns the existing table that a feed or scope writes to, if any, and the partner that it writes for."""
    ledger, name = stack.ledger, None
    scope = Scope(ledger.table, named.label)
    state, load = scope.state(), last_load(scope)
    owner = Owner(named.feed.scope) if named.feed and named.feed.scope else None
    jobs = (ledger.job(last.job) for last in (load, state.last) if last)
    if job := max(filter(None, jobs), key=lambda job: job.started, default=None):
        return job.table, job.owner or owner
    if named.feed:
        definition = named.feed.definition.label
        name = next(
            (one.table for one in deployed_feeds(ledger.table) or () if one.as_feed().label == definition), None
        )
    if name is None and state.index:
        name, indexed_owner = state.index.indexed_for.table, state.index.indexed_for.owner
        owner = Owner.named(indexed_owner) if indexed_owner else owner
    if name is None:
        return None, None
    return TableShape.of(stack.aws.dynamodb.describe_table(TableName=name)["Table"], {}), owner


def _key_value(key: KeyAttribute, value: object) -> Attribute:
    """Returns one value of an existing table's key. Text stands for a number or for bytes where the key is one."""
    try:
        if isinstance(value, str) and key.type != "S":
            value = Decimal(value) if key.type == "N" else b64decode(value, validate=True)
        ((kind, content),) = encode_fields({key.name: value})[0][key.name].items()
    except (ValueError, ArithmeticError, Unstorable):
        kind, content = "", ""
    if kind != key.type and (kind, key.type) != ("N", "S"):
        raise UsageError(f"the key {key.name} is {_KINDS[key.type]}, which {str(value)[:60]!r} is not")
    if not 0 < (text_size(content) if isinstance(content, str) else len(content)) <= key.max_bytes:
        raise UsageError(f"the key {key.name} is missing, or longer than {key.max_bytes:,} bytes")
    return {key.type: content}


def _as_json(value: Any) -> Any:
    """Returns what boto3 has read in the form of stored differences, whose binary values are in base64."""
    if isinstance(value, dict):
        return {name: _as_json(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return list(map(_as_json, value))
    return b64encode(value).decode() if isinstance(value, bytes) else value
