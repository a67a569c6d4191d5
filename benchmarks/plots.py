"""The plots that are only bars."""

from collections.abc import Mapping

from matplotlib.figure import Figure

from benchmarks.publish import DOCS


def bars(name: str, values: Mapping[str, float], label: str) -> None:
    figure = Figure(figsize=(7.5, 0.8 + 0.3 * len(values)), layout="constrained")
    axes = figure.subplots()
    drawn = axes.barh(list(values), list(values.values()), color="#3b75af")
    axes.bar_label(drawn, [f"{value:.0f}" if value >= 10 else f"{value:.2f}" for value in values.values()], padding=3)
    axes.invert_yaxis()
    axes.set_xlabel(label)
    axes.margins(x=0.1)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "img" / name, dpi=110)
