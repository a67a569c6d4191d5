"""Reads items by their keys, up to 100 at a time, at the pace of a read budget."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from bucketload.table.items.attributes import MAX_ITEM_BYTES, Attributes
from bucketload.table.items.keys import KeyFormat
from bucketload.table.items.outcomes import Outcome
from bucketload.table.items.unparsed import Unparsed
from bucketload.table.pacing.budget import Budget
from bucketload.table.pacing.pacer import Pacer
from bucketload.table.pacing.waiting import PacerWait
from bucketload.table.requests.batch_get import MOST_KEYS, found_and_unread, request_for
from bucketload.table.requests.connections import ReplyTooLarge
from bucketload.table.requests.request import Consumed, Lookup, Reply
from bucketload.table.requests.wire import Wire
from bucketload.table.requests.writer import Writer

THREADS = 6
# An item's size is known only once it has been read and billed. So requests begin with one key, and grow this fast.
GROWTH = 4
# A consistent read of 1 MB takes this many units. DynamoDB may leave more unprocessed, as if it were throttled.
MEGABYTE_UNITS = 256
BLOCK_BYTES = 4096
# A reply to several keys is dropped if it is longer than this, because parsing it could take over 50 MB.
# Requests aim at half of it, so that only happens when items are far larger than those before them.
MOST_REPLY_BYTES = 2 << 20

# Given a key and its item, it returns whether the caller already knows all that it needs of the item.
IsKnown: TypeAlias = Callable[[bytes, Attributes], bool]


class Read(NamedTuple):
    """What one call of `Reader.read` has found, and what that has cost."""

    # The items that exist and are not `known`, by key. It is None if the call stopped before all keys were read.
    items: Unparsed[Attributes] | None
    known: set[bytes]
    units: float
    throttles: int
    # Whether it stopped because the items were larger than the caller can hold. Fewer keys at a time will do.
    is_too_large: bool = False


class _BatchGet:
    """The request that reads items by their keys. It adapts its number of keys to the items' size."""

    size, threads = 1, THREADS

    def __init__(self, wire: Wire, table: str, keys: KeyFormat) -> None:
        self._wire, self._table, self._keys = wire, table, keys
        self.begin(None, consistent=True)

    def begin(self, is_known: IsKnown | None, *, consistent: bool) -> None:
        self._is_known, self._consistent = is_known, consistent
        self.found: Unparsed[Attributes] = Unparsed(dict)
        self.known: set[bytes] = set()
        # The keys of replies that were too large to parse. They have to be asked for again.
        self.dropped: list[Lookup] = []

    def send(self, lookups: Sequence[Lookup]) -> Reply:
        keys = [self._keys.decode(lookup.key[0]) for lookup in lookups]
        request = request_for(self._table, keys, consistent=self._consistent) | {"ReturnConsumedCapacity": "TOTAL"}
        most_bytes = MOST_REPLY_BYTES if len(lookups) > 1 else 0
        try:
            return self._wire.read("BatchGetItem", request, partial(self._take, lookups), most_bytes)
        except ReplyTooLarge as reply:
            self.size = 1
            self.dropped += lookups
            # DynamoDB has billed the reply. Its length stands in for the items' size, which is no larger.
            blocks = len(lookups) + min(reply.size, len(lookups) * MAX_ITEM_BYTES) // BLOCK_BYTES
            return [Outcome.STORED] * len(lookups), Consumed(blocks * lookups[0].units, {})

    def _take(self, lookups: Sequence[Lookup], reply: dict[str, Any], reply_bytes: int) -> Reply:
        items, unread = found_and_unread(self._table, reply)
        for item in items:
            key = self._keys.encode(item)
            if self._is_known and self._is_known(key, item):
                self.known.add(key)
            else:
                self.found.put(key, item)
        left = set(map(self._keys.encode, unread))
        outcomes = [Outcome.UNPROCESSED if lookup.key[0] in left else Outcome.STORED for lookup in lookups]
        consumed = Consumed.of(next(iter(reply.get("ConsumedCapacity", [])), None))
        if served := len(lookups) - len(left):
            # This is an item's average size, in blocks of 4 KB.
            blocks = max(consumed.table / (served * lookups[0].units), 1) if consumed else 1
            fitting = min(MEGABYTE_UNITS / blocks, served * MOST_REPLY_BYTES / 2 / reply_bytes)
            self.size = max(1, min(max(self.size, served * GROWTH), MOST_KEYS, int(fitting)))
        return outcomes, consumed


class Reader:
    """Reads items by their keys. The writer does the pacing and the retries, which are the same for a read."""

    def __init__(
        self, wire: Wire, table: str, keys: KeyFormat, pool: Executor, pacer: Pacer, budget: Callable[[], Budget]
    ) -> None:
        self._request = _BatchGet(wire, table, keys)
        self._sender = Writer(self._request, pool, pacer, budget)

    def read(
        self,
        keys: Sequence[bytes],
        waiting: PacerWait,
        *,
        consistent: bool,
        is_known: IsKnown | None = None,
        most_bytes: float = math.inf,
    ) -> Read:
        """Reads the keys' items, and stops early once it holds more than `most_bytes` of them as JSON.

        `is_known` is called as the items arrive, on any thread. To let them go at once saves memory and time.
        """
        request = self._request
        request.begin(is_known, consistent=consistent)
        unread = [Lookup((key,), 1 if consistent else 0.5) for key in keys]
        units, throttles = 0.0, 0
        while unread:
            with waiting.also_stopped_by(lambda: request.found.size > most_bytes):
                work = self._sender.write(unread, waiting)
            units, throttles = units + work.units, throttles + work.throttles.total()
            if work.results.count(Outcome.STORED) < len(unread):
                for result in work.results:
                    if isinstance(result, Exception):
                        raise result
                return Read(None, request.known, units, throttles, is_too_large=request.found.size > most_bytes)
            unread, request.dropped = request.dropped, []
        return Read(request.found, request.known, units, throttles)
