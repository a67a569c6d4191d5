"""Load files from S3 into DynamoDB. These are the names that a feeds file, or a reader of the table, needs."""

from bucketload.deployment import secret, stage
from bucketload.feeds import Context, Delete, Feed, Group, Hold, Reject, RetryLater, Review, Summary
from bucketload.item_keys import item_key
from bucketload.unreadable import Unreadable

__all__ = [
    "Context",
    "Delete",
    "Feed",
    "Group",
    "Hold",
    "Reject",
    "RetryLater",
    "Review",
    "Summary",
    "Unreadable",
    "item_key",
    "secret",
    "stage",
]
