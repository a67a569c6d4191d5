"""A copy on disk, for the formats whose table of contents is at the end of the file."""

from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import IO, BinaryIO

from bucketload.reading.limits import READ_SIZE
from bucketload.reading.source import Unreadable


@contextmanager
def spooled(stream: BinaryIO, most_bytes: int, kind: str) -> Iterator[IO[bytes]]:
    """The copy has no name, so not even a killed run leaves it behind for the next."""
    with TemporaryFile() as file:
        while block := stream.read(READ_SIZE):
            if file.tell() + len(block) > most_bytes:
                raise Unreadable(f"the file is over {most_bytes / 1e6:,.0f} MB, the limit for {kind}. Split it.")
            file.write(block)
        if not file.tell():
            raise Unreadable("the file is empty. Check the export that made it, and upload it again.")
        file.seek(0)
        yield file
