"""What the budget costs workers that cannot keep up with it: the real pacer and timeline, on a simulated clock."""

import random
from collections import Counter

import pytest

from benchmarks.simulation import Simulation
from bucketload.ledger.tables.timeline import LedgerTimeline
from bucketload.table.pacing.pacer import Pacer


class Link:
    """One worker's way to the timelines' items. Each write takes time, and is billed even if its condition fails."""

    def __init__(self, items, seconds=0):
        self.items, self.seconds = items, seconds
        self.waited, self.writes = 0, Counter()

    def get(self, pk, _):
        return self.items.get(pk)

    def try_update(self, pk, _, update, condition, **values):
        item = self.items.setdefault(pk, {})
        free_at = item.get("free_at", -1)
        if "factor" in values:
            holds = item.get("braked_at", values["seen"]) == values["seen"]
            change = {"factor": values["factor"], "braked_at": values["at"]}
        elif "BETWEEN" in condition:
            holds, change = values["earliest"] <= free_at <= values["latest"], {"free_at": free_at + values["seconds"]}
        else:
            holds, change = free_at < values["earliest"], {"free_at": values["end"]}
        self.waited += self.seconds
        self.writes[holds] += 1
        item.update(change if holds else {})
        return holds, dict(item)


def load(rate, workers, items_a_second, ledger_seconds, round_items):
    """6,000 records of 50 bytes to 3 KB. Returns the units written in each tenth of a second, and the ledger writes."""
    clock, chance, items, written = Simulation(), random.Random(1), {}, Counter()
    clock.now = 1000
    links = [Link(items, ledger_seconds) for _ in range(workers)]

    def worker(link):
        pacer = Pacer(LedgerTimeline(link, "table"), lambda: rate, lambda: clock.now + link.waited)
        sizes = [chance.choice([1, 1, 2, 3]) for _ in range(6000 // workers)]
        for start in range(0, len(sizes), round_items):
            pacer.expect(sum(sizes[start : start + round_items]))
            for units in sizes[start : start + round_items]:
                due = max(pacer.turn(units, latest=10**6), clock.now + link.waited)
                link.waited = 0
                yield due
                written[int(clock.now * 10)] += units
                yield clock.now + chance.expovariate(items_a_second)

    clock.run([worker(link) for link in links])
    return written, sum(link.writes.total() for link in links)


@pytest.mark.parametrize(
    ("rate", "workers", "items_a_second", "ledger_seconds", "round_items"),
    [
        pytest.param(4000, 1, 100, 0.15, 400, id="a slow link"),
        pytest.param(4000, 4, 40, 0.4, 200, id="a slower link"),
        pytest.param(4000, 6, 60, 0.05, 200, id="a busy machine"),
        pytest.param(4000, 3, 10, 0.005, 10, id="a slow handler"),
        pytest.param(500, 8, 50, 0.1, 200, id="slow workers that fill the budget"),
        pytest.param(150, 4, 30, 0.1, 100, id="a small table"),
    ],
)
def test_slow_workers_keep_to_the_budget_for_under_two_percent_in_ledger_writes(
    rate, workers, items_a_second, ledger_seconds, round_items
):
    written, ledger_writes = load(rate, workers, items_a_second, ledger_seconds, round_items)
    assert ledger_writes < 0.02 * written.total()
    assert max(sum(written[first + tenth] for tenth in range(50)) for first in written) <= 1.1 * rate * 5


def test_a_pacer_tells_each_of_its_ledger_writes_once_failed_conditions_included():
    items = {}
    link = Link(items)
    cap = (LedgerTimeline(link, "feed"), 10)
    pacer = Pacer(LedgerTimeline(link, "table"), lambda: 100, lambda: 1000, cap=cap)
    LedgerTimeline(Link(items), "table").reserve(5, 1000, 2000)
    pacer.turn(1, latest=2000)
    pacer.throttled()
    assert link.writes == {True: 3, False: 1}
    assert (pacer.take_ledger_writes(), pacer.take_ledger_writes()) == (4, 0)
