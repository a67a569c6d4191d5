from concurrent.futures import ThreadPoolExecutor

import pytest
from botocore.exceptions import ClientError

from benchmarks.simulation import MemoryTimeline
from bucketload.table.budget import Budget
from bucketload.table.capacity import Capacity
from bucketload.table.items import Item
from bucketload.table.pacer import Pacer
from bucketload.table.requests import Consumed, Outcome
from bucketload.table.turns import Turns
from bucketload.table.writer import Writer


class Table:
    """Throttles the first write of each key, if it has a reason to."""

    size, threads = 1, 2

    def __init__(self, reason=None):
        self.reason, self.seen = reason, set()

    def send(self, items):
        if self.reason and items[0].key not in self.seen:
            self.seen.add(items[0].key)
            response = {"Error": {"Code": "ThrottlingException"}, "throttlingReasons": [{"reason": self.reason}]}
            raise ClientError(response, "PutItem")
        return [Outcome.STORED], Consumed(1, {"small": 1})


def now():
    return 1000.0


def write(table, keys, budget, cap=None):
    timeline = MemoryTimeline()
    pacer = Pacer(timeline, lambda: budget.units, now, cap=cap)
    with ThreadPoolExecutor(2) as pool:
        items = [Item({}, 1, (key,), "stamp") for key in range(keys)]
        work = Writer(table, pool, pacer, lambda: budget).write(items, Turns(lambda: 60, bool, now))
    assert work.results == [Outcome.STORED] * keys
    return work, timeline


@pytest.mark.parametrize(
    ("reason", "keys", "braked"),
    [
        ("TableWriteKeyRangeThroughputExceeded", 3, False),
        ("TableWriteKeyRangeThroughputExceeded", 30, True),
        ("IndexWriteKeyRangeThroughputExceeded", 3, True),
        ("TableWriteAccountLimitExceeded", 3, True),
    ],
)
def test_only_a_few_hot_keys_of_the_table_itself_leave_the_brake_alone(reason, keys, braked):
    work, timeline = write(Table(reason), keys, Budget())
    assert (work.throttles.total(), timeline.brake.factor < 1) == (keys, braked)


def test_write_limit_is_in_the_tables_own_units_whatever_its_indexes_weigh():
    cap = MemoryTimeline(free_at=now())
    write(Table(), 20, Budget(Capacity(10_000), {"small": Capacity(2000)}), cap=(cap, 200))
    assert cap.free_at - now() == pytest.approx(20 / 200, abs=0.001)
