"""Reads the header and the blocks of an Avro container file.

fastavro's own reader unpacks a block of any size, ignores Snappy's checksum, and takes some cut-off files for whole.
"""

import io
import lzma
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import BinaryIO

from bucketload.reading.limits import GB, MAX_AVRO_BYTES, MB
from bucketload.reading.source import Unreadable
from bucketload.reading.streams.compression import unpack

MAX_HEADER_BYTES = 4 * MB
# This limits a block both before and after it is unpacked. Most writers end a block at 64 KB.
MAX_BLOCK_BYTES = 64 * MB

_MAGIC = b"Obj\x01"
_MARKER_BYTES = 16
_LARGE_BLOCK = f"a block unpacks to over {MAX_BLOCK_BYTES // MB} MB. Write the file with smaller blocks."


def damaged(cause: object) -> Unreadable:
    return Unreadable(f"the Avro file is damaged ({str(cause)[:200]}). Write it again.")


class Container:
    """An Avro file whose header has been read. `schema` is the JSON text that describes its records."""

    def __init__(self, stream: BinaryIO) -> None:
        if stream.read(len(_MAGIC)) != _MAGIC:
            raise Unreadable(
                "the file is not an Avro container file. Give it the extension of its format, "
                "or set format= on the feed."
            )
        self._stream, self._position = stream, len(_MAGIC)
        try:
            header = dict(self._header_entries())
            self._marker = self._bytes(_MARKER_BYTES)
        except Unreadable as error:
            raise Unreadable(f"in the header: {error}") from None
        self.schema = header.get(b"avro.schema", b"")
        codec = header.get(b"avro.codec", b"null").decode(errors="replace")
        if codec not in _CODECS:
            raise Unreadable(
                f"the codec {codec[:40]!r} cannot be read. Write the file with one of {', '.join(_CODECS)}."
            )
        self._unpack = _CODECS[codec]

    def blocks(self) -> Iterator[tuple[int, bytes]]:
        """Yields the number of records in each block, and its unpacked bytes."""
        line, unpacked = 1, 0
        while first := self._stream.read(1):
            start = self._position
            self._position += 1
            try:
                count, block = self._block(first)
            except Unreadable as error:
                raise Unreadable(f"line {line}, in the block at byte {start:,}: {error}") from None
            line += count
            # Even an empty block takes time, so each counts as at least 100 bytes.
            unpacked += max(len(block), 100)
            if unpacked > MAX_AVRO_BYTES:
                raise Unreadable(f"the file unpacks to over {MAX_AVRO_BYTES // GB} GB, which is the limit. Split it.")
            yield count, block

    def _block(self, first: bytes) -> tuple[int, bytes]:
        count, size = self._number(first), self._number()
        if count < 0:
            raise damaged("a count is negative")
        if size > MAX_BLOCK_BYTES:
            raise Unreadable(_LARGE_BLOCK)
        packed = self._bytes(size)
        if self._bytes(_MARKER_BYTES) != self._marker:
            raise damaged("the block does not end with the file's marker")
        try:
            block = self._unpack(packed)
        except (zlib.error, lzma.LZMAError) as error:
            raise damaged(error) from error
        if len(block) > MAX_BLOCK_BYTES:
            raise Unreadable(_LARGE_BLOCK)
        return count, block

    def _header_entries(self) -> Iterator[tuple[bytes, bytes]]:
        while count := self._number():
            # A negative count is followed by the entries' size in bytes.
            if count < 0:
                self._number()
            for _ in range(abs(count)):
                yield self._header_text(), self._header_text()

    def _header_text(self) -> bytes:
        size = self._number()
        if self._position + size > MAX_HEADER_BYTES:
            raise Unreadable(f"it is over {MAX_HEADER_BYTES // MB} MB. Shorten the schema.")
        return self._bytes(size)

    def _number(self, first: bytes = b"") -> int:
        """Reads an integer, which has seven bits in each byte, and its sign in the lowest bit."""
        number = 0
        for shift in range(0, 70, 7):
            byte = (first if first and not shift else self._bytes(1))[0]
            number |= (byte & 0x7F) << shift
            if byte < 0x80:
                return (number >> 1) ^ -(number & 1)
        raise damaged("a number is too long")

    def _bytes(self, size: int) -> bytes:
        if size < 0:
            raise damaged("a size is negative")
        data = self._stream.read(size)
        if len(data) < size:
            raise Unreadable("the Avro file is cut off. Upload the whole file again.")
        self._position += size
        return data


def _at_once(start: "Callable[[], zlib._Decompress | lzma.LZMADecompressor]", packed: bytes) -> bytes:
    unpacker = start()
    block = unpacker.decompress(packed, MAX_BLOCK_BYTES + 1)
    if not unpacker.eof and len(block) <= MAX_BLOCK_BYTES:
        raise damaged("the block's compressed data ends early")
    return block


def _as_stream(packing: str, packed: bytes) -> bytes:
    stream, block = unpack(io.BytesIO(packed), packing), bytearray()
    while len(block) <= MAX_BLOCK_BYTES and (piece := stream.read(1 << 16)):
        block += piece
    return bytes(block)


def _snappy(packed: bytes) -> bytes:
    # Only this codec needs the library.
    import cramjam

    data, checksum = packed[:-4], packed[-4:]
    try:
        if cramjam.snappy.decompress_raw_len(data) > MAX_BLOCK_BYTES:
            raise Unreadable(_LARGE_BLOCK)
        block = bytes(cramjam.snappy.decompress_raw(data))
    except cramjam.DecompressionError as error:
        raise damaged(error) from error
    if zlib.crc32(block).to_bytes(4, "big") != checksum:
        raise damaged("the block does not match its checksum")
    return block


# Each function unpacks a block, and stops soon after MAX_BLOCK_BYTES.
_CODECS: dict[str, Callable[[bytes], bytes]] = {
    "null": bytes,
    "deflate": partial(_at_once, partial(zlib.decompressobj, -zlib.MAX_WBITS)),
    "snappy": _snappy,
    "zstandard": partial(_as_stream, "zstd"),
    "bzip2": partial(_as_stream, "bz2"),
    "xz": partial(_at_once, partial(lzma.LZMADecompressor, memlimit=2 * MAX_BLOCK_BYTES)),
}
