import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from botocore.exceptions import ClientError

from benchmarks.simulation import MemoryTimeline
from bucketload.table.items.attributes import Unstorable
from bucketload.table.items.changes import Change
from bucketload.table.items.outcomes import Outcome
from bucketload.table.pacing.budget import Budget
from bucketload.table.pacing.capacity import Capacity
from bucketload.table.pacing.pacer import Pacer
from bucketload.table.pacing.waiting import PacerWait
from bucketload.table.requests.request import Consumed
from bucketload.table.requests.writer import Writer


def error(code, status=400, message="", **more):
    response = {"Error": {"Code": code, "Message": message}, "ResponseMetadata": {"HTTPStatusCode": status}}
    return ClientError(response | more, "PutItem")


def throttle(reason):
    return error("ThrottlingException", throttlingReasons=[{"reason": reason}])


PARTITION = throttle("TableWriteKeyRangeThroughputExceeded")


class Table:
    """Raises the fault for the first few writes of each key, or of those that it is given."""

    threads = 2

    def __init__(self, fault=None, times=1, keys=None, size=1):
        self.fault, self.times, self.keys, self.size = fault, times, keys, size
        self.raised = Counter()

    def send(self, items):
        for (key,) in (item.key for item in items):
            if self.fault and (self.keys is None or key in self.keys) and self.raised[key] < self.times:
                self.raised[key] += 1
                raise self.fault
        return [Outcome.STORED] * len(items), Consumed(len(items), {"small": len(items)})


def now():
    return 1000.0


def attempt(table, keys, budget, cap=None):
    timeline = MemoryTimeline()
    pacer = Pacer(timeline, lambda: budget.units, now, cap=cap)
    with ThreadPoolExecutor(2) as pool:
        items = [Change({}, 1, (key,), "stamp") for key in range(keys)]
        work = Writer(table, pool, pacer, lambda: budget).write(items, PacerWait(lambda: 60, bool, now, lambda _: None))
    return work, timeline


def write(table, keys, budget, cap=None):
    work, timeline = attempt(table, keys, budget, cap)
    assert work.results == [Outcome.STORED] * keys
    return work, timeline


@pytest.mark.parametrize(
    ("reason", "keys", "braked"),
    [
        ("TableWriteKeyRangeThroughputExceeded", 3, False),
        ("TableWriteKeyRangeThroughputExceeded", 30, True),
        ("TableReadKeyRangeThroughputExceeded", 3, False),
        ("TableReadProvisionedThroughputExceeded", 3, True),
        ("IndexWriteKeyRangeThroughputExceeded", 3, True),
        ("TableWriteAccountLimitExceeded", 3, True),
    ],
)
def test_only_a_few_hot_keys_of_the_table_itself_leave_the_brake_alone(reason, keys, braked):
    work, timeline = write(Table(throttle(reason)), keys, Budget())
    assert (work.throttles.total(), timeline.brake.factor < 1) == (keys, braked)


@pytest.mark.parametrize(
    ("times", "throttled", "cause"),
    [(1, {7, 400, 900}, "a hot partition"), (4, {7}, "a hot key"), (4, set(range(30)), "a hot partition")],
)
def test_a_key_is_hot_only_if_it_stands_out_by_being_throttled_again_and_again(times, throttled, cause):
    work, _ = write(Table(PARTITION, times, throttled), 1000, Budget(Capacity(40_000)))
    assert (work.limit, work.throttles) == (cause, {cause: times * len(throttled)})


@pytest.mark.parametrize("size", [1, 25])
@pytest.mark.parametrize(
    "fault",
    [
        error("ValidationException", message="wrong number of dimensions"),
        error("ItemCollectionSizeLimitExceededException", message="wrong number of dimensions"),
        Unstorable("wrong number of dimensions"),
    ],
)
def test_an_item_that_can_never_be_stored_gets_its_reason_and_the_others_are_written(fault, size):
    work, _ = attempt(Table(fault, times=99, keys={3}, size=size), 10, Budget())
    refused = work.results.pop(3)
    assert (type(refused), work.results) == (Unstorable, [Outcome.STORED] * 9)
    assert str(refused).endswith("wrong number of dimensions")


@pytest.mark.parametrize(
    "fault", [error("TransactionConflictException"), error("ReplicatedWriteConflictException", 409)]
)
def test_a_write_that_meets_a_conflict_is_sent_again_and_is_neither_throttled_nor_doubtful(fault):
    table = Table(fault, times=10, keys={3})
    work, timeline = write(table, 10, Budget())
    assert (table.raised, work.throttles, work.doubtful, timeline.brake.factor) == ({3: 10}, {}, 0, 1)


def test_a_conflict_that_never_ends_does_not_hold_up_the_other_records_for_good():
    fault = error("TransactionConflictException")
    work, _ = attempt(Table(fault, times=10**6, keys={1}), 2, Budget())
    assert work.results == [Outcome.STORED, fault]


def test_a_proxy_that_asks_for_fewer_requests_is_obeyed():
    work, timeline = write(Table(error("429", 429)), 3, Budget())
    assert (work.throttles, timeline.brake.factor < 1) == ({"throttling": 3}, True)


def test_write_limit_is_in_the_tables_own_units_whatever_its_indexes_weigh():
    cap = MemoryTimeline(free_at=now())
    write(Table(), 20, Budget(Capacity(10_000), {"small": Capacity(2000)}), cap=(cap, 200))
    assert cap.free_at - now() == pytest.approx(20 / 200, abs=0.001)


class LargeItems(Table):
    """Bills ten units for each small write, as for a merge into 10 KB items, and is slow to give its first reply."""

    def __init__(self, throttled):
        super().__init__(throttle("TableWriteProvisionedThroughputExceeded"), keys=throttled)
        self.answered, self.overtaken = threading.Event(), threading.Event()
        self.unanswered = []

    def send(self, items):
        outcomes, _ = super().send(items)
        if not self.answered.is_set():
            self.unanswered += items
            if len(self.unanswered) > 1:
                self.overtaken.set()
            self.overtaken.wait(0.2)
            self.answered.set()
        return outcomes, Consumed(10 * len(items), {})


@pytest.mark.parametrize("throttled", [set(), {0, 1, 2}])
def test_no_second_write_is_sent_until_a_reply_has_shown_what_a_write_costs(throttled):
    table = LargeItems(throttled)
    work, _ = write(table, 20, Budget())
    assert (len(table.unanswered), work.units, work.throttles.total()) == (1, 200, len(throttled))


def test_writes_go_side_by_side_once_their_cost_is_known():
    both = threading.Barrier(2, timeout=10)

    class InPairs(Table):
        def send(self, items):
            if items[0].key != (0,):
                both.wait()
            return super().send(items)

    write(InPairs(), 5, Budget())
    assert not both.broken


@pytest.mark.parametrize("size", [1, 3])
@pytest.mark.parametrize("fault", [error("InternalServerError", 500), error("TransactionConflictException"), PARTITION])
def test_each_item_is_stored_once_whatever_becomes_of_the_first_request(fault, size):
    stored = []

    class Listing(Table):
        def send(self, items):
            reply = super().send(items)
            stored.extend(item.key[0] for item in items)
            return reply

    table = Listing(fault, times=2, keys={0}, size=size)
    write(table, 10, Budget())
    assert (table.raised[0], sorted(stored)) == (2, list(range(10)))
