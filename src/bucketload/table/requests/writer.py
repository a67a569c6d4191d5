"""Sends writes or reads in parallel at the budget's pace, and keeps trying for as long as that can help."""

import random
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import Any, Generic

from botocore.exceptions import BotoCoreError, ClientError

from bucketload.aws import error_code, is_throttle
from bucketload.table.items.attributes import Unstorable
from bucketload.table.items.outcomes import Outcome, Result
from bucketload.table.pacing.budget import Budget
from bucketload.table.pacing.pacer import Pacer
from bucketload.table.pacing.waiting import PacerWait
from bucketload.table.requests.request import Consumed, Request, U

# After one of these errors DynamoDB will never take the item, however often it is sent.
ITEM_ERRORS = {"ValidationException", "ItemCollectionSizeLimitExceededException"}
# A transaction, or a write in another region, holds the item for a moment. Nothing was written.
CONFLICTS = {"TransactionConflictException", "TransactionInProgressException", "ReplicatedWriteConflictException"}
PARTITION_REASONS = ("TableWriteKeyRange", "TableReadKeyRange")
# An item gets this many tries after server or network errors, and after conflicts. Throttles are not counted.
MAX_TRIES, MAX_CONFLICTS = 8, 50
FIRST_PAUSE, LONGEST_PAUSE = 0.05, 1.0
# A batch holds no more than this many seconds of the budget, or it would be a spike of its own.
BATCH_SECONDS = 0.1
# What a write costs is judged by about this many of the latest replies. The first one replaces the guess.
WEIGHED_REPLIES = 10
# When more keys than this are throttled at once, to rest each of them does not relieve their partition.
MOST_RESTING_KEYS = 8
# After a throttled partition, a pass still has this many requests at a time, in case the partition has recovered.
FEWEST_THREADS = 4
# DynamoDB names only the partition. A key in it is hot if it is throttled in this many passes over the same items.
HOT_KEY_PASSES = 3
THROTTLING, HOT_PARTITION, HOT_KEY = "throttling", "a hot partition", "a hot key"


@dataclass
class SendResults:
    """The results of one call of `Writer.write`, and what it has taken."""

    results: list[Result]
    # The capacity units as DynamoDB bills them, indexes included.
    units: float = 0
    throttles: Counter[str] = field(default_factory=Counter)
    # Writes that ended in a server or network error, and so may have been applied.
    doubtful: int = 0
    # What held the call back, or None if nothing did.
    limit: str | None = None
    # DynamoDB's answer to a write that lacked a permission.
    denial: Exception | None = None


