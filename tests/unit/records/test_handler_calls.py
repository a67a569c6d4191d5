"""Quick calls are made in series, and that costs slow, failing and hanging ones nothing."""

import math
import threading
import time

import pytest

from bucketload.records.handler_calls import QUEUED, SERIES_CALLS, Calls, Overdue

COUNT = 5 * SERIES_CALLS
THREADS = 4


def on_threads(call, seconds_left=lambda: math.inf):
    calls = Calls(call, range(COUNT), time.time, in_series=True)
    return filter(None, calls.on_threads(lambda: True, seconds_left, THREADS))


def test_each_call_is_made_once_and_gives_one_result():
    made = []

    def call(number):
        made.append(number)
        time.sleep(0.02 * (number % 150 == 149))
        return -number

    assert sorted(on_threads(call)) == [(number, -number) for number in range(COUNT)]
    assert sorted(made) == list(range(COUNT))


def test_calls_that_turn_slow_get_all_threads():
    together = threading.Barrier(THREADS, timeout=30)
    waiting = range(2 * SERIES_CALLS + 7, 2 * SERIES_CALLS + 7 + THREADS)
    results = dict(on_threads(lambda number: together.wait() if number in waiting else None))
    assert sorted(results[number] for number in waiting) == list(range(THREADS))


def test_a_call_that_hangs_in_a_series_costs_only_its_own_result():
    release, results = threading.Event(), {}
    for number, result in on_threads(lambda n: release.wait() if n == 30 else n, lambda: COUNT - 1 - len(results)):
        results[number] = result
    release.set()
    assert isinstance(results.pop(30), Overdue)
    assert results == {number: number for number in range(COUNT) if number != 30}


@pytest.mark.parametrize(("threads", "most"), [(1, 1), (THREADS, THREADS * QUEUED + 1)])
def test_few_calls_follow_an_exception_before_the_caller_hears_of_it(threads, most):
    failed = []

    def call(number):
        if number >= 130:
            failed.append(number)
            raise ConnectionError

    calls, ways = Calls(call, range(COUNT), time.time, in_series=True), (lambda: True, lambda: math.inf)
    results = calls.one_by_one(*ways) if threads == 1 else calls.on_threads(*ways, threads)
    next(result for result in results if result and isinstance(result[1], ConnectionError))
    assert 1 <= len(failed) <= most
