"""Finds the items that a feed put into the stack's own table before it was a snapshot. A task scans one segment."""

from typing import Any

from botocore.exceptions import ClientError

from bucketload.aws import is_throttle
from bucketload.jobs.budgets import LiveBudget, read_pacer
from bucketload.jobs.planned_feed import planned_feed
from bucketload.jobs.review.evaluate import OBJECT_BYTES, store_grouped
from bucketload.jobs.worker.serving import Assignment
from bucketload.ledger.checkpoint import Usage
from bucketload.ledger.review.stored_changes import Grouped
from bucketload.records.attempt import Ended, Ending
from bucketload.table.items.keys import KeyFormat
from bucketload.table.items.reserved_names import PARTITION_KEY, SORT_KEY
from bucketload.table.requests.reader import MEGABYTE_UNITS

# A page is 1 MB. It has to be consistent, or an item that was just loaded could be missed.
PAGE_UNITS = MEGABYTE_UNITS


def adopt(assignment: Assignment) -> Ended:
    services, job, checkpointer = assignment.services, assignment.job, assignment.checkpointer
    feed = planned_feed(job, services.feeds(), services.store.plan(job.id))
    pacer = read_pacer(services, LiveBudget(services, job, feed, reads=True))
    checkpointer.work_with(None, [pacer])
    request: dict[str, Any] = {
        "TableName": services.results_table,
        "Segment": assignment.chunk.first,
        "TotalSegments": job.scan_segments,
        "ConsistentRead": True,
        "FilterExpression": "begins_with(#pk, :feed)",
        "ProjectionExpression": "#pk, #sk",
        "ExpressionAttributeNames": {"#pk": PARTITION_KEY, "#sk": SORT_KEY},
        "ExpressionAttributeValues": {":feed": {"S": f"{job.feed}#"}},
        "ReturnConsumedCapacity": "TOTAL",
    }
    checkpoint, keys, grouped = checkpointer.checkpoint, KeyFormat(), Grouped()
    after, pages, waiting, done = checkpoint.scanned_to, checkpoint.offset, assignment.waiting(), False
    while not done and grouped.size < OBJECT_BYTES and waiting.wait(pacer, PAGE_UNITS):
        start: dict[str, Any] = {"ExclusiveStartKey": keys.decode(after.encode())} if after else {}
        try:
            page = services.wire.call("Scan", request | start)
        except ClientError as error:
            if not is_throttle(error):
                raise
            pacer.throttled()
            checkpointer.use(Usage(throttles=1))
            continue
        units = page.get("ConsumedCapacity", {}).get("CapacityUnits", PAGE_UNITS)
        pacer.correct(units - PAGE_UNITS)
        checkpointer.use(Usage(read_units=units))
        for item in page["Items"]:
            grouped.adopt(keys.encode(item))
        done, pages = "LastEvaluatedKey" not in page, pages + 1
        after = None if done else keys.encode(page["LastEvaluatedKey"]).decode()
    pacer.settle()
    outputs = (*checkpoint.outputs, store_grouped(assignment, grouped)) if grouped.changes else checkpoint.outputs
    checkpointer.save(checkpoint.but(offset=pages, size=pages + (not done), scanned_to=after, outputs=outputs))
    return Ended(Ending.NO_BUDGET if waiting.missed else Ending.OUT_OF_TIME)
