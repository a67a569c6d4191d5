"""Two jobs on one key, with their requests in every order, and a kill before any one of them."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import combinations

import pytest

from tests.support.change_files import ChangeFeed, expected
from tests.support.memory.stack import Killed

pytestmark = pytest.mark.slow


class Gate:
    """Lets the requests for items and marks through in the order of `turns`, which names a worker for each."""

    def __init__(self, stack, turns, kill):
        self.turns, self.kill, self.log, self.done = list(turns), kill, [], set()
        self._stack, self._changed = stack, threading.Condition()

    def rule(self, worker, operation, request, apply):
        if "mark#" not in str(request) and not (request.get("TableName") == self._stack.table and "_item" in operation):
            return apply()
        with self._changed:
            assert self._changed.wait_for(lambda: self._is_due(worker), 10)
            if worker in self.turns:
                self.turns.remove(worker)
            self._changed.notify_all()
            if self.kill == (worker, self.log.count(worker)):
                self.kill = "done"
                raise Killed
            self.log.append(worker)
            return apply()

    def leave(self, worker):
        with self._changed:
            self.done.add(worker)
            self._changed.notify_all()

    def _is_due(self, worker):
        return next((one for one in self.turns if one not in self.done), worker) == worker


def race(rows, earlier, turns, kill, **settings):
    """Returns the requests' order, and whether the kill has happened."""
    stack = ChangeFeed(**settings)
    if earlier:
        stack.send(earlier)
    planned = [stack.plan(stack.event(row)) for row in rows]
    gate = Gate(stack, turns, kill)

    def work(worker):
        with suppress(Killed):
            stack.with_rule(lambda *call: gate.rule(worker, *call)).invoke(planned[worker][1][0])
        gate.leave(worker)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(work, (0, 1)))
    for execution, (task,) in planned:
        stack.serve(task)
        assert stack.finish(execution)["status"] == "succeeded"
    history = [*rows, *filter(None, [earlier])]
    assert stack.stored() == expected(history, groups=settings.get("groups", False)), (turns, kill)
    return tuple(gate.log), gate.kill == "done"


def orders(first, second):
    """Every way to interleave so many requests of two workers."""
    steps = range(first + second)
    return [[int(step in chosen) for step in steps] for chosen in combinations(steps, second)]


@pytest.mark.parametrize("earlier", [None, ("k", 0, "old")], ids=["no item", "an item"])
@pytest.mark.parametrize("put_version", [1, 3], ids=["older put", "newer put"])
def test_a_put_and_a_delete_of_one_key_end_as_the_later_one_says(put_version, earlier):
    rows = [("k", put_version, "a"), ("k", 2, "-")]
    kills = [None, (0, 1), (0, 2), (0, 3), (1, 1)]
    runs = {(kill, *race(rows, earlier, turns, kill)) for turns in orders(4, 2) for kill in kills}
    assert len({log for kill, log, _ in runs if kill is None}) >= 6
    possible = {(0, 1), (1, 1)} | ({(0, 2), (0, 3)} if put_version == 1 else set())
    assert possible <= {kill for kill, _, happened in runs if happened}


def test_of_two_groups_the_later_one_is_left_whole():
    rows, earlier = [("k", 1, "a"), ("k", 2, "b")], ("k", 0, "a")
    kills = [None, (0, 2), (0, 3), (1, 2)]
    runs = {
        (kill, *race(rows, earlier, turns, kill, groups=True, deletes=False))
        for turns in orders(3, 4)
        for kill in kills
    }
    assert set(kills[1:]) == {kill for kill, _, happened in runs if happened}
