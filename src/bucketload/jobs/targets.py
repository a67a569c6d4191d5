"""Where a job's items go: the stack's own table, or an existing one that its feed names."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from botocore.exceptions import ClientError

from bucketload.aws import error_code
from bucketload.feeds import Feed, FeedError
from bucketload.feeds.merging import Ownership
from bucketload.feeds.numbers import read_number
from bucketload.feeds.validator import default_style
from bucketload.jobs.models import Job
from bucketload.reading import Layout
from bucketload.table.existing import ExistingTable
from bucketload.table.items import ItemMaker, Keying, OwnTable
from bucketload.table.requests import BatchPut, Request, StampedMerge, StampedPut
from bucketload.table.shape import TableShape
from bucketload.table.wire import Wire

if TYPE_CHECKING:
    from mypy_boto3_dynamodb import DynamoDBClient


def describe(client: DynamoDBClient, name: str, allowed_arns: Sequence[str]) -> TableShape:
    if not any(arn.endswith(f":table/{name}") for arn in allowed_arns):
        raise FeedError(
            f"the table {name!r} is not allowed. Add its ARN to the parameter ExistingTableArns, and deploy"
        )
    try:
        table = client.describe_table(TableName=name)["Table"]
        return TableShape.of(table, client.describe_time_to_live(TableName=name)["TimeToLiveDescription"])
    except ClientError as error:
        if error_code(error) == "ResourceNotFoundException":
            raise FeedError(
                f"there is no table {name!r} in the stack's account and region. Create it, or correct the feed's table"
            ) from None
        if error_code(error) == "AccessDeniedException":
            raise FeedError(
                f"access to the table {name!r} is denied. Check the region and account of its ARN in "
                "ExistingTableArns, and the table's own policy"
            ) from None
        raise


def keyed_by(feed: Feed, shape: TableShape | None) -> Feed:
    """The feed with the table's keys as its own."""
    if shape is None:
        return feed
    if feed.key and feed.key_names != shape.key_names:
        raise FeedError(
            f"feed {feed.prefix!r}: the keys of the table {shape.name!r} are {', '.join(shape.key_names)}. "
            "Leave out key=, and let the file or the handler give those"
        )
    partition, *sort = shape.key_names
    return replace(feed, key=(partition, sort[0]) if sort else partition)


def item_maker(job: Job, feed: Feed, layout: Layout) -> ItemMaker:
    keying: Keying = OwnTable(job.id, feed.id, feed.key_names)
    if job.table:
        numbers = partial(read_number, style=feed.decimal or default_style(layout), fixed=feed.decimal is not None)
        keying = ExistingTable(job.table, numbers, frozenset(Ownership(feed).fields) if job.merges else None)
    return ItemMaker(keying, job.place, job.amends.number if job.amends else 0, job.stamp_name)


def request(wire: Wire, results_table: str, job: Job, feed: Feed) -> Request:
    if job.table and job.merges:
        return StampedMerge(wire, job.table, job.stamp_name, Ownership(feed).fields)
    table = job.table.name if job.table else results_table
    return StampedPut(wire, table) if job.place else BatchPut(wire, table)
