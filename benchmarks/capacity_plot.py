"""Draws the rate of each run against the capacity, second by second."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from benchmarks.capacity_runs import Run


def plot(rows: Sequence[Sequence[Run]], path: Path) -> None:
    """A row for each scenario, and a column for each loader."""
    figure = Figure(figsize=(11, 1.9 * len(rows) + 0.6), layout="constrained")
    grid = figure.subplots(len(rows), len(rows[0]), sharex="row", sharey="row", squeeze=False)
    for panels, runs in zip(grid, rows, strict=True):
        for panel, run in zip(panels, runs, strict=True):
            _draw(panel, run)
        panels[0].set_ylabel("write units a second")
    for panel in grid[-1]:
        panel.set_xlabel("seconds after the first write")
    keys = {name: key for panel in grid.flat for key, name in zip(*panel.get_legend_handles_labels(), strict=True)}
    figure.legend(keys.values(), keys, loc="outside upper center", ncols=len(keys), frameon=False)
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path, dpi=100)


def _draw(panel: Any, run: Run) -> None:
    edges = range(int(run.load.seconds) + 2)
    below = [0] * (len(edges) - 1)
    layers = [
        ("live, written", "#9aa5b1", run.live.accepted),
        ("load, written", "#2f6fb0", run.load.accepted),
        ("load, throttled", "#f0b070", run.load.throttled),
        ("live, throttled", "#b3261e", run.live.throttled),
    ]
    for name, colour, traffic in layers:
        top = [base + traffic.between(run.began + at, run.began + at + 1).units for at, base in enumerate(below)]
        panel.stairs(top, edges, baseline=below, fill=True, color=colour, label=name)
        below = top
    moments = [max(at - run.began, 0) for at, _ in run.capacities]
    levels = [capacity for _, capacity in run.capacities]
    panel.stairs(levels, [*moments, max(edges[-1], moments[-1])], baseline=None, color="black", label="capacity")
    # The throttled writes of the others go far beyond this, and would flatten the rest.
    panel.set_ylim(0, 2.5 * run.scenario.capacity)
    panel.set_title(f"{run.scenario.name}: {run.loader}", fontsize=10, loc="left")
    panel.spines[["top", "right"]].set_visible(False)
