"""Reads that overlap."""

import threading
from itertools import count, islice

import pytest

from bucketload.ledger.read_ahead import AHEAD, read_ahead


def test_results_keep_their_order_when_a_later_read_ends_first():
    third_is_read = threading.Event()

    def read(number):
        assert number != 1 or third_is_read.wait(10)
        if number == 2:
            third_is_read.set()
        return number

    assert list(read_ahead(read, range(20))) == list(range(20))


@pytest.mark.parametrize(("taken", "most_read"), [(1, 1), (10, 10 + AHEAD)])
def test_little_is_read_that_nobody_takes(taken, most_read):
    sources = count()
    assert list(islice(read_ahead(int, sources), taken)) == list(range(taken))
    assert next(sources) <= most_read


def test_an_error_comes_after_the_results_before_it():
    found = read_ahead(int, ["0", "1", "two", "3"])
    assert list(islice(found, 2)) == [0, 1]
    with pytest.raises(ValueError, match="two"):
        next(found)
