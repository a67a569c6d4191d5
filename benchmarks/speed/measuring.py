"""Takes measurements, each in a fresh process, and words their figures."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

from benchmarks import failures

AT_ONCE = 2
# By name. One whose measurement has failed is NaN, and so is whatever is computed from it.
Figures = dict[str, float]


def in_fresh_processes(calls: Mapping[Hashable, Callable[[], Any]], at_once: int = AT_ONCE) -> dict[Any, Figures]:
    """Each call returns its figures, or None."""
    found: dict[Any, Figures] = {name: defaultdict(lambda: math.nan) for name in calls}
    with ProcessPoolExecutor(at_once, get_context("spawn"), max_tasks_per_child=1) as pool:
        for name, future in {name: pool.submit(call) for name, call in calls.items()}.items():
            label = ", ".join(map(str, name)) if isinstance(name, tuple) else str(name)
            with failures.noted(label):
                if figures := future.result():
                    found[name].update(figures)
                    print(
                        f"{label}: {', '.join(f'{what} {value:,.1f}' for what, value in figures.items())}", flush=True
                    )
    return found


def microseconds(records: int, work: Callable[[], int]) -> float:
    """CPU time for a record, on all threads. `work` returns how many it has dealt with."""
    began = time.process_time()
    done = work()
    seconds = time.process_time() - began
    assert done == records, f"{done:,} of {records:,} records"
    return seconds / records * 1e6


def figure(value: float, decimals: int | None = None) -> str:
    if math.isnan(value):
        return "failed"
    return f"{value:,.{(0 if value >= 100 else 1) if decimals is None else decimals}f}"


def ratio(ours: float, theirs: float) -> str:
    return figure(ours / theirs, 2)