class Writer(Generic[U]):
    """Sends units with one kind of request. Reads use it too, since their pacing and retries are the same."""

    def __init__(self, request: Request[U], pool: Executor, pacer: Pacer, budget: Callable[[], Budget]) -> None:
        self._request, self._pool, self._pacer, self._budget = request, pool, pacer, budget
        self._lock = threading.Lock()
        # The budget that one unit of an item's own size takes. Indexes and merges make it more.
        self._weight = budget().cost(1, dict.fromkeys(budget().indexes, 1))
        self._replies = 0
        pacer.cap_weight = self._weight

    def write(self, items: Sequence[U], waiting: PacerWait) -> SendResults:
        work = SendResults([None] * len(items))
        errors: Counter[int] = Counter()
        conflicts: Counter[int] = Counter()
        # For each pass, the throttles that named a partition, by the item's partition key.
        passes: list[Counter[Any]] = []
        pending = list(range(len(items)))
        pause, threads = FIRST_PAUSE, self._request.threads
        while pending and not waiting.over():
            again = []
            passes.append(Counter())
            results = self._pass([items[i] for i in pending], threads, waiting, passes[-1], work)
            if len(passes) == 1 and results.count(Outcome.STORED) == len(items):
                work.results = results
                break
            for index, result in zip(pending, results, strict=True):
                if isinstance(result, Exception) and error_code(result) in CONFLICTS:
                    conflicts[index] += 1
                    if conflicts[index] < MAX_CONFLICTS:
                        result = None
                elif isinstance(result, Exception) and _is_passing(result):
                    errors[index] += 1
                    if errors[index] < MAX_TRIES:
                        result = None
                if result is None or result is Outcome.UNPROCESSED:
                    again.append(index)
                elif result is Outcome.LOST_TO_LATER_ROW and errors[index]:
                    work.results[index] = Outcome.LOST
                else:
                    work.results[index] = result
            if again:
                pause = FIRST_PAUSE if len(again) < len(pending) else min(pause * 2, LONGEST_PAUSE)
                waiting.pause(random.uniform(pause / 2, pause))
            # A key that has rested takes about as many items as last time. More at once would only be throttled.
            taken = max(len(pending) - len(again) + len(passes[-1]), FEWEST_THREADS)
            pending, threads = again, min(self._request.threads, taken) if passes[-1] else self._request.threads
        work.doubtful = errors.total()
        work.throttles += _partition_throttles(passes)
        if work.throttles:
            work.limit = work.throttles.most_common(1)[0][0]
        elif waiting.waited:
            work.limit = THROTTLING if self._pacer.braked else self._budget().reason
        return work

    def _pass(
        self, items: list[U], threads: int, waiting: PacerWait, resting: Counter[Any], work: SendResults
    ) -> list[Result]:
        """Offers each item once. A key whose partition is throttled is counted in `resting`, and sits out the pass."""
        results: list[Result] = [None] * len(items)
        queued = self._groups(items)
        # Only one thread holds a turn that is still to come. Waiting taken in advance would ignore the next throttle.
        in_line = threading.Lock()
        unsent = sum(item.units for item in items)

        def next_turn() -> tuple[slice, float] | None:
            nonlocal unsent
            with in_line:
                for group, units in queued:
                    # The pacer is told before each request, since the replies correct the weight.
                    self._pacer.expect(unsent * self._weight)
                    unsent, cost = unsent - units, units * self._weight
                    if items[group.start].key[0] not in resting:
                        return (group, cost) if waiting.wait(self._pacer, cost) else None
            return None

        def send(group: slice, cost: float) -> list[Result]:
            results[group] = self._send(items[group], cost, resting, work)
            return results[group]

        def drain() -> None:
            while turn := next_turn():
                send(*turn)

        # Requests go one at a time until one is not throttled. Before its reply their cost is a guess, which for a
        # merge into large items is up to 400 times too low, so a request from every thread would swamp the table.
        while not self._replies and (first := next_turn()):
            if Outcome.UNPROCESSED not in send(*first):
                break
        for thread in [self._pool.submit(drain) for _ in range(min(threads, len(items)))]:
            thread.result()
        return results

    def _groups(self, items: list[U]) -> Iterator[tuple[slice, float]]:
        """Yields the items of each request with their units. Each is sized when it is due, by the latest replies."""
        start = 0
        while start < len(items):
            end, units = start + 1, items[start].units
            if self._request.size > 1:
                most_units = self._pacer.rate() * BATCH_SECONDS / self._weight
                for item in items[end : start + self._request.size]:
                    if units + item.units > most_units:
                        break
                    end, units = end + 1, units + item.units
            yield slice(start, end), units
            start = end

    def _send(self, items: list[U], cost: float, resting: Counter[Any], work: SendResults) -> Sequence[Result]:
        try:
            outcomes, consumed = self._request.send(items)
        except (ClientError, BotoCoreError, Unstorable) as error:
            if isinstance(error, ClientError) and is_throttle(error):
                if _names_a_partition(error):
                    self._rest(items, cost, resting)
                else:
                    self._throttled(len(items), work)
                return [Outcome.UNPROCESSED] * len(items)
            if isinstance(error, Unstorable) or error_code(error) in ITEM_ERRORS:
                if len(items) == 1:
                    return [_unstorable(error) if isinstance(error, ClientError) else error]
                # One invalid item makes DynamoDB refuse the whole batch.
                return [result for item in items for result in self._send([item], cost / len(items), resting, work)]
            if error_code(error) == "AccessDeniedException":
                work.denial = error
            return [error] * len(items)
        if left := outcomes.count(Outcome.UNPROCESSED):
            self._throttled(left, work)
        self._account(items, outcomes, cost, consumed, work)
        return outcomes

    def _throttled(self, count: int, work: SendResults) -> None:
        with self._lock:
            work.throttles[THROTTLING] += count
        self._pacer.throttled()

    def _rest(self, items: list[U], cost: float, resting: Counter[Any]) -> None:
        with self._lock:
            resting[items[0].key[0]] += len(items)
            few = len(resting) <= MOST_RESTING_KEYS
        if few:
            self._pacer.correct(-cost)
        else:
            self._pacer.throttled()

    def _account(
        self, items: list[U], outcomes: Sequence[Result], cost: float, consumed: Consumed | None, work: SendResults
    ) -> None:
        left = Outcome.UNPROCESSED
        own = sum([item.units for item, outcome in zip(items, outcomes, strict=True) if outcome is not left])
        consumed = consumed or Consumed(own, {})
        real = self._budget().cost(consumed.table, consumed.indexes)
        with self._lock:
            work.units += consumed.table + sum(consumed.indexes.values())
            if own:
                self._replies += 1
                latest = 1 / min(self._replies, WEIGHED_REPLIES)
                self._weight += (max(real / own, 1) - self._weight) * latest
                self._pacer.cap_weight += (real / max(consumed.table, 1) - self._pacer.cap_weight) * latest
        # What was throttled gives no time back, but the rest of its batch may still have cost more than was reserved.
        if abs(real - cost) > 0.01 and (real > cost or Outcome.UNPROCESSED not in outcomes):
            self._pacer.correct(real - cost)


def _unstorable(error: ClientError) -> Unstorable:
    message = error.response["Error"].get("Message") or error_code(error)
    if "exceeded the maximum allowed size" in str(message):
        return Unstorable("the item would be larger than the 400 KB that DynamoDB holds")
    return Unstorable(f"DynamoDB refused the item: {message}")


def _partition_throttles(passes: Sequence[Counter[Any]]) -> Counter[str]:
    """Counts the throttles by their cause. A key that is throttled again and again is hot, unless many keys are."""
    times = Counter(key for throttled in passes for key in throttled)
    repeated = {key for key, count in times.items() if count >= HOT_KEY_PASSES}
    hot = repeated if len(repeated) <= MOST_RESTING_KEYS else set()
    causes: Counter[str] = Counter()
    for throttled in passes:
        for key, count in throttled.items():
            causes[HOT_KEY if key in hot else HOT_PARTITION] += count
    return causes


def _names_a_partition(error: ClientError) -> bool:
    """Returns whether the throttle names a partition of the table itself.

    An index's partition does not follow the item's key, so resting that key would not relieve it.
    """
    response: Any = error.response
    reasons = response.get("ThrottlingReasons") or response.get("throttlingReasons") or []
    return bool(reasons) and all(reason.get("reason", "").startswith(PARTITION_REASONS) for reason in reasons)


def _is_passing(error: Exception) -> bool:
    if isinstance(error, ClientError):
        return error.response["ResponseMetadata"]["HTTPStatusCode"] >= 500
    return isinstance(error, BotoCoreError)
