"""Reads back all the items that a job has in its table now."""

from __future__ import annotations

from base64 import b64decode
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

from bucketload.ledger.bucket.work_bucket import WorkBucket
from bucketload.ledger.job import Job
from bucketload.ledger.ledger import Ledger
from bucketload.ledger.read_ahead import read_ahead
from bucketload.ledger.scopes import index
from bucketload.ledger.scopes.scope import Scope
from bucketload.ledger.tables.undone_loads import UndoneLoads
from bucketload.review.index_entry import NOT_OWNED, TO_WRITE, Entry
from bucketload.table.items.attributes import Attributes, decode_fields
from bucketload.table.items.changes import NO_SORT_KEY, stamp_in, unkeyed_partition
from bucketload.table.items.keys import KeyFormat
from bucketload.table.items.precedence import Precedence
from bucketload.table.items.reserved_names import PARTITION_KEY, SORT_KEY, STAMP
from bucketload.table.requests.batch_get import MOST_KEYS, get_all

if TYPE_CHECKING:
    from mypy_boto3_dynamodb import DynamoDBClient

FEW = 100


def results(client: DynamoDBClient, results_table: str, job: Job) -> Iterator[dict[str, Any]]:
    """Returns the items of a job that is no snapshot, without those that a later upload has replaced."""
    if not job.chunks:
        return iter(())
    table = job.table.name if job.table else results_table
    if job.ordering:
        own = job.ordering.stamp(0)
        # A stamp may have a date or the record's values in front of the place.
        among = (job.stamp_name, job.place, "contains") if job.keyed else (PARTITION_KEY, f"{job.partition_prefix}#")
        found = _scan(client, table, *among)
        return (item for item in found if Precedence.same_upload(own, item[job.stamp_name]))
    if job.totals and job.totals.counts.items == job.totals.counts.written:
        return _by_ordinal(client, table, job)
    return _scan(client, table, PARTITION_KEY, f"{job.id}#")


def snapshot_results(
    client: DynamoDBClient, results_table: str, job: Job, ledger: Ledger, bucket: WorkBucket
) -> Iterator[dict[str, Any]]:
    """Yields the items whose row was last seen in the job's file, written or unchanged.

    An unchanged item keeps an older job's stamp, so they are found through the feed's index.
    """
    table, keys = job.table.name if job.table else results_table, KeyFormat.of(job.table)
    precedence = UndoneLoads(ledger, job).precedence
    listed = _entries_of(job, ledger, bucket, precedence)

    def items_of(entries: dict[bytes, Entry]) -> list[tuple[Entry, Attributes]]:
        found = get_all(client, table, [_for_boto3(keys.decode(key)) for key in entries])
        return [(entries[keys.encode(item)], item) for item in found]

    batches = iter(lambda: {entry.key: entry for entry in islice(listed, MOST_KEYS)}, {})
    for batch in read_ahead(items_of, batches):
        for entry, item in batch:
            row_stamp = entry.row_stamp.decode()
            replaced = precedence.winners_on(item, (job.stamp_name, STAMP), row_stamp)
            unwritten = entry.intent == TO_WRITE and stamp_in(item, job.stamp_name) != row_stamp
            if not (replaced or unwritten):
                yield decode_fields(item)


def _entries_of(job: Job, ledger: Ledger, bucket: WorkBucket, precedence: Precedence) -> Iterator[Entry]:
    """Yields the index's entries of the job's rows.

    An undone snapshot leaves its stamp in the entries. Unless it added their items, they are the last load's again.
    """
    state = Scope.of(ledger.table, job).state()
    if state.index is None or job.ordering is None:
        return
    own, is_last = job.ordering.stamp(0), state.last is not None and state.last.job == job.id
    for entry in _entries(bucket, state.index, state.overlays):
        row_stamp = entry.row_stamp.decode()
        if Precedence.same_upload(own, row_stamp):
            yield entry
        elif (
            is_last
            and entry.stamp != NOT_OWNED
            and precedence.is_undone(row_stamp)
            and not Precedence.same_file(own, row_stamp)
        ):
            yield entry._replace(intent=b"")


def _entries(bucket: WorkBucket, generation: index.Generation, overlays: Sequence[index.Generation]) -> Iterator[Entry]:
    """Yields each key's entry once. If several layers have the key, the latest overlay's entry counts."""
    shards = generation.shards
    parts = [(layer, index.parts_by_shard(bucket, layer, shards)) for layer in (generation, *overlays)]
    for shard in range(shards):
        own, *laid_over = (
            chain.from_iterable(
                map(partial(index.entries, generation=layer, shard=shard, shards=shards), map(bucket.get, names[shard]))
            )
            for layer, names in parts
        )
        later = {entry.key: entry for entry in chain(*laid_over)}
        yield from (entry for entry in own if entry.key not in later)
        yield from later.values()


def _for_boto3(key: Attributes) -> Attributes:
    """Returns a key with its binary values as bytes, because boto3 does not take them in base64."""
    return {name: {"B": b64decode(value["B"])} if "B" in value else value for name, value in key.items()}


def _scan(
    client: DynamoDBClient, table: str, attribute: str, text: str, test: str = "begins_with"
) -> Iterator[dict[str, Any]]:
    pages = client.get_paginator("scan").paginate(
        TableName=table,
        ConsistentRead=True,
        FilterExpression=f"{test}(#a, :text)",
        ExpressionAttributeNames={"#a": attribute},
        ExpressionAttributeValues={":text": {"S": text}},
    )
    # Each page says where the next one starts, so only one can be read while another is printed.
    with ThreadPoolExecutor(1) as pool:
        found = iter(pages)
        page = next(found, None)
        while page:
            items = map(decode_fields, page["Items"])
            # Whoever wants only the first few does not pay for another page, or wait for it.
            yield from islice(items, FEW)
            following = pool.submit(next, found, None)
            yield from items
            page = following.result()


def _by_ordinal(client: DynamoDBClient, table: str, job: Job) -> Iterator[dict[str, Any]]:
    """Reads a job's items by their records' numbers. That spares a Scan if it has no key and one item a record."""

    def items_from(start: int) -> list[Attributes]:
        wanted = [unkeyed_partition(job.id, ordinal) for ordinal in range(start, min(start + MOST_KEYS, job.read))]
        keys = [{PARTITION_KEY: {"S": key}, SORT_KEY: {"S": NO_SORT_KEY}} for key in wanted]
        found = {item[PARTITION_KEY]["S"]: item for item in get_all(client, table, keys)}
        return [found[key] for key in wanted if key in found]

    for items in read_ahead(items_from, range(0, job.read, MOST_KEYS)):
        yield from map(decode_fields, items)
