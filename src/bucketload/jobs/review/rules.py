"""What the steps of a review take from the job's feed."""

from bucketload.feeds import Feed
from bucketload.feeds.merging import OwnedFields
from bucketload.ledger.job import Job
from bucketload.ledger.review.judgement import IndexedFor
from bucketload.table.items.comparison import Comparison
from bucketload.table.items.keys import KeyFormat


def comparison_for(job: Job, feed: Feed) -> Comparison:
    ttl = job.table.ttl if job.table else None
    ignored = {name for name, _ in KeyFormat.of(job.table).attributes}.union(feed.volatile, [ttl] if ttl else [])
    return Comparison(ignored, OwnedFields(feed).fields if job.merges else None, ttl)


def indexed_for(feed: Feed) -> IndexedFor:
    owned = tuple(sorted(OwnedFields(feed).fields)) if feed.merges else ()
    return IndexedFor(table=feed.table, key=feed.key_names, mode=feed.mode, owned=owned, id=feed.id_names)
