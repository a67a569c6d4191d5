"""Copies a stream to disk, for the formats whose table of contents is at the end of the file."""

from collections.abc import Iterator
from contextlib import contextmanager
from shutil import copyfileobj
from tempfile import TemporaryFile
from typing import IO, BinaryIO

from bucketload.reading.limits import READ_SIZE
from bucketload.reading.source import EMPTY, Unreadable


@contextmanager
def spooled(stream: BinaryIO) -> Iterator[IO[bytes]]:
    """Yields a copy of the stream on disk.

    The copy has no name, so not even a killed run leaves it behind for the next.
    """
    with TemporaryFile() as file:
        fill(file, stream)
        yield file


def fill(file: IO[bytes], stream: BinaryIO) -> None:
    """Copies the stream to the file, and goes back to the file's start. An empty stream is refused."""
    copyfileobj(stream, file, READ_SIZE)
    if not file.tell():
        raise Unreadable(EMPTY)
    file.seek(0)
