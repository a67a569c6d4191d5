"""Streams one S3 object. botocore retries a request, but not a body that breaks off, so this does."""

import io
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from botocore.exceptions import IncompleteReadError, ReadTimeoutError, ResponseStreamingError
from urllib3.exceptions import SSLError

# A break loses the piece that was being read.
PIECE_BYTES = 64 * 1024
BUFFER_BYTES = 1024 * 1024
MAX_BREAKS_WITHOUT_PROGRESS = 5
# botocore passes on urllib3's own error for a break in TLS.
_BREAKS = (IncompleteReadError, ReadTimeoutError, ResponseStreamingError, SSLError)

GetObject = Callable[..., Mapping[str, Any]]


class WrongBytes(Exception):
    """Raised when S3 answers a request for the rest of an object with other bytes."""


def open_object(get_object: GetObject) -> io.BufferedReader:
    """`get_object` is S3's call with its object already named. To resume, it is given `Range` and `IfMatch`."""
    return io.BufferedReader(_Resuming(get_object), BUFFER_BYTES)


def read_range(get_object: GetObject, start: int, end: int) -> bytes:
    """Returns the bytes from `start` up to the one before `end`. If the body breaks off, they are asked for again."""
    get_range = partial(get_object, Range=f"bytes={start}-{end - 1}")
    for _ in range(MAX_BREAKS_WITHOUT_PROGRESS - 1):
        body = get_range()["Body"]
        with suppress(*_BREAKS):
            return bytes(body.read())
    return bytes(get_range()["Body"].read())


class _Resuming(io.RawIOBase):
    _body: Any = None

    def __init__(self, get_object: GetObject) -> None:
        self._get_object = get_object
        answer = get_object()
        self._body, self._etag, self._size = answer["Body"], answer["ETag"], answer["ContentLength"]
        self._delivered = 0
        # This many bytes at the start of the present body were already delivered from an earlier one.
        self._repeated = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        breaks = 0
        while True:
            try:
                piece = self._read(min(len(buffer), PIECE_BYTES))
            except _BREAKS:
                if self._delivered == self._size:
                    return 0
                breaks += 1
                if breaks == MAX_BREAKS_WITHOUT_PROGRESS:
                    raise
                self._resume()
            else:
                buffer[: len(piece)] = piece
                self._delivered += len(piece)
                return len(piece)

    def close(self) -> None:
        if self._body is not None:
            self._body.close()
        super().close()

    def _read(self, size: int) -> bytes:
        # botocore raises if a body ends before its stated length, so this loop ends.
        while self._repeated:
            self._repeated -= len(self._body.read(min(self._repeated, PIECE_BYTES)))
        piece: bytes = self._body.read(size)
        return piece

    def _resume(self) -> None:
        self._body.close()
        start, size = self._delivered, self._size
        answer = self._get_object(Range=f"bytes={start}-", IfMatch=self._etag)
        self._body = answer["Body"]
        found = answer["ETag"], answer.get("ContentRange"), answer["ContentLength"]
        if found == (self._etag, f"bytes {start}-{size - 1}/{size}", size - start):
            self._repeated = 0
        elif found == (self._etag, None, size):
            # HTTP lets a server ignore Range, and send it all.
            self._repeated = start
        else:
            raise WrongBytes(f"S3 was asked for {self._etag} from byte {start} of {size}, and answered with {found}")
