"""S3 in memory, with versioning."""

import hashlib
import io
import itertools
from collections import defaultdict
from datetime import UTC, datetime
from types import SimpleNamespace

from botocore.response import StreamingBody

from tests.support.memory.dynamodb import client_error


class MemoryS3:
    """`around(operation, request, apply)` gets each call, and can make it go wrong."""

    def __init__(self, around, now):
        # By bucket and key, the versions, oldest first.
        self.buckets = defaultdict(dict)
        self._around, self._now, self._versions = around, now, itertools.count()

    def __getattr__(self, operation):
        apply = getattr(type(self), f"_{operation}")
        return lambda **request: self._around(operation, request, lambda: apply(self, **request))

    def get_paginator(self, operation):
        return SimpleNamespace(paginate=lambda **request: [getattr(self, operation)(**request)])

    def _put_object(self, Bucket, Key, Body):
        content = Body.encode() if isinstance(Body, str) else bytes(Body)
        version = {
            "Key": Key,
            "VersionId": f"v{next(self._versions)}",
            "ETag": f'"{hashlib.md5(content).hexdigest()}"',
            "Size": len(content),
            "LastModified": datetime.fromtimestamp(int(self._now()), UTC),
        }
        self.buckets[Bucket].setdefault(Key, []).append((version, content))
        return version

    def _get_object(self, Bucket, Key, VersionId=None, Range=None):
        found = [one for one in self.buckets[Bucket].get(Key, []) if VersionId in (None, one[0]["VersionId"])]
        if not found:
            raise client_error("NoSuchVersion" if VersionId else "NoSuchKey", "GetObject", 404)
        version, content = found[-1]
        reply = {"ETag": version["ETag"], "VersionId": version["VersionId"]}
        if Range:
            first, last = Range.removeprefix("bytes=").split("-")
            content = content[int(first) : int(last) + 1 if last else None]
            reply["ContentRange"] = f"bytes {first}-{int(first) + len(content) - 1}/{version['Size']}"
        return reply | {"Body": StreamingBody(io.BytesIO(content), len(content)), "ContentLength": len(content)}

    def _list_object_versions(self, Bucket, Prefix):
        listed = sorted((key, versions) for key, versions in self.buckets[Bucket].items() if key.startswith(Prefix))
        return {"Versions": [version for _, versions in listed for version, _ in reversed(versions)]}

    def _list_objects_v2(self, Bucket, Prefix):
        return {"Contents": [{"Key": key} for key in sorted(self.buckets[Bucket]) if key.startswith(Prefix)]}

    def _delete_objects(self, Bucket, Delete):
        for entry in Delete["Objects"]:
            self._delete_object(Bucket, entry["Key"])
        return {}

    def _delete_object(self, Bucket, Key):
        self.buckets[Bucket].pop(Key, None)
