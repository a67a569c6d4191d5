"""Finds the exact object version that an S3 event is about, and opens it."""

from __future__ import annotations

import hashlib
import io
import json
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote_plus

from botocore.exceptions import ClientError

from bucketload.aws import error_code
from bucketload.ledger.bucket.s3_stream import open_object
from bucketload.ledger.job import Upload
from bucketload.reading import Unreadable
from bucketload.records.folders.bookkeeping_files import BOOKKEEPING

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

# An event's time and its version's LastModified are close, but need not be the same second.
EVENT_DELAY_SECONDS = 2
# For this long after a bucket's versioning is enabled, S3 can deny that a new object exists.
VISIBLE_AFTER_SECONDS = 15 * 60
GONE = "it was overwritten or deleted before it could be read"
DENIED = (
    "access is denied. The bucket's policy must let the planner's role list and read it, "
    "and a KMS key that it is encrypted with must be in the parameter KmsKeyArns"
)
ARCHIVED = "it is archived, so S3 does not let it be read. Restore it, and `retry` once the restore has finished"
CUSTOMER_KEY = (
    "it is encrypted with a key that its uploader holds (SSE-C). Upload it again with S3's own encryption or a KMS key"
)
UNUSABLE_KEY = (
    "its KMS key cannot be used ({code}). Enable the key or cancel its deletion, see that it is in the parameter "
    "KmsKeyArns, and `retry`. Or upload the file again under another key"
)
# S3 passes on KMS's errors under this prefix. These ones pass by themselves.
_PASSING_KMS_ERRORS = (
    "KMS.DependencyTimeoutException",
    "KMS.KeyUnavailableException",
    "KMS.KMSInternalException",
    "KMS.ThrottlingException",
)


class NotYetVisible(Exception):
    """S3 does not show a young upload, and may yet. The state machine retries this error by its name."""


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

    @property
    def possible_keys(self) -> list[str]:
        """The key as given and URL-decoded. AWS does not say which is meant, so the version or the ETag has to tell."""
        return list(dict.fromkeys([self.key, unquote_plus(self.key)]))


def starts_no_job(key: str, ignored: Iterable[str]) -> bool:
    return is_marker(key) or is_ignored(key, ignored)


def is_ignored(key: str, ignored: Iterable[str]) -> bool:
    """Whether a key fits one of the shell patterns of the parameter IgnoredObjects, in any letter case."""
    return any(fnmatchcase(key.casefold(), pattern.strip().casefold()) for pattern in ignored)


def is_marker(key: str) -> bool:
    """Whether an object is a folder, a hidden file or another tool's bookkeeping, and so is not data."""
    return BOOKKEEPING.search(key) is not None


def job_id(upload: Upload) -> str:
    identity = [upload.bucket, upload.key, upload.version or [upload.etag, upload.second]]
    return hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:16]


def find_upload(s3: S3Client, notice: Notice) -> Upload:
    """Returns the version that the event names or, if it names none, the nearest in time with its ETag.

    Raises `NotYetVisible` if there is none, and it is too early to call the upload gone.
    """
    try:
        return _matching(s3, notice) or _unreadable(notice, GONE)
    except ClientError as error:
        if error_code(error) != "AccessDenied":
            raise
        return _unreadable(notice, DENIED)


def _matching(s3: S3Client, notice: Notice) -> Upload | None:
    replaced = False
    for key in notice.possible_keys:
        entries = list(_entries(s3, notice.bucket, key))
        uploads = versions(notice.bucket, (entry for entry in entries if "ETag" in entry))
        if notice.version:
            found = [upload for upload in uploads if upload.version == notice.version]
        else:
            found = [upload for upload in uploads if upload.etag == notice.etag]
        if found:
            return min(found, key=lambda upload: abs(upload.second - notice.second))
        replaced = replaced or any(_replaces(entry, notice) for entry in entries)
    if not replaced:
        _raise_if_young(notice.second)
    return None


