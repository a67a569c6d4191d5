"""Loads, the application's edits and undos in a random order, against an answer that is worked out apart."""

import random

import pytest

from tests.support.catalogue import Catalogue, products
from tests.support.memory.stack import Execution

PLACES = {"own table": {}, "replace": {"mode": "replace"}, "merge": {"mode": "merge"}}


def table(stack):
    """A merge's delete leaves the key behind."""
    return {key: item for key, item in stack.stored().items() if item.keys() != {"id"}}


def some_file(chance):
    rows = products(12)
    return {
        key: rows[key] | {"price": chance.choice([1, 1, 2]), "name": chance.choice("aab")}
        for key in chance.sample(list(rows), 9)
    }


def taken_back(before, after, now):
    wanted = {}
    for key in before | after | now:
        old, new, item = before.get(key), after.get(key), now.get(key)
        if item == new:
            item = old
        elif old and new and item:
            item = {name: old[name] if value == new[name] else value for name, value in item.items()}
        if item:
            wanted[key] = item
    return wanted


def load(stack, rows):
    report = stack.night(rows)
    return stack.approve(report) if report["status"] == "held" else report


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("verify", [0, 1])
def test_each_load_gives_its_file_and_each_undo_what_was_there_before(place, verify, seed):
    chance, stack, loads = random.Random(seed), Catalogue(verify=verify, **PLACES[place]), []
    for step in range(16):
        action, now = chance.choice(["load", "load", "undo", "undo", "edit", "stop"]), table(stack)
        if action == "load" or not loads:
            rows = some_file(chance)
            report = load(stack, rows)
            assert (report["status"], table(stack)) == ("succeeded", rows)
            loads.append((report, now, rows))
        elif action == "edit":
            # Only a feed that verifies its items notices an edit. What a merge leaves of one is tested elsewhere.
            if verify and now and place != "merge":
                stack.edit(chance.choice(sorted(now)), **chance.choice([{}, {"price": {"N": str(100 + step)}}]))
        elif action == "stop":
            execution = Execution(stack, {"undo": loads[-1][0]["job"]})
            execution.advance()
            execution.stop()
            execution.advance()
            rows = some_file(chance)
            newer = load(stack, rows)
            assert table(stack) == rows
            stack.undo(newer)
            assert table(stack) == now
            _, before, after = loads.pop()
            if execution.report["status"] != "succeeded":
                assert stack.retry(execution.report)["status"] == "succeeded"
            assert table(stack) == taken_back(before, after, now)
        else:
            report, before, after = loads.pop()
            assert (stack.undo(report)["status"], table(stack)) == ("succeeded", taken_back(before, after, now))
