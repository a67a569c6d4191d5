"""Stores and reads the objects of the work bucket, which are laid out as follows.

staged/<job>/<n>.jsonl            a chunk: a header line, then one row a line, compressed with Zstandard
staged/<job>/manifest.json        every chunk
staged/<job>/run-<run>-<map>.json the tasks that a run has for one Map
staged/<job>/changes/, shards-<run>/   a review's changes, and where each shard finds its own
staged/<job>/folder.json, packs/   a folder's parts and chunks: see jobs/plan/folders/folder_packs.py
changes/<job>/, index/<feed>/     see review/differences.py and review/index.py
previews/...                      files that `preview` has put there
rejects/<job>/<n>-<random>.jsonl  a chunk's rejects or faults: see record_lists.py
rejects/<job>/layout.json         the file's columns, and what the job was planned for
amendments/<job>/...              files of fixes, put there by `upload --amends`
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter

from bucketload.feeds.model.terms import Terms
from bucketload.feeds.unread import columns_read
from bucketload.ledger.bucket.compressed import compress, decompress
from bucketload.ledger.bucket.record_lists import RecordLists
from bucketload.ledger.bucket.s3_stream import open_object, read_range
from bucketload.ledger.job import Job
from bucketload.ledger.stored import Stored
from bucketload.ledger.tasks import AnyTask
from bucketload.reading import Layout
from bucketload.records.chunks import ChunkRef, spread
from bucketload.records.folders.starts import Starts

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

DELETES_AT_ONCE, DELETE_TRIES = 1000, 4
_MANIFEST = TypeAdapter(list[AnyTask])


class NotDeleted(Exception):
    """S3 has refused to delete some objects, each time that it was asked."""


class FilePlan(Stored):
    """The layout of a job's file, and the terms of the feed that the job was planned for."""

    layout: Layout
    # Format 1 has no terms.
    terms: Terms | None = None
    # For an amendment, the ordinals of the records that it brings fixes for.
    fixes: tuple[int, ...] = ()
    # For a folder, where each part's records start. In a chunk's header they count from the chunk's first.
    parts: tuple[tuple[int, str], ...] = ()

    @property
    def layout_read(self) -> Layout:
        """The layout without the columns that the feed does not read."""
        if self.terms is None or self.layout.columns is None:
            return self.layout
        return replace(self.layout, columns=columns_read(self.layout.columns, self.terms.names_read))


class ChunkHeader(FilePlan):
    """The first line of a stored chunk, which has all that a worker needs to read its rows."""

    # Only an amendment lists its records' ordinals. Otherwise they count on from the chunk's first.
    ordinals: list[int] | None = None
    # Whether positions follow `chunks.spread` rather than the file, since many rows can share a partition key.
    spread: bool = False

    def starts(self, chunk: ChunkRef) -> Starts:
        return [(chunk.first + first, key) for first, key in self.parts]


class WorkBucket:
    """The bucket that holds jobs' chunks, manifests, rejects and differences, and the feeds' indexes."""

    def __init__(self, s3: S3Client, bucket: str) -> None:
        self._s3 = s3
        self._bucket = bucket
        self.lists = RecordLists(self.get, self.put)

    def put_chunk(self, job: Job, chunk: ChunkRef, header: ChunkHeader, rows: bytearray) -> None:
        self.put(_chunk_name(job, chunk), compress(header.model_dump_json().encode() + b"\n" + rows))

    def chunk(self, job: Job, chunk: ChunkRef) -> tuple[ChunkHeader, list[tuple[int, bytes]]]:
        """Returns the header, and for each position the record's ordinal and its row."""
        first_line, *lines = decompress(self.get(_chunk_name(job, chunk))).splitlines()
        header = ChunkHeader.model_validate_json(first_line)
        rows = list(zip(header.ordinals or count(chunk.first), lines, strict=False))
        return header, spread(rows) if header.spread else rows

    def put_plan(self, job: Job, plan: FilePlan) -> None:
        self.put(f"rejects/{job.id}/layout.json", plan.model_dump_json().encode())

    def plan(self, job_id: str) -> FilePlan:
        return FilePlan.model_validate_json(self.get(f"rejects/{job_id}/layout.json"))

    def put_manifest(self, job: Job, tasks: Sequence[AnyTask], name: str = "manifest") -> str:
        return self.put(f"staged/{job.id}/{name}.json", _MANIFEST.dump_json([*tasks]))

    def manifest(self, job: Job) -> list[ChunkRef]:
        """Returns the chunks of the job's file."""
        return [task for task in self.tasks(job) if isinstance(task, ChunkRef)]

    def tasks(self, job: Job) -> list[AnyTask]:
        """Returns the tasks that the job was planned with: the chunks of a load, or the parts of an undo."""
        return _MANIFEST.validate_json(self.get(f"staged/{job.id}/manifest.json"))

    def delete_staged(self, job: Job) -> None:
        self.delete(self.names(f"staged/{job.id}/"))

    def names(self, prefix: str) -> list[str]:
        pages = self._s3.get_paginator("list_objects_v2").paginate(Bucket=self._bucket, Prefix=prefix)
        return [entry["Key"] for page in pages for entry in page.get("Contents", ())]

    def delete(self, names: Sequence[str]) -> None:
        """Deletes the objects, and raises `NotDeleted` if any of them stays."""
        for first in range(0, len(names), DELETES_AT_ONCE):
            self._delete_together(names[first : first + DELETES_AT_ONCE])

    def _delete_together(self, names: Sequence[str]) -> None:
        """Asks again for objects that fail. S3 answers with a success even then, so botocore does not."""
        for _ in range(DELETE_TRIES):
            keys: list[Any] = [{"Key": name} for name in names]
            errors = self._s3.delete_objects(Bucket=self._bucket, Delete={"Objects": keys, "Quiet": True}).get("Errors")
            if not errors:
                return
            names = [error["Key"] for error in errors]
        cause = f"{errors[0].get('Code')}: {errors[0].get('Message')}" if errors else ""
        raise NotDeleted(f"S3 did not delete {len(names):,} objects of {self._bucket}, such as {names[0]}. {cause}")

    def get_range(self, name: str, start: int, end: int) -> bytes:
        """Returns the object's bytes from `start` up to the one before `end`."""
        if start >= end:
            return b""
        return read_range(partial(self._s3.get_object, Bucket=self._bucket, Key=name), start, end)

    def lines(self, name: str) -> Iterator[bytes]:
        """Streams the object's lines, without their line ends."""
        with open_object(partial(self._s3.get_object, Bucket=self._bucket, Key=name)) as body:
            yield from (line[:-1] for line in body)

    def put(self, name: str, content: bytes) -> str:
        self._s3.put_object(Bucket=self._bucket, Key=name, Body=content)
        return name

    def get(self, name: str) -> bytes:
        with open_object(partial(self._s3.get_object, Bucket=self._bucket, Key=name)) as body:
            return body.read()


def _chunk_name(job: Job, chunk: ChunkRef) -> str:
    """Returns the chunk's key. A folder's chunks are named by pack, since their numbers are known only later."""
    name = f"packs/{chunk.pack}-{chunk.within}" if job.folder else f"{chunk.number:05}"
    return f"staged/{job.id}/{name}.jsonl"
