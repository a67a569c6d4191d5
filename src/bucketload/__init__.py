"""Load files from S3 into DynamoDB. These are the names that a feeds file needs."""

from bucketload.deployment import secret, stage
from bucketload.feeds import Context, Feed, Reject, RetryLater

__all__ = ["Context", "Feed", "Reject", "RetryLater", "secret", "stage"]
