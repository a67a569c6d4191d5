"""Chooses the feed whose limits set the pace of an undo."""

from dataclasses import replace

from bucketload.feeds import Feed, FeedError, feed_labelled
from bucketload.jobs.services import Services
from bucketload.ledger.job import Job
from bucketload.records.feed_choice import AS_IT_IS


def feed_for_pace(services: Services, job: Job) -> Feed:
    """Returns the job's feed as it is deployed, or else a plain one.

    An undo needs only a feed's limits, so a load can be undone whatever has become of its feed.
    """
    table = job.table.name if job.table else None
    try:
        feed = feed_labelled(services.feeds(), job.scope)
    except FeedError:
        feed = None
    return feed if feed and feed.table == table else replace(AS_IT_IS, table=table, mode="replace" if table else None)
