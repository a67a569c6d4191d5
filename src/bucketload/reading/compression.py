"""Unpacks gzip, and tells a damaged file from a failing connection."""

import gzip
import io
import zlib
from typing import Any, BinaryIO

from bucketload.reading.source import Unreadable


def gunzip(stream: BinaryIO) -> BinaryIO:
    return io.BufferedReader(_Unpacked(stream))


class _Watched(io.RawIOBase):
    """Remembers that the stream failed, since it may raise the same types of error as gzip does."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self.failed = False

    def read(self, size: int = -1) -> bytes:
        try:
            return self._stream.read(size)
        except Exception:
            self.failed = True
            raise


class _Unpacked(io.RawIOBase):
    def __init__(self, stream: BinaryIO) -> None:
        self._packed = _Watched(stream)
        self._gzip = gzip.GzipFile(fileobj=self._packed, mode="rb")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            return self._gzip.readinto(buffer)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            if self._packed.failed:
                raise
            if isinstance(error, EOFError):
                raise Unreadable("the gzip data is cut off. Upload the whole file again.") from error
            raise Unreadable(
                f"the gzip data is corrupt ({error}). Compress the file again, "
                "or take .gz off its name if it is not compressed."
            ) from error
