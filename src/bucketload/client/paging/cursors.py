"""Walks a listing that is stored in pieces, from any place in it. A cursor is a piece's number and an offset in it."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Generic, TypeVar

from bucketload.client.errors import UsageError

Entry = TypeVar("Entry")
# A page ends early once it has opened this many pieces, or looked at this many entries or stored bytes.
MOST_PIECES, MOST_ENTRIES, MOST_BYTES = 16, 20_000, 32 << 20


@dataclass(frozen=True)
class Piece(Generic[Entry]):
    """The entries that one task has stored together. `read` takes the offset of the first one that is wanted."""

    name: str
    read: Callable[[int], Iterable[Entry]]
    size: int = 0


def from_offset(read: Callable[[], Iterable[Entry]]) -> Callable[[int], Iterable[Entry]]:
    return lambda offset: islice(read(), offset, None)


def _place_of(cursor: str) -> tuple[int, int]:
    if not (found := re.fullmatch(r"([0-9]{1,9})-([0-9]{1,9})", cursor or "0-0")):
        raise UsageError(f"{cursor[:40]!r} is not the `next` of a page. Start again from the first page")
    return int(found[1]), int(found[2])


def walk(pieces: Sequence[Piece[Entry | None]], cursor: str) -> Iterator[tuple[str, Entry | None]]:
    """Yields each entry from the cursor on, with the cursor after it. None stands for an entry that is left out."""
    first, offset = _place_of(cursor)
    for number in range(first, len(pieces)):
        for place, entry in enumerate(pieces[number].read(offset), offset + 1):
            yield f"{number}-{place}", entry
        offset = 0


def page_of(pieces: Sequence[Piece[Entry | None]], cursor: str, limit: int) -> tuple[list[Entry], str | None]:
    """Returns a page's entries, and the cursor of the next page if there is more to look at."""
    if limit < 1:
        raise UsageError("a page's limit is at least 1")
    found: list[Entry] = []
    (first, offset), looked_at, size = _place_of(cursor), 0, 0
    for number in range(first, len(pieces)):
        if number - first == MOST_PIECES or looked_at >= MOST_ENTRIES or size >= MOST_BYTES:
            return found, f"{number}-0"
        for place, entry in enumerate(pieces[number].read(offset), offset):
            if entry is not None:
                if len(found) == limit:
                    return found, f"{number}-{place}"
                found.append(entry)
            looked_at += 1
        offset, size = 0, size + pieces[number].size
    return found, None
