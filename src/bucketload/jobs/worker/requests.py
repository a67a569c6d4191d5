"""Chooses the way to write a job's changes."""

from bucketload.feeds import Feed
from bucketload.feeds.merging import OwnedFields
from bucketload.jobs.planned_feed import FeedChanged
from bucketload.jobs.services import Services
from bucketload.ledger.job import Job
from bucketload.ledger.tables.merge_registry import MergeRegistry
from bucketload.ledger.tables.undone_loads import UndoneLoads
from bucketload.table.items.changes import Change
from bucketload.table.items.keys import KeyFormat
from bucketload.table.requests.batch import BatchWrite
from bucketload.table.requests.request import Request
from bucketload.table.requests.stamped import StampedWrite


def request_for(services: Services, job: Job, feed: Feed) -> Request[Change]:
    if not job.place:
        return BatchWrite(services.wire, services.results_table)
    precedence = UndoneLoads(services.ledger, job).precedence
    if job.table is None:
        return StampedWrite(services.wire, services.results_table, precedence=precedence)
    merges = MergeRegistry(services.ledger.table, job.table).merges(services.feeds())
    if job.merges and set(merges.fields.get(job.stamp_name) or ()) != set(OwnedFields(feed).fields):
        raise FeedChanged(job, "the fields that it owns were changed")
    return StampedWrite(
        services.wire,
        job.table.name,
        KeyFormat.of(job.table),
        merges,
        job.stamp_name,
        feed.mode != "update",
        precedence,
        job.owner,
        frees_items=not any(_shares_partners(feed, other) for other in services.feeds()),
    )


def _shares_partners(feed: Feed, other: Feed) -> bool:
    """Whether the other feed writes the items of the same partners to the same table."""
    is_same = other.label == feed.definition.label or other.for_label(feed.label) is not None
    return other.table == feed.table and not is_same and set(other.prefix_template.names) == set(feed.scope)
