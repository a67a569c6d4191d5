"""Reads items by their keys, up to 100 at a time, at the pace of a read budget."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from typing import NamedTuple, TypeAlias

from bucketload.table.items.attributes import Attributes
from bucketload.table.items.changes import Change
from bucketload.table.items.keys import KeyFormat
from bucketload.table.items.outcomes import Outcome
from bucketload.table.pacing.budget import Budget
from bucketload.table.pacing.pacer import Pacer
from bucketload.table.pacing.waiting import Waiting
from bucketload.table.requests.request import Consumed, Reply
from bucketload.table.requests.wire import Wire
from bucketload.table.requests.writer import Writer

THREADS = 6
MOST_KEYS = 100
# An item's size is known only once it has been read and billed. So requests begin with one key, and grow this fast.
GROWTH = 4
# A consistent read of 1 MB. DynamoDB may leave what is beyond that unprocessed, which would look like a throttle.
MEGABYTE_UNITS = 256
BLOCK_BYTES = 4096

# Given a key and its item, whether the caller knows all that it needs to of the item.
IsKnown: TypeAlias = Callable[[bytes, Attributes], bool]


class Read(NamedTuple):
    # By key, the items that exist and are not `known`. None if it had to stop before all keys were read.
    items: dict[bytes, Attributes] | None
    known: set[bytes]
    units: float
    throttles: int


class _BatchGet:
    size, threads = 1, THREADS

    def __init__(self, wire: Wire, table: str, keys: KeyFormat) -> None:
        self._wire, self._table, self._keys = wire, table, keys
        self.begin(None, consistent=True)

    def begin(self, is_known: IsKnown | None, *, consistent: bool) -> None:
        self._is_known, self._consistent = is_known, consistent
        self.found: dict[bytes, Attributes] = {}
        self.known: set[bytes] = set()
        # Of each reply, as it is billed.
        self.reply_bytes: list[float] = []

    def send(self, changes: Sequence[Change]) -> Reply:
        keys = [change.key[0] for change in changes]
        wanted = {"Keys": list(map(self._keys.decode, keys)), "ConsistentRead": self._consistent}
        reply = self._wire.call(
            "BatchGetItem", {"RequestItems": {self._table: wanted}, "ReturnConsumedCapacity": "TOTAL"}
        )
        for item in reply["Responses"].get(self._table, ()):
            key = self._keys.encode(item)
            if self._is_known and self._is_known(key, item):
                self.known.add(key)
            else:
                self.found[key] = item
        left = set(map(self._keys.encode, reply.get("UnprocessedKeys", {}).get(self._table, {}).get("Keys", ())))
        outcomes = [Outcome.UNPROCESSED if key in left else Outcome.STORED for key in keys]
        consumed = Consumed.of(next(iter(reply.get("ConsumedCapacity", [])), None))
        if served := len(changes) - len(left):
            # How many times 4 KB an item has, on average.
            blocks = max(consumed.table / (served * changes[0].units), 1) if consumed else 1
            self.reply_bytes.append(served * blocks * BLOCK_BYTES)
            self.size = max(1, min(max(self.size, served * GROWTH), MOST_KEYS, int(MEGABYTE_UNITS / blocks)))
        return outcomes, consumed


class Reader:
    """The writer does the pacing and the retries, which are the same for a read."""

    def __init__(
        self, wire: Wire, table: str, keys: KeyFormat, pool: Executor, pacer: Pacer, budget: Callable[[], Budget]
    ) -> None:
        self._request = _BatchGet(wire, table, keys)
        self._sender = Writer(self._request, pool, pacer, budget)

    @property
    def bytes_read(self) -> float:
        """By the latest `read`, also while it is under way."""
        return sum(self._request.reply_bytes)

    def read(
        self, keys: Sequence[bytes], waiting: Waiting, *, consistent: bool, is_known: IsKnown | None = None
    ) -> Read:
        """`is_known` is called as the items arrive, on any thread. To let them go at once saves memory and time."""
        request = self._request
        request.begin(is_known, consistent=consistent)
        units = 1 if consistent else 0.5
        work = self._sender.write([Change({}, units, (key,), None) for key in keys], waiting)
        is_complete = work.results.count(Outcome.STORED) == len(keys)
        for result in () if is_complete else work.results:
            if isinstance(result, Exception):
                raise result
        return Read(request.found if is_complete else None, request.known, work.units, work.throttles.total())
