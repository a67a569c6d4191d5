"""Random change files, groups, cancels and undos, against a model. `make soak` tries many more seeds.

The model is the rows of the loads that are not undone, applied in the order of their versions.
"""

import random
import re
from collections import Counter
from contextlib import suppress
from copy import deepcopy

import pytest

from bucketload.callback.worker import Continue
from bucketload.jobs.worker.serving import Unfinished
from tests.support.change_files import ChangeFeed, expected
from tests.support.memory.dynamodb import client_error
from tests.support.memory.stack import Execution, Killed
from tests.support.schedules import seeds

pytestmark = pytest.mark.slow


class History:
    """One seed's stack, and what the model knows of it."""

    def __init__(self, seed):
        self.chance, self.seen = random.Random(seed), Counter()
        self.groups = self.chance.random() < 0.5
        self.stack = ChangeFeed(review=True, groups=self.groups, mode=self.chance.choice([None, "replace", "merge"]))
        # The rows of each job that is not undone, oldest first, and those of these jobs that were cancelled.
        self.loads, self.cancelled = {}, set()

    def load(self):
        chance, stack = self.chance, self.stack
        values = ["-", "A", "AB", "BC", "AD", "ABC"] if self.groups else ["-", "x", "x", "y", "z"]
        oldest = len(self.loads)
        rows = [
            (chance.choice("abc"), oldest + chance.randrange(4), chance.choice(values))
            for _ in range(chance.randint(1, 3))
        ]
        writes = chance.randrange(4) if chance.random() < 0.3 else None
        report = self._run(stack.event(*rows), writes)
        if report["status"] == "held":
            report = self._run({"approve": report["job"]}, writes)
        self.loads[report["job"]] = rows
        self.seen[report["status"]] += 1
        if report["status"] != "succeeded":
            self.cancelled.add(report["job"])

    def undo(self, job):
        """Undoes the job, after those that a refusal names. They must all be newer."""
        table = self.stack.account.dynamodb.tables[self.stack.table].items
        before, report = deepcopy(table), self.stack.undo({"job": job})
        if report["status"] == "refused":
            self.seen["refused"] += 1
            named = re.findall(r"[0-9a-f]{16}", report["error"].partition("Undo job")[2])
            assert table == before
            assert named, report["error"]
            assert set(named) <= set(list(self.loads)[list(self.loads).index(job) + 1 :])
            for other in named:
                if other in self.loads:
                    self.undo(other)
            report = self.stack.undo({"job": job})
        assert report["status"] == "succeeded", report["error"]
        self.seen["newest undone" if job == list(self.loads)[-1] else "older undone"] += 1
        del self.loads[job]
        self.cancelled.discard(job)
        self.check()

    def check(self):
        """The model does not know how far a cancelled load has come, so its keys count only once it is undone."""
        unknown = {key for job in self.cancelled for key, _, _ in self.loads[job]}
        wanted = expected([row for rows in self.loads.values() for row in rows], groups=self.groups)

        def known(items):
            return {key: value for key, value in items.items() if key[0] not in unknown}

        assert known(self.stack.stored()) == known(wanted)

    def _run(self, event, writes):
        """Cancels the job after so many writes, unless that is None. Its worker is then throttled or killed."""
        stack, execution = self.stack, Execution(self.stack, event)
        while execution.advance():
            (task,) = execution.tasks
            if task.chunk.kind == "apply" and writes is not None:
                usual, stack.account.rule = stack.account.rule, self._stop_after(writes)
                with suppress(Continue, Unfinished, Killed):
                    stack.invoke(task, seconds=6)
                stack.account.rule = usual
                execution.stop()
            else:
                stack.serve(task)
        return execution.report

    def _stop_after(self, writes):
        left, dies = iter(range(writes)), self.chance.random() < 0.3

        def rule(operation, request, apply):
            is_write = request.get("TableName") == self.stack.table and operation.endswith("_item")
            if is_write and next(left, None) is None:
                self.stack.account.sleep(1)
                raise Killed if dies else client_error("ProvisionedThroughputExceededException", "write")
            return apply()

        return rule


def check(seed):
    history = History(seed)
    try:
        for _ in range(5):
            if len(history.loads) > 1 and history.chance.random() < 0.3:
                history.undo(history.chance.choice(list(history.loads)))
            else:
                history.load()
                history.check()
        while history.loads:
            history.undo(history.chance.choice(list(history.loads)))
    except AssertionError as error:
        error.add_note(f"seed {seed}")
        raise
    return history.seen


def test_an_undo_leaves_the_table_as_if_its_load_had_never_come_or_names_the_loads_to_undo_first():
    seen = sum(map(check, seeds(15)), Counter())
    assert seen.keys() == {"succeeded", "cancelled", "refused", "newest undone", "older undone"}
    print(dict(seen))


def test_an_item_comes_back_if_an_older_row_has_completed_the_delete_of_a_cancelled_load():
    history = History(0)
    stack = history.stack = ChangeFeed(review=True)
    history.groups = False
    stack.run(stack.event(("c", 1, "z")))
    history.chance.random = lambda: 1
    cancelled = history._run(stack.event(("c", 4, "-")), writes=0)
    assert (cancelled["status"], stack.stored()) == ("cancelled", {"c": "z"})
    older = stack.run(stack.event(("c", 3, "y")))
    assert (older["superseded"], stack.stored()) == (1, {})
    assert [stack.undo(report)["status"] for report in (older, cancelled)] == ["succeeded"] * 2
    assert stack.stored() == {"c": "z"}
