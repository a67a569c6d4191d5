"""BENCH_SCALE=0.01 makes the speed benchmark a trial run, with a hundredth of the records."""

import os

SCALE = float(os.environ.get("BENCH_SCALE", 1))


def scaled(records: int) -> int:
    return max(round(records * SCALE), 20)
