"""Decides how a snapshot's items will be read, from the size of its table and of its index."""

from bucketload.cost.prices import Prices
from bucketload.feeds import Feed
from bucketload.jobs.forecasts.scans import TableSize, plan_scan, seems_empty
from bucketload.jobs.plan.existing_tables import is_listed
from bucketload.jobs.services import Services
from bucketload.ledger.job import Job
from bucketload.ledger.kinds import AMENDMENT
from bucketload.ledger.review.judgement import IndexedFor
from bucketload.ledger.review.scan_plan import Reads
from bucketload.records.file_reading import StagedFile
from bucketload.table.items.changes import UNIT_BYTES

# A table that may not be scanned gets a note if a scan would save this many read units in each load.
LARGE_SAVING = 50_000


def choose_reads(
    services: Services, job: Job, feed: Feed, prices: Prices, staged: StagedFile, record_units: float
) -> tuple[Reads, tuple[str, ...]]:
    """Returns the cheapest way that is allowed, and a note if one that is not allowed would be much cheaper."""
    records = staged.contents.read
    if not services.route(job).replaces_scope or job.kind is AMENDMENT or not records:
        return Reads(), ()
    name = job.table.name if job.table else services.results_table
    may_scan = job.table is None or is_listed(name, services.scannable_table_arns)
    described = services.aws.dynamodb.describe_table(TableName=name)["Table"]
    index = services.route(job).scope.state().index
    item_bytes = min(staged.size / records, record_units * UNIT_BYTES)
    table = TableSize.of(described).holding(index.items if index else 0, item_bytes)
    if index is None or job.follows_unindexed or index.indexed_for.but(id=()) != IndexedFor.of(feed).but(id=()):
        # Compare will trust no entry of the index, so there is nothing to verify.
        return Reads(seems_empty=may_scan and seems_empty(table, records)), ()
    # A record may give several items. So a file limits the number of unchanged items only if it has no handler.
    scan = plan_scan(table, index.items if feed.handler else min(index.items, records), feed.verify, record_units)
    if may_scan:
        return Reads(scan=scan, seems_empty=seems_empty(table, records)), ()
    if scan is None or (saved := scan.key_units - scan.units) < LARGE_SAVING:
        return Reads(), ()
    note = (
        f"A scan would verify the unchanged items for about {scan.units:,.0f} read units in place of "
        f"{scan.key_units:,.0f}, which on demand saves ${saved * prices.dynamodb_million_reads / 1e6:,.3f} in each "
        f"load. To allow it, add the ARN of the table {name!r} to the parameter ScannableTableArns."
    )
    return Reads(), (note,)
