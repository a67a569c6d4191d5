"""Follows a snapshot's unmatched rejects from one load to the next.

A reject is unmatched if its id cannot be read or is not in the index. It may be a new record, or a known record with
a garbled id. So the items that go missing in the load in which it first appears are kept for as long as it recurs.
"""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

# For each unmatched reject, the jobs whose missing items it may stand for.
FirstSeen: TypeAlias = dict[str, list[str]]
# This name stands for more rejects than can be told apart. They count as one reject that is always new.
TOO_MANY = "too many"


def names_of(unmatched: Mapping[bytes, int]) -> list[str]:
    """Names each reject by its id, or by the stand-in for it, and by a number that tells equal ones apart."""
    return [f"{one.decode()} {number}" for one, count in unmatched.items() for number in range(count)]


def first_seen_after(earlier: FirstSeen, names: Sequence[str], job: str, *, follows_on: bool) -> FirstSeen:
    """Returns what is known of the job's unmatched rejects, given the `earlier` ones of the last load.

    `follows_on` is False if any item may be missing for the first time although its reject is old.
    """
    first_seen = {
        name: earlier[name] if name in earlier and follows_on else [*earlier.get(name, ()), job] for name in names
    }
    # If there are fewer equal rejects than before, any of them may be the one that has stayed.
    for gone in earlier.keys() - first_seen.keys():
        if (equal := f"{gone.rpartition(' ')[0]} 0") in first_seen:
            first_seen[equal] = sorted({*first_seen[equal], *earlier[gone]})
    if TOO_MANY in first_seen:
        first_seen[TOO_MANY] = sorted({job}.union(*earlier.values()))
    return first_seen
