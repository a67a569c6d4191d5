"""Cuts a file's rows into chunks, and spreads them. It knows nothing of AWS."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from bucketload.jobs.models import ChunkRef
from bucketload.reading import Row, Unreadable, encode_row

T = TypeVar("T")

CHUNK_RECORDS = 10_000
CHUNK_BYTES = 8 << 20
# The Map's list of results holds one chunk number for each, and must stay under 256 KiB.
MAX_CHUNKS = 25_000
# A feed's smaller `chunk_records` holds for this many chunks, which leaves enough for the largest file.
SMALL_CHUNKS = 10_000
GOLDEN = (math.sqrt(5) - 1) / 2


def cut(rows: Iterable[Row], chunk_records: int | None) -> Iterator[tuple[ChunkRef, list[bytes]]]:
    wanted = chunk_records or CHUNK_RECORDS
    remaining = iter(rows)
    first = 0
    for number in range(MAX_CHUNKS):
        limit = wanted if number < SMALL_CHUNKS else max(wanted, CHUNK_RECORDS)
        encoded, first_line, last_line = _take(remaining, limit)
        if not encoded:
            return
        size = len(encoded)
        yield (
            ChunkRef(number=number, first=first, size=size, first_line=first_line, last_line=last_line),
            encoded,
        )
        first += size
    if left := next(remaining, None):
        raise Unreadable(f"line {left[0]}: the file needs more than {MAX_CHUNKS:,} chunks. Split it into several")


def _take(rows: Iterator[Row], limit: int) -> tuple[list[bytes], int, int]:
    encoded: list[bytes] = []
    size = first_line = last_line = 0
    for row in rows:
        last_line = row[0]
        first_line = first_line or last_line
        data = encode_row(row)
        encoded.append(data)
        size += len(data)
        if size >= CHUNK_BYTES or len(encoded) == limit:
            break
    return encoded, first_line, last_line


def spread(things: Sequence[T]) -> list[T]:
    """The same things, so ordered that any few neighbours come from all over the sequence.

    A sorted file then does not heat one partition. Striding by the golden ratio has none of the unlucky
    stretches of a random shuffle.
    """
    count = len(things)
    stride = round(count * GOLDEN)
    while count and math.gcd(stride, count) != 1:
        stride += 1
    return [things[step * stride % count] for step in range(count)]
