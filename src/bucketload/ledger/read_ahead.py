"""Overlaps the round trips of a long listing, and keeps its order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Source = TypeVar("Source")
Read = TypeVar("Read")

# So many reads run at once. That also bounds the results in memory, and what is read in vain if a listing is cut short.
AHEAD = 4


def read_ahead(read: Callable[[Source], Read], sources: Iterable[Source], ahead: int = AHEAD) -> Iterator[Read]:
    """Works like `map`, on threads. The first source is read alone, since many callers want no more."""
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
