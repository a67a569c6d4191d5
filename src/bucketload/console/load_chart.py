"""Works out the bars of a feed's chart. Each count has a scale of its own, since a first load dwarfs the others."""

from collections.abc import Sequence
from typing import NamedTuple

from bucketload.client import Report

# A chart of few loads leaves room for this many, so that its bars stay narrow.
FEWEST_PLACES = 14
# A count above zero gets at least this percentage of the height, so that it can be seen.
LOWEST_BAR = 4


class Bar(NamedTuple):
    """One count of one load. Its place and size are percentages of the chart."""

    report: Report
    value: int
    x: float
    width: float
    height: float


class Series(NamedTuple):
    """One kind of count over time, oldest first."""

    kind: str
    most: int
    bars: list[Bar]


def counts_of(report: Report) -> dict[str, int]:
    """Returns a job's counts by kind. Only a job that was compared with the table can tell added from changed."""
    if changes := report.changes:
        found = {"added": changes.added, "changed": changes.changed, "deleted": changes.deleted}
    else:
        found = {"written": report.written, "deleted": report.deleted}
    return found | {"rejected": report.rejected}


def load_chart(reports: Sequence[Report]) -> list[Series]:
    """Returns the series for reports that are given newest first."""
    counted = [(report, counts_of(report)) for report in reversed(reports)]
    is_compared = any(report.changes for report in reports)
    kinds = ["added", "changed"] if is_compared else []
    kinds += ["written"] if not is_compared or any(counts.get("written") for _, counts in counted) else []
    step = 100 / max(len(reports), FEWEST_PLACES)
    chart = []
    for kind in (*kinds, "deleted", "rejected"):
        most = max((counts.get(kind, 0) for _, counts in counted), default=0)
        bars = [
            Bar(report, value, (place + 0.15) * step, 0.7 * step, max(100 * value / most, LOWEST_BAR) if value else 0)
            for place, (report, counts) in enumerate(counted)
            for value in [counts.get(kind, 0)]
        ]
        chart.append(Series(kind, most, bars))
    return chart
