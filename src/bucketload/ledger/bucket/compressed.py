"""Compresses staged chunks, since the planner spends more time on moving their bytes than on reading their rows."""

from bucketload.reading.streams.compression import zstd

# This level halves text and even random hexadecimal digits, and is several times as fast as the way to S3.
LEVEL = 1
_MAGIC = b"\x28\xb5\x2f\xfd"


def compress(content: bytes) -> bytes:
    return zstd.compress(content, LEVEL)


def decompress(stored: bytes) -> bytes:
    """Returns a chunk's content. Earlier releases stored it as it is, and it then starts with a brace."""
    return zstd.decompress(stored) if stored.startswith(_MAGIC) else stored
