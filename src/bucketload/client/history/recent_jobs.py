"""Finds the latest jobs of one feed or scope in its own lists, so that other feeds' jobs cost no requests."""

from itertools import islice

from bucketload.client.errors import UsageError
from bucketload.client.feed_names import find_feed
from bucketload.ledger.ledger import Ledger
from bucketload.ledger.read_ahead import read_ahead
from bucketload.ledger.reports.report import Report, report
from bucketload.ledger.scopes.deadlines import deployed_feeds, loaded_jobs
from bucketload.ledger.scopes.known_scopes import known_scope, refused
from bucketload.ledger.scopes.scope import Scope
from bucketload.ledger.tables.table_jobs import TableJobs
from bucketload.table.items.owner import Owner


def recent_jobs(ledger: Ledger, name: str, limit: int) -> list[Report]:
    """Does the work of `Stack.recent_jobs`, which describes the arguments."""
    named = find_feed(ledger.table, name)
    if named.has_scopes:
        raise UsageError(f"the feed {named.label!r} has scopes. Give the prefix of one of them")
    if limit < 1:
        raise UsageError(f"limit is at least 1, and cannot be {limit}")
    ids = set(islice(loaded_jobs(Scope(ledger.table, named.label), limit), limit))
    table, owner = None, None
    if feed := named.feed:
        deployed = deployed_feeds(ledger.table) or ()
        table = next((one.table for one in deployed if one.name == feed.definition.label), None)
        if feed.scope:
            owner = Owner(feed.scope)
            scope = known_scope(ledger.table, feed) or refused(ledger.table, feed)
            ids.update([scope.newest.job] if scope and scope.newest else [])
    ids.update(TableJobs(ledger, table, named.label, owner).newest_ids(limit))
    jobs = sorted(filter(None, read_ahead(ledger.job, ids)), key=lambda job: (job.started, job.id), reverse=True)
    return list(read_ahead(lambda job: report(ledger, job), jobs[:limit]))
