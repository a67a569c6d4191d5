"""Writes items in parallel, and keeps trying for as long as that can help."""

import random
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from typing import TypeAlias

from botocore.exceptions import BotoCoreError, ClientError

from bucketload.aws import error_code
from bucketload.table.items import Item
from bucketload.table.requests import Outcome, Request
from bucketload.table.values import Unstorable

# An outcome, the error that kept an item out, or None if writing was halted before the item got in.
Result: TypeAlias = Outcome | Exception | None

THROTTLES = {"ProvisionedThroughputExceededException", "RequestLimitExceeded", "ThrottlingException"}
# Tries for an item that meets server or network errors. Throttles are not counted.
MAX_TRIES = 8
FIRST_PAUSE, LONGEST_PAUSE = 0.05, 1.0


class Writer:
    def __init__(self, request: Request, pool: Executor, sleep: Callable[[float], None] = time.sleep) -> None:
        self._request = request
        self._pool = pool
        self._sleep = sleep

    def write(self, items: Sequence[Item], halted: Callable[[], bool]) -> list[Result]:
        """One result for each item. `halted` is called from several threads."""
        results: list[Result] = [None] * len(items)
        errors: Counter[int] = Counter()
        pending = list(range(len(items)))
        pause = FIRST_PAUSE
        while pending and not halted():
            again = []
            for index, result in zip(pending, self._round([items[i] for i in pending], halted), strict=True):
                if isinstance(result, Exception) and _is_passing(result):
                    errors[index] += 1
                    if errors[index] < MAX_TRIES:
                        result = None
                if result is None or result is Outcome.UNPROCESSED:
                    again.append(index)
                elif result is Outcome.LOST_TO_LATER_ROW and errors[index]:
                    results[index] = Outcome.LOST
                else:
                    results[index] = result
            if again:
                pause = FIRST_PAUSE if len(again) < len(pending) else min(pause * 2, LONGEST_PAUSE)
                self._sleep(random.uniform(pause / 2, pause))
            pending = again
        return results

    def _round(self, items: list[Item], halted: Callable[[], bool]) -> list[Result]:
        def send(group: list[Item]) -> Sequence[Result]:
            return [None] * len(group) if halted() else self._send(group)

        size = self._request.size
        groups = [items[start : start + size] for start in range(0, len(items), size)]
        return [result for results in self._pool.map(send, groups) for result in results]

    def _send(self, items: list[Item]) -> Sequence[Result]:
        try:
            return self._request.send(items)
        except (ClientError, BotoCoreError) as error:
            code = error_code(error)
            if code in THROTTLES:
                return [Outcome.UNPROCESSED] * len(items)
            if code == "ValidationException" and len(items) > 1:
                # One invalid item makes DynamoDB refuse the whole batch.
                return [result for item in items for result in self._send([item])]
            if code == "ValidationException" and "exceeded the maximum allowed size" in str(error):
                return [Unstorable("the item would be larger than the 400 KB that DynamoDB holds")]
            return [error] * len(items)


def _is_passing(error: Exception) -> bool:
    if isinstance(error, ClientError):
        return error.response["ResponseMetadata"]["HTTPStatusCode"] >= 500
    return isinstance(error, BotoCoreError)
