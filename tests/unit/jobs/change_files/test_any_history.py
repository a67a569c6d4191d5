"""Random histories in random files, with faults. `make soak` tries many more seeds."""

from collections import Counter

import pytest

from bucketload import Review
from tests.support.change_files import ChangeFeed, expected
from tests.support.schedules import Chaos, seeds
from tests.support.stacks import books

pytestmark = pytest.mark.slow


def check(seed, groups):
    world = Chaos(ChangeFeed(), seed)
    chance, pick = world.chance, world.chance.choice
    review = pick([False, False, Review(max_deleted=1, max_changed=1)])
    world.stack = stack = ChangeFeed(
        groups=groups, mode=pick([None, "replace", "merge"]), review=review, chunk_records=pick([2, 50])
    )
    stack.account.rule = world.rule
    values = ["-", "a", "b", "ab", "bc", "abcd", "d"] if groups else ["-", "-", "a", "b", "c"]
    history = [(f"k{chance.randrange(5)}", version - 15, pick(values)) for version in range(30)]
    files = [[] for _ in range(chance.randint(2, 5))]
    for row in history:
        pick(files).append(row)
    files = [chance.sample(rows, len(rows)) for rows in [*files, pick(files)] if rows]

    unfinished = []
    while files:
        events = [stack.event(*files.pop(chance.randrange(len(files)))) for _ in range(chance.randint(1, len(files)))]
        unfinished += [report for report in world.run(events) if report["status"] != "succeeded"]
    while unfinished:
        world.faults["late retry"] += 1
        reports = world.run([{"retry": report["job"]} for report in unfinished])
        unfinished = [report for report in reports if books(report) and report["status"] != "succeeded"]
        assert not any("fault in bucketload" in report["error"] for report in unfinished), f"seed {seed}"
    assert stack.stored() == expected(history, groups=groups), f"seed {seed}"
    return world.faults


@pytest.mark.parametrize("groups", [False, True], ids=["items", "groups"])
def test_once_all_jobs_have_ended_the_table_equals_the_history_applied_in_order(groups):
    faults = sum((check(seed, groups) for seed in seeds(30)), Counter())
    assert {"killed", "reply lost", "load cancelled", "load repeated", "apply delivered", "late retry"} <= set(faults)
