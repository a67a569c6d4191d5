"""Unpacks gzip, Zstandard and bzip2 as a stream."""

import bz2
import gzip
import sys
import zlib
from collections.abc import Callable, Iterator
from typing import BinaryIO

from bucketload.reading.limits import READ_SIZE
from bucketload.reading.source import Unreadable
from bucketload.reading.streams.watched import WatchedStream, as_stream

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd

EXTENSIONS = {".gz": "gzip", ".zst": "zstd", ".zstd": "zstd", ".bz2": "bz2", ".zip": "zip"}


def unpack(stream: BinaryIO, packing: str) -> BinaryIO:
    return as_stream(_unpacked(WatchedStream(stream), packing))


def _unpacked(packed: WatchedStream, packing: str) -> Iterator[bytes]:
    try:
        if packing == "gzip":
            with gzip.GzipFile(fileobj=packed, mode="rb") as file:
                yield from iter(lambda: file.read(READ_SIZE), b"")
        else:
            yield from _frames(packed, bz2.BZ2Decompressor if packing == "bz2" else zstd.ZstdDecompressor)
    except (EOFError, OSError, zlib.error, zstd.ZstdError) as error:
        if packed.failed:
            raise
        if isinstance(error, EOFError):
            raise Unreadable(f"the {packing} data is cut off. Upload the whole file again.") from error
        raise Unreadable(
            f"the {packing} data is corrupt or cannot be unpacked ({error}). "
            "Compress the file again, with the default settings."
        ) from error


def _frames(packed: WatchedStream, start: Callable[[], bz2.BZ2Decompressor | zstd.ZstdDecompressor]) -> Iterator[bytes]:
    """Yields the unpacked bytes of each frame in turn.

    `bz2.open` is not used, because it takes a damaged later frame for padding, and ends there without an error.
    """
    data = b""
    while data := data or packed.read(READ_SIZE):
        frame = start()
        while not frame.eof:
            if frame.needs_input and not (data := data or packed.read(READ_SIZE)):
                raise EOFError
            if block := frame.decompress(data, READ_SIZE):
                yield block
            data = b""
        data = frame.unused_data
