"""Measures the processes in which an emulator that this process has started runs the stack's functions."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from bucketload.cost.bill import FINISH_MB, PLANNER_MB
from bucketload.cost.prices import Sizing

MEMORY_MB = {"Plan": PLANNER_MB, "Processor": Sizing().processor_memory_mb, "Finish": FINISH_MB}


def cpu_and_peaks() -> tuple[dict[str, float], dict[str, float]]:
    """Returns, by function, the CPU seconds and the peak resident MB of the processes that are still warm."""
    cpu, peak = dict.fromkeys(MEMORY_MB, 0.0), dict.fromkeys(MEMORY_MB, 0.0)
    for process in _descendants(Path("/proc", str(os.getpid()))):
        with suppress(OSError):
            environment = (process / "environ").read_text(errors="replace")
            name = re.search(r"AWS_LAMBDA_FUNCTION_NAME=\w+-(\w+)Function", environment)
            kilobytes = re.search(r"VmHWM:\s+(\d+)", (process / "status").read_text())
            if name and kilobytes and name[1] in MEMORY_MB:
                ticks = sum(map(int, (process / "stat").read_text().split()[13:15]))
                cpu[name[1]] += ticks / os.sysconf("SC_CLK_TCK")
                peak[name[1]] = max(peak[name[1]], int(kilobytes[1]) / 1024)
    return cpu, peak


def _descendants(ancestor: Path) -> Iterator[Path]:
    children: dict[str, list[Path]] = {}
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            parent = (process / "stat").read_text().rpartition(")")[2].split()[1]
            children.setdefault(parent, []).append(process)
    unvisited = [ancestor]
    while unvisited:
        found = children.get(unvisited.pop().name, [])
        unvisited += found
        yield from found
