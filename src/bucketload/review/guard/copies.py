"""Recognises an old file that is sent again, exactly as it was or with small changes."""

from collections import Counter
from collections.abc import Mapping, Sequence

from bucketload.review.guard.history import LoadCounts

# A file is a near copy of an older load if it differs from that in at most this share of the buckets in which it
# differs from the last load, and in at least `FEWEST_RESTORED` fewer.
NEAR_SHARE, FEWEST_RESTORED = 1 / 3, 3
# Once this many past loads were near copies, the feed is one whose values come and go, and none is held.
USUAL_AFTER = 2


def exact_copy(digest: str, earlier: Sequence[str]) -> str | None:
    """Returns why the file is held, if its digest is that of an earlier file other than the last."""
    if digest not in earlier[:-1] or digest == earlier[-1]:
        return None
    return f"the file is a copy of an earlier one, and {_loaded_since(earlier[::-1].index(digest))}"


def near_copy(file: LoadCounts, past: Sequence[LoadCounts]) -> str | None:
    """Returns why the file is held, if it would put the items back nearly as they were some loads ago."""
    if file.loads_taken_back and sum(bool(load.loads_taken_back) for load in past) < USUAL_AFTER:
        return f"the file is nearly a copy of an earlier one, and {_loaded_since(file.loads_taken_back)}"
    return None


def loads_undone(buckets: Mapping[int, int], past: Sequence[LoadCounts]) -> int:
    """Returns how many of the last loads these changes nearly take back, or 0.

    A bucket is as it was before a load if the changes to its digest since then add up to nothing. Taking back only the
    last load does not count, because that is how a partner corrects a mistake.
    """
    since = Counter(buckets)
    differing = [sum(map(bool, since.values()))]
    for load in reversed(past):
        since.update(load.buckets)
        differing.append(sum(map(bool, since.values())))
    closest = min(differing)
    is_near = closest <= NEAR_SHARE * differing[0] and differing[0] - closest >= FEWEST_RESTORED
    return undone if is_near and (undone := differing.index(closest)) > 1 else 0


def _loaded_since(count: int) -> str:
    return f"{count:,} newer {'file was' if count == 1 else 'files were'} loaded since"
