"""How fully and how gently a table's capacity is used, beside boto3's batch_writer and awswrangler."""

import random
from collections.abc import Sequence

from benchmarks.capacity_plot import plot
from benchmarks.capacity_runs import PRODUCT, Rows, Run, Scenario, run
from benchmarks.publish import DOCS, publish, table

WINDOW = 5


def rows(count: int, file: int = 0) -> Rows:
    return [{"id": f"f{file}r{number:06}", "note": "x" * 100} for number in range(count)]


READINGS = [row | {"device": f"d{number // 400:02}"} for number, row in enumerate(rows(20 * 400))]

BIG = Scenario("One big file", "plain/", [rows(10_000)], 500)
MANY = Scenario("100 files at once", "plain/", [rows(150, file) for file in range(100)], 500)
LIVE = Scenario("Live traffic at 40%", "shop/", [rows(5000)], 500, live=200)
HALVED = Scenario("Capacity halves", "plain/", [rows(20_000)], 500, halved=(5, 15))
SORTED = Scenario("Sorted by 20 keys", "readings/", [READINGS], 400, per_key=100)
SHUFFLED = Scenario("The same, shuffled", "readings/", [random.Random(1).sample(READINGS, 8000)], 400, per_key=100)


def recovery(run: Run) -> str:
    """From the capacity's return to the end of the first window in which 90% of it is used."""
    returned, capacity = run.capacities[-1]
    if len(run.capacities) < 3:
        return "ended before"
    accepted = run.load.accepted
    for end in range(WINDOW, round(accepted.writes[-1].at - returned) + 1):
        if accepted.between(returned + end - WINDOW, returned + end).units >= 0.9 * capacity * WINDOW:
            return f"{end} s"
    return "never"


def results(runs: dict[str, Sequence[Run]]) -> str:
    lines: list[list[str]] = []

    def add(scenario: Scenario, figure: str, target: str, values: Sequence[str]) -> None:
        lines.append(
            [scenario.name if scenario.name not in (line[0] for line in lines) else "", figure, target, *values]
        )

    def add_common(scenario: Scenario, throttle_target: str = "") -> None:
        these = runs[scenario.name]
        add(scenario, "Writes throttled", throttle_target, [f"{r.load.throttled_share:.1%}" for r in these])
        add(scenario, "Records not loaded", "0", [f"{r.missing:,}" for r in these])
        extra = [f"{r.budget_writes / r.load.accepted.units:.2%}" if r.loader == PRODUCT else "" for r in these]
        add(scenario, "Extra units to coordinate", "under 1%", extra)

    for scenario in (BIG, MANY):
        these = runs[scenario.name]
        add(scenario, "Budget used", "90% or more", [f"{r.rate / scenario.budget:.0%}" for r in these])
        peaks = [f"{r.load.peak(WINDOW) / scenario.budget:.0%}" for r in these]
        add(scenario, f"Most offered in {WINDOW} s", "110% at most", peaks)
        add_common(scenario, "under 1%")
    these = runs[LIVE.name]
    during = [r.live.between(r.began, r.began + r.load.seconds) for r in these]
    add(LIVE, "Live writes throttled", "0", [f"{live.reasons.total():,} of {len(live.writes):,}" for live in during])
    add(LIVE, "Capacity used by the load", "", [f"{r.rate / LIVE.capacity:.0%}" for r in these])
    add_common(LIVE)
    these = runs[HALVED.name]
    add(HALVED, "Back to 90% after", "30 s at most", [recovery(r) for r in these])
    add(HALVED, "Jobs with a dead letter", "0", [str(r.failed_jobs) if r.loader == PRODUCT else "" for r in these])
    add_common(HALVED)
    pairs = list(zip(runs[SORTED.name], runs[SHUFFLED.name], strict=True))
    add(SORTED, "Rate, of that when shuffled", "80% or more", [f"{a.rate / b.rate:.0%}" for a, b in pairs])
    add_common(SORTED)
    add(SHUFFLED, "Budget used", "", [f"{b.rate / SHUFFLED.budget:.0%}" for _, b in pairs])
    add_common(SHUFFLED)
    return table(["Scenario", "Figure", "Target", *(r.loader for r in these)], lines, text_columns=3)


def main() -> None:
    runs: dict[str, Sequence[Run]] = {}
    for scenario in (BIG, MANY, LIVE, HALVED, SORTED, SHUFFLED):
        print(f"{scenario.name}...", flush=True)
        runs[scenario.name] = list(run(scenario))
    publish("reference/capacity.md", "capacity", results(runs))
    plot([runs[scenario.name] for scenario in (BIG, MANY, LIVE, HALVED, SORTED)], DOCS / "img" / "capacity.png")


if __name__ == "__main__":
    main()