def _replaces(entry: Mapping[str, Any], notice: Notice) -> bool:
    """Whether this entry has destroyed the event's upload, which can happen only if neither has a version."""
    unversioned = notice.version is None and version_of(entry.get("VersionId")) is None
    return unversioned and entry["LastModified"].timestamp() >= notice.second - EVENT_DELAY_SECONDS


def _raise_if_young(uploaded: int) -> None:
    if time.time() - uploaded < VISIBLE_AFTER_SECONDS:
        raise NotYetVisible(
            f"S3 does not show the upload yet. It is looked for until it is {VISIBLE_AFTER_SECONDS // 60} minutes old"
        )


def _unreadable(notice: Notice, why: str) -> Upload:
    # An upload takes every field of the notice but its sequencer, which Pydantic ignores.
    return Upload(**vars(notice), size=0, unreadable=why)


def version_fields(entry: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the fields that pin an `Upload` or a `Part` to the version in an entry from ListObjectVersions."""
    version, etag = version_of(entry.get("VersionId")), entry["ETag"].strip('"')
    return {"version": version, "etag": etag, "size": entry["Size"], "second": second_of(entry)}


def second_of(entry: Mapping[str, Any]) -> int:
    return int(entry["LastModified"].timestamp())


def versions(bucket: str, listed: Iterable[Mapping[str, Any]]) -> list[Upload]:
    """Returns the uploads of one key, oldest first, given its entries from ListObjectVersions."""
    uploads: list[Upload] = []
    per_second: Counter[int] = Counter()
    for entry in reversed(list(listed)):
        earlier = per_second[second_of(entry)]
        uploads.append(Upload(bucket=bucket, key=entry["Key"], earlier_versions=earlier, **version_fields(entry)))
        per_second[second_of(entry)] += 1
    return uploads


def open_upload(s3: S3Client, upload: Upload) -> io.BufferedReader:
    """Returns a stream of exactly that version. Opening and reading can raise `Unreadable` or `NotYetVisible`."""
    pin = {"VersionId": upload.version} if upload.version else {"IfMatch": f'"{upload.etag}"'}

    def get_object(**resuming: str) -> Mapping[str, Any]:
        arguments: dict[str, Any] = pin | resuming
        try:
            return s3.get_object(Bucket=upload.bucket, Key=upload.key, **arguments)
        except ClientError as error:
            if _seems_missing(error):
                _raise_if_young(upload.second)
            if cause := _why_unreadable(error):
                raise Unreadable(cause) from None
            raise

    return open_object(get_object)


def _seems_missing(error: ClientError) -> bool:
    """Whether S3 finds no such object, and does not say that it was deleted."""
    headers = error.response.get("ResponseMetadata", {}).get("HTTPHeaders", {})
    return error_code(error) in ("NoSuchKey", "NoSuchVersion") and headers.get("x-amz-delete-marker") != "true"


def _why_unreadable(error: ClientError) -> str | None:
    """Returns why the object is refused, or None for an error that another try may not meet."""
    match code := error_code(error) or "":
        case "NoSuchKey" | "NoSuchVersion" | "PreconditionFailed":
            return GONE
        case "AccessDenied":
            return DENIED
        case "InvalidObjectState":
            return ARCHIVED
        case "InvalidRequest" if "Server Side Encryption" in str(error):
            return CUSTOMER_KEY
    return UNUSABLE_KEY.format(code=code) if code.startswith("KMS.") and code not in _PASSING_KMS_ERRORS else None


def _entries(s3: S3Client, bucket: str, key: str) -> Iterator[Mapping[str, Any]]:
    """Yields the versions of a key, and its delete markers, which have no ETag."""
    # A key is listed before all longer keys that start with it, and its newest version first.
    for page in s3.get_paginator("list_object_versions").paginate(Bucket=bucket, Prefix=key):
        entries: list[Any] = [*page.get("Versions", []), *page.get("DeleteMarkers", [])]
        yield from (entry for entry in entries if entry["Key"] == key)
        if page.get("NextKeyMarker") != key:
            break


def version_of(version: str | None) -> str | None:
    """Returns None for the version of an unversioned object, which S3 calls "null"."""
    return None if version == "null" else version
