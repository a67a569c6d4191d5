"""From an S3 event to the exact object version that it is about."""

from __future__ import annotations

import hashlib
import io
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote_plus

from botocore.exceptions import ClientError

from bucketload.aws import error_code
from bucketload.jobs.models import Upload

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

# An event's time and its version's LastModified are close, but need not be the same second.
TWIN_SECONDS = 2
READ_BUFFER = 1 << 20
GONE = "it was overwritten or deleted before it could be read"
DENIED = (
    "access is denied. The bucket's policy must let the planner's role list and read it, "
    "and a KMS key that it is encrypted with must be in the parameter KmsKeyArns"
)


@dataclass(frozen=True)
class Notice:
    """What an event says about an upload."""

    bucket: str
    key: str
    version: str | None
    etag: str
    sequencer: str | None
    second: int

    @classmethod
    def of(cls, event: Mapping[str, Any]) -> Notice:
        found = event["detail"]["object"]
        return cls(
            bucket=event["detail"]["bucket"]["name"],
            key=found["key"],
            version=version_of(found.get("version-id")),
            etag=found["etag"].strip('"'),
            sequencer=found.get("sequencer"),
            second=int(datetime.fromisoformat(event["time"]).timestamp()),
        )


def is_marker(key: str) -> bool:
    """Folders, Hadoop's markers and hidden files are not data."""
    name = key.rpartition("/")[2]
    return name in ("", "_SUCCESS") or name.startswith(".") or name.endswith("_$folder$")


def job_id(upload: Upload) -> str:
    identity = [upload.bucket, upload.key, upload.version or [upload.etag, upload.second]]
    return hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:16]


def candidates(s3: S3Client, notice: Notice) -> list[Upload]:
    """The versions that the event can mean, the likeliest first.

    There is more than one only if the event has no version, and the same bytes were uploaded twice at once.
    """
    try:
        return _matching(s3, notice) or [_unreadable(notice, GONE)]
    except ClientError as error:
        if error_code(error) != "AccessDenied":
            raise
        return [_unreadable(notice, DENIED)]


def _matching(s3: S3Client, notice: Notice) -> list[Upload]:
    # AWS does not say whether the key is URL-encoded, so the version or the ETag has to tell.
    for key in dict.fromkeys([notice.key, unquote_plus(notice.key)]):
        found = [
            upload
            for upload in versions(notice.bucket, _listing(s3, notice.bucket, key))
            if (upload.version == notice.version if notice.version else upload.etag == notice.etag)
        ]
        if found:
            found.sort(key=lambda upload: (abs(upload.second - notice.second), upload.earlier_versions))
            return [upload for upload in found if abs(upload.second - found[0].second) <= TWIN_SECONDS]
    return []


def _unreadable(notice: Notice, why: str) -> Upload:
    return Upload(
        bucket=notice.bucket,
        key=notice.key,
        version=notice.version,
        etag=notice.etag,
        size=0,
        second=notice.second,
        unreadable=why,
    )


def versions(bucket: str, listed: Iterable[Mapping[str, Any]]) -> list[Upload]:
    """From ListObjectVersions' entries for one key. Oldest first."""
    uploads: list[Upload] = []
    per_second: Counter[int] = Counter()
    for entry in reversed(list(listed)):
        second = int(entry["LastModified"].timestamp())
        upload = Upload(
            bucket=bucket,
            key=entry["Key"],
            version=version_of(entry.get("VersionId")),
            etag=entry["ETag"].strip('"'),
            size=entry["Size"],
            second=second,
            earlier_versions=per_second[second],
        )
        per_second[second] += 1
        uploads.append(upload)
    return uploads


def open_upload(s3: S3Client, upload: Upload) -> io.BufferedReader:
    """A stream of exactly that version."""
    pin: dict[str, Any] = {"VersionId": upload.version} if upload.version else {"IfMatch": f'"{upload.etag}"'}
    body: Any = s3.get_object(Bucket=upload.bucket, Key=upload.key, **pin)["Body"]
    return io.BufferedReader(body, READ_BUFFER)


def _listing(s3: S3Client, bucket: str, key: str) -> Iterator[Mapping[str, Any]]:
    # A key is listed before all longer keys that start with it, and its newest version first.
    for page in s3.get_paginator("list_object_versions").paginate(Bucket=bucket, Prefix=key):
        yield from (entry for entry in page.get("Versions", []) if entry["Key"] == key)
        if page.get("NextKeyMarker") != key:
            return


def version_of(version: str | None) -> str | None:
    """S3 calls the version of an unversioned object "null"."""
    return None if version == "null" else version
