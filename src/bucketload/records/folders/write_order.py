"""Puts the parts of a folder that was appended to in the order of its writes, so that the newest row wins."""

import re
from bisect import bisect_left
from collections.abc import Sequence

from bucketload.records.folders.parts import Part

# Spark puts one random id into the names of all parts of a write. `c000` is no id: it counts the files of a task.
_WRITE_ID = re.compile(r"(?:^|/)part-(?:[mr]-)?\d+-(tid-\d+|(?!c\d{3}\b)[0-9a-f]{4,})\b[^/]*$")


def in_write_order(parts: Sequence[Part], marker_seconds: Sequence[int] = ()) -> list[Part]:
    """Returns the parts by write and then by name, each with the number of its write.

    Parts with one id in their names are one write, which is as old as the first of them. Parts without an id are one
    write if no marker came between them. `marker_seconds` has the times of the folder's markers, oldest first.
    """
    ids = {part.key: found[1] for part in parts if (found := _WRITE_ID.search(part.key))}
    first_of_write: dict[str, Part] = {}
    for part in sorted(parts, key=lambda part: (part.second, part.key)):
        if part.key in ids:
            first_of_write.setdefault(ids[part.key], part)

    def write_of(part: Part) -> tuple[int, int, str]:
        if part.key not in ids:
            return bisect_left(marker_seconds, part.second), 0, ""
        first = first_of_write[ids[part.key]]
        return bisect_left(marker_seconds, first.second), first.second, first.key

    numbers = {write: number for number, write in enumerate(sorted(set(map(write_of, parts))))}
    numbered = (part.but(write=numbers[write_of(part)]) for part in parts)
    return sorted(numbered, key=lambda part: (part.write, part.key))
