"""Cuts a file's rows into chunks, and spreads them. It knows nothing of AWS."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Literal, TypeVar

from bucketload.frozen import Frozen
from bucketload.reading import Row, Unreadable, encode_row

T = TypeVar("T")

CHUNK_RECORDS = 10_000
CHUNK_BYTES = 8 << 20
# The Map's list of results holds one chunk number for each, and must stay under 256 KiB.
MAX_CHUNKS = 25_000
# A feed's smaller `chunk_records` holds for this many chunks, which leaves enough for the largest file.
SMALL_CHUNKS = 10_000
# Each chunk costs two transitions, so only a file's first chunks are of the usual size. They give a file of middling
# size several workers. A review has fewer of them, since it mostly writes little and transitions weigh more.
TIMES_LARGER, FIRST_REVIEWED, FIRST_LOADED = 4, 4, 24
GOLDEN = (math.sqrt(5) - 1) / 2


class ChunkRef(Frozen):
    """An entry of a manifest: a chunk, a shard or a segment of a scan, and the work to do on it."""

    kind: Literal["load", "evaluate", "adopt", "compare", "apply", "turn", "restore", "remove", "stage"] = "load"
    number: int
    # In a folder, the pack that it comes from and its number there. An undo gives `part` and `first` other meanings.
    part: int = 0
    within: int = 0
    # The ordinal of its first record within the file, counted from 0.
    first: int = 0
    size: int
    first_line: int = 0
    last_line: int = 0


def usual_chunks(*, reviewed: bool, has_handler: bool) -> int:
    """How many of a file's chunks are of the usual size. A slow handler needs many, to keep all workers busy."""
    if reviewed:
        return FIRST_REVIEWED
    return MAX_CHUNKS if has_handler else FIRST_LOADED


def cut(
    rows: Iterable[Row], chunk_records: int | None, *, usual: int = MAX_CHUNKS
) -> Iterator[tuple[ChunkRef, bytearray]]:
    """Each chunk with its encoded rows, one a line. Those after the first `usual` are larger."""
    wanted = chunk_records or CHUNK_RECORDS
    remaining = iter(rows)
    first = 0
    for number in range(MAX_CHUNKS):
        larger = TIMES_LARGER if number >= usual and not chunk_records else 1
        limit = larger * (wanted if number < SMALL_CHUNKS else max(wanted, CHUNK_RECORDS))
        # One buffer, since orjson keeps 4 KB allocated behind each small result.
        lines = bytearray()
        size = first_line = 0
        for row in islice(remaining, limit):
            first_line = first_line or row[0]
            lines += encode_row(row)
            lines += b"\n"
            size += 1
            if len(lines) >= larger * CHUNK_BYTES:
                break
        if not size:
            return
        yield ChunkRef(number=number, first=first, size=size, first_line=first_line, last_line=row[0]), lines
        first += size
    if left := next(remaining, None):
        raise Unreadable(f"line {left[0]}: the file needs more than {MAX_CHUNKS:,} chunks. Split it into several")


def in_working_order(chunks: Sequence[ChunkRef]) -> list[ChunkRef]:
    """Spread, and the larger ones first, so that the job does not end by waiting for one of those."""
    return sorted(spread(chunks), key=lambda chunk: chunk.size <= CHUNK_RECORDS)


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
