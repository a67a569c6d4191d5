"""Runs the benchmarks that are named, or all of them, one after another. One that fails does not stop the others."""

import sys
import time
from importlib import import_module

from benchmarks import failures

SPEED = [
    f"speed.{part}"
    for part in ("grid", "other_formats", "samples", "tasks", "paging", "latency", "limits", "cold_starts", "targets")
]
# The targets and the README are taken from the tables of the others, so they come last.
ALL = [
    "transitions",
    "bill",
    "snapshots",
    "guard.figures",
    "snapshot_memory",
    "large_items",
    "change_files",
    "folders",
    "history",
    "simulation",
    "partners.night",
    "partners.crowd",
    "capacity",
    "picture",
    "console.pages",
    "console.screenshot",
    "operations.commands",
    "operations.month",
    *SPEED,
    "readme",
]


def run(name: str) -> None:
    import_module(f"benchmarks.{name}").main()


if __name__ == "__main__":
    asked, sys.argv[1:] = sys.argv[1:] or ALL, []
    names = [name for one in asked for name in (SPEED if one == "speed" else [one])]
    if unknown := set(names) - set(ALL):
        sys.exit(f"there is no benchmark {unknown.pop()}. There are: speed, {', '.join(ALL)}")
    for name in names:
        print(f"== {name}", flush=True)
        began = time.monotonic()
        with failures.noted(name):
            run(name)
        print(f"== {name} took {time.monotonic() - began:.0f} s", flush=True)
    if failures.NOTED:
        sys.exit("These failed:\n" + "\n".join(failures.NOTED))
