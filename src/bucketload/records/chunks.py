"""Cuts a file's rows into chunks, and spreads them. It knows nothing of AWS."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Annotated, ClassVar, Literal, TypeVar

from pydantic import ConfigDict, Field

from bucketload.frozen import Frozen
from bucketload.reading import Row, Unreadable, encode_row
from bucketload.records.progress import SavedProgress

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


class TaskRef(Frozen):
    """An entry of a manifest, which becomes one task. ledger/tasks.py lists the kinds."""

    model_config = ConfigDict(populate_by_name=True, serialize_by_alias=True)

    kind: str
    # The number is unique within the task's Map. The size counts its positions, as far as they are known in advance.
    number: int
    size: int
    # An error message names the task by these words, with its number filled in.
    described_as: ClassVar[str] = "shard {}"
    # A kind whose checkpoint has further fields names that type here.
    checkpoint: ClassVar[type[SavedProgress] | None] = None

    def describe(self) -> str:
        return self.described_as.format(self.number)


class ChunkRef(TaskRef):
    """A chunk of a file's records, and the task that loads it or evaluates it for a review."""

    kind: Literal["load", "evaluate"] = "load"
    # In a folder, these are the pack that the chunk comes from and its number there.
    pack: Annotated[int, Field(alias="part")] = 0
    within: int = 0
    # The ordinal of its first record within the file, counted from 0.
    first: int = 0
    first_line: int = 0
    last_line: int = 0

    def describe(self) -> str:
        first, last = self.first_line, self.last_line
        return f"line {first}" if first == last else f"lines {first}-{last}"


def usual_chunks(*, reviewed: bool, has_handler: bool) -> int:
    """Returns how many of a file's chunks are of the usual size. A slow handler needs many, to keep workers busy."""
    if reviewed:
        return FIRST_REVIEWED
    return MAX_CHUNKS if has_handler else FIRST_LOADED


def cut(
    rows: Iterable[Row], chunk_records: int | None, *, usual: int = MAX_CHUNKS
) -> Iterator[tuple[ChunkRef, bytearray]]:
    """Yields each chunk with its encoded rows, one a line. Those after the first `usual` are larger."""
    wanted = chunk_records or CHUNK_RECORDS
    remaining = iter(rows)
    first = 0
    for number in range(MAX_CHUNKS):
        larger = TIMES_LARGER if number >= usual and not chunk_records else 1
        limit = larger * (wanted if number < SMALL_CHUNKS else max(wanted, CHUNK_RECORDS))
        # The rows share one buffer, since orjson keeps 4 KB allocated behind each small result.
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
    """Returns the chunks spread, with the larger ones first, so that the job does not end by waiting for those."""
    return sorted(spread(chunks), key=lambda chunk: chunk.size <= CHUNK_RECORDS)


def spread(things: Sequence[T]) -> list[T]:
    """Returns the same things, so ordered that any few neighbours come from all over the sequence.

    A sorted file then does not heat one partition. Striding by the golden ratio has none of the unlucky
    stretches of a random shuffle.
    """
    count = len(things)
    stride = round(count * GOLDEN)
    while count and math.gcd(stride, count) != 1:
        stride += 1
    return [things[step * stride % count] for step in range(count)]
