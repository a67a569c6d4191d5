"""Overlaps the round trips of a long listing, and keeps its order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Source = TypeVar("Source")
Read = TypeVar("Read")

# It also bounds how many results are in memory, and how much is read in vain if the listing is not read to its end.
AHEAD = 4


def read_ahead(read: Callable[[Source], Read], sources: Iterable[Source], ahead: int = AHEAD) -> Iterator[Read]:
    """As `map`, on threads. The first source is read alone, since many callers want no more."""
    rest = iter(sources)
    for first in rest:
        yield read(first)
        break
    with ThreadPoolExecutor(ahead) as pool:
        under_way: deque[Future[Read]] = deque()
        for source in rest:
            under_way.append(pool.submit(read, source))
            if len(under_way) == ahead:
                yield under_way.popleft().result()
        while under_way:
            yield under_way.popleft().result()
