"""Uploads local files to S3, and notes which version each became."""

from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from boto3.s3.transfer import TransferConfig

from bucketload.aws import Aws
from bucketload.jobs.plan.uploads import version_of
from bucketload.ledger.job import Upload

# With awscrt installed, boto3 may otherwise upload past its client, and so past the hooks that keep the reply.
_THROUGH_THE_CLIENT = TransferConfig(preferred_transfer_client="classic")
# A function that is called with the size of each piece that is sent, if anybody wants to know.
OnBytes = Callable[[int], None] | None


class LocalFile(NamedTuple):
    """A file to upload.

    Args:
        path: Where the file is on this machine.
        key: The object key that it gets.
        is_bookkeeping: Whether the file is a folder's marker or manifest, which holds no records.
    """

    path: Path
    key: str
    is_bookkeeping: bool = False


def send(aws: Aws, bucket: str, file: LocalFile, on_bytes: OnBytes) -> Upload:
    """Upload one file.

    Args:
        aws: The account's clients.
        bucket: The bucket's name.
        file: The file and its key.
        on_bytes: Called with the size of each piece that is sent.
    """
    s3 = aws.s3
    # upload_file returns nothing, and a later look at the key could find somebody else's version.
    reply: dict[str, Any] = {}

    def keep(parsed: dict[str, Any], **_: object) -> None:
        reply.update(parsed)

    last_calls = ("after-call.s3.PutObject", "after-call.s3.CompleteMultipartUpload")
    for call in last_calls:
        s3.meta.events.register(call, keep)
    try:
        s3.upload_file(str(file.path), bucket, file.key, Callback=on_bytes, Config=_THROUGH_THE_CLIENT)
    finally:
        for call in last_calls:
            s3.meta.events.unregister(call, keep)
    version = version_of(reply.get("VersionId"))
    # A job's id comes from the object's version. Only without a version does it need the object's exact time.
    moment = datetime.now(UTC) if version else s3.head_object(Bucket=bucket, Key=file.key)["LastModified"]
    return Upload(
        bucket=bucket,
        key=file.key,
        version=version,
        etag=reply["ETag"].strip('"'),
        size=file.path.stat().st_size,
        second=int(moment.timestamp()),
    )
