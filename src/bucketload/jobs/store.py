"""The work bucket.

staged/<job>/<n>.jsonl            a chunk: a header line, then one row a line
staged/<job>/manifest.json        every chunk
staged/<job>/run-<run>.json       the chunks that a retry has left to do
rejects/<job>/<n>-<random>.jsonl  a chunk's rejects, in line order
rejects/<job>/layout.json         the file's columns, for writing its rejects out
amendments/<job>/...              files of fixes, put there by `upload --amends`
"""

from __future__ import annotations

import secrets
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter

from bucketload import exact_json
from bucketload.jobs.models import ChunkRef, Job, Stored
from bucketload.reading import Layout

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

_MANIFEST = TypeAdapter(list[ChunkRef])


class ChunkHeader(Stored):
    layout: Layout
    # Only an amendment has them. Otherwise they count on from the chunk's first.
    ordinals: list[int] | None = None
    # Whether positions follow `chunking.spread` rather than the file, since many rows can share a partition key.
    spread: bool = False


class Store:
    def __init__(self, s3: S3Client, bucket: str) -> None:
        self._s3 = s3
        self._bucket = bucket

    def put_chunk(self, job: Job, number: int, header: ChunkHeader, rows: bytearray) -> None:
        self._put(f"staged/{job.id}/{number:05}.jsonl", header.model_dump_json().encode() + b"\n" + rows)

    def chunk(self, job: Job, number: int) -> tuple[ChunkHeader, list[bytes]]:
        header, *rows = self._get(f"staged/{job.id}/{number:05}.jsonl").splitlines()
        return ChunkHeader.model_validate_json(header), rows

    def put_layout(self, job: Job, layout: Layout) -> None:
        self._put(f"rejects/{job.id}/layout.json", ChunkHeader(layout=layout).model_dump_json().encode())

    def layout(self, job_id: str) -> Layout:
        return ChunkHeader.model_validate_json(self._get(f"rejects/{job_id}/layout.json")).layout

    def put_manifest(self, job: Job, chunks: list[ChunkRef], name: str = "manifest") -> str:
        return self._put(f"staged/{job.id}/{name}.json", _MANIFEST.dump_json(chunks))

    def manifest(self, job: Job) -> list[ChunkRef]:
        return _MANIFEST.validate_json(self._get(f"staged/{job.id}/manifest.json"))

    def delete_staged(self, job: Job) -> None:
        pages = self._s3.get_paginator("list_objects_v2").paginate(Bucket=self._bucket, Prefix=f"staged/{job.id}/")
        for page in pages:
            if found := page.get("Contents"):
                keys: list[Any] = [{"Key": entry["Key"]} for entry in found]
                self._s3.delete_objects(Bucket=self._bucket, Delete={"Objects": keys, "Quiet": True})

    def put_rejects(self, job: Job, number: int, rejects: Sequence[dict[str, Any]]) -> str:
        """Under a new name each time, so that a worker that loses its commit overwrites nothing."""
        lines = "".join(exact_json.dumps(reject) + "\n" for reject in rejects)
        return self._put(f"rejects/{job.id}/{number:05}-{secrets.token_hex(4)}.jsonl", lines.encode())

    def rejects(self, name: str) -> list[dict[str, Any]]:
        return [exact_json.loads(line) for line in self._get(name).splitlines()]

    def delete(self, name: str) -> None:
        self._s3.delete_object(Bucket=self._bucket, Key=name)

    def _put(self, name: str, content: bytes) -> str:
        self._s3.put_object(Bucket=self._bucket, Key=name, Body=content)
        return name

    def _get(self, name: str) -> bytes:
        return self._s3.get_object(Bucket=self._bucket, Key=name)["Body"].read()
