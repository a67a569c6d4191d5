"""A rule for the proxy that throttles writes to one table as DynamoDB does, at a scale that two cores can exceed.

It follows AWS's documentation and uses none of the product's rules, so that it can catch their mistakes.
It is stricter than DynamoDB in one way: no bucket banks more than a second of unused capacity.
"""

import base64
import json
import math
import re
import threading
import time
from collections import Counter
from dataclasses import dataclass

from tests.support.proxy import Reply

WRITES = {"PutItem", "UpdateItem", "DeleteItem", "BatchWriteItem"}


def value_size(value):
    ((kind, content),) = value.items()
    if kind == "S":
        return len(content.encode())
    if kind == "N":
        digits = re.sub(r"\D", "", content.lower().partition("e")[0]).strip("0")
        return math.ceil(len(digits) / 2) + 1
    if kind == "B":
        return len(content if isinstance(content, bytes) else base64.b64decode(content))
    if kind == "L":
        return 3 + sum(1 + value_size(element) for element in content)
    if kind == "M":
        return 3 + len(content) + item_size(content)
    if kind in ("SS", "NS", "BS"):
        return sum(value_size({kind[0]: element}) for element in content)
    return 1


def item_size(item):
    return sum(len(name.encode()) + value_size(value) for name, value in item.items())


def write_units(item):
    return max(1, math.ceil(item_size(item) / 1024))


class Bucket:
    """Tokens for one second at most. A write that is larger than that passes when it is full, and leaves a debt."""

    def __init__(self, rate, now):
        self.rate, self.level, self.at = rate, rate, now

    def holds(self, units, now):
        self.level, self.at = min(self.rate, self.level + (now - self.at) * self.rate), now
        return self.level >= min(units, self.rate)


@dataclass(frozen=True)
class Write:
    """One item that was offered. `throttled` is the reason, if it was."""

    at: float
    caller: str
    partition: str
    units: int
    throttled: str | None


