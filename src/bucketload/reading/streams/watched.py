"""Small adapters for streams that are read once, forwards."""

import io
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any, BinaryIO

from bucketload.reading.limits import READ_SIZE


def peek(stream: BinaryIO, size: int) -> tuple[bytes, BinaryIO]:
    """Returns the stream's first bytes, and a stream that still starts with them."""
    start = stream.read(size)
    return start, as_stream(chain([start], iter(lambda: stream.read(READ_SIZE), b"")))


def as_stream(blocks: Iterator[bytes]) -> BinaryIO:
    """Returns a stream of the blocks' bytes. An empty block ends the stream."""
    return io.BufferedReader(_Blocks(blocks))


def observed(stream: BinaryIO, see: Callable[[bytes], object]) -> BinaryIO:
    """Returns a stream of the same bytes, which calls `see` with each block that it takes from `stream`."""
    return io.BufferedReader(_Observed(stream, see))


class WatchedStream(io.BufferedIOBase):
    """A stream that remembers whether reading from its source has failed.

    The source may raise the same types of error as a library that reads from it, and this tells the two apart.
    """

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self.failed = False

    def readable(self) -> bool:
        return True

    def read(self, size: int | None = -1) -> bytes:
        try:
            return self._stream.read(-1 if size is None else size)
        except Exception:
            self.failed = True
            raise

    read1 = read


class _Observed(io.RawIOBase):
    def __init__(self, stream: BinaryIO, see: Callable[[bytes], object]) -> None:
        self._stream, self._see = stream, see

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        block = self._stream.read(len(buffer))
        self._see(block)
        buffer[: len(block)] = block
        return len(block)


class _Blocks(io.RawIOBase):
    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks = blocks
        self._block = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if size := self._block.readinto(buffer):
            return size
        self._block = io.BytesIO(next(self._blocks, b""))
        return self._block.readinto(buffer)
