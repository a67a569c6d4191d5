"""A bucket's objects as they were when a marker was written, each pinned to its version."""

from __future__ import annotations

import io
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby, takewhile
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from botocore.exceptions import ClientError

from bucketload.aws import error_code
from bucketload.jobs.plan.uploads import DENIED, open_upload, second_of, version_fields
from bucketload.ledger.job import Job, Upload
from bucketload.reading import Unreadable
from bucketload.records.folders.parts import Part

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client


@dataclass(frozen=True)
class BucketObjects:
    """Lists and opens the objects of a folder in S3."""

    s3: S3Client
    bucket: str
    # The marker at whose time the objects are seen. Without one, they are seen as they are now.
    marker: Upload | None = None
    # What stands in front of each key. A preview's objects lie under a prefix of their own.
    root: str = ""

    @classmethod
    def of(cls, s3: S3Client, job: Job) -> BucketObjects:
        return cls(s3, job.upload.bucket, job.upload, job.upload.key.removesuffix(job.key))

    def under(self, prefix: str) -> Iterator[Part]:
        """Yields the objects under a prefix. One that came after the marker is `late`, unless a newer marker has it."""
        second = self.marker.second if self.marker else None
        late_counts = None
        for key, entries in groupby(self._entries(self.root + prefix), itemgetter("Key")):
            history = list(entries)
            then = [one for one in history if second is None or second_of(one) <= second]
            if then and "ETag" in then[0]:
                yield Part(key=key.removeprefix(self.root), **version_fields(then[0]))
            elif "ETag" in history[0]:
                late_counts = self._is_last_marker() if late_counts is None else late_counts
                if late_counts:
                    yield Part(key=key.removeprefix(self.root), late=True, **version_fields(history[0]))

    def ages_at_deletion(self, prefix: str) -> dict[str, int]:
        """Returns the objects that had been deleted by the marker's time, each with its age in seconds at deletion.

        It leaves out those of which no version is kept.
        """
        ages = {}
        for key, entries in groupby(self._entries(self.root + prefix), itemgetter("Key")):
            then = [one for one in entries if self.marker is None or second_of(one) <= self.marker.second]
            newest = next((place for place, one in enumerate(then) if "ETag" in one), 0)
            if newest:
                ages[key.removeprefix(self.root)] = second_of(then[newest - 1]) - second_of(then[newest])
        return ages

    def seconds_written(self, key: str) -> list[int]:
        entries = takewhile(lambda one: one["Key"] == self.root + key, self._entries(self.root + key))
        return sorted(second_of(one) for one in entries if "ETag" in one)

    def open(self, part: Part) -> io.BufferedReader:
        pinned = part.model_dump(include={"version", "etag", "size", "second"})
        return open_upload(self.s3, Upload(bucket=self.bucket, key=self.root + part.key, **pinned))

    def _is_last_marker(self) -> bool:
        """Whether the marker has been neither written again nor deleted, as a writer that overwrites does first."""
        assert self.marker
        versions = (one for one in self._entries(self.marker.key) if one["Key"] == self.marker.key)
        return all(second_of(one) <= self.marker.second for one in versions)

    def _entries(self, prefix: str) -> Iterator[Mapping[str, Any]]:
        """Yields S3's versions by key, newest first. An entry without an ETag is a delete marker."""
        try:
            for page in self.s3.get_paginator("list_object_versions").paginate(Bucket=self.bucket, Prefix=prefix):
                entries: list[Any] = [*page.get("Versions", []), *page.get("DeleteMarkers", [])]
                # Within a second, a writer that overwrites a folder deletes first.
                yield from sorted(entries, key=lambda one: (one["Key"], not one.get("IsLatest"), -second_of(one)))
        except ClientError as error:
            if error_code(error) != "AccessDenied":
                raise
            raise Unreadable(DENIED) from None