class Gate:
    """`client` reads the table, past the proxy. Capacities are write units a second; `indexes` has them by name.

    With `keep`, puts are stored in `items` and never reach the emulator. Conditions are then not evaluated.
    A client names itself with `caller/NAME` in its user agent. Any other is called "load".
    """

    def __init__(self, client, name, capacity, *, indexes=None, per_key=None, keep=False, clock=time.monotonic):
        table = client.describe_table(TableName=name)["Table"]
        self.client, self.name, self.arn = client, name, table["TableArn"]
        self.per_key, self.keep, self.clock = per_key, keep, clock
        self.key_names = [part["AttributeName"] for part in sorted(table["KeySchema"], key=lambda k: k["KeyType"])]
        self.on_demand = table.get("BillingModeSummary", {}).get("BillingMode") == "PAY_PER_REQUEST"
        self.indexes = {index["IndexName"]: index for index in table.get("GlobalSecondaryIndexes", [])}
        self.items, self.log, self.capacities = {}, [], [(clock(), capacity)]
        self.ledger_writes = Counter()
        self._table = Bucket(capacity, clock())
        self._indexes = {name: Bucket(rate, clock()) for name, rate in (indexes or {}).items()}
        self._partitions = {}
        self._lock = threading.Lock()

    def set_capacity(self, capacity):
        """Unannounced: DescribeTable goes on saying what it said."""
        with self._lock:
            self._table.holds(0, self.clock())
            self._table.rate = capacity
            self.capacities.append((self.clock(), capacity))

    @property
    def budget_writes(self):
        """Writes to the ledger's budget items, refused ones too, since a failed condition is billed."""
        return sum(count for key, count in self.ledger_writes.items() if key.startswith("budget#"))

    def __call__(self, call):
        if not call.is_dynamodb or call.operation not in WRITES:
            return call.forward()
        if call.table != self.name:
            self._count_elsewhere(call.request)
            return call.forward()
        named = re.search(r"caller/(\w+)", call.headers.get("user-agent", ""))
        caller = named[1] if named else "load"
        return self._batch(call, caller) if call.operation == "BatchWriteItem" else self._single(call, caller)

    def _count_elsewhere(self, request):
        texts = [value.get("S", "") for value in (request.get("Key") or request.get("Item") or {}).values()]
        with self._lock:
            self.ledger_writes[next((text for text in texts if text.startswith("budget#")), "other")] += 1

    def _batch(self, call, caller):
        puts = call.request["RequestItems"][self.name]
        items = [put["PutRequest"]["Item"] for put in puts]
        reasons = [self._admit(item, caller) for item in items]
        kept = [index for index, why in enumerate(reasons) if not why]
        if not kept:
            return self._refusal(dict.fromkeys(reason for why in reasons for reason in why))
        if self.keep:
            self.items.update((self._key(items[index]), items[index]) for index in kept)
            left = [put for put, why in zip(puts, reasons, strict=True) if why]
            reply = Reply.of(200, {"UnprocessedItems": {self.name: left} if left else {}})
        else:
            reply = call.write_only(kept)
        return self._billed(call, reply, [items[index] for index in kept])

    def _single(self, call, caller):
        # An update is billed by the whole item, before or after it, whichever is larger.
        item = call.request.get("Item") or self._stored(call)
        if reasons := self._admit(item, caller):
            return self._refusal(reasons)
        if self.keep:
            assert call.operation == "PutItem", "a gate that keeps the items takes only puts"
            self.items[self._key(item)] = item
            return self._billed(call, Reply.of(200, {}), [item])
        reply = call.forward()
        if call.operation == "UpdateItem":
            after = self._stored(call)
            if (more := write_units(after) - write_units(item)) > 0:
                with self._lock:
                    self._table.level -= more
                    self.log.append(Write(self.clock(), caller, self._key(item)[0], more, None))
                item = after
        return self._billed(call, reply, [item])

    def _stored(self, call):
        key = call.request["Key"]
        return self.client.get_item(TableName=self.name, Key=key).get("Item", key)

    def _key(self, item):
        return tuple(next(iter(item[name].values())) for name in self.key_names)

    def _index_units(self, item):
        """For each index that holds the item."""
        units = {}
        for name, index in self.indexes.items():
            keys = [part["AttributeName"] for part in index["KeySchema"]]
            if all(key in item for key in keys):
                projection = index["Projection"]
                held = {*keys, *self.key_names, *projection.get("NonKeyAttributes", [])}
                whole = projection["ProjectionType"] == "ALL"
                units[name] = write_units({key: value for key, value in item.items() if whole or key in held})
        return units

    def _admit(self, item, caller):
        """Takes the item's units from every bucket, or from none, and then returns (reason, resource) pairs."""
        units, partition = write_units(item), self._key(item)[0]
        limit = "MaxOnDemandThroughput" if self.on_demand else "ProvisionedThroughput"
        needs = [(self._table, units, f"TableWrite{limit}Exceeded", self.arn)]
        needs += [
            (self._indexes[name], used, f"IndexWrite{limit}Exceeded", f"{self.arn}/index/{name}")
            for name, used in self._index_units(item).items()
            if name in self._indexes
        ]
        with self._lock:
            now = self.clock()
            if self.per_key:
                bucket = self._partitions.setdefault(partition, Bucket(self.per_key, now))
                needs.append((bucket, units, "TableWriteKeyRangeThroughputExceeded", self.arn))
            reasons = [(reason, where) for bucket, used, reason, where in needs if not bucket.holds(used, now)]
            if not reasons:
                for bucket, used, *_ in needs:
                    bucket.level -= used
            self.log.append(Write(now, caller, partition, units, reasons[0][0] if reasons else None))
        return reasons

    def _refusal(self, reasons):
        listed = [{"reason": reason, "resource": resource} for reason, resource in reasons]
        if "MaxOnDemand" in listed[0]["reason"]:
            return Reply.error(400, "ThrottlingException", throttlingReasons=listed)
        return Reply.error(400, "ProvisionedThroughputExceededException", ThrottlingReasons=listed)

    def _billed(self, call, reply, items):
        """The reply, with the consumed capacity that the gate has counted in place of the emulator's."""
        detail = call.request.get("ReturnConsumedCapacity", "NONE")
        if reply.status != 200 or detail == "NONE":
            return reply
        table, indexes = sum(map(write_units, items)), Counter()
        for item in items:
            indexes.update(self._index_units(item))
        consumed = {"TableName": self.name, "CapacityUnits": float(table + indexes.total())}
        if detail == "INDEXES":
            consumed["Table"] = {"CapacityUnits": float(table)}
            if indexes:
                consumed["GlobalSecondaryIndexes"] = {name: {"CapacityUnits": float(n)} for name, n in indexes.items()}
        batch = call.operation == "BatchWriteItem"
        return Reply.of(200, json.loads(reply.body) | {"ConsumedCapacity": [consumed] if batch else consumed})

    def traffic(self, caller="load"):
        with self._lock:
            return Traffic([write for write in self.log if write.caller == caller])


@dataclass
class Traffic:
    """What one caller offered, in order of time."""

    writes: list[Write]

    @property
    def accepted(self):
        return Traffic([write for write in self.writes if not write.throttled])

    @property
    def throttled(self):
        return Traffic([write for write in self.writes if write.throttled])

    @property
    def reasons(self):
        return Counter(write.throttled for write in self.writes if write.throttled)

    @property
    def throttled_share(self):
        return self.reasons.total() / len(self.writes)

    @property
    def units(self):
        return sum(write.units for write in self.writes)

    @property
    def seconds(self):
        return self.writes[-1].at - self.writes[0].at

    def between(self, start, end):
        return Traffic([write for write in self.writes if start <= write.at < end])

    def peak(self, window):
        """The highest rate, in units a second, over any stretch of that many seconds."""
        best = held = first = 0
        for write in self.writes:
            held += write.units
            while write.at - self.writes[first].at >= window:
                held -= self.writes[first].units
                first += 1
            best = max(best, held)
        return best / window
