import bisect
import random

import pytest

from bucketload.jobs.chunking import CHUNK_BYTES, cut, spread
from bucketload.jobs.order import HIGHEST, LOWEST, between

# S3 takes 3,500 uploads a second under one prefix.
KEYS = list(range(3500))


def jostled(keys, by):
    chance = random.Random(1)
    return sorted(keys, key=lambda key: key + chance.uniform(0, by))


@pytest.mark.parametrize(
    "arrivals",
    [
        KEYS,
        KEYS[::-1],
        KEYS[-1:] + KEYS[:-1],
        jostled(KEYS, 10**6),
        jostled(KEYS, 2),
        jostled(KEYS, 10),
        jostled(KEYS, 100),
        jostled(KEYS, 10)[::-1],
        sorted(KEYS, key=lambda key: key % 350),
    ],
    ids=["rising", "falling", "last first", "random", "by 2", "by 10", "by 100", "falling by 10", "ten folders"],
)
def test_the_keys_of_a_busy_second_get_ranks_in_key_order(arrivals):
    ranked = [(-1, LOWEST), (len(KEYS), HIGHEST)]
    for arrival, key in enumerate(arrivals, 1):
        at = bisect.bisect(ranked, (key,))
        ranked.insert(at, (key, between(ranked[at - 1][1], ranked[at][1], arrival)))
    values = [rank.value for _, rank in ranked]
    assert values == sorted(set(values))


@pytest.mark.parametrize("count", [0, 1, 2, 7, 100, 1025])
def test_spreading_keeps_every_chunk_once(count):
    assert sorted(spread(range(count))) == list(range(count))


def test_neighbours_in_the_manifest_come_from_different_parts_of_the_file():
    parts = [chunk // 10 for chunk in spread(range(200))]
    assert all(len(set(parts[start : start + 6])) == 6 for start in range(195))


def test_a_chunk_ends_at_its_size_in_bytes_too():
    rows = [(line, ["x" * (CHUNK_BYTES // 4)]) for line in range(2, 11)]
    chunks = [(chunk.first, chunk.size, chunk.first_line, chunk.last_line) for chunk, _ in cut(rows, None)]
    assert chunks == [(0, 4, 2, 5), (4, 4, 6, 9), (8, 1, 10, 10)]
