"""Load files from S3 into DynamoDB. These are the names that a feeds file needs."""

from bucketload.feeds import Context, Feed, Reject

__all__ = ["Context", "Feed", "Reject"]
