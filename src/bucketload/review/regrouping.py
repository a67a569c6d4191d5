"""Works out how several objects of grouped changes become objects that each hold only a few of the slots.

Each of Evaluate's objects has changes of every slot, so every shard has to read from it. The regrouped objects have the
same form and about the same size, but a shard finds its changes in one or two of them.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate

from bucketload.review.stored_changes import HEADER_BYTES, header_of
from bucketload.table.items.keys import SLOTS

# An object's sections are its slots, and then the ids of its rejects.
SECTIONS = SLOTS + 1


class Regrouping:
    """The division of some source objects into new ones. Every attempt finds the same.

    `offsets` has, for each source, where each section starts and where the last one ends. A piece is one section of one
    source. The pieces are numbered by section and then by source, and a new object holds a range of those numbers.
    """

    def __init__(self, offsets: Sequence[Sequence[int]]) -> None:
        self._offsets = offsets

    def cut(self, most_bytes: int) -> Iterator[range]:
        """Yields the pieces of each new object. One is larger than `most_bytes` only if a single piece is."""
        first = size = 0
        sizes = (at[section + 1] - at[section] for section in range(SECTIONS) for at in self._offsets)
        for piece, length in enumerate(sizes):
            if size and length and size + length > most_bytes:
                yield range(first, piece)
                first, size = piece, 0
            size += length
        yield range(first, SECTIONS * len(self._offsets))

    def ranges(self, pieces: range) -> list[tuple[int, int]]:
        """Returns, for each source, the offsets at which its share of the pieces starts and ends."""
        count = len(self._offsets)
        return [
            (at[len(range(source, pieces.start, count))], at[len(range(source, pieces.stop, count))])
            for source, at in enumerate(self._offsets)
        ]

    def content(self, pieces: range, fetched: Sequence[bytes]) -> bytes:
        """Returns the new object, given the bytes of its `ranges`."""
        starts = [start for start, _ in self.ranges(pieces)]
        sizes, body = [0] * SECTIONS, []
        for piece in pieces:
            section, source = divmod(piece, len(self._offsets))
            at, start = self._offsets[source], starts[source]
            body.append(fetched[source][at[section] - start : at[section + 1] - start])
            sizes[section] += len(body[-1])
        return b"".join([header_of(accumulate(sizes[:SLOTS], initial=HEADER_BYTES)), *body])
