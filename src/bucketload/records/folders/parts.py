"""Defines a folder and its parts, whether they lie in a bucket or on a local disk."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import BinaryIO, Protocol

from bucketload.frozen import Frozen
from bucketload.reading import Unreadable

MOST_PARTS, MOST_RECORDS, MOST_BYTES = 10_000, 500_000_000, 500 * 1000**3
# The limit for a reviewed job is lower. Each of its shards reads a range of every chunk, so the number of reads grows
# with the square of the job's size.
MOST_REVIEWED_RECORDS = 100_000_000
MOST_MANIFEST_BYTES = 64 << 20


class Part(Frozen):
    """One version of one object in a folder, usually a file of data."""

    key: str
    size: int
    version: str | None = None
    etag: str = ""
    second: int = 0
    # This is true if the object was written after the folder's marker.
    late: bool = False
    # This numbers the folder's write that the part belongs to, counted from the oldest. See write_order.py.
    write: int = 0
    # These are the part's number of records and its MD5 in base64, if a manifest states them.
    records: int | None = None
    md5: str | None = None


class Objects(Protocol):
    """The objects among which a folder lies: a bucket as it was when a marker was written, or a local directory."""

    @property
    def bucket(self) -> str: ...

    def under(self, prefix: str) -> Iterator[Part]: ...

    def seconds_written(self, key: str) -> list[int]:
        """Returns the time of each version of an object that is still kept, oldest first."""

    def open(self, part: Part) -> AbstractContextManager[BinaryIO]: ...


class Folder(Frozen):
    """The parts that one job loads, and what is known of all of them before they are read."""

    # The parts are in the order of their rows.
    parts: tuple[Part, ...]
    # The `name=value` folders below this one give fields to a feed without a model.
    root: str = ""
    # A manifest may state the format and the columns of all parts. The feed's own settings take precedence.
    format: str | None = None
    columns: tuple[str, ...] | None = None
    # This is the separator of the largest part. It is set only if the parts have no header to show the separator.
    delimiter: str | None = None
    # This is true if a manifest's count for a part may include its header, and rows of nulls.
    counts_headers: bool = False
    # These are the report's notes on the parts that the job leaves out.
    notes: tuple[str, ...] = ()


def folder_of(key: str) -> str:
    """Returns the folder that an object's key lies in, with its last slash."""
    return key[: key.rfind("/") + 1]


def read_whole(objects: Objects, part: Part) -> bytes:
    if part.size > MOST_MANIFEST_BYTES:
        raise Unreadable(f"{part.key} has {part.size:,} bytes, which is too many for a manifest")
    with objects.open(part) as stream:
        return stream.read()


def missing(key: str) -> Unreadable:
    return Unreadable(f"the part {key} is in the manifest, but is missing. Put it there, and retry")


def not_the_feeds(key: str) -> Unreadable:
    return Unreadable(f"the manifest names {key[:300]}, which is not among the objects of its feed")


def too_many_parts() -> Unreadable:
    return Unreadable(f"the job would load more than {MOST_PARTS:,} parts. Write fewer, or several folders")
