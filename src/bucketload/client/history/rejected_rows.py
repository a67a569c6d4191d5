"""Finds the rejects of a file that are rows for one item. A reject has no key, so it is matched by its columns."""

from collections.abc import Iterator, Mapping
from typing import Any

from bucketload.client.item_names import NamedItem
from bucketload.ledger.bucket.work_bucket import WorkBucket
from bucketload.ledger.job import Job
from bucketload.ledger.ledger import Ledger
from bucketload.ledger.reports import listings
from bucketload.ledger.reports.reject_fields import RejectField
from bucketload.reading.rejected import RejectedRecord
from bucketload.table.items.keys import texts_of


def rejects_for(
    ledger: Ledger, bucket: WorkBucket, job: Job, item: NamedItem, fields: Mapping[str, Any]
) -> Iterator[RejectedRecord]:
    """Yields the job's rejects that have the item's key, or its `id` fields, and that no amendment has fixed.

    `fields` are the item's last known fields, which give the values of an `id` that is not the key.
    """
    if not job.chunks or (job.totals and not job.totals.counts.rejected):
        return
    if (terms := bucket.plan(job.id).terms) is None:
        return
    texts = texts_of(item.key)
    if item.table is None:
        texts[0] = texts[0].removeprefix(f"{item.feed}#")
    known = dict(fields) | dict(zip(terms.key, texts, strict=False))
    number_keys = {key.name for key in item.table.keys if key.type == "N"} if item.table else set()
    identifying = (RejectField.of(name, terms, is_number=name in number_keys) for name in terms.id or terms.key)
    # A constant that is half of a key has no column.
    wanted = [field for field in identifying if not field.has_default]
    for reject in listings.rejects(ledger, bucket, job) if wanted else ():
        record = reject.record
        if reject.mended_by or not isinstance(record, dict):
            continue
        if all(field.has_value(record, known.get(field.name)) for field in wanted):
            yield reject
